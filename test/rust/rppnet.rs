//! The RPPNet paper's networks: unit tests, and each preset at reduced width via the executable.

use std::path::Path;

use scene_labeler::{
    model::{InputBatch, Model, ModelFile, ModelMetadata, TrainingMetadata},
    nn::ConvLstm,
    pipeline::{PostprocessConfig, ProbabilityMap, Segmenter, preprocess_frame},
    synth::StreetVideo,
    train::TrainingConfig,
    types::{Classes, Size},
    util::yaml,
};
use tch::{Device, Kind, Tensor, nn, nn::RNN};

use crate::{
    import::write_text,
    support::{
        CommandAssertions, assert_contains_all, list_directory, make_command, make_random_tensor,
        make_rng, max_abs_difference,
    },
    tiny_model::CPU,
};

const SIZE: Size = Size::new(96, 48);

fn make_slim_config(preset: &str) -> TrainingConfig {
    let mut config = TrainingConfig::load(preset).unwrap();
    let model_config = &mut config.model;
    (model_config.encoder, model_config.paper.as_mut().unwrap().slim) = (None, 16);
    (model_config.input_sizes, model_config.default_input_size) = (vec![SIZE], SIZE);
    config
}

fn make_untrained_model(config: TrainingConfig) -> std::sync::Arc<Model> {
    let classes = Classes::from_names(["a", "b", "c"]).unwrap();
    let metadata = ModelMetadata {
        design: config.model,
        classes,
        training: TrainingMetadata::default(),
        terms: None,
        temperature: None,
    };
    Model::new_untrained(metadata, CPU, None).unwrap().into()
}

fn create_workspace() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), &format!("synth street bag --frames 7 --size {SIZE}"))
        .expect_success();
    directory
}

fn make_train_command(directory: &Path, preset: &str, options: &str) -> std::process::Command {
    write_text(directory, "recipe.yaml", &yaml::to_string(&make_slim_config(preset)).unwrap());
    make_command(directory, &format!("train bag --preset recipe.yaml --threads 1 --json {options}"))
}

#[test]
fn conv_lstm_on_one_pixel_matches_libtorch_lstm() {
    let (store, width) = (nn::VarStore::new(Device::Cpu), 4);
    let conv_lstm = ConvLstm::new(store.root(), 3, width);
    let reference = nn::lstm(store.root() / "reference", 3, width, Default::default());
    let mut weights = store.variables();
    // libtorch orders the candidate before the output gate, and has no forget gate bias of 1.
    let reorder = |name: &str| {
        let gates = weights[name].detach().chunk(4, 0);
        Tensor::cat(&[&gates[0], &gates[1], &gates[3], &gates[2]], 0)
    };
    let (centre, bias) = (reorder("gates.weight").select(3, 1).select(2, 1), reorder("gates.bias"));
    let forget_bias =
        Tensor::from_slice(&[0f32, 1.0, 0.0, 0.0]).repeat_interleave_self_int(width, 0, None);
    let (from_input, from_output) = (centre.narrow(1, 0, 3), centre.narrow(1, 3, width));
    for (name, value) in [
        ("weight_ih", from_input),
        ("weight_hh", from_output),
        ("bias_ih", bias),
        ("bias_hh", forget_bias),
    ] {
        tch::no_grad(|| weights.get_mut(&format!("reference.{name}_l0")).unwrap().copy_(&value));
    }
    let inputs = make_random_tensor(&[2, 5, 3], &mut make_rng(0)).to_kind(Kind::Float) * 3.0;
    let actual =
        conv_lstm.forward_sequence(&inputs.view([2, 5, 3, 1, 1]).unbind(1)).hidden.view([2, width]);
    assert!(max_abs_difference(&actual, &reference.seq(&inputs).0.select(1, -1)) < 1e-6);
}

#[test]
fn rppnet_parameter_count_and_feature_shape_match_paper() {
    let model = make_untrained_model(TrainingConfig::load("rppnet").unwrap());
    let weights = model.get_weights();
    let parameters: usize = weights.values().filter(|x| x.requires_grad()).map(Tensor::numel).sum();
    assert!((130_000_000..145_000_000).contains(&parameters), "{parameters}");
    let network = model.lock_paper_net().unwrap();
    let predictor = network.predictor.as_ref().unwrap();
    let image = Tensor::zeros([1, 3, 32, 48], tch::kind::FLOAT_CPU);
    let features = predictor.encode(&image, Some(&image), false);
    assert_eq!(features.size(), [1, 1024, 2, 3]);
    assert_eq!(predictor.decode(&features).size(), [1, 3, 32, 48]);
}

#[test]
fn every_preset_reduces_loss_and_labels_bag() {
    let directory = create_workspace();
    let presets = [
        "rppnet",
        "rppnet-left",
        "ppnet",
        "cipnet-vgg16",
        "cipnet-resnet",
        "itnet-vgg16",
        "itnet-resnet",
    ];
    for preset in presets {
        let [first, last] = [1, 25].map(|steps| {
            let options = format!("--out {preset} --steps {steps}");
            let _ = std::fs::remove_dir_all(directory.path().join(preset));
            make_train_command(directory.path(), preset, &options).expect_json()["loss"]
                .as_f64()
                .unwrap()
        });
        assert!(last < 0.85 * first, "{preset}: from {first} to {last}");

        let forecasts = !preset.starts_with("cipnet");
        let ahead = if forecasts { "--ahead 2" } else { "" };
        let arguments = format!(
            "label bag --model {preset}/model.safetensors --png {preset} --threads 1 {ahead}"
        );
        make_command(directory.path(), &arguments).expect_success();
        let count = |kind: &str| list_directory(&directory.path().join(preset).join(kind)).len();
        assert!(count("mask") == 7 && (!forecasts || count("forecast") == 4), "{preset}");
    }
}

#[test]
fn itnet_initializes_from_rppnet_model() {
    let directory = create_workspace();
    make_train_command(
        directory.path(),
        "rppnet",
        "--out first --steps 10 --window 3 --terms Ours",
    )
    .expect_success();
    let options = "--steps 1 --window 3 --init first/model.safetensors";
    let mut config = make_slim_config("itnet-vgg16");
    (config.schedule.learning_rate, config.schedule.final_learning_rate) = (1e-7, None);
    write_text(directory.path(), "slow.yaml", &yaml::to_string(&config).unwrap());
    make_command(directory.path(), &format!("train bag --preset slow.yaml --out second {options}"))
        .expect_success();

    let [first, second] = ["first", "second"]
        .map(|run| ModelFile::read(&directory.path().join(run).join("model.safetensors")).unwrap());
    let name = "predictor.lstm.gates.weight";
    assert!(max_abs_difference(&first.tensors[name], &second.tensors[name]) < 1e-3);
    assert_eq!(second.metadata.training.start.as_deref(), Some(&first.metadata.training));
    assert_eq!(
        (second.metadata.terms.as_deref(), second.metadata.design.window),
        (Some("Ours"), Some(3))
    );

    let error = make_train_command(
        directory.path(),
        "cipnet-vgg16",
        "--out third --init first/model.safetensors",
    )
    .expect_failure();
    assert_contains_all(&error, &["rppnet", "shares no layer"]);
    assert_contains_all(
        &make_train_command(directory.path(), "rppnet", "--out fourth --window 1").expect_failure(),
        &["window", "from 2"],
    );
}

#[test]
fn sliding_window_inference_matches_training_clip() {
    let street = StreetVideo::new();
    let times = [0.0, 0.1, 0.2, 0.4, 0.5, 0.6, 0.9];
    let frames = times.map(|seconds| {
        let mut frame = street.render_frame(seconds, SIZE).frame;
        frame.right = Some(street.render_right_view(seconds, SIZE));
        frame
    });
    for preset in ["rppnet", "ppnet", "itnet-resnet"] {
        let model = make_untrained_model(make_slim_config(preset));
        let model_config = &model.metadata.design;
        let batch = |i: usize| {
            InputBatch::new([&preprocess_frame(
                &frames[i],
                None,
                model_config.compute_grid_size(SIZE, SIZE),
                model_config,
            )])
        };
        let gap = |i: usize| Tensor::from((times[i + 1] - times[i]) as f32);
        let mut clip = batch(6);
        clip.history = (6 - model_config.window_length()..6).map(|i| (batch(i), gap(i))).collect();
        let clip = model.encode_batch(clip);
        // Batch normalisation outputs are near zero until its running statistics are warmed up.
        (0..40).for_each(|_| {
            drop(tch::no_grad(|| model.compute_logits(&clip, Some(Default::default()))))
        });
        let expected = PostprocessConfig::default()
            .to_probability_map(&model.compute_logits(&clip, None).fused.softmax(1, None))
            .unwrap();

        let segmenter = &mut Segmenter::new(&model, Default::default()).unwrap();
        let [.., before, last] =
            frames.each_ref().map(|frame| segmenter.segment_frame(frame).unwrap());
        let count_differences = |scores: &ProbabilityMap| {
            let [a, b] = [scores, &expected]
                .map(|scores| scores.compute_labels(SIZE, true).confidence.unwrap());
            a.iter().zip(b.iter()).filter(|(a, b)| a != b).count()
        };
        assert!(
            count_differences(&last.probabilities) < 30
                && count_differences(&before.probabilities) > 300,
            "{preset}"
        );
        if preset != "itnet-resnet" {
            assert!(
                count_differences(&before.forecast_state.unwrap().predict_at_horizon(0.3).unwrap())
                    < 30,
                "{preset}"
            );
        }
    }
}
