//! Distorted, rotated and unregistered cameras, compared with independently computed rays.

use image::{Luma, Rgb};
use nalgebra::{Isometry3, Matrix3, Rotation3, Vector3};
use proptest::prelude::*;
use scene_labeler::{
    geometry::{compute_points, register_depth},
    messages::{encode_camera_info, encode_colour, encode_depth},
    sensor::CameraRig,
    types::{
        CameraInfo, CameraModel, Depth, Distortion, Frame, Header, PinholeIntrinsics, RgbImage,
        Rotation90, Size,
    },
};
use serde_json::json;

use crate::{
    support::{assert_contains_all, get_error_message, make_proptest_config},
    wire::decode_test_frame,
};

const CAMERA: PinholeIntrinsics =
    PinholeIntrinsics { size: Size::new(160, 120), fx: 130.0, fy: 128.0, cx: 82.0, cy: 58.0 };

/// Projects `point` to pixel coordinates, using the formulas in the OpenCV documentation.
fn project_reference(lens: &CameraModel, point: Vector3<f32>) -> [f32; 2] {
    let (x, y) = (f64::from(point.x / point.z), f64::from(point.y / point.z));
    let (radius_squared, series) =
        (x * x + y * y, |t: f64, k: &[f64]| k.iter().rev().fold(0.0, |sum, k| (sum + k) * t) + 1.0);
    let [x, y] = match lens.distortion {
        Distortion::None => [x, y],
        Distortion::Polynomial([k1, k2, p1, p2, k3, k4, k5, k6]) => {
            let scale =
                series(radius_squared, &[k1, k2, k3]) / series(radius_squared, &[k4, k5, k6]);
            [
                x * scale + 2.0 * p1 * x * y + p2 * (radius_squared + 2.0 * x * x),
                y * scale + p1 * (radius_squared + 2.0 * y * y) + 2.0 * p2 * x * y,
            ]
        }
        Distortion::Equidistant(k) => {
            let angle = radius_squared.sqrt().atan();
            [x, y].map(|coordinate| {
                coordinate * angle * series(angle * angle, &k) / radius_squared.sqrt().max(1e-12)
            })
        }
    };
    [
        lens.intrinsics.fx * x as f32 + lens.intrinsics.cx,
        lens.intrinsics.fy * y as f32 + lens.intrinsics.cy,
    ]
}

/// The ray through pixel (u, v), scaled to z = 1. Inverts the projection by fixed-point iteration.
fn unproject_reference(lens: &CameraModel, u: u32, v: u32) -> Vector3<f32> {
    let target = lens.intrinsics.unproject(u as f32, v as f32);
    (0..60).fold(target, |estimate, _| {
        let [u, v] = project_reference(lens, estimate);
        estimate + target - lens.intrinsics.unproject(u, v)
    })
}

fn encode_lens_info(lens: &CameraModel) -> Vec<u8> {
    encode_camera_info(&Header::default(), &CameraInfo::from(lens))
}

fn generate_distortions() -> impl Strategy<Value = Distortion> {
    prop_oneof![
        Just(Distortion::None),
        (-0.18..0.2, -0.004..0.004)
            .prop_map(|(k, p)| Distortion::Polynomial([k, 0.03, p, -p, 0.0, 0.0, 0.0, 0.0])),
        (0.0..0.3).prop_map(|k| Distortion::Polynomial([
            0.3,
            -0.05,
            0.0,
            0.0,
            0.01,
            0.2 + k,
            0.02,
            0.0
        ])),
        (-0.03..0.05).prop_map(|k| Distortion::Equidistant([k, 0.004, 0.0, 0.0])),
    ]
}

/// Depth along `ray` of a slanted wall that is 2 m away on the optical axis.
fn compute_wall_depth(ray: Vector3<f32>) -> f32 {
    2.0 / (1.0 + 0.4 * ray.x - 0.2 * ray.y)
}

proptest! {
    #![proptest_config(make_proptest_config(24))]

    /// Each pixel's colour encodes its coordinates, which exposes round-trip mapping errors.
    #[test]
    fn outputs_align_with_source_image(distortion in generate_distortions(), quarter_turns in 0..4) {
        let lens = CameraModel { distortion, ..CameraModel::pinhole(CAMERA, 0.0) };
        let colour = RgbImage::from_fn(160, 120, |u, v| Rgb([u as u8, v as u8, 1]));
        let depth = Depth::from_fn(160, 120, |u, v| Luma([compute_wall_depth(unproject_reference(&lens, u, v))]));
        let header = Header::default();
        let parts = [("image_raw", encode_colour(&header, &colour)), ("info", encode_lens_info(&lens)), ("depth", encode_depth(&header, &depth))];
        let frame = decode_test_frame(CameraRig::Rgbd, json!({ "rotation": 90 * quarter_turns }), &parts).unwrap();
        prop_assert!(*frame.source_image() == colour && frame.source_camera_model() == lens);

        let (restored, cloud) = (frame.map_to_source(frame.colour.clone(), Rgb([0; 3])), compute_points(&frame, frame.depth.as_ref().unwrap(), frame.rotation().inverse().to_quaternion()));
        let mapped_pixels: Vec<_> = restored.enumerate_pixels().filter(|(.., pixel)| pixel[2] == 1).collect();
        prop_assert!(mapped_pixels.len() * 100 > 99 * 160 * 120, "{} pixels", mapped_pixels.len());
        let mut with_depth = 0;
        for (u, v, pixel) in mapped_pixels {
            prop_assert!(pixel[0].abs_diff(u as u8) <= 1 && pixel[1].abs_diff(v as u8) <= 1);
            let (point, ray) = (Vector3::from(cloud[(u, v)].0), unproject_reference(&lens, u, v));
            with_depth += usize::from(point.z > 0.0);
            prop_assert!(point.z.is_nan() || (point - ray * compute_wall_depth(ray)).norm() < 0.02 * point.norm(), "{u} {v}");
        }
        prop_assert!(with_depth * 100 > 97 * 160 * 120);
    }

    #[test]
    fn rotation_is_consistent_for_pixels_rays_and_gravity(quarter_turns in 0..4usize, u in 0..160u32, v in 0..120u32) {
        let (rotation, mut image) = (Rotation90::ALL[quarter_turns], RgbImage::new(160, 120));
        image[(u, v)] = Rgb([1; 3]);
        let frame = Frame::new(Header::default(), image, CAMERA).rotated(rotation);
        let (x, y, _) = frame.colour.enumerate_pixels().find(|(.., pixel)| pixel[0] == 1).unwrap();
        prop_assert!((frame.camera.unproject(x as f32, y as f32) - rotation.rotate_vector(CAMERA.unproject(u as f32, v as f32))).norm() < 1e-5);
        prop_assert_eq!(Rotation90::from_gravity(rotation.inverse().rotate_vector(Vector3::new(0.3, 0.8, 0.5))), rotation);
    }

    #[test]
    fn registered_depth_matches_depth_from_colour_camera_pose(
        translation in prop::array::uniform3(-0.08f32..0.08), axis_angle in prop::array::uniform3(-0.04f32..0.04),
    ) {
        let (transform, wide) = (Isometry3::new(translation.into(), axis_angle.into()), PinholeIntrinsics { fx: 90.0, fy: 90.0, ..CAMERA });
        // The wall is 0.4 x - 0.2 y + z = 2 in the colour camera's frame.
        let normal = Vector3::new(0.4, -0.2, 1.0);
        let measure = |u, v| (2.0 - normal.dot(&Vector3::from(translation))) / normal.dot(&(transform * wide.unproject(u as f32, v as f32)));
        let depth = register_depth(&Depth::from_fn(160, 120, |u, v| Luma([measure(u, v)])), &wide, &transform, &CAMERA);
        for (u, v, z) in depth.enumerate_pixels() {
            prop_assert!((z[0] / compute_wall_depth(CAMERA.unproject(u as f32, v as f32)) - 1.0).abs() < 0.012, "{u} {v}");
        }
    }
}

#[test]
fn depth_registration_handles_occlusion_and_leaves_holes() {
    let depth =
        Depth::from_fn(160, 120, |u, _| Luma([if (60..80).contains(&u) { 1.0 } else { 13.0 }]));
    let depth = register_depth(&depth, &CAMERA, &Isometry3::translation(0.1, 0.0, 0.0), &CAMERA);
    assert_eq!([55, 66, 76, 90, 96].map(|u| depth[(u, 60)][0]), [13.0, 0.0, 1.0, 1.0, 13.0]);
}

#[test]
fn unrectified_stereo_pair_yields_wall_depth() {
    let texture = |x: f32, y: f32| {
        (127.0 + 60.0 * ((x * 19.0 + (y * 7.0).sin() * 3.0).sin() + (x * 43.0 + y * 29.0).sin()))
            as u8
    };
    let view = |position: f32, yaw: f64| {
        let rotation: Matrix3<f64> = Rotation3::from_euler_angles(0.02, yaw, -yaw).into();
        let distortion = Distortion::Polynomial([-0.15, 0.03, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        let lens = CameraModel {
            intrinsics: PinholeIntrinsics { cx: 78.0 + 20.0 * position, ..CAMERA },
            distortion,
            rectified: (CAMERA, rotation),
            stereo_offset: position,
        };
        let image = RgbImage::from_fn(160, 120, |u, v| {
            let ray = rotation.cast::<f32>() * unproject_reference(&lens, u, v);
            Rgb([texture(position + 2.0 * ray.x / ray.z, 2.0 * ray.y / ray.z); 3])
        });
        [
            ("image_raw", encode_colour(&Header::default(), &image)),
            ("info", encode_lens_info(&lens)),
        ]
    };
    let parts = [view(0.0, 0.03), view(0.15, -0.02)].concat();
    let compute_correct_fraction = |parameters| {
        let depth =
            decode_test_frame(CameraRig::Stereo, parameters, &parts).unwrap().depth.unwrap();
        depth.iter().filter(|&z| (z - 2.0).abs() < 0.15).count() as f32 / depth.len() as f32
    };
    assert!(compute_correct_fraction(json!({})) > 0.8);
    assert!(compute_correct_fraction(json!({ "rectified": true })) < 0.2);
}

#[test]
fn rectification_is_inferred_from_topic_name() {
    let lens = CameraModel {
        distortion: Distortion::Equidistant([0.1; 4]),
        ..CameraModel::pinhole(CAMERA, 0.0)
    };
    let is_altered = |topic| {
        let parts = [
            (topic, encode_colour(&Header::default(), &RgbImage::new(160, 120))),
            ("info", encode_lens_info(&lens)),
        ];
        decode_test_frame(CameraRig::Rgbd, json!({}), &parts).unwrap().is_transformed()
    };
    let names = [
        "/a/image_rect_color",
        "/rgb/color/rect/image",
        "/undistorted",
        "/direct/image",
        "/a/image_raw",
    ];
    assert_eq!(names.map(is_altered), [false, false, false, true, true]);
}

#[test]
fn calibration_file_is_parsed_with_bom_or_crlf_and_validated() {
    let text = "image_width: 160\nimage_height: 120\ncamera_name: eye\ncamera_matrix:\n  rows: 3\n  cols: 3\n  \
                data: [130., 0., 82, 0., 1.28e+2, 58, 0, 0, 1]\ndistortion_model: Plumb_Bob\n\
                distortion_coefficients:\n  data: [-0.1, 0, 0, 0, 0]\n";
    let file = tempfile::NamedTempFile::new().unwrap();
    let load_camera_model = |text: &str| {
        std::fs::write(&file, text).unwrap();
        let parts = [("image_raw", encode_colour(&Header::default(), &RgbImage::new(160, 120)))];
        decode_test_frame(
            CameraRig::Rgbd,
            json!({ "calibration": format!("file://{}", file.path().display()) }),
            &parts,
        )
        .map(|frame| frame.source_camera_model())
    };
    let expected = CameraModel {
        distortion: Distortion::Polynomial([-0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
        ..CameraModel::pinhole(CAMERA, 0.0)
    };
    assert_eq!(load_camera_model(text).unwrap(), expected);
    assert_eq!(
        load_camera_model(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(),
        expected
    );
    assert_contains_all(
        &get_error_message(load_camera_model(&text.replace(", 1]", "]"))),
        &["camera_matrix has 8 values"],
    );
    assert_contains_all(
        &get_error_message(load_camera_model(&text.replace("Plumb_Bob", "omni"))),
        &["'omni'", "plumb_bob"],
    );
    assert_contains_all(
        &get_error_message(load_camera_model(&text.replace("coeff", "coef"))),
        &["did you mean"],
    );
    assert_contains_all(
        &get_error_message(load_camera_model(&text.replace("120", "90"))),
        &["calibration file", "160x90"],
    );
}
