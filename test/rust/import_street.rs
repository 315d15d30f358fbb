//! `import` of CamVid, KITTI and Cityscapes.

use std::{fs, path::Path};

use scene_labeler::{
    bag::Recording,
    types::{Size, Stamp, UNKNOWN},
};
use tempfile::{TempDir, tempdir};

use crate::{
    import::{create_directories, save_label_image, save_uniform_image, write_text},
    support::{
        CommandAssertions, assert_contains_all, assert_near, get_data_path, make_command,
        open_recording,
    },
};

/// Imports `source` (relative to `directory`) into a new bag in `directory`.
fn import_dataset(directory: &Path, source: impl AsRef<Path>, arguments: &str) -> Recording {
    let _ = fs::remove_dir_all(directory.join("bag"));
    make_command(directory, &format!("import {arguments}"))
        .arg(source.as_ref())
        .arg("bag")
        .expect_success();
    open_recording(&directory.join("bag"))
}

#[test]
fn camvid_imports_only_val_as_video_and_id_11_as_unlabelled() {
    let directory = tempdir().unwrap();
    let directory = directory.path();
    for split in ["train", "val"] {
        for name in ["a", "b"] {
            save_uniform_image(&directory.join(format!("{split}/{name}.png")), 1);
            save_label_image(&directory.join(format!("{split}annot/{name}.png")), &[0, 10, 11]);
        }
    }
    let train = import_dataset(directory, ".", "camvid");
    assert!(!train.get_stamp(1).is_continuous_with(train.get_stamp(0)));
    assert_eq!(train.read_labels(1).unwrap().as_raw()[..3], [0, 10, UNKNOWN]);
    assert_eq!(train.class_names[10], (10, "cyclist".into()));
    let val = import_dataset(directory, ".", "camvid --split val");
    assert_eq!(val.get_stamp(1).0 - val.get_stamp(0).0, 66_666_667);

    fs::remove_file(directory.join("trainannot/b.png")).unwrap();
    assert_contains_all(
        &make_command(directory, "import camvid . no").expect_failure(),
        &["trainannot/b"],
    );
}

const LEFT_PROJECTION: &str = "1.0e+02 0 60 10 0 100 30 0 0 0 1 0";
const RIGHT_PROJECTION: &str = "1.0e+02 0 62 -40 0 100 30 0 0 0 1 0";

/// Creates frames 0 and 2 of a three-frame drive. Only frame 2 has labels.
fn create_kitti_dataset(left: &str, right: &str) -> TempDir {
    let directory = tempdir().unwrap();
    for frame in ["000000", "000002"] {
        save_uniform_image(&directory.path().join(format!("drive/{left}/{frame}.png")), 1);
        save_uniform_image(&directory.path().join(format!("drive/{right}/{frame}.png")), 2);
    }
    save_label_image(&directory.path().join("drive/labels/000002.png"), &[3]);
    directory
}

#[test]
fn kitti_raw_preserves_stamps_and_derives_baseline_from_both_cameras() {
    let directory = create_kitti_dataset("image_02/data", "image_03/data");
    let directory = directory.path();
    let write_calibration = |left: &str, right: &str| {
        let text =
            format!("\u{feff}S_rect_02: 128 64\r\nP_rect_02: {left}\r\nP_rect_03: {right}\r\n");
        write_text(directory, "calib_cam_to_cam.txt", &text);
    };
    let write_timestamps = |seconds: &[&str]| {
        let lines = seconds.iter().map(|second| format!("2011-09-26 13:02:{second}\r\n"));
        write_text(directory, "drive/image_02/timestamps.txt", &lines.collect::<String>());
    };
    write_calibration(LEFT_PROJECTION, RIGHT_PROJECTION);
    write_timestamps(&["25.961661697", "26.06", "26.167923201"]);
    let drive = import_dataset(directory, "drive", "kitti-raw");
    assert_eq!(drive.get_stamp(0), Stamp(1_317_042_145_961_661_697));
    assert_eq!(drive.get_stamp(1), Stamp(1_317_042_146_167_923_201));
    assert_eq!(drive.get_labelled_indices().unwrap(), [1]);
    // The images are half the calibrated size.
    let frame = drive.read_frame(0).unwrap();
    let right = frame.right.unwrap();
    assert_eq!((frame.camera.fx, frame.camera.cx, right.cx), (50.0, 29.75, 30.75));
    assert_eq!((frame.colour[(0, 0)][0], right.image[(0, 0)][0]), (1, 2));
    assert_near(right.baseline, 0.5, 1e-6);

    let run_failing = || make_command(directory, "import kitti-raw drive no").expect_failure();
    write_timestamps(&["25.9", "26.0"]);
    assert_contains_all(&run_failing(), &["timestamps.txt has 2 timestamps", "000002.png"]);
    write_timestamps(&["25.9", "25.8", "26.0"]);
    assert_contains_all(&run_failing(), &["timestamps.txt", "frame 1"]);
    write_calibration(RIGHT_PROJECTION, LEFT_PROJECTION);
    assert_contains_all(&run_failing(), &["calib_cam_to_cam.txt", "baseline of -0.5"]);
    write_calibration(LEFT_PROJECTION, "1 2 3");
    assert_contains_all(&run_failing(), &["calib_cam_to_cam.txt, line 3", "12 numbers"]);
}

#[test]
fn kitti_odometry_reads_labels_from_given_directory() {
    let directory = create_kitti_dataset("image_2", "image_3");
    let directory = directory.path();
    write_text(
        directory,
        "drive/calib.txt",
        "P2: 50 0 30 5 0 50 15 0 0 0 1 0\nP3: 50 0 31 -20 0 50 15 0 0 0 1 0\n",
    );
    write_text(directory, "drive/times.txt", "0.000000e+00\n1.041284e-01\n2.082601e-01\n");
    save_label_image(&directory.join("drive/mine/000000.png"), &[4]);
    for labels in ["mine", "drive/mine"] {
        let drive =
            import_dataset(directory, "drive", &format!("kitti-odometry --labels {labels}"));
        assert_eq!(
            (drive.get_labelled_indices().unwrap(), drive.get_stamp(1)),
            (vec![0], Stamp(208_260_100))
        );
        assert_near(drive.read_frame(0).unwrap().right.unwrap().baseline, 0.5, 1e-6);
    }
    let run_failing =
        || make_command(directory, "import kitti-odometry drive no --labels mine").expect_failure();
    create_directories(directory, &["mine"]);
    assert_contains_all(&run_failing(), &["absolute path"]);
}

/// Creates frame 19 for two cities, and with `video` their 30-frame sequences. The grey level of a
/// left image is its frame number.
fn create_cityscapes_dataset(split: &str, video: bool) -> TempDir {
    let directory = tempdir().unwrap();
    for city in ["aachen", "bochum"] {
        let path = |kind: &str, frame: u8, suffix: &str| {
            directory
                .path()
                .join(format!("{kind}/{split}/{city}/{city}_000003_{frame:06}_{suffix}"))
        };
        for (view, grey_level) in [("leftImg8bit", 0), ("rightImg8bit", 100)] {
            let suffix = format!("{view}.png");
            save_uniform_image(&path(view, 19, &suffix), grey_level + 19);
            for frame in (0..30).filter(|_| video) {
                save_uniform_image(
                    &path(&format!("{view}_sequence"), frame, &suffix),
                    grey_level + frame,
                );
            }
        }
        save_label_image(&path("gtFine", 19, "gtFine_labelIds.png"), &(0..=33).collect::<Vec<_>>());
        save_uniform_image(&path("gtFine", 19, "gtFine_color.png"), 0);
        create_directories(directory.path(), &[&format!("camera/{split}/{city}")]);
        let camera = r#"{"extrinsic": {"baseline": 0.209313, "pitch": 0.038},
            "intrinsic": {"fx": 2262.52, "fy": 2265.3, "u0": 1096.98, "v0": 513.137}}"#;
        fs::write(path("camera", 19, "camera.json"), format!("\u{feff}{camera}\r\n")).unwrap();
    }
    directory
}

#[test]
fn cityscapes_sequences_end_at_labelled_frame() {
    let directory = create_cityscapes_dataset("val", true);
    let val = import_dataset(directory.path(), ".", "cityscapes --split val");
    assert_eq!((val.frame_count(), val.get_labelled_indices().unwrap()), (40, vec![19, 39]));
    assert_eq!(val.get_stamp(17).0 - val.get_stamp(0).0, Stamp::NANOS_PER_SECOND);
    for index in 0..40 {
        let frame = val.read_frame(index).unwrap();
        let (right, number) = (frame.right.unwrap(), index as u8 % 20);
        assert_eq!((frame.colour[(0, 0)][0], right.image[(0, 0)][0]), (number, 100 + number));
        assert_eq!(
            index > 0 && val.get_stamp(index).is_continuous_with(val.get_stamp(index - 1)),
            number > 0
        );
        assert_near(right.baseline, 0.209313, 1e-6);
        assert_near(frame.camera.fx, 2262.52 / 32.0, 1e-3);
    }
    // The trainId column of cityscapesScripts' labels.py.
    const X: u8 = UNKNOWN;
    let train_ids = [
        X, X, X, X, X, X, X, 0, 1, X, X, 2, 3, 4, X, X, X, 5, X, 6, 7, 8, 9, 10, 11, 12, 13, 14,
        15, X, X, 16, 17, 18,
    ];
    assert_eq!(val.read_labels(19).unwrap().as_raw()[..34], train_ids);
    assert_eq!(val.class_names[13], (13, "car".into()));

    fs::remove_dir_all(directory.path().join("rightImg8bit_sequence")).unwrap();
    let error =
        make_command(directory.path(), "import cityscapes . no --split val").expect_failure();
    assert_contains_all(&error, &["rightImg8bit_sequence/val/aachen"]);
}

#[test]
fn cityscapes_imports_stills_without_sequences_and_test_split_without_labels() {
    let directory = create_cityscapes_dataset("test", false);
    fs::remove_dir_all(directory.path().join("rightImg8bit")).unwrap();
    let test = import_dataset(directory.path(), ".", "cityscapes --split test");
    assert_eq!(test.frame_count(), 2);
    assert!(!test.get_stamp(1).is_continuous_with(test.get_stamp(0)));
    assert!(test.get_labelled_indices().is_err() && test.read_frame(0).unwrap().right.is_none());
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_camvid_val_has_101_labelled_frames() {
    let (camvid, directory) = (get_data_path("camvid"), tempdir().unwrap());
    let val = import_dataset(directory.path(), camvid, "camvid --split val");
    assert_eq!(val.get_labelled_indices().unwrap().len(), 101);
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_kitti_drive_matches_published_calibration() {
    let drive = get_data_path("kitti/raw/2011_09_26/2011_09_26_drive_0009_sync");
    let directory = tempdir().unwrap();
    let frame = import_dataset(directory.path(), drive, "kitti-raw").read_frame(0).unwrap();
    assert_eq!(frame.header.stamp, Stamp(1_317_042_504_967_930_880));
    assert_eq!(frame.camera.size, Size::new(1242, 375));
    assert_near(frame.camera.fx, 721.5377, 1e-3);
    assert_near(frame.right.unwrap().baseline, 0.5327, 1e-4);
}
