//! Stereo pairs whose baseline or rectification state is not where ROS's convention puts it.

use image::Rgb;
use nalgebra::{Isometry3, Matrix3, Rotation3, Vector3};
use rand::Rng;
use scene_labeler::{
    bag::TopicOverrides,
    sensor::SensorConfig,
    types::{Auto, CameraInfo, CameraModel, Distortion, Frame, PinholeIntrinsics, RgbImage, Size},
};

use crate::{
    camera_bag::{CameraBag, make_frame_header},
    support::{assert_contains_all, assert_near, get_data_path, get_error_message, make_rng},
};

const CAMERA: PinholeIntrinsics =
    PinholeIntrinsics { size: Size::new(320, 200), fx: 250.0, fy: 250.0, cx: 159.5, cy: 99.5 };
const BASELINE: f32 = 0.12;
const WALL_DEPTH: f32 = 3.0;
const K1: f64 = -0.15;

/// Renders a textured wall from a camera at `pose`, with the radial distortion `k1`.
fn render_wall(pose: &Isometry3<f32>, k1: f64) -> RgbImage {
    let mut rng = make_rng(0);
    let texture = image::GrayImage::from_fn(128, 128, |_, _| [rng.random()].into());
    RgbImage::from_fn(320, 200, |u, v| {
        let distorted = CAMERA.unproject(u as f32, v as f32).xy();
        let ray =
            (0..20).fold(distorted, |ray, _| distorted / (1.0 + k1 as f32 * ray.norm_squared()));
        let ray = pose.rotation * ray.push(1.0);
        let point = (pose.translation.vector + ray * WALL_DEPTH / ray.z) / 10.0;
        let value = image::imageops::sample_bilinear(&texture, point.x + 0.5, point.y + 0.5);
        Rgb([value.unwrap()[0]; 3])
    })
}

fn make_right_pose(pitch: f32) -> Isometry3<f32> {
    Isometry3::new(Vector3::x() * BASELINE, Vector3::x() * pitch)
}

fn render_rectified_pair() -> [RgbImage; 2] {
    [Isometry3::identity(), make_right_pose(0.0)].map(|pose| render_wall(&pose, 0.0))
}

fn make_raw_model(pitch: f64, stereo_offset: f32) -> CameraModel {
    let rotation: Matrix3<f64> = Rotation3::new(Vector3::x() * pitch).into();
    let distortion = Distortion::Polynomial([K1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    CameraModel { intrinsics: CAMERA, distortion, rectified: (CAMERA, rotation), stereo_offset }
}

fn build_bag(images: [&RgbImage; 2], infos: [CameraInfo; 2]) -> CameraBag {
    let mut bag = CameraBag::default();
    let names = [
        ("/stereo/left/camera_info", "/stereo/left/image_raw", "first"),
        ("/stereo/right/camera_info", "/stereo/right/image_raw", "second"),
    ];
    for (((info_topic, topic, frame_id), image), info) in names.into_iter().zip(images).zip(infos) {
        bag.add_info(info_topic, frame_id, &info);
        bag.add_image(
            topic,
            &make_frame_header(0, frame_id),
            "rgb8",
            Size::from_image(image),
            image,
        );
    }
    bag
}

fn make_pinhole_infos(offsets: [f32; 2]) -> [CameraInfo; 2] {
    offsets.map(|offset| (&CameraModel::pinhole(CAMERA, offset)).into())
}

fn read_first_frame(bag: &CameraBag) -> anyhow::Result<Frame> {
    bag.open()?.read_frame(0)
}

#[track_caller]
fn assert_wall_depth(frame: &Frame) {
    assert_near(frame.right.as_ref().unwrap().baseline, BASELINE, 1e-4);
    let depth = frame.depth.as_ref().unwrap();
    let inlier_count = depth.iter().filter(|&z| (z / WALL_DEPTH - 1.0).abs() < 0.05).count();
    assert!(inlier_count > depth.len() * 3 / 4, "{inlier_count} of {}", depth.len());
}

#[test]
fn offset_on_left_camera_is_accepted_unless_images_are_swapped() {
    let [left, right] = &render_rectified_pair();
    for offset in [BASELINE, -BASELINE] {
        assert_wall_depth(
            &read_first_frame(&build_bag([left, right], make_pinhole_infos([offset, 0.0])))
                .unwrap(),
        );
    }
    let swapped = build_bag([right, left], make_pinhole_infos([BASELINE, 0.0]));
    assert_contains_all(&get_error_message(read_first_frame(&swapped)), &["swapped"]);
}

#[test]
fn baseline_is_read_from_tf_in_optical_and_body_frames() {
    let read = |x: f32, y: f32| {
        let mut bag = CameraBag::default();
        bag.add_static_transform("first", "second", [x.into(), y.into(), 0.0, 0.0, 0.0, 0.0, 1.0]);
        bag.append(build_bag(render_rectified_pair().each_ref(), make_pinhole_infos([0.0; 2])));
        read_first_frame(&bag)
    };
    assert_wall_depth(&read(BASELINE, 0.0).unwrap());
    assert_wall_depth(&read(0.0, -BASELINE).unwrap());
    assert_contains_all(&get_error_message(read(-BASELINE, 0.0)), &["swapped"]);
}

#[test]
fn separately_calibrated_pair_is_rectified_from_tf_or_kalibr_chain() {
    let pose = make_right_pose(0.03);
    let images = [render_wall(&Isometry3::identity(), K1), render_wall(&pose, K1)];
    let pair = build_bag(images.each_ref(), [(); 2].map(|()| (&make_raw_model(0.0, 0.0)).into()));
    let (mut bag, rotation) = (CameraBag::default(), pose.rotation.cast::<f64>());
    bag.add_static_transform(
        "first",
        "second",
        [BASELINE.into(), 0.0, 0.0, rotation.i, 0.0, 0.0, rotation.w],
    );
    bag.append(pair.clone());
    assert_wall_depth(&read_first_frame(&bag).unwrap());

    let camera = format!(
        "intrinsics: [250, 250, 159.5, 99.5], resolution: [320, 200], distortion_model: radtan, distortion_coeffs: [{K1}, 0, 0, 0]"
    );
    // Either camera may be the first of the chain.
    for to_second in [pose.inverse(), pose] {
        let rows: [[f32; 4]; 4] = to_second.to_homogeneous().transpose().into();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            format!("cam0: {{{camera}}}\ncam1: {{{camera}, T_cn_cnm1: {rows:?}}}"),
        )
        .unwrap();
        let path = file.path().display().to_string();
        let sensor = SensorConfig {
            calibration: path.clone(),
            right_calibration: path,
            ..Default::default()
        };
        assert_wall_depth(
            &pair.open_with(&sensor, &TopicOverrides::default()).unwrap().read_frame(0).unwrap(),
        );
    }
}

#[test]
fn row_alignment_distinguishes_raw_from_rectified_pair() {
    let infos =
        || [make_raw_model(0.0, 0.0), make_raw_model(0.03, BASELINE)].map(|model| (&model).into());
    let raw = [render_wall(&Isometry3::identity(), K1), render_wall(&make_right_pose(0.03), K1)];
    for (images, is_raw) in [(raw, true), (render_rectified_pair(), false)] {
        let bag = build_bag(images.each_ref(), infos());
        let frame = read_first_frame(&bag).unwrap();
        assert_eq!(frame.is_transformed(), is_raw);
        assert_wall_depth(&frame);
        let sensor = SensorConfig { rectified: Auto(Some(false)), ..Default::default() };
        let recording = bag.open_with(&sensor, &TopicOverrides::default()).unwrap();
        assert!(recording.read_images(0).unwrap().is_transformed());
    }
}

/// The left colour camera of KITTI's 2011_09_26, as kitti2bag publishes it.
fn make_kitti_info(size: Size) -> CameraInfo {
    CameraInfo {
        size,
        distortion_model: "plumb_bob".into(),
        d: vec![-0.369, 0.197, 0.0014, 0.0006, -0.068],
        k: [959.8, 0.0, 696.0, 0.0, 956.9, 224.2, 0.0, 0.0, 1.0],
        p: [721.5, 0.0, 609.6, 44.9, 0.0, 721.5, 172.9, 0.2, 0.0, 0.0, 1.0, 0.0],
        ..CameraInfo::default()
    }
}

#[test]
fn image_size_distinguishes_raw_from_rectified_image() {
    let (raw_size, rectified_size) = (Size::new(1392, 512), Size::new(1242, 375));
    for info_size in [raw_size, rectified_size] {
        let model = make_kitti_info(info_size).to_camera_model(rectified_size, None).unwrap();
        assert!(model.is_rectified());
        assert_eq!((model.intrinsics.fx, model.intrinsics.cy), (721.5, 172.9));
    }
    assert!(!make_kitti_info(raw_size).to_camera_model(raw_size, None).unwrap().is_rectified());
    assert!(
        !make_kitti_info(rectified_size)
            .to_camera_model(rectified_size, false)
            .unwrap()
            .is_rectified()
    );
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_kitti_pair_is_found_rectified_and_ordered_from_images() {
    let drive = get_data_path("kitti/raw/2011_09_26/2011_09_26_drive_0009_sync");
    let list_images = |camera| {
        let directory = drive.join(camera).join("data");
        crate::support::list_directory(&directory)
            .into_iter()
            .step_by(10)
            .map(move |name| image::open(directory.join(name)).unwrap().into_rgb8())
    };
    for (left, right) in list_images("image_02").zip(list_images("image_03")) {
        // Centred principal points leave the rows as the only evidence. P[3] is as on an OAK.
        let mut infos = [(); 2].map(|()| make_kitti_info(Size::from_image(&left)));
        for (info, (fy, offset)) in infos.iter_mut().zip([(956.9, -384.4), (902.0, 0.0)]) {
            (info.k[2], info.k[4], info.k[5], info.p[3]) = (620.0, fy, 187.0, offset);
        }
        let frame =
            build_bag([&left, &right], infos.clone()).open().unwrap().read_images(0).unwrap();
        assert!(!frame.is_transformed());
        assert_near(frame.right.unwrap().baseline, 0.533, 1e-3);
        assert_contains_all(
            &get_error_message(read_first_frame(&build_bag([&right, &left], infos))),
            &["swapped"],
        );
    }
}
