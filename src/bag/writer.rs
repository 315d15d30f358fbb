//! Writes frames to a rosbag2 directory, using the nodes' default topic names.

use std::{
    collections::BTreeMap,
    fs::File,
    io::BufWriter,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use mcap::records::MessageHeader;
use serde_json::json;

use crate::{
    messages::{self, MessageType, topic},
    types::{Classes, Depth, Frame, Header, PinholeIntrinsics, RightView, Stamp},
    util::{
        files::{self, StagingDirectory},
        limits::MAX_MESSAGE_BYTES,
        yaml,
    },
};

/// Smaller than an image, so that reading one image decompresses little other data.
const CHUNK_BYTES: u64 = 64 * 1024;

struct WriterChannel {
    id: u16,
    message_type: MessageType,
    message_count: u32,
}

/// Writes to a staging directory, which [`BagWriter::finish`] atomically renames to `path`.
pub struct BagWriter {
    mcap: mcap::Writer<BufWriter<File>>,
    staging: StagingDirectory,
    path: PathBuf,
    file_name: String,
    channels: BTreeMap<&'static str, WriterChannel>,
    time_range: Option<(Stamp, Stamp)>,
}

impl BagWriter {
    pub fn ensure_absent(path: &Path) -> Result<()> {
        ensure!(!path.exists(), "{} exists already; a bag is never overwritten", path.display());
        Ok(())
    }

    pub fn create(path: &Path) -> Result<Self> {
        Self::ensure_absent(path)?;
        let name = path.file_name().context("the bag path has no file name")?.to_string_lossy();
        let file_name = format!("{name}_0.mcap");
        let staging = files::create_staging_directory(path)?;
        let mcap = mcap::WriteOptions::new()
            .profile("ros2")
            .compression(Some(mcap::Compression::Zstd))
            .compression_level(1)
            .compression_threads(0)
            .chunk_size(Some(CHUNK_BYTES))
            .create(BufWriter::new(File::create(staging.path().join(&file_name))?))?;
        let channels = BTreeMap::new();
        Ok(Self { mcap, staging, path: path.to_owned(), file_name, channels, time_range: None })
    }

    /// Writes the class names for the ground truth masks.
    pub fn write_classes(&mut self, header: &Header, classes: &Classes) -> Result<()> {
        let message = messages::encode_classes(header, classes);
        self.write(topic::GROUND_TRUTH_LABEL_INFO, MessageType::LabelInfo, header.stamp, &message)
    }

    /// Writes a stereo pair to the left and right topics, and a single image to the RGB topics.
    pub fn write_frame(&mut self, frame: &Frame) -> Result<()> {
        let Frame { header, colour, camera, .. } = frame;
        let mut write_view = |image_topic, info_topic, image, camera, position| {
            let info = messages::encode_pinhole_camera(header, &camera, position);
            self.write(info_topic, MessageType::CameraInfo, header.stamp, &info)?;
            let image = messages::encode_colour(header, image);
            self.write(image_topic, MessageType::Image, header.stamp, &image)
        };
        match &frame.right {
            None => write_view(topic::COLOUR, topic::CAMERA_INFO, colour, *camera, 0.0)?,
            Some(RightView { image, cx, baseline }) => {
                write_view(topic::LEFT, topic::LEFT_INFO, colour, *camera, 0.0)?;
                let camera = PinholeIntrinsics { cx: *cx, ..*camera };
                write_view(topic::RIGHT, topic::RIGHT_INFO, image, camera, *baseline)?;
            }
        }
        if let Some(depth) = &frame.depth {
            self.write_depth(header, depth)?;
        }
        if let Some(labels) = &frame.labels {
            let labels = messages::encode_mono(header, labels);
            self.write(topic::GROUND_TRUTH_MASK, MessageType::Image, header.stamp, &labels)?;
        }
        Ok(())
    }

    /// Writes a depth image separately, for sensors whose depth and colour stamps differ.
    pub fn write_depth(&mut self, header: &Header, depth: &Depth) -> Result<()> {
        let image = messages::encode_depth(header, depth);
        self.write(topic::DEPTH, MessageType::Image, header.stamp, &image)
    }

    /// Writes one CDR message with log time `time`.
    pub fn write(
        &mut self,
        topic: &'static str,
        message_type: MessageType,
        time: Stamp,
        message: &[u8],
    ) -> Result<()> {
        ensure!(
            message.len() <= MAX_MESSAGE_BYTES,
            "a message on {topic} has {} bytes, which exceeds the limit of {MAX_MESSAGE_BYTES}",
            message.len()
        );
        if !self.channels.contains_key(topic) {
            let definition = message_type.build_definition();
            let schema =
                self.mcap.add_schema(message_type.name(), "ros2msg", definition.as_bytes())?;
            let qos = BTreeMap::from([("offered_qos_profiles".into(), format_qos(message_type))]);
            let id = self.mcap.add_channel(schema, &format!("/{topic}"), "cdr", &qos)?;
            self.channels.insert(topic, WriterChannel { id, message_type, message_count: 0 });
        }
        let channel = self.channels.get_mut(topic).expect("inserted above");
        let log_time = u64::try_from(time.0).context("the log time must not be negative")?;
        let (channel_id, sequence) = (channel.id, channel.message_count);
        let header = MessageHeader { channel_id, sequence, log_time, publish_time: log_time };
        self.mcap.write_to_known_channel(&header, message)?;
        channel.message_count += 1;
        let (first, last) = self.time_range.unwrap_or((time, time));
        self.time_range = Some((first.min(time), last.max(time)));
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.mcap.finish()?;
        std::fs::write(self.staging.path().join("metadata.yaml"), self.format_metadata()?)?;
        self.mcap.into_inner().into_inner()?.sync_all()?;
        std::fs::rename(self.staging.path(), &self.path)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Returns `metadata.yaml` in version 5, which Humble writes and every later release reads.
    fn format_metadata(&self) -> Result<String> {
        let (first, last) = self.time_range.unwrap_or_default();
        let starting_time = json!({ "nanoseconds_since_epoch": first.0 });
        let duration = json!({ "nanoseconds": last.0 - first.0 });
        let message_count: u32 = self.channels.values().map(|channel| channel.message_count).sum();
        let topics = self.channels.iter().map(|(name, channel)| {
            json!({
                "message_count": channel.message_count,
                "topic_metadata": {
                    "name": format!("/{name}"),
                    "type": channel.message_type.name(),
                    "serialization_format": "cdr",
                    "offered_qos_profiles": format_qos(channel.message_type),
                },
            })
        });
        yaml::to_string(&json!({ "rosbag2_bagfile_information": {
            "version": 5,
            "storage_identifier": "mcap",
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self.file_name],
            "starting_time": starting_time,
            "duration": duration,
            "message_count": message_count,
            "topics_with_message_count": topics.collect::<Vec<_>>(),
            "files": [{
                "path": self.file_name,
                "starting_time": starting_time,
                "duration": duration,
                "message_count": message_count,
            }],
        }}))
    }
}

/// Reliable QoS, transient local for `LabelInfo`, in rosbag2's numeric encoding.
fn format_qos(message_type: MessageType) -> String {
    let durability = if message_type == MessageType::LabelInfo { 1 } else { 2 };
    let infinite = "{sec: 9223372036, nsec: 854775807}";
    format!(
        "- {{history: 1, depth: 10, reliability: 1, durability: {durability}, deadline: {infinite}, \
         lifespan: {infinite}, liveliness: 1, liveliness_lease_duration: {infinite}, \
         avoid_ros_namespace_conventions: false}}"
    )
}
