//! User-recorded bags: topic discovery, and labels stored in a directory.

use std::{fs, path::Path};

use image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use proptest::prelude::*;
use scene_labeler::{
    bag::{BagWriter, Recording, TopicOverrides},
    config::Config,
    datasets::LabelledBagArgs,
    messages::{self, MessageType},
    sensor::{CameraRig, TopicRole},
    synth::RoomVideo,
    train::ValidationSplit,
    types::{Frame, Header, Size, Stamp, UNKNOWN},
};

use crate::{
    import::{create_directories, write_text},
    support::{assert_contains_all, get_error_message, make_proptest_config},
};

const SIZE: Size = Size::new(32, 24);
const STAMP: &str = "1700000000000000000";
const LABEL_MAP: &str =
    "# label:color_rgb:parts:actions\nbackground:0,0,0::\nfork lift:200,0,9::\n";

/// Writes a one-frame bag. Each topic is `name[@frame_id]`; the name selects the content.
fn write_single_frame_bag(path: &Path, topics: &[&'static str]) {
    let Frame { header, colour, camera, depth, labels, .. } =
        RoomVideo::new().render_frame(0.0, SIZE).frame;
    let mut bag = BagWriter::create(path).unwrap();
    for topic in topics {
        let (name, frame_id) = topic.split_once('@').unwrap_or((topic, "colour"));
        let header = Header { frame_id: frame_id.into(), ..header.clone() };
        let (message_type, message) = if name.ends_with("info") {
            let position = if name.contains("right") { 0.1 } else { 0.0 };
            (MessageType::CameraInfo, messages::encode_pinhole_camera(&header, &camera, position))
        } else if name.contains("depth") {
            (MessageType::Image, messages::encode_depth(&header, depth.as_ref().unwrap()))
        } else if name.contains("infra") || name.contains("mask") {
            (MessageType::Image, messages::encode_mono(&header, labels.as_ref().unwrap()))
        } else {
            (MessageType::Image, messages::encode_colour(&header, &colour))
        };
        bag.write(name, message_type, header.stamp, &message).unwrap();
    }
    bag.finish().unwrap();
}

fn open_with_topics(
    topics: &[&'static str],
    options: LabelledBagArgs,
) -> anyhow::Result<Recording> {
    let directory = tempfile::tempdir().unwrap();
    write_single_frame_bag(&directory.path().join("bag"), topics);
    options.open(&directory.path().join("bag"), &Config::default().sensor)
}

fn make_bag_options(topics: TopicOverrides) -> LabelledBagArgs {
    LabelledBagArgs { topics, ..LabelledBagArgs::default() }
}

#[test]
fn realsense_topics_are_discovered_by_type() {
    let topics = [
        "camera/color/image_raw",
        "camera/color/camera_info",
        "camera/infra1/image_rect_raw@infra",
        "camera/depth/image_rect_raw@infra",
        "camera/depth/camera_info@infra",
        "camera/aligned_depth_to_color/image_raw",
        "semantic/overlay",
    ];
    let recording = open_with_topics(&topics, LabelledBagArgs::default()).unwrap();
    let actual = [TopicRole::Colour, TopicRole::CameraInfo, TopicRole::Secondary]
        .map(|role| &recording.topics[&role][1..]);
    assert_eq!(actual, [topics[0], topics[1], topics[5]]);
    assert!(recording.read_frame(0).unwrap().depth.is_some());

    let error = get_error_message(
        open_with_topics(&topics[..5], LabelledBagArgs::default()).unwrap().read_frame(0),
    );
    assert_contains_all(
        &error,
        &["/camera/depth/image_rect_raw", "not registered", "depth_transform"],
    );
}

#[test]
fn stereo_topics_are_discovered_by_name() {
    let topics =
        ["zed/left/image", "zed/left/camera_info", "zed/right/image", "zed/right/camera_info"];
    let recording = open_with_topics(&topics, LabelledBagArgs::default()).unwrap();
    assert_eq!(recording.rig, CameraRig::Stereo);
    assert_eq!(recording.read_frame(0).unwrap().right.unwrap().baseline, 0.1);
}

#[test]
fn left_image_with_depth_and_no_right_image_is_rgbd() {
    let topics = ["left/image_rect_color", "left/camera_info", "depth/depth_registered"];
    let recording = open_with_topics(&topics, LabelledBagArgs::default()).unwrap();
    assert!(recording.rig == CameraRig::Rgbd && recording.read_frame(0).unwrap().depth.is_some());
}

#[test]
fn calibration_file_overrides_camera_info_with_registered_depth() {
    let directory = tempfile::tempdir().unwrap();
    write_single_frame_bag(
        &directory.path().join("bag"),
        &["rgb/image", "rgb/camera_info", "depth/image"],
    );
    write_text(
        directory.path(),
        "eye.yaml",
        "{image_width: 32, image_height: 24, camera_matrix: {data: [9, 0, 16, 0, 9, 12, 0, 0, 1]}}",
    );
    let mut sensor = Config::default().sensor;
    sensor.calibration = directory.path().join("eye.yaml").display().to_string();
    let frame =
        Recording::open(&directory.path().join("bag"), &sensor).unwrap().read_frame(0).unwrap();
    assert!(frame.camera.fx == 9.0 && frame.depth.is_some());
}

#[test]
fn multiple_cameras_require_colour_topic() {
    let topics =
        ["front/image", "front/camera_info", "rear/image", "rear/camera_info", "rear/mask"];
    let error = get_error_message(open_with_topics(&topics, LabelledBagArgs::default()));
    assert_contains_all(&error, &["/front/image and /rear/image", "--colour-topic"]);

    let names = |colour: &str| TopicOverrides {
        colour_topic: Some(colour.into()),
        mask_topic: Some("/rear/mask".into()),
        ..TopicOverrides::default()
    };
    let recording = open_with_topics(&topics, make_bag_options(names("rear/image"))).unwrap();
    assert_eq!(recording.topics[&TopicRole::CameraInfo], "/rear/camera_info");
    assert!(recording.has_labels(0));
    assert_contains_all(
        &get_error_message(open_with_topics(&topics, make_bag_options(names("rear/img")))),
        &["rear/img", "/rear/image"],
    );
}

/// The first two labels read from a directory with `class_list` (file name, text) and the mask that
/// `save` writes.
fn read_first_labels(
    class_list: (&str, &str),
    save: impl FnOnce(&Path),
) -> anyhow::Result<Vec<u8>> {
    let directory = tempfile::tempdir().unwrap();
    create_directories(directory.path(), &["SegmentationClass"]);
    write_text(directory.path(), class_list.0, class_list.1);
    save(&directory.path().join(format!("SegmentationClass/{STAMP}.png")));
    let options =
        LabelledBagArgs { labels: Some(directory.path().into()), ..LabelledBagArgs::default() };
    let labels =
        open_with_topics(&["image", "camera_info"], options)?.read_frame(0)?.labels.unwrap();
    Ok(labels.as_raw()[..2].to_vec())
}

#[test]
fn id_palette_and_colour_masks_yield_same_labels() {
    let ids = GrayImage::from_fn(32, 24, |x, _| Luma([(x % 2) as u8]));
    let colours = RgbImage::from_fn(32, 24, |x, _| Rgb([[0, 0, 0], [200, 0, 9]][x as usize % 2]));
    let ids_16_bit: ImageBuffer<Luma<u16>, _> =
        ImageBuffer::from_fn(32, 24, |x, _| Luma([(x % 2) as u16]));
    let rgba = DynamicImage::from(colours.clone()).into_rgba8();
    let bom_and_crlf = format!("\u{feff}{}", LABEL_MAP.replace('\n', "\r\n"));
    for class_list in [LABEL_MAP, &bom_and_crlf] {
        let images: [DynamicImage; 4] = [
            ids.clone().into(),
            colours.clone().into(),
            ids_16_bit.clone().into(),
            rgba.clone().into(),
        ];
        for image in images {
            assert_eq!(
                read_first_labels(("labelmap.txt", class_list), |path| image.save(path).unwrap())
                    .unwrap(),
                [0, 1]
            );
        }
    }
    let reordered = |path: &Path| {
        let mut encoder = png::Encoder::new(fs::File::create(path).unwrap(), 32, 24);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(vec![200, 0, 9, 0, 0, 0]);
        encoder.write_header().unwrap().write_image_data(&[1, 0].repeat(16 * 24)).unwrap();
    };
    assert_eq!(read_first_labels(("labelmap.txt", LABEL_MAP), reordered).unwrap(), [0, 1]);
}

#[test]
fn transparent_and_unlabeled_pixels_are_unknown() {
    let half_transparent =
        RgbaImage::from_fn(32, 24, |x, _| Rgba([200, 0, 9, 255 * (x % 2) as u8]));
    assert_eq!(
        read_first_labels(("labelmap.txt", LABEL_MAP), |path| half_transparent.save(path).unwrap())
            .unwrap(),
        [UNKNOWN, 1]
    );
    let ids = GrayImage::from_fn(32, 24, |x, _| Luma([(x % 2) as u8]));
    let class_list = ("classes.txt", "Unlabeled\nfloor");
    assert_eq!(
        read_first_labels(class_list, |path| ids.save(path).unwrap()).unwrap(),
        [UNKNOWN, 0]
    );
}

#[test]
fn invalid_mask_errors_name_file_and_cause() {
    let save_uniform = |width, colour| {
        move |path: &Path| RgbImage::from_pixel(width, 24, Rgb(colour)).save(path).unwrap()
    };
    let get_error =
        |class_list, save: &dyn Fn(&Path)| get_error_message(read_first_labels(class_list, save));
    let map = ("labelmap.txt", LABEL_MAP);
    assert_contains_all(
        &get_error(map, &save_uniform(32, [100, 0, 4])),
        &[STAMP, "[100, 0, 4]", "smoothing"],
    );
    assert_contains_all(&get_error(map, &save_uniform(24, [0; 3])), &[STAMP, "24x24", "32x24"]);
    assert_contains_all(
        &get_error(("classes.txt", "a\nb"), &save_uniform(32, [9, 0, 0])),
        &["in colour"],
    );
    assert_contains_all(
        &get_error(("labelmap.txt", "a:1,1,1\nb:1,1,1"), &save_uniform(32, [1; 3])),
        &["'b'", "colour"],
    );
    assert_contains_all(&get_error(("notes.txt", ""), &save_uniform(32, [0; 3])), &["--classes"]);
    for (name, cause) in
        [("5.png", "matches no frame stamp"), ("frame_1.png", "not named by a stamp")]
    {
        assert_contains_all(
            &get_error(map, &|path| save_uniform(32, [0; 3])(&path.with_file_name(name))),
            &[name, cause],
        );
    }
}

proptest! {
    #![proptest_config(make_proptest_config(200))]

    #[test]
    fn training_split_excludes_frames_near_validation_frames(
        gaps in prop::collection::vec(1i64..3000, 0..300),
        fraction in 0.0..0.5,
    ) {
        let stamps: Vec<_> = gaps.iter().scan(0, |ms, gap| { *ms += gap; Some(Stamp(*ms * 1_000_000)) }).collect();
        let split = ValidationSplit::new(stamps.clone(), fraction);
        let select_stamps = |predicate: fn(&ValidationSplit, Stamp) -> bool| stamps.iter().filter(|&&stamp| predicate(&split, stamp)).collect::<Vec<_>>();
        let (held_out, trained) = (select_stamps(ValidationSplit::is_held_out), select_stamps(ValidationSplit::is_for_training));
        prop_assert!(held_out.len() as f64 <= (fraction * stamps.len() as f64).round());
        prop_assert!(2 * trained.len() >= stamps.len());
        prop_assert!(held_out.iter().all(|a| trained.iter().all(|b| a.seconds_since(**b).abs() > 1.5)));
        if stamps.len() > 100 && (0.05..0.2).contains(&fraction) {
            prop_assert!(held_out.len() as f64 > fraction * stamps.len() as f64 - 4.0);
        }
    }
}
