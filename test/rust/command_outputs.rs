//! Commands neither overwrite a user's files, nor leave partial or misnamed ones.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use scene_labeler::{bag::Bag, util::files};
use tempfile::TempDir;

use crate::{
    import::{create_directories, save_uniform_image},
    support::{
        CommandAssertions, assert_contains_all, get_repository_path, list_directory, make_command,
    },
    training::make_cpu_command,
};

pub const FIRST_STAMP: &str = "1700000000000000000";

/// Creates the bag `room`, and copies the colour-only model `tiny` and its preset `tiny.yaml`.
pub fn create_tiny_workspace(frame_count: usize) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let arguments = format!("synth room room --frames {frame_count} --size 64x48");
    make_command(directory.path(), &arguments).expect_success();
    for (source, name) in [("tiny.safetensors", "tiny"), ("tiny.yaml", "tiny.yaml")] {
        let source = get_repository_path("test/fixtures").join(source);
        fs::copy(source, directory.path().join(name)).unwrap();
    }
    directory
}

/// Sends `signal` once `is_ready`, asserts that it ends the process, and returns stderr.
fn interrupt_command(mut command: Command, signal: i32, is_ready: impl Fn() -> bool) -> String {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(300);
    while !is_ready() {
        assert!(child.try_wait().unwrap().is_none(), "{command:?} exited before the signal");
        assert!(Instant::now() < deadline, "{command:?} timed out");
        std::thread::sleep(Duration::from_millis(1));
    }
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).expect_success();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(signal), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn has_staging_entry(directory: &Path) -> bool {
    directory.exists() && list_directory(directory).iter().any(|name| name.starts_with('.'))
}

#[test]
fn label_refuses_directory_with_masks_or_another_run() {
    let directory = create_tiny_workspace(1);
    let label = || make_cpu_command(&directory, "label room --model tiny --png out");
    let lock = files::lock_directory(&directory.path().join("out")).unwrap();
    assert_contains_all(&label().expect_failure(), &["another run", "out"]);
    drop(lock);

    fs::write(directory.path().join("out/notes.txt"), "an unrelated file").unwrap();
    label().expect_success();
    let mask_path = directory.path().join(format!("out/mask/{FIRST_STAMP}.png"));
    fs::write(&mask_path, "corrected").unwrap();
    assert_contains_all(&label().expect_failure(), &["out/mask", "never overwritten"]);
    assert!(files::write_new_file(&mask_path, b"predicted").is_err());
    assert_eq!(fs::read(&mask_path).unwrap(), b"corrected");

    fs::remove_dir_all(directory.path().join("out/mask")).unwrap();
    fs::remove_dir_all(directory.path().join("out/overlay")).unwrap();
    assert_contains_all(&label().expect_failure(), &["out/classes.json"]);
}

#[test]
fn interrupted_import_synth_and_extract_leave_nothing() {
    let directory = create_tiny_workspace(40);
    let path = |name: &str| directory.path().join(name);
    save_uniform_image(&path("images/0.png"), 1);
    for index in 1..10_000 {
        fs::hard_link(path("images/0.png"), path(&format!("images/{index}.png"))).unwrap();
    }
    for (command, signal) in [
        (make_command(directory.path(), "import folder images out/bag"), libc::SIGINT),
        (
            make_command(directory.path(), "synth room out/bag --frames 100000 --size 64x48"),
            libc::SIGTERM,
        ),
        (
            make_cpu_command(&directory, "extract room --model tiny --count 40 --out out/work"),
            libc::SIGTERM,
        ),
    ] {
        interrupt_command(command, signal, || has_staging_entry(&path("out")));
        assert_eq!(list_directory(&path("out")), [""; 0]);
    }
}

#[test]
fn interrupted_export_leaves_no_partial_file() {
    let directory = create_tiny_workspace(1);
    let output_directory = directory.path().join("out");
    let command = make_command(directory.path(), "export tiny out/model.safetensors");
    interrupt_command(command, libc::SIGTERM, || has_staging_entry(&output_directory));
    assert_eq!(list_directory(&output_directory), ["model.safetensors"]);
    make_cpu_command(&directory, "eval room --model out/model.safetensors").expect_success();
}

#[test]
fn interrupted_label_keeps_finished_frames_and_no_temporary_file() {
    let directory = create_tiny_workspace(100);
    let path = |name: &str| directory.path().join(name);
    let storage = fs::read(path("room/room_0.mcap")).unwrap();
    fs::write(path("room.mcap.zstd"), zstd::encode_all(&*storage, 1).unwrap()).unwrap();
    create_directories(directory.path(), &["temp"]);
    let arguments = "label room.mcap.zstd --model tiny --bag out/bag --png out/png";
    let mut command = make_cpu_command(&directory, arguments);
    command.env("TMPDIR", path("temp"));
    let stderr = interrupt_command(command, libc::SIGINT, || path("out/png/overlay").exists());

    assert_eq!(list_directory(&path("out")), ["bag", "png"]);
    assert_eq!(list_directory(&path("temp")), [""; 0]);
    let names = list_directory(&path("out/png/mask"));
    assert!(names.len() < 100 && names == list_directory(&path("out/png/overlay")));
    assert_contains_all(&stderr, &[&format!("wrote {} of 100 frames", names.len())]);
    let bag = Bag::open(&path("out/bag")).unwrap();
    let mask_count = bag.topics().iter().find(|(topic, _)| topic.name == "/semantic/mask");
    assert_eq!(*mask_count.unwrap().1 as usize, names.len());
    assert!(bag.get_data_losses().is_empty());
}

#[test]
fn output_with_extension_of_another_format_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["indoor.onnx", "indoor.PT", "indoor.safetensors.gz"] {
        let stderr =
            make_command(directory.path(), &format!("export indoor {name}")).expect_failure();
        assert_contains_all(&stderr, &["the only format is safetensors"]);
    }
    let image = image::GrayImage::new(1, 1);
    assert!(files::write_png(&directory.path().join("hha.jpg"), &image).is_err());
    assert_eq!(list_directory(directory.path()), [""; 0]);
}

#[test]
fn import_and_synth_refuse_images_that_no_bag_reader_accepts() {
    let directory = tempfile::tempdir().unwrap();
    create_directories(directory.path(), &["images"]);
    for (width, height) in [(12000, 12000), (16392, 1)] {
        let file = fs::File::create(directory.path().join("images/large.png")).unwrap();
        let mut encoder = png::Encoder::new(file, width, height);
        encoder.set_depth(png::BitDepth::One);
        let rows = vec![0; (width / 8 * height) as usize];
        encoder.write_header().unwrap().write_image_data(&rows).unwrap();
        let size = format!("{width}x{height}");
        let stderr = make_command(directory.path(), "import folder . bag").expect_failure();
        assert_contains_all(&stderr, &["large.png", &size, "limit"]);
        let arguments = format!("synth room bag --size {size}");
        assert_contains_all(
            &make_command(directory.path(), &arguments).expect_failure(),
            &["limit"],
        );
    }
    assert_eq!(list_directory(directory.path()), ["images"]);
}
