//! Gravity and camera height estimates compared with ground-truth poses.

use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use proptest::prelude::*;
use rand::Rng as _;
use scene_labeler::{
    geometry::{GroundPlane, GroundTracker},
    synth::RoomVideo,
    types::{Depth, Size, Stamp},
};

use crate::{
    box_room::{CAMERA, CameraPose, FLOOR},
    support::{
        CommandAssertions, assert_near, get_data_path, make_command, make_proptest_config,
        make_rng, open_recording,
    },
};

const STANDING_POSE: CameraPose = CameraPose { pitch: 20.0, roll: 3.0, height: 1.6 };

fn update_tracker(tracker: &mut GroundTracker, depth: &Depth, milliseconds: i64) -> GroundPlane {
    tracker.update_from_depth(depth, &CAMERA, Stamp(milliseconds * 1_000_000)).unwrap()
}

fn estimate_single_frame(depth: &Depth) -> GroundPlane {
    update_tracker(&mut GroundTracker::default(), depth, 0)
}

fn compute_angle_degrees(a: Vector3<f32>, b: Vector3<f32>) -> f32 {
    a.cross(&b).norm().atan2(a.dot(&b)).to_degrees()
}

#[track_caller]
fn assert_matches_pose(pose: CameraPose, ground: GroundPlane) {
    let degrees = compute_angle_degrees(ground.gravity, pose.gravity());
    let metres = (ground.camera_height - pose.height).abs();
    assert!(
        degrees < 0.5 && metres < 0.03,
        "errors of {degrees} degrees and {metres} m at {pose:?}"
    );
}

proptest! {
    #![proptest_config(make_proptest_config(48))]

    #[test]
    fn single_frame_estimates_gravity_and_height(
        pitch in 0f32..55.0, roll in -20f32..20.0, height in 1f32..1.9,
    ) {
        let pose = CameraPose { pitch, roll, height };
        assert_matches_pose(pose, estimate_single_frame(&pose.render_depth()));
    }

    /// Pitch is limited: a low camera pitched steeply down cannot distinguish floor from desk.
    #[test]
    fn single_frame_estimates_pose_of_low_camera(
        pitch in -10f32..20.0, roll in -10f32..10.0, height in prop_oneof![Just(0.2), 0.2f32..1.0],
    ) {
        let pose = CameraPose { pitch, roll, height };
        assert_matches_pose(pose, estimate_single_frame(&pose.render_depth()));
    }
}

#[test]
fn estimates_are_robust_to_furniture() {
    let (room, mut tracker) = (RoomVideo::new(), GroundTracker::default());
    for step in 0..14 {
        let view = room.render_frame(f64::from(step) * 0.5, Size::new(160, 120));
        let ground = tracker.update(&view.frame).unwrap();
        assert_near(compute_angle_degrees(ground.gravity, view.gravity), 0, 1.0);
        assert_near(ground.camera_height, view.camera_height, 0.05);
    }
}

#[test]
fn estimates_are_stable_with_noisy_depth() {
    let (exact, mut tracker, mut rng) =
        (STANDING_POSE.render_depth(), GroundTracker::default(), make_rng(3));
    let mut noisy_frame = |frame: i64| {
        let mut depth = exact.clone();
        for z in depth.iter_mut() {
            *z = match rng.random_range(0..100) {
                0..10 => 0.0,
                10 => rng.random_range(0.2..20.0),
                // Kinect depth error grows quadratically, to 4 cm at 4 m.
                _ => *z + 0.0025 * *z * *z * rng.random_range(-1.0..1.0),
            };
        }
        update_tracker(&mut tracker, &depth, 33 * frame)
    };
    let estimates: Vec<GroundPlane> = (0..30).map(&mut noisy_frame).collect();
    for pair in estimates.windows(2) {
        assert_near(compute_angle_degrees(pair[1].gravity, STANDING_POSE.gravity()), 0, 1.0);
        assert_near(pair[1].camera_height, STANDING_POSE.height, 0.05);
        assert_near(compute_angle_degrees(pair[0].gravity, pair[1].gravity), 0, 0.5);
        assert_near(pair[0].camera_height, pair[1].camera_height, 0.01);
    }
}

#[test]
fn gravity_is_tracked_up_to_90_degrees_pitch() {
    let mut tracker = GroundTracker::default();
    for step in 0..=14 {
        let pose = CameraPose { pitch: 20.0 + 5.0 * step as f32, ..STANDING_POSE };
        assert_matches_pose(pose, update_tracker(&mut tracker, &pose.render_depth(), 100 * step));
    }
}

#[test]
fn height_is_retained_when_floor_leaves_view() {
    let (mut tracker, low) =
        (GroundTracker::default(), CameraPose { height: 0.6, ..STANDING_POSE });
    for step in 0..30 {
        let pose = CameraPose { pitch: (20.0 - 5.0 * step as f32).max(-30.0), ..low };
        assert!(step < 10 || pose.cast_rays().iter().all(|hit| hit.plane != FLOOR));
        assert_matches_pose(pose, update_tracker(&mut tracker, &pose.render_depth(), 100 * step));
    }
}

#[test]
fn far_outliers_in_one_frame_do_not_change_height() {
    let (exact, mut tracker) = (STANDING_POSE.render_depth(), GroundTracker::default());
    let mut with_outliers = exact.clone();
    let patch = with_outliers.enumerate_pixels_mut().filter(|(u, v, _)| *u < 60 && *v >= 190);
    patch.for_each(|(_, _, z)| z[0] = 15.0);
    for (frame, depth) in (0..).zip([&exact, &with_outliers, &exact, &exact]) {
        assert_matches_pose(STANDING_POSE, update_tracker(&mut tracker, depth, 33 * frame));
    }
}

#[test]
fn time_gap_or_backward_stamp_resets_tracker() {
    let other_depth = CameraPose { pitch: 5.0, roll: -8.0, height: 0.5 }.render_depth();
    let estimate_second_frame = |milliseconds| {
        let mut tracker = GroundTracker::default();
        update_tracker(&mut tracker, &STANDING_POSE.render_depth(), 5000);
        update_tracker(&mut tracker, &other_depth, milliseconds)
    };
    assert_eq!(estimate_second_frame(6000), estimate_single_frame(&other_depth));
    assert_eq!(estimate_second_frame(4999), estimate_single_frame(&other_depth));
    assert!(
        estimate_second_frame(5999).camera_height > 1.0,
        "a gap under 1 s must not reset the tracker"
    );
}

#[test]
fn frame_without_valid_depth_returns_none_and_keeps_state() {
    let (mut tracker, low) =
        (GroundTracker::default(), CameraPose { height: 0.6, ..STANDING_POSE });
    update_tracker(&mut tracker, &low.render_depth(), 0);
    assert_eq!(tracker.update_from_depth(&Depth::new(320, 240), &CAMERA, Stamp(1)), None);
    let looking_up = CameraPose { pitch: -22.0, ..low };
    assert_near(
        update_tracker(&mut tracker, &looking_up.render_depth(), 100).camera_height,
        0.6,
        0.03,
    );
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_gravity_matches_motion_capture_on_kinect_data() {
    let sequence = get_data_path("tum_fr1_rpy");
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "import tum").arg(&sequence).arg("bag").expect_success();
    let poses = std::fs::read_to_string(sequence.join("groundtruth.txt")).unwrap();
    let poses: Vec<Vec<f64>> = (poses.lines().filter(|line| !line.starts_with('#')))
        .map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect())
        .collect();

    let (recording, mut tracker) =
        (open_recording(&directory.path().join("bag")), GroundTracker::default());
    assert_eq!(recording.frame_count(), 16);
    let error = |index| {
        let frame = recording.read_frame(index).unwrap();
        let time_offset =
            |pose: &&Vec<f64>| (pose[0] - frame.header.stamp.seconds_since(Stamp(0))).abs();
        let pose = poses.iter().min_by(|a, b| time_offset(a).total_cmp(&time_offset(b))).unwrap();
        let to_world = Quaternion::new(pose[7], pose[4], pose[5], pose[6]);
        let truth = UnitQuaternion::from_quaternion(to_world).inverse() * -Vector3::z();
        let ground = tracker.update(&frame).unwrap();
        let degrees = compute_angle_degrees(ground.gravity, truth.cast());
        println!(
            "gravity error {degrees:.2} degrees; height {:.2} m, ground truth {:.2} m",
            ground.camera_height, pose[3]
        );
        degrees
    };
    let errors: Vec<f32> = (0..16).map(error).collect();
    assert!(errors.iter().all(|&degrees| degrees < 5.0), "{errors:?}");
    assert!(errors.iter().sum::<f32>() / 16.0 < 3.0, "{errors:?}");
}
