//! Bags written by `BagWriter`.

use std::{collections::BTreeMap, fs, path::Path};

use image::{Luma, Rgb};
use rand::Rng;
use scene_labeler::{
    bag::{BagWriter, Recording},
    config::Config,
    types::{Classes, Depth, Frame, Header, Mask, PinholeIntrinsics, RgbImage, Size, Stamp},
    util::yaml,
};
use serde_json::Value;

use crate::support::{
    assert_contains_all, get_data_path, get_error_message, list_directory, make_rng, open_recording,
};

const FRAME_COUNT: usize = 5;

/// A frame of random pixels, large enough that the bag has several chunks.
fn make_frame(index: usize) -> Frame {
    let (mut rng, size @ Size { width, height }) = (make_rng(index as u64), Size::new(160, 120));
    let header = Header {
        stamp: Stamp::from_parts(100, index as u32 * 100_000_000),
        frame_id: "eye".into(),
    };
    let colour = RgbImage::from_fn(width, height, |_, _| Rgb(rng.random()));
    Frame {
        depth: Some(Depth::from_fn(80, 60, |_, _| {
            Luma([rng.random_range(0..9000) as f32 * 0.001])
        })),
        labels: Some(Mask::from_fn(width, height, |_, _| Luma([rng.random_range(0..2)]))),
        ..Frame::new(
            header,
            colour,
            PinholeIntrinsics { size, fx: 130.0, fy: 131.0, cx: 80.5, cy: 59.0 },
        )
    }
}

fn write_bag(path: &Path) {
    let mut bag = BagWriter::create(path).unwrap();
    bag.write_classes(&make_frame(0).header, &Classes::from_names(["wall", "bed"]).unwrap())
        .unwrap();
    (0..FRAME_COUNT).for_each(|index| bag.write_frame(&make_frame(index)).unwrap());
    bag.finish().unwrap();
}

#[test]
fn frames_round_trip_with_random_access() {
    let directory = tempfile::tempdir().unwrap();
    write_bag(&directory.path().join("bag"));
    let recording = open_recording(&directory.path().join("bag"));
    assert_eq!((recording.frame_count(), recording.dropped_count), (FRAME_COUNT, 0));
    assert_eq!(recording.class_names, [(0, "wall".into()), (1, "bed".into())]);
    for index in [3, 0, 4, 1, 2] {
        let (actual, written) = (recording.read_frame(index).unwrap(), make_frame(index));
        assert_eq!((actual.header, actual.camera), (written.header, written.camera));
        assert!(actual.colour == written.colour && actual.labels == written.labels);
        assert!(actual.depth == written.depth);
    }
}

#[test]
fn written_bag_matches_its_metadata_when_read_by_mcap_crate() {
    let directory = tempfile::tempdir().unwrap();
    let bag = directory.path().join("bag");
    write_bag(&bag);
    let metadata: Value =
        yaml::from_str(&fs::read_to_string(bag.join("metadata.yaml")).unwrap()).unwrap();
    let metadata = &metadata["rosbag2_bagfile_information"];
    let bytes = fs::read(bag.join(metadata["relative_file_paths"][0].as_str().unwrap())).unwrap();
    let mut actual = BTreeMap::new();
    for message in mcap::MessageStream::new(&bytes).unwrap() {
        let channel = message.unwrap().channel;
        let message_type = channel.schema.as_ref().unwrap().name.clone();
        actual.entry(channel.topic.clone()).or_insert((message_type, 0)).1 += 1;
    }

    let expected = [
        ("/depth_registered/image_rect", "sensor_msgs/msg/Image", FRAME_COUNT),
        ("/ground_truth/label_info", "vision_msgs/msg/LabelInfo", 1),
        ("/ground_truth/mask", "sensor_msgs/msg/Image", FRAME_COUNT),
        ("/rgb/camera_info", "sensor_msgs/msg/CameraInfo", FRAME_COUNT),
        ("/rgb/image_rect_color", "sensor_msgs/msg/Image", FRAME_COUNT),
    ];
    assert_eq!(actual.len(), expected.len());
    for (index, (name, message_type, count)) in expected.into_iter().enumerate() {
        assert_eq!(actual[name], (message_type.into(), count));
        let listed = &metadata["topics_with_message_count"][index];
        assert_eq!(listed["topic_metadata"]["name"], name);
        assert_eq!(listed["topic_metadata"]["type"], message_type);
        assert_eq!(listed["message_count"], count);
    }
    assert_eq!(metadata["duration"]["nanoseconds"], 400_000_000);
}

#[test]
fn existing_bag_is_not_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    let bag = directory.path().join("bag");
    let slower_writer = BagWriter::create(&bag).unwrap();
    write_bag(&bag);
    assert_contains_all(&get_error_message(BagWriter::create(&bag)), &["exists already"]);
    assert!(slower_writer.finish().is_err());
    assert_eq!(open_recording(&bag).frame_count(), FRAME_COUNT);
    assert_eq!(list_directory(directory.path()), ["bag"]);
}

#[test]
fn unsynchronized_depth_error_reports_skew() {
    let directory = tempfile::tempdir().unwrap();
    let (path, mut frame) = (directory.path().join("bag"), make_frame(0));
    let (mut bag, depth) = (BagWriter::create(&path).unwrap(), frame.depth.take().unwrap());
    bag.write_frame(&frame).unwrap();
    frame.header.stamp.0 += 700_000_000;
    bag.write_depth(&frame.header, &depth).unwrap();
    bag.finish().unwrap();

    let mut sensor = Config::default().sensor;
    assert_contains_all(
        &get_error_message(Recording::open(&path, &sensor)),
        &["max_skew", "0.700 s"],
    );
    sensor.use_depth = false;
    assert!(Recording::open(&path, &sensor).unwrap().read_frame(0).unwrap().depth.is_none());
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_bag_without_camera_error_lists_topics() {
    let bag = get_data_path("bags/rosbag2/rolling_talker_mcap");
    let error = get_error_message(Recording::open(&bag, &Config::default().sensor));
    assert_contains_all(&error, &["rgb/image_rect_color", "/topic (std_msgs/msg/String)"]);
}
