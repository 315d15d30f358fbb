//! The calibration files of ROS, OpenCV and Kalibr give the same camera model.

use proptest::prelude::*;
use scene_labeler::{
    messages::encode_colour,
    sensor::CameraRig,
    types::{CameraInfo, CameraModel, Distortion, Header, PinholeIntrinsics, RgbImage, Size},
};
use serde_json::json;

use crate::{
    support::{assert_contains_all, get_error_message, make_proptest_config},
    wire::decode_test_frame,
};

const CAMERA: PinholeIntrinsics =
    PinholeIntrinsics { size: Size::new(64, 48), fx: 52.0, fy: 51.0, cx: 32.5, cy: 23.0 };

const ROS: &str = "image_width: 64
image_height: 48
camera_matrix: {rows: 3, cols: 3, data: [52, 0, 32.5, 0, 51, 23, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 0.02, 0.001, 0, 0]}
";
const OPENCV: &str = "%YAML:1.0
---
calibration_time: \"Mon 01 Jan 2024 10:00:00\"
image_width: 64
image_height: 48
board_width: 9
fisheye_model: 0
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 52., 0., 3.2500000000000000e+01, 0.,
       51., 23., 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -1.0e-01, 2.0e-02, 1.0e-03, 0., 0. ]
";
const PYTHON: &str = "cameraMatrix: [[52, 0, 32.5], [0, 51, 23], [0, 0, 1]]
distCoeffs: [[-0.1, 0.02, 0.001, 0, 0]]
";
const MESSAGE: &str = "header: {frame_id: optical}
height: 48
width: 64
distortion_model: plumb_bob
d: [-0.1, 0.02, 0.001, 0, 0]
k: [52, 0, 32.5, 0, 51, 23, 0, 0, 1]
r: [1, 0, 0, 0, 1, 0, 0, 0, 1]
p: [52, 0, 32.5, 0, 0, 51, 23, 0, 0, 0, 1, 0]
binning_x: 0
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}
---
";
const KALIBR: &str = "cam0:
  cam_overlaps: []
  camera_model: pinhole
  distortion_coeffs: [-0.1, 0.02, 0.001, 0]
  distortion_model: radtan
  intrinsics: [52, 51, 32.5, 23]
  resolution: [64, 48]
  rostopic: /front/image_raw
";
const SAMPLES: [&str; 5] = [ROS, OPENCV, PYTHON, MESSAGE, KALIBR];

fn load_camera_model(text: &str, suffix: &str, topic: &str) -> anyhow::Result<CameraModel> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    let parameters = json!({ "calibration": format!("{}{suffix}", file.path().display()) });
    let parts = [(topic, encode_colour(&Header::default(), &RgbImage::new(64, 48)))];
    Ok(decode_test_frame(CameraRig::Rgbd, parameters, &parts)?.source_camera_model())
}

#[test]
fn every_format_gives_same_camera_model() {
    let expected = CameraModel {
        distortion: Distortion::Polynomial([-0.1, 0.02, 0.001, 0.0, 0.0, 0.0, 0.0, 0.0]),
        ..CameraModel::pinhole(CAMERA, 0.0)
    };
    let variants = [
        ROS.replace("64", "'64'").replace("32.5", "\"32.5\"").replace("0.001", "'1e-3'"),
        ROS.replace("plumb_bob", "radtan"),
        ROS.replace("distortion_model", "camera_model"),
        OPENCV.replace("---\n", ""),
        OPENCV.replace('\n', "\r\n"),
    ];
    for text in SAMPLES.into_iter().chain(variants.iter().map(String::as_str)) {
        assert_eq!(load_camera_model(text, "", "image_raw").unwrap(), expected, "{text}");
    }
}

#[test]
fn invalid_file_error_states_cause() {
    for (text, cause) in [
        (ROS.replace("32.5", "thirty"), "camera_matrix: data: expected a number"),
        (ROS.replace("32.5", "32,5"), "decimal points"),
        (ROS.replace("image_height: 48", ""), "64x0"),
        (format!("{ROS}image_width: 32\n"), "duplicate"),
        (PYTHON.replace("0.001, 0, 0", "0.05, -0.03"), "ambiguous"),
        (PYTHON.replace("[0, 0, 1]", "[32.5, 23, 1]"), "transposed"),
        (KALIBR.replace("pinhole", "omni"), "'omni'"),
        (KALIBR.replace("coeffs", "coefs"), "did you mean"),
        ("<?xml version=\"1.0\"?>".into(), "XML"),
    ] {
        assert_contains_all(
            &get_error_message(load_camera_model(&text, "", "image_raw")),
            &[cause],
        );
    }
}

#[test]
fn camera_of_chain_is_selected_by_topic_or_name() {
    let second = KALIBR.replace("cam0", "cam1").replace("front", "rear").replace("52", "60");
    let load = |suffix, topic| load_camera_model(&(KALIBR.to_owned() + &second), suffix, topic);
    assert_eq!(load("", "/front/image_raw").unwrap().intrinsics.fx, 52.0);
    assert_eq!(load("", "/rear/image_color").unwrap().intrinsics.fx, 60.0);
    assert_eq!(load("#cam1", "/front/image_raw").unwrap().intrinsics.fx, 60.0);
    assert_contains_all(&get_error_message(load("", "/side/image")), &["cam1 (/rear", "#cam0"]);
    assert_contains_all(&get_error_message(load("#cam2", "/side/image")), &["no camera 'cam2'"]);
}

#[test]
fn equidistant_coefficients_are_read_in_both_layouts() {
    let read = |d: &[f64]| {
        let info = CameraInfo::from(&CameraModel::pinhole(CAMERA, 0.0));
        let info = CameraInfo { distortion_model: "equidistant".into(), d: d.into(), ..info };
        info.to_camera_model(CAMERA.size, false).unwrap().distortion
    };
    let expected = Distortion::Equidistant([0.1, 0.2, 0.3, 0.4]);
    assert_eq!(read(&[0.1, 0.2, 0.3, 0.4, 0.0]), expected);
    assert_eq!(read(&[0.1, 0.2, 0.0, 0.0, 0.3, 0.4, 0.0, 0.0]), expected);
}

proptest! {
    #![proptest_config(make_proptest_config(200))]

    #[test]
    fn edited_file_gives_model_or_error(
        text in prop::sample::select(&SAMPLES[..]),
        position: prop::sample::Index,
        insertion in "[-0-9e.,:'\\[\\]{} \n]{0,4}",
        deleted_length in 0usize..8,
    ) {
        let (mut text, start) = (text.to_owned(), position.index(text.len()));
        text.replace_range(start..(start + deleted_length).min(text.len()), &insertion);
        if let Ok(model) = load_camera_model(&text, "", "image_raw") {
            prop_assert!(model.intrinsics.is_calibrated());
        }
    }
}
