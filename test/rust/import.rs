//! `import` of the RGB-D data sets, and helpers shared by the importer tests.

use std::{fs, path::Path};

use image::{GrayImage, ImageBuffer, Luma, Rgb, RgbImage};
use scene_labeler::{
    bag::Bag,
    messages::decode_header,
    types::{Stamp, UNKNOWN},
};
use tempfile::TempDir;

use crate::support::{
    CommandAssertions, assert_contains_all, assert_near, list_directory, make_command,
    open_recording,
};

pub fn write_text(directory: &Path, name: &str, text: &str) {
    fs::write(directory.join(name), text).unwrap();
}

pub fn create_directories(directory: &Path, names: &[&str]) {
    names.iter().for_each(|name| fs::create_dir_all(directory.join(name)).unwrap());
}

/// Saves a 64x32 image with the uniform grey level `grey_level`.
pub fn save_uniform_image(path: &Path, grey_level: u8) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    RgbImage::from_pixel(64, 32, Rgb([grey_level; 3])).save(path).unwrap();
}

/// Saves a 64x32 label image in which each row repeats `ids`.
pub fn save_label_image(path: &Path, ids: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    GrayImage::from_fn(64, 32, |x, _| Luma([ids[x as usize % ids.len()]])).save(path).unwrap();
}

/// Frames a, b and c have depths of 1, 2 and 3 m. The text files have a BOM and CRLF line endings.
fn create_nyuv2_dataset() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: String| directory.path().join(name);
    create_directories(directory.path(), &["rgb", "depth", "labels40"]);
    for (name, millimetres) in [("a", 1000u16), ("b", 2000), ("c", 3000)] {
        let colour = RgbImage::from_pixel(64, 48, Rgb([200, 100, 20]));
        colour.save(path(format!("rgb/{name}.jpg"))).unwrap();
        let depth = ImageBuffer::from_pixel(32, 24, Luma([millimetres]));
        depth.save(path(format!("depth/{name}.png"))).unwrap();
        let labels = GrayImage::from_fn(64, 48, |x, _| Luma([x as u8 % 3]));
        labels.save(path(format!("labels40/{name}.png"))).unwrap();
    }
    write_text(
        directory.path(),
        "classes.txt",
        "\u{feff}# id40 id13 name\r\n1 12 wall\r\n2 6 night stand\r\n",
    );
    write_text(directory.path(), "train.txt", "\u{feff}c\r\n\r\na\r\n");
    write_text(directory.path(), "test.txt", "b");
    directory
}

#[test]
fn nyuv2_imports_as_independent_frames_with_zero_based_ids() {
    let directory = create_nyuv2_dataset();
    assert_eq!(
        make_command(directory.path(), "import nyuv2 . bag --json").expect_json()["frames"],
        2
    );
    let recording = open_recording(&directory.path().join("bag"));
    assert_eq!(recording.class_names, [(0, "wall".into()), (1, "night stand".into())]);
    assert!(recording.get_stamp(1).seconds_since(recording.get_stamp(0)) > 1.0);
    for (index, metres) in [(0, 3), (1, 1)] {
        let frame = recording.read_frame(index).unwrap();
        assert_near(frame.depth.unwrap()[(0, 0)][0], metres, 1e-6);
        assert_eq!(frame.labels.unwrap().as_raw()[..3], [UNKNOWN, 0, 1]);
        assert_near(frame.colour[(0, 0)][0], 200, 3.0);
        assert_near(frame.camera.fx, 51.88579, 1e-4);
    }
}

#[test]
fn split_contains_only_its_own_frames() {
    let directory = create_nyuv2_dataset();
    make_command(directory.path(), "import nyuv2 . bag --split test").expect_success();
    let recording = open_recording(&directory.path().join("bag"));
    assert_eq!(recording.frame_count(), 1);
    assert_near(recording.read_frame(0).unwrap().depth.unwrap()[(0, 0)][0], 2, 1e-6);
}

#[test]
fn failed_import_names_file_and_leaves_no_bag() {
    let directory = create_nyuv2_dataset();
    let before = list_directory(directory.path());
    let import = || make_command(directory.path(), "import nyuv2 . bag").expect_failure();
    GrayImage::from_pixel(64, 48, Luma([3])).save(directory.path().join("labels40/a.png")).unwrap();
    assert_contains_all(&import(), &["labels40/a.png", "id 3"]);
    write_text(directory.path(), "train.txt", "c\nlost\n");
    assert_contains_all(&import(), &["rgb/lost.jpg"]);
    write_text(directory.path(), "train.txt", "c\ntwo words\n");
    assert_contains_all(&import(), &["train.txt, line 2", "two words"]);
    assert_eq!(list_directory(directory.path()), before);
}

#[test]
fn tum_import_preserves_stamps_depth_scale_and_intrinsics() {
    let directory = tempfile::tempdir().unwrap();
    let sequence = directory.path().join("rgbd_dataset_freiburg2_desk");
    create_directories(&sequence, &["rgb", "depth"]);
    RgbImage::new(640, 480).save(sequence.join("rgb/0.png")).unwrap();
    for (name, units) in [("depth/0.png", 5000u16), ("depth/1.png", 12500)] {
        ImageBuffer::from_pixel(64, 48, Luma([units])).save(sequence.join(name)).unwrap();
    }
    let colour = "\u{feff}# colour\r\n1305031229.528748 rgb/0.png\r\n1305031229.6 rgb/0.png\r\n";
    write_text(&sequence, "rgb.txt", colour);
    write_text(
        &sequence,
        "depth.txt",
        "1305031229.528784 depth/0.png\n1305031229.590000001 depth/1.png\n",
    );
    assert_eq!(make_command(&sequence, "import tum . ../bag --json").expect_json()["frames"], 2);

    let (bag, mut stamps) = (directory.path().join("bag"), Vec::new());
    let scan_result = Bag::open(&bag).unwrap().scan(
        "reading",
        |_| true,
        |message| {
            if message.topic.name.contains("image_rect") {
                stamps.push(decode_header(message.data)?.stamp);
            }
            Ok(true)
        },
    );
    scan_result.unwrap();
    let nanoseconds = [528_748_000, 528_784_000, 590_000_001, 600_000_000];
    assert_eq!(stamps, nanoseconds.map(|part| Stamp(1_305_031_229_000_000_000 + part)));

    let frame = open_recording(&bag).read_frame(1).unwrap();
    assert_eq!(frame.header.stamp, stamps[3]);
    assert_near(frame.depth.unwrap()[(0, 0)][0], 2.5, 1e-6);
    assert_near(frame.camera.fx, 520.9, 1e-3);
}
