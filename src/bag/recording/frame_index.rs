//! Scans a bag once, and records the locations of each frame's messages.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

use super::video_track::VideoTrack;
use crate::{
    bag::{Bag, BagMessage, DiscoveredTopics, MessageLocation},
    messages::{
        self, MessageType, Topic, topic,
        video::{MAX_PENDING_PACKETS, VideoPacket},
    },
    sensor::{FrameMessages, FrameSynchronizer, SensorConfig, StampedMessage, TfLog, TopicRole},
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel, Stamp},
};

/// How much of a bag is scanned.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanExtent {
    Full,
    /// Until each image topic has had [`PREFIX_IMAGE_COUNT`] messages, and each other input one.
    Prefix,
}

const PREFIX_IMAGE_COUNT: u64 = 30;

#[derive(Default)]
pub struct FrameIndex {
    pub frames: Vec<FrameMessages<MessageLocation>>,
    /// Keyed by topic name.
    pub video_tracks: HashMap<String, VideoTrack>,
    pub class_names: Vec<(u16, String)>,
    /// The number of colour images that are not in `frames`, and the first one's drop cause.
    pub dropped_count: usize,
    pub drop_cause: Option<Diagnostic>,
}

impl FrameIndex {
    pub fn new(
        bag: &Bag,
        discovered: &DiscoveredTopics,
        sensor: &SensorConfig,
        extent: ScanExtent,
    ) -> Result<Self> {
        let (mut index, mut tf_log) = (Self::default(), TfLog::default());
        let (mut entries, mut labels) = (Vec::new(), HashMap::new());
        let mut skip_causes = HashSet::new();
        let get_roles = |topic: &Topic| -> Vec<TopicRole> {
            let matching = discovered.topics.iter().filter(|(_, name)| **name == topic.name);
            matching.map(|(role, _)| *role).collect()
        };
        let is_static = |topic: &Topic| topic.as_tf() == Some(topic::TF_STATIC);
        let other_topics = [&discovered.imu, &discovered.masks, &discovered.label_info];
        let is_selected = |topic: &Topic| {
            let mut names = discovered.topics.values().chain(other_topics.into_iter().flatten());
            let is_input = topic.as_tf().is_some() || names.any(|name| *name == topic.name);
            is_input && topic.supported_type().is_some()
        };
        let mut pending_counts = bag.topics().clone();
        pending_counts.retain(|topic, count| {
            *count = (*count).min(if topic.has_images() { PREFIX_IMAGE_COUNT } else { 1 });
            *count > 0 && (!get_roles(topic).is_empty() || is_static(topic))
        });

        bag.scan("reading", is_selected, |BagMessage { topic, log_time, data, location }| {
            match topic.supported_type() {
                Some(MessageType::Transforms) => {
                    for transform in messages::decode_transforms(data).unwrap_or_default() {
                        tf_log.add_transform(log_time, transform, is_static(topic));
                    }
                }
                Some(MessageType::Imu) => {
                    _ = messages::decode_imu(data).map(|imu| tf_log.add_imu(log_time, imu))
                }
                Some(MessageType::LabelInfo) => {
                    index.set_class_names(data).with_context(|| topic.name.clone())?
                }
                _ => match index.index_message(topic, data, location) {
                    Ok(None) => {}
                    Ok(Some(stamped)) if discovered.masks.as_ref() == Some(&topic.name) => {
                        _ = labels.entry(stamped.header.stamp).or_insert(stamped)
                    }
                    Ok(Some(stamped)) => {
                        let to_entry = |role| (log_time, role, stamped.clone());
                        entries.extend(get_roles(topic).into_iter().map(to_entry));
                    }
                    Err(cause) if get_roles(topic).contains(&TopicRole::Colour) => {
                        index.add_result(Err(cause))
                    }
                    Err(cause) if skip_causes.insert(cause.text.clone()) => {
                        log::warn!("skipping messages on {cause}")
                    }
                    Err(_) => {}
                },
            }
            // A prefix must extend past a video's first keyframe.
            if index.video_tracks.get(&topic.name).is_none_or(|track| track.has_packet(location)) {
                pending_counts.entry(topic.clone()).and_modify(|remaining| *remaining -= 1);
            }
            pending_counts.retain(|_, remaining| *remaining > 0);
            Ok(extent == ScanExtent::Full || !pending_counts.is_empty())
        })?;

        // Sort by log time, because a converter may have written the bag topic by topic.
        entries.sort_by_key(|&(log_time, ..)| log_time);
        index.video_tracks.keys().for_each(|name| sort_by_display_order(&mut entries, name));
        // A camera's first `CameraInfo` also applies to the images recorded before it.
        let find_first = |expected| entries.iter().find(|(_, role, _)| *role == expected).cloned();
        let first_infos = [TopicRole::CameraInfo, TopicRole::SecondaryInfo].map(find_first);
        let topics = discovered.topics.clone();
        let mut synchronizer = FrameSynchronizer::new(discovered.rig, sensor, topics);
        tf_log.start_replay(&mut synchronizer.tf_buffer);
        for (log_time, role, info) in first_infos.into_iter().flatten() {
            synchronizer.push(role, info, Stamp(log_time as i64));
        }
        for (log_time, role, stamped) in entries {
            // At equal log times, TF and IMU messages come first.
            tf_log.replay_until(log_time, &mut synchronizer.tf_buffer);
            synchronizer
                .push(role, stamped, Stamp(log_time as i64))
                .into_iter()
                .for_each(|result| index.add_result(result));
        }
        synchronizer.flush().into_iter().for_each(|result| index.add_result(result));
        let mut stamps = HashSet::new();
        for frame in &mut index.frames {
            frame.labels = labels.get(&frame.colour.header.stamp).cloned();
            if !stamps.insert(frame.colour.header.stamp) {
                frame.replace_stamp();
            }
        }
        index.report_drops(extent)
    }

    /// Adds a video packet to its track. Returns `None` for one that has no picture.
    fn index_message(
        &mut self,
        topic: &Arc<Topic>,
        data: &[u8],
        location: MessageLocation,
    ) -> Result<Option<StampedMessage<MessageLocation>>, Diagnostic> {
        let stamped = StampedMessage::new(topic, data, location)?;
        let to_error = |error| stamped.make_error(DiagnosticCheck::Encoding, error);
        let Some(packet) = VideoPacket::parse(topic, data).map_err(to_error)? else {
            return Ok(Some(stamped));
        };
        let track = self.video_tracks.entry(topic.name.clone()).or_default();
        Ok(track.add_packet(&packet, location).map_err(to_error)?.then_some(stamped))
    }

    fn set_class_names(&mut self, message: &[u8]) -> Result<()> {
        let names = messages::decode_class_names(message)?;
        ensure!(
            self.class_names.is_empty() || self.class_names == names,
            "the class list changes within the bag"
        );
        self.class_names = names;
        Ok(())
    }

    fn add_result(&mut self, result: Result<FrameMessages<MessageLocation>, Diagnostic>) {
        match result {
            Ok(frame) => self.frames.push(frame),
            Err(cause) => {
                self.dropped_count += 1;
                self.drop_cause.get_or_insert(cause);
            }
        }
    }

    fn report_drops(mut self, extent: ScanExtent) -> Result<Self> {
        if let Some(cause) = &mut self.drop_cause {
            cause.text =
                format!("{} colour images were dropped; first cause: {cause}", self.dropped_count);
            if self.frames.is_empty() {
                return Err(cause.clone().into());
            }
            cause.level = DiagnosticLevel::Warning;
            if extent == ScanExtent::Full {
                log::warn!("{cause}");
            }
        }
        Ok(self)
    }
}

/// B-frames are recorded after a picture with a later stamp. Sorts the messages of `topic_name`
/// among their own log times. A larger backward step is a clock jump, and is kept.
fn sort_by_display_order(
    entries: &mut [(u64, TopicRole, StampedMessage<MessageLocation>)],
    topic_name: &str,
) {
    const MAX_REORDER_SECONDS: f64 = 2.0;
    let messages = entries.iter_mut().map(|(_, _, message)| message);
    let mut messages: Vec<_> =
        messages.filter(|message| message.topic.name == topic_name).collect();
    for end in 1..messages.len() {
        for index in (end.saturating_sub(MAX_PENDING_PACKETS)..end).rev() {
            let [earlier, later] = &mut messages[index..index + 2] else { unreachable!() };
            let step = earlier.header.stamp.seconds_since(later.header.stamp);
            if step <= 0.0 || step > MAX_REORDER_SECONDS {
                break;
            }
            std::mem::swap(*earlier, *later);
        }
    }
}
