//! A checkpoint is resumed only with the inputs that it was trained on, compared by content.

use std::fs;

use image::{GrayImage, Luma, RgbImage};
use scene_labeler::model::ModelFile;
use tempfile::TempDir;

use crate::{
    command_outputs::create_tiny_workspace,
    import::{create_directories, write_text},
    support::{CommandAssertions, assert_contains_all, make_command},
    training::make_cpu_command,
};

/// Writes the bag `data` again. Its stamps and class pixel counts are always the same.
fn import_frame(directory: &TempDir, brightness: u8, label_offset: u32) {
    create_directories(directory.path(), &["images", "labels"]);
    write_text(directory.path(), "classes.txt", "floor\nwall");
    let image = RgbImage::from_fn(64, 48, |x, y| [4 * x as u8, 5 * y as u8, brightness].into());
    image.save(directory.path().join("images/a.png")).unwrap();
    let labels = GrayImage::from_fn(64, 48, |x, _| Luma([((x / 32 + label_offset) % 2) as u8]));
    labels.save(directory.path().join("labels/a.png")).unwrap();
    let _ = fs::remove_dir_all(directory.path().join("data"));
    make_command(directory.path(), "import folder . data").expect_success();
}

#[test]
fn resume_refuses_other_images_or_labels_under_same_names() {
    let directory = create_tiny_workspace(1);
    let train = |steps: u32| {
        let arguments = format!("train data --preset tiny.yaml --out run --steps {steps}");
        make_cpu_command(&directory, &arguments)
    };
    import_frame(&directory, 0, 0);
    train(1).expect_success();
    for (brightness, label_offset, change) in
        [(1, 0, "different images:"), (0, 1, "different labels:")]
    {
        import_frame(&directory, brightness, label_offset);
        assert_contains_all(&train(2).expect_failure(), &[change]);
    }
    import_frame(&directory, 0, 0);
    assert_eq!(train(2).expect_json()["resumed_at_step"], 1);
}

#[test]
fn resume_refuses_other_teacher_or_initial_weights_under_same_names() {
    let directory = create_tiny_workspace(1);
    let path = |name: &str| directory.path().join(name);
    let preset = fs::read_to_string(path("tiny.yaml")).unwrap() + "  teacher_weight: 0.5\n";
    write_text(directory.path(), "tiny.yaml", &preset);
    let mut modified = ModelFile::read(&path("tiny")).unwrap();
    *modified.tensors.get_mut("coarse.bias").unwrap() += 1.0;
    let train = |steps: u32| {
        let options = "--preset tiny.yaml --teacher teacher --init initial --out run";
        make_cpu_command(&directory, &format!("train room {options} --steps {steps}"))
    };
    let restore = |name: &str| fs::copy(path("tiny"), path(name)).unwrap();
    let _ = ["teacher", "initial"].map(restore);
    train(1).expect_success();
    for (name, change) in
        [("teacher", "different teacher:"), ("initial", "different initial model:")]
    {
        modified.write(&path(name)).unwrap();
        assert_contains_all(&train(2).expect_failure(), &[change]);
        restore(name);
    }
    assert_eq!(train(2).expect_json()["resumed_at_step"], 1);
}
