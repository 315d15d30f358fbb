//! Gravity and height from TF and an IMU.

use std::sync::Arc;

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};
use proptest::prelude::*;
use scene_labeler::{
    bag::BagWriter,
    geometry::{GroundTracker, HhaImage, HhaSettings, Surface},
    messages::{self, ImuMessage, MessageType, StampedTransform, Topic, topic},
    sensor::{CameraExtrinsics, FrameSynchronizer, StampedMessage, TfBuffer, TopicRole},
    types::{Depth, DiagnosticLevel, Frame, Header, RgbImage, Stamp},
};

use crate::{
    box_room::{CAMERA, CameraPose},
    cdr::CdrBuilder,
    support::{assert_contains_all, assert_near, make_proptest_config, open_recording},
};

fn make_header(frame: &str, seconds: f64) -> Header {
    Header { stamp: Stamp(0).add_seconds(seconds), frame_id: frame.into() }
}

fn make_transform(
    parent: &str,
    child: &str,
    seconds: f64,
    pose: Isometry3<f32>,
) -> StampedTransform {
    StampedTransform { header: make_header(parent, seconds), child_frame_id: child.into(), pose }
}

fn make_tf_buffer(pose: CameraPose) -> TfBuffer {
    let mut tf_buffer = TfBuffer::default();
    let camera = Isometry3::from_parts(
        Translation3::new(0.3, 0.0, pose.height - 0.1),
        pose.rotation().into(),
    );
    tf_buffer.add_transform(
        &make_transform("base_footprint", "base_link", 0.0, Isometry3::translation(0.0, 0.0, 0.1)),
        true,
    );
    tf_buffer.add_transform(&make_transform("/base_link", "optical", 0.0, camera), true);
    tf_buffer
}

fn lookup_extrinsics(tf_buffer: &TfBuffer, seconds: f64) -> CameraExtrinsics {
    tf_buffer.get_extrinsics(&make_header("optical", seconds), None, "auto")
}

/// The 99th percentile of the error in HHA's height channel, in metres.
fn compute_height_error(pose: CameraPose, tf_buffer: &TfBuffer) -> f32 {
    let frame = Frame {
        depth: Some(pose.render_depth()),
        ground_prior: lookup_extrinsics(tf_buffer, 0.0).ground_prior,
        ..Frame::new(Header::default(), RgbImage::new(320, 240), CAMERA)
    };
    let (ground, settings) =
        (GroundTracker::default().update(&frame).unwrap(), HhaSettings::INDOOR);
    let hha = HhaImage::new(
        &Surface::new(&pose.render_depth(), &CAMERA, CAMERA.size),
        &ground,
        &settings,
    );
    let metres =
        |level: f32| settings.lowest + (level - 1.0) / 254.0 * (settings.highest - settings.lowest);
    let mut errors: Vec<_> = hha
        .pixels
        .iter()
        .zip(pose.cast_rays())
        .map(|(pixel, hit)| (metres(pixel[1]) - hit.height).abs())
        .collect();
    errors.sort_by(f32::total_cmp);
    errors[errors.len() * 99 / 100]
}

#[test]
fn height_channel_is_accurate_for_low_or_steep_camera() {
    let pose = |pitch, height| CameraPose { pitch, roll: 2.0, height };
    for pose in [pose(0.0, 0.2), pose(15.0, 0.2), pose(60.0, 1.0), pose(60.0, 1.8)] {
        assert_near(compute_height_error(pose, &TfBuffer::default()), 0, 0.03);
    }
    // If the camera is both low and steep, depth cannot distinguish floor from desk: TF is needed.
    assert_near(compute_height_error(pose(60.0, 0.2), &make_tf_buffer(pose(60.0, 0.2))), 0, 0.005);
}

proptest! {
    #![proptest_config(make_proptest_config(64))]

    #[test]
    fn tf_provides_gravity_and_height_for_any_mounting(
        pitch in -40f32..90.0,
        roll in -180f32..180.0,
        height in 0.05f32..4.0,
    ) {
        let pose = CameraPose { pitch, roll, height };
        let prior = lookup_extrinsics(&make_tf_buffer(pose), 77.0).ground_prior;
        prop_assert!((prior.gravity.unwrap() - pose.gravity()).norm() < 1e-5);
        prop_assert!((prior.height.unwrap() - height).abs() < 1e-5);
    }
}

#[test]
fn tilt_is_looked_up_by_stamp_and_imu_takes_priority() {
    let level = CameraPose { pitch: 0.0, roll: 0.0, height: 1.0 };
    let (mut tf_buffer, tilt) =
        (make_tf_buffer(level), |radians| UnitQuaternion::from_euler_angles(radians, 0.0, 0.0));
    let get_angle_error = |tf_buffer: &TfBuffer, seconds| {
        lookup_extrinsics(tf_buffer, seconds).ground_prior.gravity.unwrap().angle(&level.gravity())
    };
    for (seconds, radians) in [(10.0, 0.1), (10.2, 0.3)] {
        tf_buffer.add_transform(
            &make_transform(
                "odom",
                "base_footprint",
                seconds,
                Isometry3::from_parts(Translation3::identity(), tilt(radians)),
            ),
            false,
        );
    }
    for (seconds, radians) in [(9.6, 0.1), (10.05, 0.15), (10.6, 0.3), (12.0, 0.0)] {
        assert_near(get_angle_error(&tf_buffer, seconds), radians, 1e-3);
    }
    tf_buffer.add_imu(ImuMessage {
        header: make_header("base_link", 10.0),
        orientation: Some(tilt(0.2)),
        acceleration: Vector3::zeros(),
    });
    assert_near(get_angle_error(&tf_buffer, 10.0), 0.2, 1e-3);
}

#[test]
fn accelerometer_requires_transform_to_camera() {
    let mut tf_buffer = TfBuffer::default();
    for (step, vibration) in [(0.0, 2.0), (0.1, -2.0)] {
        tf_buffer.add_imu(ImuMessage {
            header: make_header("imu", step),
            orientation: None,
            acceleration: Vector3::new(vibration, 9.8, 0.0),
        });
    }
    let diagnostic = lookup_extrinsics(&tf_buffer, 0.1).to_diagnostic("optical");
    assert_eq!(diagnostic.level, DiagnosticLevel::Warning);
    assert_contains_all(&diagnostic.text, &["'optical'", "IMU"]);
    tf_buffer.add_transform(&make_transform("optical", "imu", 0.0, Isometry3::identity()), true);
    assert_eq!(lookup_extrinsics(&tf_buffer, 0.1).ground_prior.gravity, Some(-Vector3::y()));
}

#[test]
fn non_optical_missing_or_cyclic_frames_provide_no_gravity() {
    let mut tf_buffer = TfBuffer::default();
    tf_buffer
        .add_transform(&make_transform("base_link", "optical", 0.0, Isometry3::identity()), true);
    tf_buffer
        .add_transform(&make_transform("optical", "base_link", 0.0, Isometry3::identity()), true);
    for (ground_frame, cause) in
        [("auto", "points up"), ("deck", "ground_frame"), ("None", "from the image")]
    {
        let extrinsics = tf_buffer.get_extrinsics(&make_header("optical", 0.0), None, ground_frame);
        assert_eq!(extrinsics.ground_prior.gravity, None);
        assert_contains_all(&extrinsics.to_diagnostic("optical").text, &[cause]);
    }
}

proptest! {
    #![proptest_config(make_proptest_config(256))]

    /// At constant linear and angular velocity, lerp and slerp are exact.
    #[test]
    fn interpolation_matches_constant_velocity_motion(
        velocity in prop::array::uniform3(-2f32..2.0),
        angular_velocity in prop::array::uniform3(-1.5f32..1.5),
        intervals in prop::collection::vec(prop_oneof![0.001f64..0.01, 0.01f64..1.0], 1..8),
        fraction in 0f64..1.0,
    ) {
        let get_pose = |seconds: f64| {
            let scale = |rate: [f32; 3]| Vector3::from(rate) * seconds as f32;
            Isometry3::new(scale(velocity), scale(angular_velocity))
        };
        let mut tf_buffer = TfBuffer::default();
        let mounting = Isometry3::rotation(Vector3::z());
        let mut seconds = 0.0;
        for interval in [0.0].into_iter().chain(intervals) {
            seconds += interval;
            let pose = get_pose(seconds);
            tf_buffer.add_transform(&make_transform("a", "b", seconds, pose), false);
            let (header, orientation) = (make_header("imu", seconds), Some(pose.rotation));
            tf_buffer.add_imu(ImuMessage { header, orientation, acceleration: Vector3::zeros() });
        }
        tf_buffer.add_transform(&make_transform("optical", "imu", 0.0, mounting), true);

        let seconds = seconds * fraction;
        let expected = get_pose(seconds);
        let actual = tf_buffer.lookup_transform("b", "a", Stamp(0).add_seconds(seconds)).unwrap();
        prop_assert!((actual.to_matrix() - expected.to_matrix()).amax() < 1e-3);
        let expected = mounting * (expected.inverse() * -Vector3::z());
        match lookup_extrinsics(&tf_buffer, seconds).ground_prior.gravity {
            Some(gravity) => prop_assert!((gravity - expected).norm() < 1e-3),
            None => prop_assert!(expected.z < -0.699, "only a non-optical frame has no gravity"),
        }
    }
}

#[test]
fn history_spans_ten_seconds_and_is_cleared_by_a_backward_jump() {
    let mut tf_buffer = TfBuffer::default();
    let add_sample = |tf_buffer: &mut TfBuffer, seconds, x| {
        let pose = Isometry3::translation(x, 0.0, 0.0);
        tf_buffer.add_transform(&make_transform("a", "b", seconds, pose), false);
    };
    let lookup_x = |tf_buffer: &TfBuffer, seconds| {
        let pose = tf_buffer.lookup_transform("b", "a", Stamp(0).add_seconds(seconds));
        pose.map(|pose| pose.translation.x)
    };
    (0..=20u8).for_each(|second| add_sample(&mut tf_buffer, second.into(), second.into()));
    let actual = [9.4, 9.5, 10.5, 20.5, 20.6].map(|seconds| lookup_x(&tf_buffer, seconds));
    assert_eq!(actual, [None, Some(10.0), Some(10.5), Some(20.0), None]);

    // A slightly late sample is inserted in stamp order.
    add_sample(&mut tf_buffer, 19.75, 0.0);
    assert_eq!(lookup_x(&tf_buffer, 19.875), Some(10.0));

    add_sample(&mut tf_buffer, 15.0, -1.0);
    assert_eq!([15.25, 18.0].map(|seconds| lookup_x(&tf_buffer, seconds)), [Some(-1.0), None]);
}

/// A little-endian message that starts with the values `prefix`, then `header`.
fn start_message(prefix: &[u32], header: &Header) -> CdrBuilder {
    let mut message = CdrBuilder::new(false);
    message.bytes.truncate(4);
    let (sec, nanosec) = header.stamp.to_parts();
    message.push_u32s(prefix).push_u32s(&[sec as u32, nanosec]).push_string(&header.frame_id)
}

fn encode_translation(parent: &Header, child: &str, [x, y, z]: [f64; 3]) -> Vec<u8> {
    start_message(&[1], parent).push_string(child).push_f64s(&[x, y, z, 0.0, 0.0, 0.0, 1.0]).bytes
}

#[test]
fn bag_and_live_input_give_equal_extrinsics() {
    // (log time, topic, type, message). At equal log times, this is the live arrival order.
    let mut inputs = Vec::new();
    let mounting = encode_translation(&make_header("optical", 0.0), "imu", [0.0; 3]);
    inputs.push((Stamp(0), "tf_static", MessageType::Transforms, mounting));
    for step in 0..3000 {
        let seconds = f64::from(step) / 200.0;
        let header = make_header("imu", seconds);
        // The IMU has no orientation, and tilts just after the image at 12 s.
        let acceleration = if step <= 2400 { [0.0, -9.8, 0.0] } else { [3.0, -9.3, 0.0] };
        let imu = start_message(&[], &header).push_f64s(&[0.0; 25]).push_f64s(&acceleration);
        inputs.push((header.stamp, topic::IMU, MessageType::Imu, imu.push_f64s(&[0.0; 9]).bytes));
        let tf = encode_translation(&make_header("optical", seconds), "depth", [seconds, 0.0, 0.0]);
        inputs.push((header.stamp, "tf", MessageType::Transforms, tf));
    }
    let image_times = [1.0, 12.0, 12.5025];
    for seconds in image_times {
        let header = make_header("optical", seconds);
        let info = messages::encode_pinhole_camera(&header, &CAMERA, 0.0);
        let depth = messages::encode_depth(&make_header("depth", seconds), &Depth::new(4, 3));
        let colour = messages::encode_colour(&header, &RgbImage::new(4, 3));
        inputs.push((header.stamp, topic::CAMERA_INFO, MessageType::CameraInfo, info));
        inputs.push((header.stamp, topic::DEPTH, MessageType::Image, depth));
        inputs.push((header.stamp, topic::COLOUR, MessageType::Image, colour));
    }
    inputs.sort_by_key(|input| input.0);

    // The bag is written topic by topic, and its static transform is recorded last.
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bag");
    let mut bag = BagWriter::create(&path).unwrap();
    for name in [topic::COLOUR, topic::DEPTH, topic::CAMERA_INFO, topic::IMU, "tf", "tf_static"] {
        for (time, _, message_type, message) in inputs.iter().filter(|input| input.1 == name) {
            let time = if name == "tf_static" { time.add_seconds(20.0) } else { *time };
            bag.write(name, *message_type, time, message).unwrap();
        }
    }
    bag.finish().unwrap();
    let recording = open_recording(&path);

    let (sensor, topics) = (recording.get_sensor_config(), recording.topics.clone());
    let mut synchronizer = FrameSynchronizer::new(recording.rig, sensor, topics);
    let mut live = Vec::new();
    for (time, name, message_type, message) in &inputs {
        let role = match *name {
            topic::COLOUR => TopicRole::Colour,
            topic::DEPTH => TopicRole::Secondary,
            topic::CAMERA_INFO => TopicRole::CameraInfo,
            topic::IMU => {
                synchronizer.tf_buffer.add_imu(messages::decode_imu(message).unwrap());
                continue;
            }
            _ => {
                let transforms = messages::decode_transforms(message).unwrap();
                synchronizer.tf_buffer.add_transform(&transforms[0], *name == "tf_static");
                continue;
            }
        };
        let topic = Arc::new(Topic::new(*name, *message_type));
        let results =
            synchronizer.push(role, StampedMessage::new(&topic, message, ()).unwrap(), *time);
        live.extend(results.into_iter().map(|result| result.unwrap().extrinsics));
    }

    assert_eq!([live.len(), recording.frame_count()], [image_times.len(); 2]);
    // No transform after 12.5 s has been received when the last image is.
    for (index, expected_x) in [1.0, 12.0, 12.5].into_iter().enumerate() {
        let offline = recording.get_extrinsics(index);
        assert_eq!(offline.ground_prior, live[index].ground_prior);
        assert_eq!(offline.depth_to_colour, live[index].depth_to_colour);
        assert_eq!(offline.depth_to_colour.unwrap().translation.x, expected_x);
    }
    let get_tilt = |index: usize| live[index].ground_prior.gravity.unwrap().x;
    assert_eq!(get_tilt(1), 0.0);
    assert_near(get_tilt(2), -1.5 / 1.5f32.hypot(9.55), 1e-4);
}
