//! A bag's topics are selected by encoding, frame and calibration.

use scene_labeler::{
    bag::TopicOverrides,
    diagnostics::suggest_topic,
    sensor::{CameraRig, SensorConfig, TopicRole},
    types::Size,
};

use crate::{
    camera_bag::{CameraBag, make_frame_header, make_pinhole_info},
    support::{assert_contains_all, get_error_message},
};

const SIZE: Size = Size::new(16, 12);
const COLOUR: [&str; 2] = ["/camera/color/camera_info", "/camera/color/image_raw rgb8"];

/// Each entry is `TOPIC [ENCODING [FRAME_ID]]`. For a camera info, the encoding is its stereo offset.
fn build_bag(entries: &[&'static str]) -> CameraBag {
    let mut bag = CameraBag::default();
    for entry in entries {
        let mut fields = entry.split(' ');
        let (topic, encoding) = (fields.next().unwrap(), fields.next().unwrap_or("0"));
        let header = make_frame_header(0, fields.next().unwrap_or("optical"));
        let mut add_pixels = |pixel: &[u8]| {
            bag.add_image(topic, &header, encoding, SIZE, &pixel.repeat(SIZE.area()))
        };
        match encoding {
            "mono8" => add_pixels(&[9]),
            "mono16" | "16UC1" => add_pixels(&[9; 2]),
            "rgb8" => add_pixels(&[9; 3]),
            "32FC1" => add_pixels(&2f32.to_le_bytes()),
            "zstd" => bag.add_compressed(topic, &header, "zstd", &[0]),
            "theora" => bag.add_message(topic, "theora_image_transport/Packet", vec![0, 1, 0, 0]),
            offset => bag.add_info(
                topic,
                &header.frame_id,
                &make_pinhole_info(SIZE, offset.parse().unwrap()),
            ),
        }
    }
    bag
}

fn find_images(bag: &CameraBag) -> (String, Option<String>) {
    let mut topics = bag.open().unwrap().topics;
    (topics.remove(&TopicRole::Colour).unwrap(), topics.remove(&TopicRole::Secondary))
}

#[test]
fn only_depth_image_is_selected_as_depth() {
    let other_images = [
        "/camera/stereo/disparity 16UC1",
        "/camera/disparity/image 32FC1",
        "/camera/depth/confidence 16UC1",
        "/camera/confidence/confidence_map 32FC1",
        "/camera/depth/colormap rgb8",
        "/camera/image_raw mono16",
        "/depth_camera/ir/image 16UC1",
        "/flir/thermal/image_raw 16UC1",
        "/ouster/range_image mono16 lidar",
        "/segmentation/instance 16UC1",
    ];
    for other in other_images {
        let images = find_images(&build_bag(&[COLOUR[0], COLOUR[1], other]));
        assert_eq!(images, ("/camera/color/image_raw".into(), None), "{other}");
    }
    for depth in [
        "/camera/stereo/image_raw 16UC1",
        "/thermal_robot/depth/image 32FC1",
        "/camera/depth_to_rgb/image mono16",
    ] {
        let bag = build_bag(&[&COLOUR[..], &other_images, &[depth]].concat());
        assert_eq!(find_images(&bag).1.as_deref(), depth.split(' ').next());
    }
}

#[test]
fn unnamed_image_in_other_frame_is_depth_only_with_calibration() {
    let entries = [COLOUR[0], COLOUR[1], "/tof/image 16UC1 tof", "/tof/camera_info 0 tof"];
    assert_eq!(find_images(&build_bag(&entries[..3])).1, None);
    assert_eq!(find_images(&build_bag(&entries)).1.as_deref(), Some("/tof/image"));
}

#[test]
fn unnamed_mono16_image_with_holes_is_depth() {
    let (mut bag, mut data) = (build_bag(&COLOUR), vec![9; 2 * SIZE.area()]);
    data[..40].fill(0);
    bag.add_image("/camera/range", &make_frame_header(0, "optical"), "mono16", SIZE, &data);
    assert_eq!(find_images(&bag).1.as_deref(), Some("/camera/range"));
}

#[test]
fn disparity_is_not_suggested_as_live_depth() {
    let suggest = |topics| suggest_topic(CameraRig::Rgbd, TopicRole::Secondary, topics);
    assert_eq!(suggest(&["/stereo/disparity", "/depth/confidence"]), None);
    assert_eq!(suggest(&["/stereo/disparity", "/stereo/image_raw"]), Some("/stereo/image_raw"));
}

#[test]
fn sixteen_bit_camera_is_colour_and_not_its_own_depth() {
    for image in ["/camera/image_raw mono16", "/camera/image_raw 16UC1"] {
        let bag = build_bag(&["/camera/camera_info", image]);
        assert_eq!(find_images(&bag), ("/camera/image_raw".into(), None));
        let topics =
            TopicOverrides { colour_topic: Some("camera/image_raw".into()), ..Default::default() };
        let frame =
            bag.open_with(&SensorConfig::default(), &topics).unwrap().read_frame(0).unwrap();
        assert!(frame.depth.is_none());
    }
    let bag = build_bag(&[
        "/depth_camera/camera_info",
        "/depth_camera/image mono16",
        "/depth_camera/depth/image mono16",
    ]);
    assert_eq!(
        find_images(&bag),
        ("/depth_camera/image".into(), Some("/depth_camera/depth/image".into()))
    );
}

#[test]
fn raw_topic_is_preferred_to_every_transport() {
    let bag = build_bag(&[
        COLOUR[0],
        COLOUR[1],
        "/camera/color/image_raw/zstd zstd",
        "/camera/color/image_raw/compressedDepth zstd",
        "/camera/color/image_raw/theora theora",
        "/camera/depth/image 16UC1",
        "/camera/depth/image/zstd zstd",
    ]);
    assert_eq!(
        find_images(&bag),
        ("/camera/color/image_raw".into(), Some("/camera/depth/image".into()))
    );
}

#[test]
fn infrared_does_not_replace_unsupported_colour() {
    let bag = build_bag(&[
        COLOUR[0],
        "/camera/color/image_raw/theora theora",
        "/camera/infra1/image mono8",
    ]);
    assert_contains_all(&get_error_message(bag.open()), &["image_raw/theora", "--colour-topic"]);
    let bag =
        build_bag(&[COLOUR[0], "/camera/color/image_raw/zstd zstd", "/camera/infra1/image mono8"]);
    assert_contains_all(&get_error_message(bag.open().unwrap().read_frame(0)), &["'zstd'"]);
}

#[test]
fn left_and_right_cameras_are_stereo_only_with_baseline() {
    let build_pair = |right_info| {
        build_bag(&[
            "/front_left/camera_info 0 left",
            "/front_left/image rgb8 left",
            right_info,
            "/front_right/image rgb8 right",
        ])
    };
    let is_stereo = |bag: &CameraBag| bag.open().unwrap().rig == CameraRig::Stereo;
    assert!(is_stereo(&build_pair("/front_right/camera_info 0.1 right")));
    let unrelated = build_pair("/front_right/camera_info 0 right");
    assert_eq!(find_images(&unrelated), ("/front_left/image".into(), None));
    let half = 0.5f64.sqrt();
    for (pose, expected) in [
        ([0.3, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], true),
        ([0.3, 0.0, 0.0, 0.0, half, 0.0, half], false),
    ] {
        let mut bag = unrelated.clone();
        bag.add_static_transform("left", "right", pose);
        assert_eq!(is_stereo(&bag), expected, "{pose:?}");
    }
}
