//! The synthetic street: geometry, stereo pairs, traffic and bag output.

use nalgebra::Vector3;
use scene_labeler::{
    datasets::importers::camvid,
    geometry::compute_stereo_depth,
    synth::StreetVideo,
    types::{Frame, Size},
};

use crate::support::{CommandAssertions, assert_near, make_command, open_recording};

const SIZE: Size = Size::new(414, 125);

fn get_class_id(class: &str) -> u8 {
    camvid::build_classes().find_id(class).unwrap()
}

/// The 3D points of all pixels of `class`, in the optical frame.
fn get_class_points(frame: &Frame, class: &str) -> Vec<Vector3<f32>> {
    let (depth, labels, id) =
        (frame.depth.as_ref().unwrap(), frame.labels.as_ref().unwrap(), get_class_id(class));
    let pixels = labels.enumerate_pixels().filter(|(.., label)| label[0] == id);
    pixels.map(|(u, v, _)| frame.camera.unproject(u as f32, v as f32) * depth[(u, v)][0]).collect()
}

#[test]
fn labels_match_depth_at_any_time_and_size() {
    for (seconds, size) in [(0.0, SIZE), (2.7, Size::new(96, 96)), (1e7, Size::new(200, 60))] {
        let view = StreetVideo::new().render_frame(seconds, size);
        assert_eq!(view.frame.camera.fx, view.frame.camera.fy);
        assert_near(view.camera_height, 1.65, 1e-6);
        for (class, heights) in
            [("road", -0.01..0.01), ("sidewalk", -0.01..0.14), ("vehicle", -0.01..2.0)]
        {
            let points = get_class_points(&view.frame, class);
            assert!(!points.is_empty(), "no {class} after {seconds} s");
            for point in points {
                let height = view.camera_height - point.dot(&view.gravity);
                assert!(heights.contains(&height), "{class} at a height of {height} m");
            }
        }
        let (depth, labels, sky) =
            (view.frame.depth.unwrap(), view.frame.labels.unwrap(), get_class_id("sky"));
        assert!(depth.iter().zip(labels.iter()).all(|(&z, &label)| (z == 0.0) == (label == sky)));
    }
}

#[test]
fn all_camvid_classes_are_visible() {
    let street = StreetVideo::new();
    assert!(street.classes().has_same_ids(&camvid::build_classes()));
    let frame = street.render_frame(1.5, SIZE).frame;
    for class in street.classes().iter() {
        assert!(!get_class_points(&frame, &class.name).is_empty(), "no {}", class.name);
    }
}

#[test]
fn stereo_depth_matches_ground_truth() {
    let street = StreetVideo::new();
    let (frame, right) =
        (street.render_frame(0.0, SIZE).frame, street.render_right_view(0.0, SIZE));
    let actual = compute_stereo_depth(&frame.colour, &right, &frame.camera).unwrap();
    let (exact, labels) = (frame.depth.unwrap(), frame.labels.unwrap());
    for class in ["road", "building", "vehicle"] {
        let id = get_class_id(class);
        let pixels = actual.iter().zip(exact.iter()).zip(labels.iter());
        let near = pixels.filter(|&((_, &exact), &label)| label == id && exact < 40.0);
        let errors: Vec<f32> = near.map(|((z, exact), _)| (z / exact - 1.0).abs()).collect();
        let inlier_count = errors.iter().filter(|&&error| error < 0.1).count();
        assert!(
            inlier_count * 3 > errors.len() * 2,
            "{class}: only {inlier_count} of {} pixels",
            errors.len()
        );
    }
}

#[test]
fn traffic_moves_at_expected_speeds() {
    let frames = [0.0, 0.5].map(|seconds| StreetVideo::new().render_frame(seconds, SIZE).frame);
    // Relative z velocity, in m/s, of the nearest point of `class` with x in (left, right).
    let speed = |class: &str, [left, right]: [f32; 2]| {
        let [before, after] = frames.each_ref().map(|frame| {
            let within =
                get_class_points(frame, class).into_iter().filter(|p| left < p.x && p.x < right);
            within.map(|p| p.z).reduce(f32::min).unwrap()
        });
        (after - before) / 0.5
    };
    let ego_speed = -speed("sign", [0.0, 10.0]);
    assert_near(ego_speed, 9.8, 0.3);
    assert_near(ego_speed + speed("vehicle", [-0.5, 0.5]), 7.0, 0.5);
    assert_near(ego_speed + speed("vehicle", [-3.5, -2.5]), 12.5, 0.5);
    assert_near(ego_speed + speed("cyclist", [0.0, 5.0]), 5.0, 0.7);
}

#[test]
fn synth_command_writes_rendered_pairs_and_labels() {
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "synth street bag --frames 2 --size 200x60").expect_success();
    let (recording, street) = (open_recording(&directory.path().join("bag")), StreetVideo::new());
    assert_eq!(recording.frame_count(), 2);
    assert_eq!(recording.class_names[10], (10, "cyclist".into()));

    let size = Size::new(200, 60);
    let (actual, expected) =
        (recording.read_frame(1).unwrap(), street.render_frame(0.1, size).frame);
    assert_eq!(actual.header.stamp, expected.header.stamp);
    assert!(actual.colour == expected.colour);
    assert!(recording.read_labels(1).ok() == expected.labels);
    let right = actual.right.unwrap();
    assert!(right.image == street.render_right_view(0.1, size).image);
    assert_near(right.baseline, 0.54, 1e-4);
}
