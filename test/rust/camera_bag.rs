//! Builds a bag message by message, and opens it as a recording.

use scene_labeler::{
    bag::{Recording, TopicOverrides},
    messages::encode_camera_info,
    sensor::SensorConfig,
    types::{CameraInfo, CameraModel, Header, PinholeIntrinsics, Size, Stamp},
};

use crate::{
    cdr::CdrBuilder,
    containers::{BagEntry, encode_mcap},
};

const PERIOD_NS: i64 = 100_000_000;

pub fn make_frame_header(frame_index: usize, frame_id: &str) -> Header {
    Header { stamp: Stamp((1000 + frame_index as i64) * PERIOD_NS), frame_id: frame_id.into() }
}

pub fn start_message(header: &Header) -> CdrBuilder {
    let (mut builder, (sec, nanosec)) = (CdrBuilder::new(false), header.stamp.to_parts());
    builder.bytes.truncate(4);
    builder.push_u32s(&[sec as u32, nanosec]).push_string(&header.frame_id)
}

pub fn make_pinhole_info(size: Size, stereo_offset: f32) -> CameraInfo {
    let intrinsics = PinholeIntrinsics::centred(size, size.width as f32 * 0.8);
    (&CameraModel::pinhole(intrinsics, stereo_offset)).into()
}

#[derive(Clone, Default)]
pub struct CameraBag(Vec<BagEntry>);

impl CameraBag {
    pub fn add_message(&mut self, topic: &'static str, message_type: &'static str, data: Vec<u8>) {
        let log_time = make_frame_header(0, "").stamp.0 as u64 + self.0.len() as u64 * 10_000_000;
        self.0.push(BagEntry { topic, message_type, log_time, data });
    }

    pub fn add_image(
        &mut self,
        topic: &'static str,
        header: &Header,
        encoding: &str,
        size: Size,
        data: &[u8],
    ) {
        let message =
            start_message(header).finish_image(encoding, [size.width, size.height, 0], data);
        self.add_message(topic, "sensor_msgs/Image", message);
    }

    pub fn add_compressed(
        &mut self,
        topic: &'static str,
        header: &Header,
        format: &str,
        data: &[u8],
    ) {
        let message = start_message(header).push_string(format).push_sequence(data).bytes;
        self.add_message(topic, "sensor_msgs/CompressedImage", message);
    }

    pub fn add_info(&mut self, topic: &'static str, frame_id: &str, info: &CameraInfo) {
        let message = encode_camera_info(&make_frame_header(0, frame_id), info);
        self.add_message(topic, "sensor_msgs/CameraInfo", message);
    }

    /// `pose` is x, y, z, qx, qy, qz and qw.
    pub fn add_static_transform(&mut self, parent: &str, child: &str, pose: [f64; 7]) {
        let mut builder = CdrBuilder::new(false);
        builder.bytes.truncate(4);
        let builder = builder.push_u32s(&[1, 0, 0]).push_string(parent).push_string(child);
        self.add_message("/tf_static", "tf2_msgs/TFMessage", builder.push_f64s(&pose).bytes);
    }

    pub fn append(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .for_each(|entry| self.add_message(entry.topic, entry.message_type, entry.data));
    }

    pub fn open(&self) -> anyhow::Result<Recording> {
        self.open_with(&SensorConfig::default(), &TopicOverrides::default())
    }

    pub fn open_with(
        &self,
        sensor: &SensorConfig,
        topics: &TopicOverrides,
    ) -> anyhow::Result<Recording> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, encode_mcap(&self.0, None, Some(200_000)))?;
        Recording::open_with_topics(file.path(), sensor, topics)
    }
}
