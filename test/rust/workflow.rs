//! End-to-end workflow from a bag to a deployed model, through the executable.

use std::{
    fs,
    process::{Command, Stdio},
    time::Duration,
};

use scene_labeler::{
    bag::{Bag, BagWriter},
    messages,
    model::ModelFile,
    synth::RoomVideo,
    train::TrainingConfig,
    types::{Frame, Size, UNKNOWN},
    util::yaml,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    import::write_text,
    support::{
        CommandAssertions, assert_contains_all, assert_near, list_directory, make_command,
        max_abs_difference,
    },
    training::{create_trained_workspace, make_cpu_command},
};

/// A trained workspace plus the bag `tour`: 10 unlabelled frames, 2 s apart. The last frame is a
/// duplicate of the first.
fn create_workspace() -> TempDir {
    let (directory, room) = (create_trained_workspace(), RoomVideo::new());
    let mut bag = BagWriter::create(&directory.path().join("tour")).unwrap();
    for index in 0..10 {
        let mut frame = Frame {
            labels: None,
            ..room.render_frame(0.4 * f64::from(index % 9), Size::new(160, 120)).frame
        };
        frame.header.stamp.0 = 2_000_000_000 * i64::from(index + 5);
        bag.write_frame(&frame).unwrap();
    }
    bag.finish().unwrap();
    directory
}

fn read_model_file(directory: &TempDir, path: &str) -> ModelFile {
    ModelFile::read(&directory.path().join(path)).unwrap()
}

fn update_training_config(directory: &TempDir, update: impl FnOnce(&mut TrainingConfig)) {
    let mut config =
        TrainingConfig::load(directory.path().join("recipe.yaml").to_str().unwrap()).unwrap();
    update(&mut config);
    write_text(directory.path(), "recipe.yaml", &yaml::to_string(&config).unwrap());
}

#[test]
fn extract_and_train_warn_about_wrong_depth_scale() {
    let directory = create_workspace();
    for arguments in [
        "extract tour --model trained --out work",
        "train room --init trained --out tuned --steps 1",
    ] {
        let output = make_cpu_command(&directory, arguments)
            .args(["--depth-scale", "0.00001"])
            .output()
            .unwrap();
        assert_contains_all(
            &String::from_utf8(output.stderr).unwrap(),
            &["warning", "set depth_scale"],
        );
    }
}

#[test]
fn extract_train_export_produces_self_contained_model() {
    let directory = create_workspace();
    let path = |name: &str| directory.path().join(name);
    write_text(directory.path(), "ours.txt", "Floor\npallet\nbed");
    let extract = || {
        make_cpu_command(
            &directory,
            "extract tour --model trained --classes ours.txt --out work --count 12",
        )
    };
    assert_eq!(extract().expect_json()["frames"], 9, "the duplicate frame must be skipped");
    assert_eq!(
        list_directory(&path("work/images")),
        list_directory(&path("work/SegmentationClass"))
    );
    assert_contains_all(&extract().expect_failure(), &["work exists"]);
    fs::remove_file(path("work/unreviewed.txt")).unwrap();

    let summary = make_cpu_command(
        &directory,
        "train tour --labels work --init trained --out tuned --steps 20 --validation 0.2",
    )
    .expect_json();
    assert_eq!(summary["frames"], 7);
    assert!(summary["validation"]["pixel_accuracy"].as_f64().unwrap() > 70.0, "{summary}");
    let metadata = read_model_file(&directory, "tuned/model.safetensors").metadata;
    assert_eq!(
        metadata.classes.iter().map(|class| &class.name).collect::<Vec<_>>(),
        ["background", "Floor", "pallet", "bed"]
    );
    assert!(metadata.temperature.is_some());
    let curves = fs::read_to_string(path("tuned/curves.csv")).unwrap();
    assert!(
        curves.lines().count() == 21
            && curves.lines().filter(|row| !row.ends_with(",,")).count() == 11
    );
    assert_contains_all(
        &fs::read_to_string(path("tuned/curves.svg")).unwrap(),
        &["training loss", "mIoU"],
    );

    make_command(directory.path(), "export tuned/model.safetensors whole").expect_success();
    let eval = |model: &str| {
        make_cpu_command(&directory, &format!("eval tour --labels work --model {model}"))
    };
    let offline = |model| {
        let mut command = eval(model);
        command.args(["--encoder-dir", "nowhere"]);
        command
    };
    assert_eq!(
        offline("whole").expect_json()["classes"],
        eval("tuned/model.safetensors").expect_json()["classes"]
    );
    assert_contains_all(&offline("tuned/model.safetensors").expect_failure(), &["nowhere"]);
    assert_contains_all(
        &make_command(directory.path(), "export trained whole").expect_failure(),
        &["exists"],
    );
}

#[test]
fn fine_tuning_keeps_weights_of_classes_matched_by_name() {
    let directory = create_workspace();
    write_text(directory.path(), "ours.txt", "pallet\nBED\nfloor");
    make_cpu_command(
        &directory,
        "extract tour --model trained --classes ours.txt --out work --count 2",
    )
    .expect_success();
    fs::remove_file(directory.path().join("work/unreviewed.txt")).unwrap();
    update_training_config(&directory, |config| config.schedule.learning_rate = 1e-9);
    make_cpu_command(
        &directory,
        "train tour --labels work --init trained --preset recipe.yaml --out tuned --steps 1",
    )
    .expect_success();
    let [old, new] =
        ["trained", "tuned/model.safetensors"].map(|path| read_model_file(&directory, path));
    let row = |file: &ModelFile, layer: &str, class| {
        file.tensors[layer].get(file.metadata.classes.find_id(class).unwrap().into())
    };
    for layer in ["coarse.weight", "coarse.bias", "correction.weight", "depth_classifier.weight"] {
        for class in ["bed", "floor"] {
            assert!(max_abs_difference(&row(&old, layer, class), &row(&new, layer, class)) < 1e-6);
        }
    }
    let features = |file: &ModelFile| {
        file.tensors["coarse.weight"].slice(0, file.metadata.classes.len() as i64, None, 1)
    };
    assert!(max_abs_difference(&features(&old), &features(&new)) < 1e-6);
}

#[test]
fn teacher_enables_training_on_unlabelled_bag() {
    let directory = create_workspace();
    assert_contains_all(
        &make_cpu_command(&directory, "train tour --preset recipe.yaml --out run").expect_failure(),
        &["--teacher", "--labels"],
    );
    assert_eq!(
        make_cpu_command(&directory, "train tour --preset recipe.yaml --out run --teacher trained")
            .expect_json()["frames"],
        10
    );
    let report =
        make_cpu_command(&directory, "eval room --model run/model.safetensors").expect_json();
    assert!(report["pixel_accuracy"].as_f64().unwrap() > 70.0, "{report}");
}

#[test]
fn sigint_full_disk_and_divergence_keep_last_valid_checkpoint() {
    let directory = create_workspace();
    let train = || {
        make_cpu_command(
            &directory,
            "train room --preset recipe.yaml --out run --checkpoint-every 3",
        )
    };
    let checkpoint = || fs::read(directory.path().join("run/checkpoint.safetensors"));
    let child = train().stderr(Stdio::piped()).spawn().unwrap();
    while checkpoint().is_err() {
        std::thread::sleep(Duration::from_millis(5));
    }
    Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).expect_success();
    let output = child.wait_with_output().unwrap();
    assert_contains_all(&String::from_utf8(output.stderr).unwrap(), &["stopped", "resumes"]);
    let last_checkpoint = checkpoint().unwrap();

    // A file size limit simulates a full disk.
    let (command, mut limited) = (train(), Command::new("sh"));
    limited.current_dir(directory.path()).args([
        "-c",
        "trap '' XFSZ; ulimit -f 1000; exec \"$@\"",
        "sh",
    ]);
    let error = limited.arg(command.get_program()).args(command.get_args()).expect_failure();
    assert_contains_all(&error, &["cannot write", "checkpoint.safetensors", "too large"]);
    assert!(checkpoint().unwrap() == last_checkpoint);
    assert_eq!(
        list_directory(&directory.path().join("run")),
        ["checkpoint.safetensors", "curves.csv", "curves.svg"]
    );

    train().expect_success();
    let [resumed, uninterrupted] = ["run/model.safetensors", "trained"]
        .map(|name| fs::read(directory.path().join(name)).unwrap());
    assert!(resumed == uninterrupted);
    assert_eq!(
        fs::read_to_string(directory.path().join("run/curves.csv")).unwrap().lines().count(),
        41
    );

    update_training_config(&directory, |config| config.schedule.overlap_weight = 1e300);
    assert_contains_all(
        &make_cpu_command(&directory, "train room --preset recipe.yaml --out wild")
            .expect_failure(),
        &["step 1 diverged"],
    );
    assert!(list_directory(&directory.path().join("wild")).is_empty());
}

#[test]
fn report_compares_two_models_and_escapes_html() {
    let directory = create_workspace();
    let html_name = "<b>&'x";
    fs::copy(directory.path().join("trained"), directory.path().join(html_name)).unwrap();
    let eval = |min_miou| {
        make_cpu_command(
            &directory,
            &format!(
                "eval room --model trained --compare {html_name} --report out --min-miou {min_miou}"
            ),
        )
    };
    let stdout_report = eval(20).expect_json();
    assert_eq!(stdout_report, eval(20).expect_json());
    assert_eq!(stdout_report["miou"], stdout_report["compared"]["miou"]);

    fs::remove_dir_all(directory.path().join("out")).unwrap();
    assert_contains_all(&eval(100).expect_failure(), &["below the 100"]);
    let report: Value =
        serde_json::from_slice(&fs::read(directory.path().join("out/report.json")).unwrap())
            .unwrap();
    let first = &report["models"][0];
    let accuracies = first["timeline"]
        .as_array()
        .unwrap()
        .iter()
        .map(|frame| frame["pixel_accuracy"].as_f64().unwrap());
    assert_near(
        accuracies.sum::<f64>() / 6.0,
        stdout_report["pixel_accuracy"].as_f64().unwrap(),
        1e-6,
    );
    assert!(first["latency_p99_ms"].as_f64() >= first["latency_median_ms"].as_f64());
    let page = fs::read_to_string(directory.path().join("out/report.html")).unwrap();
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>") && !page.contains("http"));
    assert_eq!(page.matches("data:image/jpeg").count(), 2 * 6 * 3);
}

#[test]
fn label_bag_marks_low_confidence_pixels_unknown() {
    let directory = create_workspace();
    make_cpu_command(&directory, "label room --model trained --bag out --min-confidence 0.8")
        .expect_success();
    let (mut images, mut class_list_count) = (Vec::new(), 0);
    let scan_result = Bag::open(&directory.path().join("out")).unwrap().scan(
        "reading",
        |_| true,
        |message| {
            match message.topic.name.as_str() {
                "/semantic/label_info" => class_list_count += 1,
                _ => images.push(messages::PixelBuffer::from_raw(message.data)?.to_mask()?),
            }
            Ok(true)
        },
    );
    assert_eq!((scan_result.unwrap(), class_list_count, images.len()), ((), 1, 12));
    for pair in images.chunks(2) {
        let mut pixels = pair[0].iter().zip(pair[1].iter());
        assert!(pixels.all(|(&id, &level)| level == 204 || (id == UNKNOWN) == (level < 204)));
        assert!(pair[0].contains(&UNKNOWN) && pair[0].iter().any(|&id| id != UNKNOWN));
    }
    assert_contains_all(
        &make_cpu_command(&directory, "label room --model trained --bag out").expect_failure(),
        &["exists"],
    );
}

#[test]
fn mmrnn_vgg16_trains_and_evaluates() {
    let directory = create_workspace();
    for frozen in [true, false] {
        let mut config = TrainingConfig::load("mmrnn-vgg16").unwrap();
        let (model_config, size) = (&mut config.model, Size::new(48, 32));
        (model_config.encoder, model_config.input_sizes, model_config.default_input_size) =
            (None, vec![size], size);
        model_config.vgg.as_mut().unwrap().frozen = frozen;
        config.schedule.learning_rate = 0.05;
        write_text(directory.path(), "vgg.yaml", &yaml::to_string(&config).unwrap());
        let [first, last] = [1, 6].map(|steps| {
            let output_directory = format!("{frozen}{steps}");
            let loss = make_cpu_command(
                &directory,
                &format!("train room --preset vgg.yaml --out {output_directory} --steps {steps}"),
            )
            .expect_json()["loss"]
                .as_f64();
            (
                loss.unwrap(),
                read_model_file(&directory, &format!("{output_directory}/checkpoint.safetensors")),
            )
        });
        assert!(last.0 < first.0, "from {} to {}", first.0, last.0);
        let layer = "hha_vgg.features.28.bias";
        assert_eq!(
            max_abs_difference(&first.1.tensors[layer], &last.1.tensors[layer]) == 0.0,
            frozen
        );
    }
    assert_eq!(
        make_cpu_command(&directory, "eval room --model false6/model.safetensors").expect_json()["frames"],
        6
    );
}
