//! Stereo depth, tested on planes at known distances, the synthetic room and KITTI.

use image::imageops;
use proptest::prelude::*;
use rand::Rng as _;
use scene_labeler::{
    bag::BagWriter,
    geometry::{GroundTracker, compute_stereo_depth},
    messages::{MessageType, encode_colour, encode_pinhole_camera, topic},
    sensor::CameraRig,
    synth::RoomVideo,
    types::{Depth, Header, PinholeIntrinsics, RgbImage, RightView, Size, Stamp},
};

use crate::support::{
    CommandAssertions, assert_contains_all, assert_near, get_data_path, get_error_message,
    make_command, make_proptest_config, make_rng, open_recording,
};

const CAMERA: PinholeIntrinsics =
    PinholeIntrinsics { size: Size::new(200, 60), fx: 150.0, fy: 150.0, cx: 99.5, cy: 29.5 };

/// A stereo pair of a randomly textured wall, with a disparity of `shift` pixels.
fn make_wall_pair(shift: i32, seed: u64) -> [RgbImage; 2] {
    let mut rng = make_rng(seed);
    let texture = RgbImage::from_fn(300, 60, |_, _| [rng.random(); 3].into());
    [50, 50 + shift].map(|left| imageops::crop_imm(&texture, left as u32, 0, 200, 60).to_image())
}

fn compute_inlier_fraction(depth: &Depth, metres: f32) -> f32 {
    depth.iter().filter(|&z| (z / metres - 1.0).abs() < 0.05).count() as f32 / depth.len() as f32
}

fn decode_stereo_depth(
    right: (&RgbImage, PinholeIntrinsics),
    positions: [f32; 2],
) -> anyhow::Result<Depth> {
    let header = Header::default();
    let parts = [
        (topic::LEFT, encode_colour(&header, &make_wall_pair(10, 0)[0])),
        (topic::LEFT_INFO, encode_pinhole_camera(&header, &CAMERA, positions[0])),
        (topic::RIGHT, encode_colour(&header, right.0)),
        (topic::RIGHT_INFO, encode_pinhole_camera(&header, &right.1, positions[1])),
    ];
    Ok(crate::wire::decode_test_frame(CameraRig::Stereo, serde_json::json!({}), &parts)?
        .depth
        .unwrap())
}

proptest! {
    #![proptest_config(make_proptest_config(32))]

    #[test]
    fn wall_depth_is_correct_for_any_principal_points(
        disparity in 5i32..28, offset in -12i32..12, baseline in 0.05f32..0.6, seed: u64,
    ) {
        let [left, image] = make_wall_pair(disparity + offset, seed);
        let right = RightView { image, cx: CAMERA.cx - offset as f32, baseline };
        let depth = compute_stereo_depth(&left, &right, &CAMERA).unwrap();
        let in_both_views = 1.0 - (disparity + offset).abs() as f32 / 200.0;
        prop_assert!(compute_inlier_fraction(&depth, CAMERA.fx * baseline / disparity as f32) > in_both_views - 0.04);
    }

    #[test]
    fn depth_is_finite_for_any_image_size(width in 1u32..40, height in 1u32..12, cx in -60f32..60.0) {
        let [left, image] = make_wall_pair(3, 0).map(|image| imageops::crop_imm(&image, 0, 0, width, height).to_image());
        let camera = CAMERA.resized(Size::new(width, height));
        let depth = compute_stereo_depth(&left, &RightView { image, cx, baseline: 0.1 }, &camera).unwrap();
        prop_assert!(depth.iter().all(|z| z.is_finite() && *z >= 0.0));
    }
}

#[test]
fn baseline_is_difference_of_camera_positions() {
    for positions in [[0.0, 0.5], [-0.06, 0.44]] {
        let depth = decode_stereo_depth((&make_wall_pair(10, 0)[1], CAMERA), positions).unwrap();
        assert!(compute_inlier_fraction(&depth, 7.5) > 0.9, "{positions:?}");
    }
}

#[test]
fn invalid_stereo_pair_error_states_cause() {
    let image = &make_wall_pair(10, 0)[1];
    for (positions, cause) in
        [([0.0, 0.0], "baseline is 0"), ([0.0, -0.5], "swapped"), ([0.0, 120.0], "millimetres")]
    {
        assert_contains_all(
            &get_error_message(decode_stereo_depth((image, CAMERA), positions)),
            &[cause],
        );
    }
    assert_contains_all(
        &get_error_message(decode_stereo_depth(
            (image, PinholeIntrinsics { cy: 35.0, ..CAMERA }),
            [0.0, 0.5],
        )),
        &["not rectified"],
    );
    assert_contains_all(
        &get_error_message(decode_stereo_depth((&RgbImage::new(100, 30), CAMERA), [0.0, 0.5])),
        &["100x30", "200x60"],
    );
}

#[test]
fn right_image_with_different_stamp_is_not_paired() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bag");
    let mut bag = BagWriter::create(&path).unwrap();
    let topics = [(topic::LEFT, topic::LEFT_INFO, 0.0), (topic::RIGHT, topic::RIGHT_INFO, 0.5)];
    for (frame, side) in [(0, 0), (0, 1), (1, 0), (2, 0), (2, 1)] {
        let header = Header { stamp: Stamp(frame * 33_000_000), ..Header::default() };
        let (image, info, position) = topics[side];
        bag.write(
            image,
            MessageType::Image,
            header.stamp,
            &encode_colour(&header, &make_wall_pair(10, 0)[side]),
        )
        .unwrap();
        bag.write(
            info,
            MessageType::CameraInfo,
            header.stamp,
            &encode_pinhole_camera(&header, &CAMERA, position),
        )
        .unwrap();
    }
    bag.finish().unwrap();
    let recording = open_recording(&path);
    assert_eq!(
        (recording.frame_count(), recording.dropped_count, recording.get_stamp(1)),
        (2, 1, Stamp(66_000_000))
    );
}

#[test]
fn synthetic_stereo_bag_yields_depth_and_ground_plane() {
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "synth room bag --stereo --frames 1").expect_success();
    let frame = open_recording(&directory.path().join("bag")).read_frame(0).unwrap();
    let depth = frame.depth.as_ref().unwrap();
    let truth = RoomVideo::new().render_frame(0.0, Size::from_image(depth));
    let pairs = depth.iter().zip(truth.frame.depth.as_ref().unwrap().iter());
    let inlier_count = pairs.filter(|&(z, exact)| (z / exact - 1.0).abs() < 0.1).count();
    assert!(inlier_count * 2 > depth.len(), "only {inlier_count} of {} pixels", depth.len());

    let ground = GroundTracker::default().update(&frame).unwrap();
    assert_near(ground.camera_height, truth.camera_height, 0.15);
    assert_near(ground.gravity.angle(&truth.gravity).to_degrees(), 0.0, 4.0);
}

/// KITTI's cameras are level, 1.65 m above the road. The nearest visible road is 6 m away, where
/// 3 degrees of camber or gravity error cause a height error of 0.3 m.
#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_kitti_ground_plane_matches_camera_mounting() {
    let drive = get_data_path("kitti/raw/2011_09_26/2011_09_26_drive_0009_sync");
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "import kitti-raw").arg(&drive).arg("bag").expect_success();
    let (recording, mut tracker) =
        (open_recording(&directory.path().join("bag")), GroundTracker::default());
    for index in 0..recording.frame_count() {
        let ground = tracker.update(&recording.read_frame(index).unwrap()).unwrap();
        assert_near(ground.camera_height, 1.65, 0.4);
        assert_near(ground.gravity.y.acos().to_degrees(), 0.0, 5.0);
    }
}
