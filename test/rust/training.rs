//! `train`, then `eval` and `label` with the trained model, through the executable.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
    time::Duration,
};

use image::{DynamicImage, ImageBuffer, Luma, Rgb, RgbImage};
use scene_labeler::{
    bag::BagWriter,
    model::ModelFile,
    synth::RoomVideo,
    train::TrainingConfig,
    types::{Mask, Size, UNKNOWN},
    util::yaml,
};
use tempfile::TempDir;

use crate::{
    import::{create_directories, write_text},
    support::{
        CommandAssertions, assert_contains_all, assert_near, get_repository_path, list_directory,
        make_command, open_recording,
    },
};

const STEP_COUNT: u64 = 40;
const FRAME_COUNT: usize = 6;
pub const SIZE: Size = Size::new(160, 120);

/// The model file from an uninterrupted training run.
static TRAINED_MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let directory = create_workspace();
    make_train_command(&directory, "--out run").expect_success();
    fs::read(directory.path().join("run/model.safetensors")).unwrap()
});

/// Creates a directory with the bag `room` and a reduced indoor preset, `recipe.yaml`.
fn create_workspace() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    make_command(
        directory.path(),
        &format!("synth room room --frames {FRAME_COUNT} --size {SIZE}"),
    )
    .expect_success();
    let mut config =
        TrainingConfig::load(get_repository_path("config/train/indoor.yaml").to_str().unwrap())
            .unwrap();
    config.model.default_input_size = Size::new(112, 84);
    config.model.input_sizes = vec![Size::new(84, 56), Size::new(112, 84)];
    (config.schedule.steps, config.schedule.batch) = (STEP_COUNT as usize, 2);
    write_text(directory.path(), "recipe.yaml", &yaml::to_string(&config).unwrap());
    directory
}

/// Like [`create_workspace`], and adds [`TRAINED_MODEL`] as the file `trained`.
pub fn create_trained_workspace() -> TempDir {
    let directory = create_workspace();
    fs::write(directory.path().join("trained"), &*TRAINED_MODEL).unwrap();
    directory
}

/// Uses one thread, because tests run in parallel, and the CPU, which is deterministic.
pub fn make_cpu_command(directory: &TempDir, arguments: &str) -> Command {
    make_command(directory.path(), &format!("{arguments} --json --device cpu --threads 1"))
}

fn make_train_command(directory: &TempDir, options: &str) -> Command {
    make_cpu_command(directory, &format!("train room --preset recipe.yaml {options}"))
}

/// Reads the masks in stamp order. All stamps must have the same number of digits.
pub fn read_masks(directory: &Path) -> Vec<Mask> {
    let read = |name: &String| match image::open(directory.join("mask").join(name)).unwrap() {
        DynamicImage::ImageLuma8(mask) => mask,
        other => panic!("{name} is {:?}", other.color()),
    };
    list_directory(&directory.join("mask")).iter().map(read).collect()
}

#[test]
fn short_training_run_improves_metrics() {
    let directory = create_trained_workspace();
    // Lower the baseline's learning rate: one full-rate step already fits much of this small scene.
    let mut config =
        TrainingConfig::load(directory.path().join("recipe.yaml").to_str().unwrap()).unwrap();
    config.schedule.learning_rate = 1e-6;
    write_text(directory.path(), "recipe.yaml", &yaml::to_string(&config).unwrap());
    make_train_command(&directory, "--out begun --steps 1").expect_success();
    let [before, after] = ["begun/model.safetensors", "trained"].map(|model| {
        make_cpu_command(&directory, &format!("eval room --model {model}")).expect_json()
    });
    assert_eq!(after["frames"], FRAME_COUNT);
    for (metric, minimum) in [("miou", 50.0), ("pixel_accuracy", 80.0), ("class_accuracy", 55.0)] {
        let [before, after] = [&before, &after].map(|report| report[metric].as_f64().unwrap());
        println!("{metric} rose from {before:.1} to {after:.1}");
        assert!(after > minimum && after > before + 35.0);
    }
}

#[test]
fn killed_run_resumes_to_identical_model() {
    let directory = create_workspace();
    let start = || make_train_command(&directory, "--out run --checkpoint-every 7");
    let mut child = start().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !directory.path().join("run/checkpoint.safetensors").exists() {
        assert_eq!(child.try_wait().unwrap(), None, "training exited without a checkpoint");
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(9));

    let resumed_at = start().expect_json()["resumed_at_step"].as_u64().unwrap();
    assert!((7..STEP_COUNT).contains(&resumed_at), "training resumed at step {resumed_at}");
    assert!(fs::read(directory.path().join("run/model.safetensors")).unwrap() == *TRAINED_MODEL);
}

#[test]
fn resume_rejects_different_seed_and_accepts_more_steps() {
    let directory = create_workspace();
    let model = || fs::read(directory.path().join("run/model.safetensors")).unwrap();
    make_train_command(&directory, "--out run --steps 1 --seed 1").expect_success();
    let before = model();
    assert_contains_all(
        &make_train_command(&directory, "--out run --steps 2 --seed 2").expect_failure(),
        &["different seed"],
    );
    assert!(model() == before);
    assert_eq!(
        make_train_command(&directory, "--out run --steps 2 --seed 1").expect_json()["resumed_at_step"],
        1
    );
}

#[test]
fn teacher_changes_loss_and_is_recorded_in_metadata() {
    let directory = create_trained_workspace();
    let [baseline_loss, distilled_loss] =
        ["--out alone", "--out taught --teacher trained"].map(|options| {
            make_train_command(&directory, &format!("--steps 2 {options}")).expect_json()["loss"]
                .as_f64()
                .unwrap()
        });
    assert_ne!(baseline_loss, distilled_loss);
    let metadata =
        ModelFile::read(&directory.path().join("taught/model.safetensors")).unwrap().metadata;
    assert_eq!(metadata.training.teacher.as_deref(), Some("indoor"));
}

#[test]
fn label_writes_overlays_and_masks_consistent_with_eval() {
    let directory = create_trained_workspace();
    assert_eq!(
        make_cpu_command(&directory, "label room --model trained --png out").expect_json()["frames"],
        FRAME_COUNT
    );
    let (recording, output_directory) =
        (open_recording(&directory.path().join("room")), directory.path().join("out"));
    let names: Vec<_> =
        (0..FRAME_COUNT).map(|i| format!("{}.png", recording.get_stamp(i).0)).collect();
    assert_eq!(names[1], "1700000000100000000.png");
    assert_eq!(list_directory(&output_directory.join("mask")), names);
    assert_eq!(list_directory(&output_directory.join("overlay")), names);
    let overlay = image::open(output_directory.join("overlay").join(&names[0])).unwrap();
    assert!(overlay.color().has_color() && overlay.width() >= SIZE.width);

    let mut correct_count = 0;
    for (index, mask) in read_masks(&output_directory).iter().enumerate() {
        assert_eq!(Size::from_image(mask), SIZE);
        let truth = recording.read_labels(index).unwrap();
        correct_count +=
            mask.iter().zip(truth.iter()).filter(|(actual, truth)| actual == truth).count();
    }
    let reported =
        make_cpu_command(&directory, "eval room --model trained").expect_json()["pixel_accuracy"]
            .as_f64();
    assert_near(
        100.0 * correct_count as f64 / (FRAME_COUNT * SIZE.area()) as f64,
        reported.unwrap(),
        1e-6,
    );
}

#[test]
fn masks_of_still_images_are_independent_of_order() {
    let (directory, room) = (create_trained_workspace(), RoomVideo::new());
    let path = |name: String| directory.path().join(name);
    create_directories(directory.path(), &["rgb", "depth", "labels40"]);
    // Each room has a different scale, so a floor height carried over would be wrong in the next.
    for (name, seconds, millimetres) in [("a", 0.0, 1600.0), ("b", 2.0, 700.0), ("c", 4.0, 1000.0)]
    {
        let frame = room.render_frame(seconds, SIZE).frame;
        let (depth, Size { width, height }) = (frame.depth.unwrap(), SIZE);
        let units = |x, y| Luma([(depth[(x, y)][0] * millimetres) as u16]);
        ImageBuffer::from_fn(width, height, units).save(path(format!("depth/{name}.png"))).unwrap();
        frame.colour.save(path(format!("rgb/{name}.jpg"))).unwrap();
        Mask::new(width, height).save(path(format!("labels40/{name}.png"))).unwrap();
    }
    write_text(directory.path(), "classes.txt", "1 12 wall");
    let [forward, mut backward] =
        [("train", "a\nb\nc"), ("test", "c\nb\na")].map(|(split, list)| {
            write_text(directory.path(), &format!("{split}.txt"), list);
            make_command(directory.path(), &format!("import nyuv2 . {split} --split {split}"))
                .expect_success();
            make_cpu_command(
                &directory,
                &format!("label {split} --model trained --png {split}_out"),
            )
            .expect_success();
            read_masks(&path(format!("{split}_out")))
        });
    backward.reverse();
    assert!(forward.len() == 3 && forward[0] != forward[2]);
    assert!(forward == backward);
}

#[test]
fn blank_image_is_unknown_and_frame_with_empty_depth_is_segmented() {
    let (directory, room) = (create_trained_workspace(), RoomVideo::new());
    let mut bag = BagWriter::create(&directory.path().join("faults")).unwrap();
    let mut frames = [0.0, 0.1, 0.2].map(|seconds| room.render_frame(seconds, SIZE).frame);
    let dark_noise = |x: u32, y: u32| Rgb([((7 * x + 3 * y) % 5) as u8; 3]);
    frames[0].colour = RgbImage::from_fn(SIZE.width, SIZE.height, dark_noise);
    frames[1].colour.fill(255);
    frames[2].depth.as_mut().unwrap().fill(0.0);
    frames.iter().for_each(|frame| bag.write_frame(frame).unwrap());
    bag.finish().unwrap();

    make_cpu_command(&directory, "label faults --model trained --png out").expect_success();
    let unknown = |mask: &Mask| mask.iter().filter(|&&id| id == UNKNOWN).count();
    let unknown: Vec<_> = read_masks(&directory.path().join("out")).iter().map(unknown).collect();
    assert_eq!(unknown, [SIZE.area(), SIZE.area(), 0]);
}

#[test]
fn miou_excludes_absent_classes_and_unmatched_classes_are_listed() {
    let directory = create_trained_workspace();
    let model = ModelFile::read(&directory.path().join("trained")).unwrap();
    assert!(model.tensors.values().all(|tensor| tensor.isfinite().all().int64_value(&[]) == 1));
    let names: Vec<_> =
        model.metadata.classes.iter().map(|class| class.name.to_uppercase()).collect();
    write_text(directory.path(), "names.txt", &names.join("\n").replace("FLOOR\n", "deck\n"));
    let report =
        make_cpu_command(&directory, "eval room --model trained --classes names.txt").expect_json();
    assert_eq!(report["unmatched_classes"], serde_json::json!(["deck"]));
    let classes = report["classes"].as_array().unwrap();
    let present: Vec<f64> = classes.iter().filter_map(|class| class["iou"].as_f64()).collect();
    assert!(present.len() < names.len());
    assert_near(
        report["miou"].as_f64().unwrap(),
        present.iter().sum::<f64>() / present.len() as f64,
        1e-6,
    );
}
