//! Motion estimation compared with the synthetic street's ground truth, and forward splatting.

use image::imageops;
use nalgebra::Vector3;
use proptest::prelude::*;
use scene_labeler::{
    geometry::{MotionFrame, SceneMotion, compute_motion_size, flow},
    nn::temporal::{SplatField, splat_map},
    synth::StreetVideo,
    types::{Frame, Size, resize_nearest},
};
use tch::{Device, Kind, Tensor};

use crate::support::{
    assert_near, make_proptest_config, make_random_tensor, make_rng, max_abs_difference,
};

const SIZE: Size = Size::new(414, 125);
const VEHICLE: u8 = 8;

fn make_motion_frame(frame: &Frame) -> MotionFrame {
    let labels = resize_nearest(frame.labels.as_ref().unwrap(), compute_motion_size(SIZE));
    MotionFrame::new(frame, labels).unwrap()
}

/// Tracks the street over `times`, in seconds. Returns the last frame and its motion.
fn track_street(times: &[f64]) -> (MotionFrame, SceneMotion) {
    let mut frames = times
        .iter()
        .map(|&seconds| make_motion_frame(&StreetVideo::new().render_frame(seconds, SIZE).frame));
    let first = frames.next().unwrap();
    let zero_motion = SceneMotion::stationary(&first);
    frames.fold((first, zero_motion), |(previous, previous_motion), current| {
        let motion =
            SceneMotion::estimate_between(&current, &previous, &previous_motion, &[VEHICLE])
                .unwrap();
        (current, motion)
    })
}

#[test]
fn camera_speed_is_estimated_at_any_frame_rate() {
    // The camera's position along the street is 9t + 2 sin(0.4t) metres.
    let speed = 9.0 + 0.8 * (0.4f64 * 0.9).cos();
    for times in [&[0.9, 1.0][..], &[0.9, 0.933, 0.967, 1.0], &[0.6, 0.7, 1.0], &[0.75, 1.0]] {
        let velocity = track_street(times).1.ego_motion.velocity;
        assert_near(velocity.z, speed, 0.4);
        assert!(velocity.xy().norm() < 0.4, "{velocity} at {times:?}");
    }
}

#[test]
fn wrong_stamp_does_not_affect_later_frames() {
    let [first, mut second, mut third] = [0.8, 0.9, 1.0]
        .map(|seconds| make_motion_frame(&StreetVideo::new().render_frame(seconds, SIZE).frame));
    second.stamp = first.stamp.add_seconds(0.001);
    third.stamp = second.stamp.add_seconds(0.1);
    let wrong = SceneMotion::estimate_between(
        &second,
        &first,
        &SceneMotion::stationary(&first),
        &[VEHICLE],
    )
    .unwrap();
    assert!(wrong.ego_motion.velocity.z > 500.0);
    assert_near(
        SceneMotion::estimate_between(&third, &second, &wrong, &[VEHICLE])
            .unwrap()
            .ego_motion
            .velocity
            .z,
        9.7,
        0.4,
    );
}

#[test]
fn only_vehicles_have_object_velocity() {
    let (frame, motion) = track_street(&[0.8, 0.9, 1.0]);
    let speeds = |is_vehicle: bool| {
        let pixels = frame.classes.iter().zip(&motion.object_velocity);
        let pixels = pixels.filter(|(class, _)| (**class == VEHICLE) == is_vehicle);
        pixels.map(|(_, velocity)| velocity.norm()).collect::<Vec<f32>>()
    };
    assert!(speeds(false).iter().all(|&speed| speed == 0.0));
    let vehicles = speeds(true);
    let count =
        |speeds: std::ops::Range<f32>| vehicles.iter().filter(|s| speeds.contains(s)).count();
    let (parked, driving) = (count(0.0..2.0), count(5.0..16.0));
    assert!(
        parked > 50 && driving > 50,
        "{parked} parked and {driving} moving pixels of {}",
        vehicles.len()
    );
    assert!(10 * (parked + driving) > 8 * vehicles.len());
}

#[test]
fn static_camera_has_zero_motion() {
    let mut frame = StreetVideo::new().render_frame(0.0, SIZE).frame;
    let previous = make_motion_frame(&frame);
    frame.header.stamp = frame.header.stamp.add_seconds(0.1);
    let motion = SceneMotion::estimate_between(
        &make_motion_frame(&frame),
        &previous,
        &SceneMotion::stationary(&previous),
        &[VEHICLE],
    )
    .unwrap();
    let (rotation, translation) = motion.ego_motion.extrapolate_pose(0.5);
    assert!(translation.norm() < 1e-3 && (rotation * Vector3::z() - Vector3::z()).norm() < 1e-4);
    assert!(motion.residual_flow.iter().all(|residual| residual.norm() < 0.1));
}

#[test]
fn backward_flow_points_to_previous_position() {
    let full_image =
        flow::resize_to_grey(&StreetVideo::new().render_frame(0.0, SIZE).frame.colour, SIZE)
            .unwrap();
    let [previous, current] =
        [(5, 2), (0, 0)].map(|(x, y)| imageops::crop_imm(&full_image, x, y, 400, 120).to_image());
    let actual =
        flow::compute_backward_flow(&current, &previous, flow::FlowResolution::Half).unwrap();
    let is_correct = |[u, v]: [f32; 2]| (u + 5.0).hypot(v + 2.0) < 0.5;
    assert!(actual.pixels().filter(|shift| is_correct(shift.0)).count() > 400 * 120 * 8 / 10);
    assert_eq!(flow::trace_in_bounds(&actual, 1, 60), None);
}

/// A random three-class probability map, and the identity grid of (column, row) coordinates.
fn make_map_and_grid(width: i64, height: i64, seed: u64) -> (Tensor, Tensor) {
    let map = (make_random_tensor(&[1, 3, height, width], &mut make_rng(seed)) * 5.0)
        .softmax(1, Kind::Float);
    let axes = [width, height].map(|side| Tensor::arange(side, (Kind::Float, Device::Cpu)));
    (map, Tensor::stack(&Tensor::meshgrid_indexing(&axes, "xy"), 0).unsqueeze(0))
}

fn make_uniform_splat(targets: Tensor) -> SplatField {
    let [area, priority, spread] = [(); 3].map(|()| targets.narrow(1, 0, 1).ones_like());
    SplatField { targets, area, priority, fill_weight: spread }
}

#[test]
fn splat_gives_priority_to_nearer_pixels() {
    let (map, targets) = make_map_and_grid(8, 6, 0);
    let priority = map.narrow(1, 0, 1).ones_like();
    let _ = targets.narrow(1, 0, 1).narrow(3, 2, 1).fill_(5.0);
    let _ = priority.narrow(3, 2, 1).fill_(1000.0);
    let moved = splat_map(&map, &SplatField { priority, ..make_uniform_splat(targets) }, [6, 8]);
    assert!(max_abs_difference(&moved.select(3, 5), &map.select(3, 2)) < 0.03);
}

proptest! {
    #![proptest_config(make_proptest_config(40))]

    #[test]
    fn splat_with_integer_shift_preserves_values(width in 6i64..30, height in 1i64..20, shift in 0i64..5, seed: u64) {
        let (map, grid) = make_map_and_grid(width, height, seed);
        let targets = grid + Tensor::from_slice(&[shift as f32, 0.0]).view([1, 2, 1, 1]);
        let moved = splat_map(&map, &make_uniform_splat(targets), [height, width]).narrow(3, shift, width - shift);
        prop_assert!(max_abs_difference(&moved, &map.narrow(3, 0, width - shift)) < 0.03);
    }

    #[test]
    fn splat_output_sums_to_one_for_any_motion(width in 4i64..30, height in 4i64..20, max_displacement in 0.0..4.0, seed: u64) {
        let (map, grid) = make_map_and_grid(width, height, seed);
        let ones = map.narrow(1, 0, 1).ones_like();
        let targets = grid + make_random_tensor(&[1, 2, height, width], &mut make_rng(seed)).to_kind(Kind::Float) * max_displacement;
        let totals = splat_map(&map, &make_uniform_splat(targets), [height, width]).sum_dim_intlist(1, true, None);
        prop_assert!(max_abs_difference(&totals, &ones) < 1e-3);
    }
}
