//! The metrics of `eval` compared with a worked example.

use rand::Rng;
use scene_labeler::{
    eval::{CalibrationHistogram, ConfusionMatrix, FlickerMeter},
    geometry::flow::FlowField,
    types::{Classes, Mask, UNKNOWN},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::support::{assert_near, make_rng};

fn make_row_mask(ids: &[u8]) -> Mask {
    Mask::from_raw(ids.len() as u32, 1, ids.into()).unwrap()
}

//              predicted
// true         wall floor bed unknown    IoU              accuracy
// wall           3    1    1     0       3 / (5 + 1)      3 / 5
// floor          1    2    0     1       2 / (4 + 1)      2 / 4
// bed            0    0    0     0       absent
// unlabelled     1    0    1     0       ignored
#[test]
fn metrics_match_worked_example() {
    let classes = Classes::from_names(["wall", "floor", "bed"]).unwrap();
    let mut confusion = ConfusionMatrix::new(&classes);
    confusion
        .add_frame(&make_row_mask(&[0, 0, 0, 0, 1, UNKNOWN]), &make_row_mask(&[0, 0, 1, 2, 1, 0]));
    confusion
        .add_frame(&make_row_mask(&[0, 1, 1, 1, UNKNOWN]), &make_row_mask(&[0, 1, 0, UNKNOWN, 2]));
    let metrics = confusion.compute_metrics().unwrap();

    let scores = metrics.classes.iter().map(|c| (c.name.as_str(), c.pixels, c.iou, c.accuracy));
    let expected = [
        ("wall", 5, Some(50.0), Some(60.0)),
        ("floor", 4, Some(40.0), Some(50.0)),
        ("bed", 0, None, None),
    ];
    assert_eq!(scores.collect::<Vec<_>>(), expected);
    assert_near(metrics.miou, 45, 1e-9);
    assert_near(metrics.class_accuracy, 55, 1e-9);
    assert_near(metrics.pixel_accuracy, 500.0 / 9.0, 1e-9);
}

#[test]
fn metrics_are_none_without_labelled_pixels() {
    let classes = Classes::from_names(["wall"]).unwrap();
    let mut confusion = ConfusionMatrix::new(&classes);
    confusion.add_frame(&make_row_mask(&[UNKNOWN]), &make_row_mask(&[0]));
    assert!(confusion.compute_metrics().is_none());
}

fn copy_through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[test]
fn merging_serialised_halves_equals_the_whole() {
    let classes = Classes::from_names(["wall", "floor", "bed"]).unwrap();
    let mut rng = make_rng(0);
    let mut make_mask =
        |ids: &[u8]| Mask::from_fn(8, 8, |_, _| [ids[rng.random_range(0..ids.len())]].into());
    let ids = [0, 1, 2, UNKNOWN];
    let frames = [(); 6].map(|()| [make_mask(&ids), make_mask(&ids), make_mask(&[9, 130, 255])]);
    let accumulate = |range: std::ops::Range<usize>| {
        let mut confusion = ConfusionMatrix::new(&classes);
        let mut calibration = CalibrationHistogram::default();
        let mut flicker = FlickerMeter::default();
        for [truth, predicted, confidence] in &frames[range.clone()] {
            confusion.add_frame(truth, predicted);
            calibration.add_frame(truth, predicted, confidence);
        }
        for [_, predicted, _] in &frames[range.start.saturating_sub(1)..range.end] {
            flicker.add_frame(predicted, Some(&FlowField::new(8, 8))).unwrap();
        }
        (confusion, calibration, flicker)
    };
    let (mut confusion, mut calibration, mut flicker) = accumulate(0..3);
    let (second_half, expected) = (copy_through_json(&accumulate(3..6)), accumulate(0..6));
    confusion.merge(&second_half.0).unwrap();
    calibration.merge(&second_half.1);
    flicker.merge(&second_half.2);
    assert_eq!(confusion, expected.0);
    assert_eq!(calibration.compute_ece().unwrap(), expected.1.compute_ece().unwrap());
    assert_eq!(flicker.compute_percentage().unwrap(), expected.2.compute_percentage().unwrap());

    let other_classes = Classes::from_names(["wall", "floor", "sofa"]).unwrap();
    assert!(confusion.merge(&ConfusionMatrix::new(&other_classes)).is_err());
}
