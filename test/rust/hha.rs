//! HHA compared with the authors' reference output and with rooms of known geometry.

use std::path::Path;

use image::{ImageBuffer, Luma, RgbImage};
use rand::Rng;
use scene_labeler::{
    geometry::{GroundTracker, HhaImage, HhaSettings, Surface},
    synth::RoomVideo,
    types::{Depth, PinholeIntrinsics, Size, Stamp, sanitize_depth},
};

use crate::{
    box_room::{CAMERA, CEILING, CameraPose, FLOOR},
    support::{
        CommandAssertions, assert_contains_all, assert_near, get_data_path, make_command, make_rng,
    },
};

const SETTINGS: HhaSettings = HhaSettings::INDOOR;
const POSE: CameraPose = CameraPose { pitch: 5.0, roll: -6.0, height: 1.5 };
/// The angle channel is the angle to gravity in degrees, plus 38.
const FLOOR_ANGLE: f32 = 38.0;

fn encode_test_hha(depth: &Depth, camera: &PinholeIntrinsics) -> HhaImage {
    let ground = GroundTracker::default().update_from_depth(depth, camera, Stamp(0)).unwrap();
    HhaImage::new(&Surface::new(depth, camera, Size::from_image(depth)), &ground, &SETTINGS)
}

fn height_to_level(metres: f32) -> f32 {
    1.0 + 254.0 * (metres - SETTINGS.lowest) / (SETTINGS.highest - SETTINGS.lowest)
}

fn compute_true_fraction(matches: impl Iterator<Item = bool>) -> f64 {
    let (true_count, total) = matches.fold((0, 0), |(true_count, total), is_match| {
        (true_count + u32::from(is_match), total + 1)
    });
    assert!(total > 100, "only {total} pixels were compared");
    f64::from(true_count) / f64::from(total)
}

fn compute_matching_fraction(actual: &Path, expected: &RgbImage) -> f64 {
    let actual = image::open(actual).unwrap().into_rgb8();
    assert_eq!(actual.dimensions(), expected.dimensions());
    let pairs = actual.pixels().zip(expected.pixels());
    compute_true_fraction(
        pairs.map(|(a, b)| (0..3).all(|channel| a[channel].abs_diff(b[channel]) <= 1)),
    )
}

fn assert_matches_reference(options: &str, expected: &str) {
    let data_directory = get_data_path("hha");
    let directory = tempfile::tempdir().unwrap();
    let output_path = directory.path().join("hha.png");
    let arguments = format!(
        "hha --reference --intrinsics 518.8579,519.4696,325.5824,253.7362 --depth-scale 0.0001 \
         {options} depth_filled.png"
    );
    make_command(&data_directory, &arguments).arg(&output_path).expect_success();
    let fraction = compute_matching_fraction(
        &output_path,
        &image::open(data_directory.join(expected)).unwrap().into_rgb8(),
    );
    println!("{fraction} of the pixels are within 1 level of {expected}");
    assert!(fraction >= 0.99);
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_reference_mode_matches_matlab_implementation() {
    assert_matches_reference("", "hha_filled_matlab.png");
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_reference_mode_matches_python_port_with_masked_holes() {
    assert_matches_reference("--raw-depth depth_raw.png", "hha_raw_python.png");
}

#[test]
fn planes_have_expected_disparity_height_and_angle() {
    let (hha, hits) = (encode_test_hha(&POSE.render_depth(), &CAMERA), POSE.cast_rays());
    for (&[disparity, height, _], hit) in hha.pixels.iter().zip(&hits) {
        let log_disparity = (SETTINGS.far / hit.depth).log(SETTINGS.far / SETTINGS.near);
        assert_near(disparity, 1.0 + 254.0 * log_disparity, 0.01);
        assert_near(height, height_to_level(hit.height), 1.0);
    }
    // Normals are wrong where the window spans two planes, so not every pixel can match.
    for (plane, degrees) in [(FLOOR, 0.0), (CEILING, 180.0), (2, 90.0), (5, 90.0)] {
        let pixels = hha.pixels.iter().zip(&hits).filter(|(_, hit)| hit.plane == plane);
        let correct_fraction = compute_true_fraction(
            pixels.map(|(pixel, _)| (pixel[2] - FLOOR_ANGLE - degrees).abs() < 1.0),
        );
        assert!(
            correct_fraction > 0.85,
            "plane {plane}: fraction of correct angles is {correct_fraction}"
        );
    }
}

#[test]
fn furnished_room_has_expected_floor_and_wall_encoding() {
    let room = RoomVideo::new();
    let frame = room.render_frame(2.0, Size::new(320, 240)).frame;
    let (hha, labels) =
        (encode_test_hha(&frame.depth.unwrap(), &frame.camera), frame.labels.unwrap());
    let pixels_of = |name| {
        let id = room.classes().find_id(name).unwrap();
        hha.pixels.iter().zip(labels.iter()).filter(move |(_, label)| **label == id).map(|(p, _)| p)
    };
    assert!(
        compute_true_fraction(
            pixels_of("floor").map(|p| (p[1] - height_to_level(0.0)).abs() < 2.0)
        ) > 0.99
    );
    assert!(
        compute_true_fraction(pixels_of("floor").map(|p| (p[2] - FLOOR_ANGLE).abs() < 2.0)) > 0.6
    );
    assert!(
        compute_true_fraction(pixels_of("wall").map(|p| (p[2] - FLOOR_ANGLE - 90.0).abs() < 2.0))
            > 0.6
    );
}

#[test]
fn holes_and_outliers_do_not_affect_other_pixels() {
    let exact = POSE.render_depth();
    let (mut corrupted, mut rng) = (exact.clone(), make_rng(4));
    for (u, v, z) in corrupted.enumerate_pixels_mut() {
        if (100..160).contains(&u) && (150..210).contains(&v) {
            z[0] = 0.0;
        } else if rng.random_bool(0.03) {
            let invalid_depths = [0.0, f32::NAN, f32::INFINITY, -1.0, 0.05, 65.0];
            z[0] = sanitize_depth(invalid_depths[rng.random_range(0..invalid_depths.len())]);
        }
    }
    let (expected, actual) =
        (encode_test_hha(&exact, &CAMERA).pixels, encode_test_hha(&corrupted, &CAMERA).pixels);
    assert!(actual.as_flattened().iter().all(|level| (0.0..=255.0).contains(level)));

    let is_intact = |&i: &usize| exact.as_raw()[i] == corrupted.as_raw()[i];
    let (intact, faulty): (Vec<_>, Vec<_>) = (0..actual.len()).partition(is_intact);
    let is_same = |&i: &usize| (0..3).all(|c| (actual[i][c] - expected[i][c]).abs() <= 1.0);
    assert_near(compute_true_fraction(intact.iter().map(is_same)), 1, 0.01);
    assert_near(compute_true_fraction(faulty.iter().map(|&i| actual[i] == [0.0; 3])), 1, 0.002);
}

#[test]
fn near_and_far_depths_have_distinct_levels() {
    let level = |metres: f32| {
        encode_test_hha(&Depth::from_pixel(32, 24, Luma([metres])), &CAMERA).to_rgb_image()
            [(16, 12)][0]
    };
    let near: Vec<u8> = (6..=24).map(|step| level(0.05 * step as f32)).collect();
    let far: Vec<u8> = (15..=25).map(|step| level(2.0 * step as f32)).collect();
    assert!(near.is_sorted_by(|a, b| a > b), "0.3 to 1.2 m in steps of 5 cm: {near:?}");
    assert!(far.is_sorted_by(|a, b| a > b), "30 to 50 m in steps of 2 m: {far:?}");
    assert!(level(1000.0) > 0, "level 0 is reserved for missing depth");
}

#[test]
fn hha_command_applies_depth_scale_and_rejects_8_bit_depth() {
    let (directory, depth) = (tempfile::tempdir().unwrap(), POSE.render_depth());
    let path = |name| directory.path().join(name);
    let units =
        ImageBuffer::from_fn(320, 240, |u, v| Luma([(depth[(u, v)][0] * 5e3).round() as u16]));
    units.save(path("depth.png")).unwrap();
    image::GrayImage::new(320, 240).save(path("grey.png")).unwrap();
    let hha = |files| {
        let arguments = format!("hha {files} --intrinsics 262,258,161,118 --depth-scale 0.0002");
        make_command(directory.path(), &arguments)
    };
    hha("depth.png out.png").expect_success();
    assert!(
        compute_matching_fraction(
            &path("out.png"),
            &encode_test_hha(&depth, &CAMERA).to_rgb_image()
        ) > 0.99
    );
    assert_contains_all(&hha("grey.png out.png").expect_failure(), &["grey.png", "16-bit"]);
    assert_contains_all(&hha("depth.png ./depth.png").expect_failure(), &["overwrite"]);
}
