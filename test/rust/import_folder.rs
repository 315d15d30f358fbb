//! `import folder`, including image discovery and label reading.

use std::{fs, path::Path};

use image::{GrayImage, ImageBuffer, Luma, Rgb, RgbImage};
use png::{BitDepth, ColorType};
use scene_labeler::{bag::Recording, types::UNKNOWN};
use tempfile::TempDir;

use crate::{
    import::{create_directories, save_label_image, save_uniform_image, write_text},
    support::{
        CommandAssertions, assert_contains_all, assert_near, get_data_path, make_command,
        open_recording,
    },
};

/// Creates 20 images, each with its number as its grey level. Only the second has labels.
fn create_image_dataset() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for number in 1..=20 {
        save_uniform_image(&directory.path().join(format!("images/shot{number}.PNG")), number);
    }
    save_label_image(&directory.path().join("labels/shot2.png"), &[0, 1, 255]);
    write_text(directory.path(), "images/._shot1.png", "left by macOS");
    write_text(directory.path(), "classes.txt", "floor\nfork lift\n");
    directory
}

fn import_directory(directory: &Path, options: &str) -> Recording {
    let _ = fs::remove_dir_all(directory.join("bag"));
    make_command(directory, &format!("import folder . bag {options}")).expect_success();
    open_recording(&directory.join("bag"))
}

#[track_caller]
fn assert_import_fails(directory: &Path, options: &str, substrings: &[&str]) {
    assert_contains_all(
        &make_command(directory, &format!("import folder . no {options}")).expect_failure(),
        substrings,
    );
}

#[test]
fn images_import_in_natural_order_as_stills_unless_fps_is_set() {
    let directory = create_image_dataset();
    let stills = import_directory(directory.path(), "");
    let grey_levels =
        (0..stills.frame_count()).map(|index| stills.read_frame(index).unwrap().colour[(0, 0)][0]);
    assert!(grey_levels.eq(1..=20));
    assert!(!stills.get_stamp(1).is_continuous_with(stills.get_stamp(0)));
    assert_eq!(stills.get_labelled_indices().unwrap(), [1]);
    assert_eq!(stills.read_labels(1).unwrap().as_raw()[..3], [0, 1, UNKNOWN]);

    let video = import_directory(&directory.path().join("images"), "--fps 30");
    assert_eq!(video.get_stamp(15).0 - video.get_stamp(0).0, 500_000_000);
}

#[test]
fn stereo_and_depth_require_calibration_options() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let intrinsics = "--intrinsics 50,51,30,15";
    save_uniform_image(&directory.join("left/a.png"), 1);
    assert_import_fails(directory, "--baseline 0.1", &["--baseline", "right"]);
    assert_import_fails(directory, "--intrinsics 500,500,320,240", &["principal point", "64x32"]);
    assert_import_fails(directory, "--fps 0", &["--fps"]);

    save_uniform_image(&directory.join("right/a.png"), 2);
    assert_import_fails(directory, intrinsics, &["right", "--baseline"]);
    assert_import_fails(directory, "--baseline 0.1", &["--intrinsics"]);
    assert_import_fails(directory, "--baseline 120", &["metres"]);
    assert_import_fails(directory, "--baseline 6", &["under 5"]);
    let stereo = format!("{intrinsics} --baseline 0.12");
    let frame = import_directory(directory, &stereo).read_frame(0).unwrap();
    let right = frame.right.unwrap();
    assert_eq!((frame.camera.fy, right.cx, right.image[(0, 0)][0]), (51.0, 30.0, 2));
    assert_near(right.baseline, 0.12, 1e-6);
    RgbImage::new(32, 16).save(directory.join("right/a.png")).unwrap();
    assert_import_fails(directory, &stereo, &["right/a.png", "32x16", "64x32"]);

    fs::rename(directory.join("right"), directory.join("depth")).unwrap();
    ImageBuffer::from_pixel(32, 16, Luma([5000u16])).save(directory.join("depth/a.png")).unwrap();
    assert_import_fails(directory, intrinsics, &["depth", "--depth-scale"]);
    let frame = import_directory(directory, &format!("{intrinsics} --depth-scale 0.0002"))
        .read_frame(0)
        .unwrap();
    assert_near(frame.depth.unwrap()[(0, 0)][0], 1, 1e-6);
}

#[test]
fn class_list_accepts_ids_and_rejects_other_columns() {
    let directory = create_image_dataset();
    for text in ["\u{feff}floor\r\nfork lift\r\n\r\n", "# id name\n1\tfork lift\r0 floor"] {
        write_text(directory.path(), "classes.txt", text);
        let names = import_directory(directory.path(), "").class_names;
        assert_eq!(names, [(0, "floor".into()), (1, "fork lift".into())]);
    }
    for (text, cause) in [
        ("1 floor\n2 wall", "from 0"),
        ("floor,wall", "line 1"),
        ("floor\nwall 9 9 9", "line 2"),
        ("floor\nFloor", "twice"),
    ] {
        write_text(directory.path(), "classes.txt", text);
        assert_import_fails(directory.path(), "", &["classes.txt", cause]);
    }
    fs::remove_file(directory.path().join("classes.txt")).unwrap();
    assert_import_fails(directory.path(), "", &["classes.txt", "--classes"]);
    assert_eq!(import_directory(directory.path(), "--classes cityscapes").class_names.len(), 19);
}

#[test]
fn palette_and_one_bit_labels_are_read_as_raw_ids() {
    let directory = create_image_dataset();
    for (colour, depth, byte) in [
        (ColorType::Indexed, BitDepth::Eight, 1),
        (ColorType::Indexed, BitDepth::Two, 0b0100_0100),
        (ColorType::Grayscale, BitDepth::One, 0b1010_1010),
    ] {
        let file = fs::File::create(directory.path().join("labels/shot2.png")).unwrap();
        let mut encoder = png::Encoder::new(file, 64, 32);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        if colour == ColorType::Indexed {
            encoder.set_palette(vec![9, 9, 9, 128, 0, 0]);
        }
        let pair = if depth == BitDepth::Eight { [byte, 0] } else { [byte; 2] };
        let bytes = pair.repeat(64 * 32 * depth as usize / 16);
        encoder.write_header().unwrap().write_image_data(&bytes).unwrap();
        assert_eq!(
            *import_directory(directory.path(), "").read_labels(1).unwrap(),
            [1, 0].repeat(64 * 16)
        );
    }
}

#[test]
fn invalid_file_errors_name_the_file() {
    let directory = create_image_dataset();
    let (directory, label) = (directory.path(), directory.path().join("labels/shot2.png"));
    save_label_image(&label, &[2]);
    assert_import_fails(directory, "", &["shot2.png", "id 2"]);
    RgbImage::from_pixel(64, 32, Rgb([1, 2, 1])).save(&label).unwrap();
    assert_import_fails(directory, "", &["shot2.png", "in colour"]);
    GrayImage::new(32, 32).save(&label).unwrap();
    assert_import_fails(directory, "", &["shot2.png", "32x32", "64x32"]);
    save_label_image(&directory.join("labels/shot2_mask.png"), &[0]);
    assert_import_fails(directory, "", &["shot2_mask.png", "no image"]);
    save_uniform_image(&directory.join("images/shot1.jpg"), 1);
    assert_import_fails(directory, "", &["shot1.jpg", "shot1.PNG"]);
    create_directories(directory, &["rgb"]);
    assert_import_fails(directory, "", &["images and rgb"]);
    assert_import_fails(directory, "--split val", &["--split does not apply to folder"]);
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_kitti_semantic_imports_as_image_directory() {
    let semantic = get_data_path("kitti/semantic");
    let directory = tempfile::tempdir().unwrap();
    let arguments = "import folder --labels labels19 --classes cityscapes";
    make_command(directory.path(), arguments).arg(semantic).arg("bag").expect_success();
    assert_eq!(
        open_recording(&directory.path().join("bag")).get_labelled_indices().unwrap().len(),
        44
    );
}
