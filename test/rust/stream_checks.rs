//! The continuous checks of a camera's frames: depth units, frozen streams, height and mask age.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use nalgebra::Isometry3;
use rand::Rng;
use scene_labeler::{
    camera_pipeline::{CameraPipeline, ProcessedFrame, ValidateOnly},
    diagnostics::{MaskDelay, StreamMonitor},
    sensor::{CameraExtrinsics, Odometry},
    types::{
        Depth, Diagnostic, DiagnosticCheck, DiagnosticLevel, Frame, Header, RgbImage, RightView,
        Stamp,
    },
};

use crate::{
    box_room::{CAMERA, CameraPose},
    support::{assert_contains_all, make_rng},
};

const POSE: CameraPose = CameraPose { pitch: 15.0, roll: 0.0, height: 1.2 };

/// A smooth pattern, shifted by `shift` pixels.
fn render_colour(shift: usize) -> RgbImage {
    RgbImage::from_fn(320, 240, |x, y| {
        let phase = (x as usize + shift) as f32 / 30.0 + (y as f32 / 40.0).sin();
        [(120.0 + 80.0 * phase.sin()) as u8; 3].into()
    })
}

/// Frame `index` of a 10 Hz video.
fn make_frame(index: usize, colour: RgbImage, depth: Option<Depth>) -> Frame {
    let header = Header::from_stamp(Stamp(0).add_seconds(10.0 + index as f64 / 10.0));
    Frame { depth, ..Frame::new(header, colour, CAMERA) }
}

fn scale_depth(mut depth: Depth, factor: f32) -> Depth {
    depth.iter_mut().for_each(|z| *z *= factor);
    depth
}

fn render_moving_depth(index: usize) -> Depth {
    CameraPose { pitch: POSE.pitch + 4.0 * index as f32, ..POSE }.render_depth()
}

type FrameResult = Result<ProcessedFrame<()>, Diagnostic>;

/// Each frame comes with the distance that the camera has moved, if there is odometry.
fn process_frames(frames: impl Iterator<Item = (Frame, Option<f32>)>) -> Vec<FrameResult> {
    let mut pipeline = CameraPipeline::with_stage(ValidateOnly);
    let process = |(frame, distance): (Frame, Option<f32>)| {
        let mut extrinsics = CameraExtrinsics::default();
        extrinsics.odometry = distance
            .map(|x| Odometry { pose: Isometry3::translation(x, 0.0, 0.0), reference_key: 0 });
        pipeline.process_frame(frame, &extrinsics)
    };
    frames.map(process).collect()
}

/// One character per frame: `.` for all outputs, `d` for no depth or points, `x` for no mask.
fn summarize_results(results: &[FrameResult]) -> String {
    let summarize = |result: &FrameResult| match result {
        Err(_) => 'x',
        Ok(processed) => {
            let has_error = processed.diagnostics.iter().any(|d| d.level == DiagnosticLevel::Error);
            assert_eq!(has_error, processed.compute_points().is_err());
            if has_error { 'd' } else { '.' }
        }
    };
    results.iter().map(summarize).collect()
}

fn summarize_depths(depths: impl Iterator<Item = Depth>) -> String {
    let frames =
        depths.enumerate().map(|(i, z)| (make_frame(i, render_colour(9 * i), Some(z)), None));
    summarize_results(&process_frames(frames))
}

#[test]
fn depth_is_withheld_while_its_units_are_wrong() {
    let run = |factors: &[f32]| {
        let render = |index: usize| CameraPose { roll: index as f32 / 2.0, ..POSE }.render_depth();
        summarize_depths(factors.iter().enumerate().map(|(i, &f)| scale_depth(render(i), f)))
    };
    for factor in [1000.0, 100.0, 10.0, 4.0, 0.25, 0.1, 0.001] {
        assert_eq!(run(&[1.0, 1.0, factor, factor, factor, 1.0, 1.0]), "..ddd..", "{factor}");
    }
    for factor in [1000.0, 10.0, 0.05, 0.001] {
        assert_eq!(run(&[factor, factor, 1.0, 1.0]), "dd..", "{factor}");
    }
}

#[test]
fn near_walls_occluders_and_open_views_keep_their_depth() {
    let make_wall = |metres: f32| Depth::from_fn(32, 24, |x, _| [metres + x as f32 / 999.0].into());
    let room = || POSE.render_depth();
    let depths = [make_wall(0.3), room(), make_wall(0.15), room(), make_wall(4.0), make_wall(0.4)];
    assert_eq!(summarize_depths(depths.into_iter()), "......");
    assert_eq!(
        summarize_depths([1.0, 2.0, 4.0, 8.0].map(|f| scale_depth(room(), f)).into_iter()),
        "...."
    );
}

#[test]
fn frozen_depth_or_right_image_is_withheld_until_it_changes() {
    assert_eq!(summarize_depths([0, 1, 1, 1, 1, 2].map(render_moving_depth).into_iter()), "..ddd.");

    let results = process_frames([0, 1, 1, 1, 2].into_iter().enumerate().map(|(index, step)| {
        let right = RightView { image: render_colour(30 * step + 5), cx: CAMERA.cx, baseline: 0.1 };
        let frame = make_frame(index, render_colour(30 * index), Some(render_moving_depth(index)));
        (Frame { right: Some(right), ..frame }, None)
    }));
    assert_eq!(summarize_results(&results), "..dd.");
    let processed = results[3].as_ref().unwrap();
    assert!(processed.frame.right.is_none());
    assert_contains_all(&processed.diagnostics[0].text, &["the right image is frozen"]);
}

#[test]
fn frozen_colour_is_withheld_if_depth_or_odometry_shows_motion() {
    let shifts = || [0, 0, 0, 0, 0, 50].into_iter().map(render_colour).enumerate();
    let with_depth =
        shifts().map(|(i, image)| (make_frame(i, image, Some(render_moving_depth(2 * i))), None));
    assert_eq!(summarize_results(&process_frames(with_depth)), ".xxxx.");

    // The robot stops after the third frame, and the image is still stale.
    let with_odometry =
        shifts().map(|(i, image)| (make_frame(i, image, None), Some(i.min(2) as f32 / 10.0)));
    let errors: Vec<_> = process_frames(with_odometry).into_iter().map(Result::err).collect();
    let checks: Vec<_> = errors.iter().map(|error| error.as_ref().map(|e| e.check)).collect();
    let frozen = Some(DiagnosticCheck::Frozen);
    assert_eq!(checks, [None, None, frozen, frozen, frozen, None]);
}

#[test]
fn simulator_at_rest_keeps_all_outputs() {
    let mut rng = make_rng(0);
    for (noise, gain_step) in [(0, 0.0), (12, 0.0), (0, 0.05)] {
        let frames = (0..12).map(|index| {
            let mut colour = render_colour(0);
            let gain = 1.0 - gain_step * index as f32;
            colour
                .iter_mut()
                .for_each(|v| *v = (f32::from(*v) * gain) as u8 + rng.random_range(0..=noise));
            // Odometry drifts, and is reset once.
            let distance = 0.001 * index as f32 + if index > 5 { 3.0 } else { 0.0 };
            (make_frame(index, colour, Some(POSE.render_depth())), Some(distance))
        });
        assert_eq!(summarize_results(&process_frames(frames)), ".".repeat(12));
    }
}

#[test]
fn simulated_floor_keeps_its_depth_while_the_camera_moves() {
    let mut floor = CameraPose { pitch: 70.0, ..POSE }.render_depth();
    floor.iter_mut().for_each(|z| *z = (*z * 1000.0).round() / 1000.0);
    assert_eq!(summarize_depths(std::iter::repeat_n(floor, 6)), "......");
}

#[test]
fn measured_height_is_compared_with_tf() {
    for (tf_height, level, text) in [
        (None, DiagnosticLevel::Ok, "no ground frame"),
        (Some(1.25), DiagnosticLevel::Ok, "1.25 m by TF"),
        (Some(0.6), DiagnosticLevel::Warning, "but 0.60 m by TF"),
    ] {
        let mut frame = make_frame(0, render_colour(0), Some(POSE.render_depth()));
        frame.ground_prior.height = tf_height;
        let diagnostics =
            process_frames([(frame, None)].into_iter()).remove(0).unwrap().diagnostics;
        let height = diagnostics.iter().find(|d| d.check == DiagnosticCheck::Height).unwrap();
        assert_eq!(height.level, level);
        assert_contains_all(&height.text, &["1.20 m by depth", text]);
    }
}

#[test]
fn old_masks_are_reported_unless_max_age_allows_them() {
    for (late_count, has_age_limit, expected_count) in [(1, false, 0), (4, false, 1), (10, true, 0)]
    {
        let (mut monitor, now) = (StreamMonitor::default(), Instant::now());
        for index in 0..10 {
            let (latency, age) =
                (Duration::from_millis(50), if index < late_count { 0.8 } else { 0.1 });
            monitor.record_publication(MaskDelay { latency, age, has_age_limit }, Vec::new(), now);
        }
        let report = monitor.build_report(&BTreeMap::new(), Vec::new(), "", now);
        assert_eq!(report.diagnostics.len(), expected_count);
    }
}
