//! `ignore_mask` in labels and in training.

use std::fs;

use scene_labeler::{
    bag::Recording,
    sensor::SensorConfig,
    types::{Auto, Mask, Rotation90, UNKNOWN},
};

use crate::{
    support::{CommandAssertions, assert_contains_all, get_error_message, make_command},
    training::{create_trained_workspace, make_cpu_command},
};

#[test]
fn ignored_pixels_are_unlabelled_and_invalid_masks_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "synth room room --frames 1 --size 160x120").expect_success();
    let open = |mask: Mask| {
        let path = directory.path().join("robot.png");
        mask.save(&path).unwrap();
        let (ignore_mask, rotation) = (path.display().to_string(), Auto(Some(Rotation90::ALL[1])));
        let sensor = SensorConfig { ignore_mask, rotation, ..SensorConfig::default() };
        Recording::open(&directory.path().join("room"), &sensor)
    };
    let make_mask = |width| Mask::from_fn(width, 60, |_, y| [u8::from(y >= 45)].into());

    let recording = open(make_mask(80)).unwrap();
    let (labels, frame) = (recording.read_labels(0).unwrap(), recording.read_frame(0).unwrap());
    assert!(labels.enumerate_pixels().all(|(_, y, id)| (id[0] == UNKNOWN) == (y >= 90)));
    assert_eq!(frame.source_labels(), Some(&labels));
    assert!(
        frame
            .ignore_mask
            .unwrap()
            .enumerate_pixels()
            .all(|(x, _, flag)| (flag[0] != 0) == (x < 15))
    );

    assert_contains_all(&get_error_message(open(Mask::new(80, 60))), &["ignore_mask", "all black"]);
    let other_aspect = open(make_mask(60)).unwrap().read_frame(0);
    assert_contains_all(&get_error_message(other_aspect), &["ignore_mask is 60x60", "160x120"]);
}

/// With all but a corner pixel ignored, the teacher has nothing to teach.
#[test]
fn teacher_is_not_learned_from_at_ignored_pixels() {
    let directory = create_trained_workspace();
    let mask = Mask::from_fn(1600, 1200, |x, y| [u8::from(x + y > 0)].into());
    mask.save(directory.path().join("robot.png")).unwrap();
    let images = directory.path().join("images");
    fs::create_dir(&images).unwrap();
    let frame = crate::support::open_recording(&directory.path().join("room")).read_frame(0);
    frame.unwrap().colour.save(images.join("0.png")).unwrap();
    make_command(directory.path(), "import folder images unlabelled").expect_success();
    let get_loss = |options: &str| {
        let command = "train unlabelled --preset recipe.yaml --teacher trained --steps 1";
        let report = make_cpu_command(&directory, &format!("{command} {options}")).expect_json();
        report["loss"].as_f64().unwrap_or_else(|| panic!("{report}"))
    };
    assert!(get_loss("--out all") > 0.1);
    assert_eq!(get_loss("--out none --ignore-mask robot.png"), 0.0);
}
