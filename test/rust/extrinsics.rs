//! Body frames, the vote on gravity, the ground plane's cloud, and the bound on TF's memory.

use nalgebra::{Isometry3, Matrix3, Rotation3, Translation3, UnitQuaternion, Vector3};
use scene_labeler::{
    camera_pipeline::{CameraPipeline, ValidateOnly},
    messages::{ImuMessage, StampedTransform},
    sensor::{CameraExtrinsics, TfBuffer},
    types::{DiagnosticLevel, Frame, Header, RgbImage, Rotation90, Stamp},
};

use crate::{
    box_room::{CAMERA, CameraPose, FLOOR},
    support::{assert_contains_all, get_error_message},
};

const LEVEL: CameraPose = CameraPose { pitch: 0.0, roll: 0.0, height: 1.3 };

fn make_header(frame: &str) -> Header {
    Header { stamp: Stamp(1), frame_id: frame.into() }
}

fn add_link(tf_buffer: &mut TfBuffer, child: &str, pose: Isometry3<f32>, is_static: bool) {
    let (header, child_frame_id) = (make_header("base_footprint"), child.into());
    tf_buffer.add_transform(&StampedTransform { header, child_frame_id, pose }, is_static);
}

fn get_mounting(pose: CameraPose, is_body_frame: bool) -> Isometry3<f32> {
    let body_axes = Matrix3::from_columns(&[Vector3::z(), -Vector3::x(), -Vector3::y()]);
    let axes = if is_body_frame { body_axes } else { Matrix3::identity() };
    let rotation = pose.rotation() * Rotation3::from_matrix_unchecked(axes);
    Isometry3::from_parts(Translation3::new(0.0, 0.0, pose.height), rotation.into())
}

fn get_extrinsics(frame: &str, mounting: Isometry3<f32>) -> CameraExtrinsics {
    let mut tf_buffer = TfBuffer::default();
    add_link(&mut tf_buffer, frame, mounting, true);
    tf_buffer.get_extrinsics(&make_header(frame), None, "auto")
}

#[test]
fn cloud_is_right_in_optical_and_body_frames_with_and_without_depth() {
    for (name, is_body_frame, pitch, roll) in [
        ("camera_link", true, 0.0, 0.0),
        ("camera_link", true, 50.0, 5.0),
        ("robot/base_link/camera", true, 88.0, 0.0),
        ("kinect", true, 50.0, 0.0),
        ("kinect", false, 0.0, 90.0),
        ("camera_link", false, 20.0, 0.0),
        ("camera_link", false, 20.0, 180.0),
        ("camera_optical", false, 30.0, -90.0),
    ] {
        let pose = CameraPose { pitch, roll, ..LEVEL };
        let mounting = get_mounting(pose, is_body_frame);
        let extrinsics = get_extrinsics(name, mounting);
        let gravity = extrinsics.ground_prior.gravity.unwrap();
        assert!((gravity - pose.gravity()).norm() < 1e-4, "{name} {pose:?}");
        for depth in [Some(pose.render_depth()), None] {
            let has_depth = depth.is_some();
            let frame =
                Frame { depth, ..Frame::new(make_header(name), RgbImage::new(320, 240), CAMERA) };
            let frame = frame.rotated(Rotation90::from_gravity(gravity));
            let processed =
                CameraPipeline::with_stage(ValidateOnly).process_frame(frame, &extrinsics);
            let cloud = processed.unwrap().compute_points().unwrap();
            for (point, hit) in cloud.pixels().zip(pose.cast_rays()) {
                let point = nalgebra::Point3::from(point.0);
                let depth = if is_body_frame { point.x } else { point.z };
                let errors = [(mounting * point).z - hit.height, depth - hit.depth];
                if has_depth || hit.plane == FLOOR {
                    assert!(errors.iter().all(|error| error.abs() < 1e-3), "{name} {pose:?}");
                } else if hit.height > pose.height {
                    assert!(depth.is_nan());
                }
            }
        }
    }
}

#[test]
fn missing_cloud_is_explained() {
    let frame = Frame::new(make_header("optical"), RgbImage::new(320, 240), CAMERA);
    let processed =
        CameraPipeline::with_stage(ValidateOnly).process_frame(frame, &Default::default());
    assert_contains_all(&get_error_message(processed.unwrap().compute_points()), &["ground_frame"]);
}

#[test]
fn depth_transform_is_between_optical_axes_for_any_mix_of_frames() {
    let pose = CameraPose { pitch: 20.0, ..LEVEL };
    for [is_colour_body, is_depth_body] in
        [[false, false], [false, true], [true, false], [true, true]]
    {
        let mut tf_buffer = TfBuffer::default();
        let offset = Translation3::new(0.0, 0.0, 0.05);
        add_link(&mut tf_buffer, "colour", get_mounting(pose, is_colour_body), true);
        add_link(&mut tf_buffer, "depth", offset * get_mounting(pose, is_depth_body), true);
        let extrinsics =
            tf_buffer.get_extrinsics(&make_header("colour"), Some(&make_header("depth")), "auto");
        let transform = extrinsics.depth_to_colour.unwrap();
        assert!(transform.rotation.angle() < 1e-3);
        assert!((transform.translation.vector + 0.05 * pose.gravity()).norm() < 1e-4);
    }
}

#[test]
fn odd_gravity_source_is_overruled_and_named() {
    // The roll, in degrees, that the IMU's orientation, TF and the accelerometer each report.
    for (rolls, expected_roll, overruled) in [
        ([Some(180.0), Some(0.0), Some(0.0)], 0.0, Some("the IMU's orientation")),
        ([Some(20.0), Some(0.0), Some(1.0)], 0.0, Some("the IMU's orientation")),
        ([Some(90.0), None, Some(0.0)], 0.0, Some("the IMU's orientation")),
        ([Some(180.0), Some(0.0), None], 0.0, Some("the IMU's orientation")),
        ([Some(0.0), Some(180.0), Some(0.0)], 0.0, Some("TF")),
        ([Some(0.0), Some(0.0), Some(180.0)], 0.0, Some("the IMU's acceleration")),
        ([None, Some(0.0), Some(180.0)], 0.0, Some("the IMU's acceleration")),
        // A slope that TF does not show, and then a vehicle that accelerates.
        ([Some(20.0), Some(0.0), Some(20.0)], 20.0, None),
        ([Some(0.0), Some(0.0), Some(22.0)], 0.0, None),
    ] {
        let [orientation, tf, acceleration] =
            rolls.map(|roll| Some(CameraPose { roll: roll?, ..LEVEL }));
        let mut tf_buffer = TfBuffer::default();
        tf.inspect(|&pose| add_link(&mut tf_buffer, "optical", get_mounting(pose, false), true));
        tf_buffer.add_imu(ImuMessage {
            header: make_header("optical"),
            orientation: orientation.map(|pose| UnitQuaternion::from(pose.rotation())),
            acceleration: acceleration.map_or(Vector3::zeros(), |pose| -9.81 * pose.gravity()),
        });
        let extrinsics = tf_buffer.get_extrinsics(&make_header("optical"), None, "auto");
        let expected = CameraPose { roll: expected_roll, ..LEVEL }.gravity();
        assert!((extrinsics.ground_prior.gravity.unwrap() - expected).norm() < 1e-4, "{rolls:?}");
        let diagnostic = extrinsics.to_diagnostic("optical");
        assert_eq!(diagnostic.level == DiagnosticLevel::Ok, overruled.is_none(), "{rolls:?}");
        overruled
            .inspect(|name| assert!(diagnostic.text.starts_with(&format!("{name} is overruled"))));
    }
}

#[test]
fn many_frame_names_are_bounded_and_do_not_evict_the_camera() {
    for is_static in [false, true] {
        let mut tf_buffer = TfBuffer::default();
        let has_camera = |tf_buffer: &TfBuffer| {
            tf_buffer.get_extrinsics(&make_header("optical"), None, "auto").ground_plane.is_some()
        };
        for index in 0..100_000 {
            add_link(&mut tf_buffer, &format!("object_{index}"), Isometry3::identity(), is_static);
            if index == 50_000 {
                add_link(&mut tf_buffer, "optical", get_mounting(LEVEL, false), true);
                // Among dynamic frames, a static one is kept even before its first use.
                assert!(!is_static || has_camera(&tf_buffer));
            }
        }
        assert!(tf_buffer.link_count() <= 8192 && has_camera(&tf_buffer));
    }
}
