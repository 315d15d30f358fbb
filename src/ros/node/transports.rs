//! The topic names and message types under which an input may be published.

use std::time::Duration;

use crate::{
    messages::{
        MessageType::{self, CameraInfo, CompressedImage, CompressedVideo, FfmpegPacket, Image},
        Topic, topic,
    },
    sensor::{CameraRig, TopicRole},
};

/// Long enough to discover a publisher that is already running.
const DISCOVERY_DURATION: Duration = Duration::from_secs(2);

/// Each transport's suffix and message types, in order of preference.
type Transports = &'static [(&'static str, &'static [MessageType])];

const COLOUR_TRANSPORTS: Transports = &[
    ("", &[Image, CompressedImage, CompressedVideo, FfmpegPacket]),
    ("/compressed", &[CompressedImage, FfmpegPacket, CompressedVideo]),
    ("/ffmpeg", &[FfmpegPacket, CompressedImage]),
    ("/foxglove", &[CompressedVideo]),
];
const DEPTH_TRANSPORTS: Transports = &[
    ("", &[Image, CompressedImage]),
    ("/compressedDepth", &[CompressedImage]),
    ("/compressed", &[CompressedImage]),
];

/// In order of preference, and not empty. `skip_raw` excludes the topic without a suffix.
pub fn list_candidates(rig: CameraRig, role: TopicRole, name: &str, skip_raw: bool) -> Vec<Topic> {
    if role.is_calibration() {
        return vec![Topic::new(name, CameraInfo)];
    }
    let is_depth = (rig, role) == (CameraRig::Rgbd, TopicRole::Secondary);
    let transports = if is_depth { DEPTH_TRANSPORTS } else { COLOUR_TRANSPORTS };
    let to_topics = |name: &str, kinds: &[MessageType]| -> Vec<_> {
        kinds.iter().map(|&kind| Topic::new(name, kind)).collect()
    };
    let named_suffix = &name[topic::strip_transport(name).len()..];
    if !named_suffix.is_empty() {
        let transport = transports.iter().find(|(suffix, _)| *suffix == named_suffix);
        return to_topics(name, transport.map_or(&[CompressedImage], |(_, kinds)| kinds));
    }
    let transports = transports.iter().skip(skip_raw.into());
    transports.flat_map(|(suffix, kinds)| to_topics(&format!("{name}{suffix}"), kinds)).collect()
}

/// How long to wait for a publisher before assuming that `topic` has its first candidate's type.
///
/// DDS allows one type per topic, so a subscription with the wrong type cannot be replaced. But
/// bridges publish only the topics that have a subscriber.
pub fn get_subscription_delay(topic: &Topic) -> Duration {
    let last_segment = topic.name.rsplit('/').next().unwrap_or_default();
    let video_words = ["h264", "h265", "hevc", "video", "encoded", "compressed"];
    match topic.supported_type() {
        Some(CameraInfo) => Duration::ZERO,
        Some(Image) if topic::has_word_prefix(last_segment, &video_words) => Duration::MAX,
        Some(Image) if topic::has_word_prefix(last_segment, &["image", "depth"]) => Duration::ZERO,
        _ => DISCOVERY_DURATION,
    }
}

/// r2r supports only the message packages that were installed when it was built.
pub fn is_compiled_in(topic: &Topic) -> bool {
    r2r::WrappedNativeMsgUntyped::new_from(&topic.message_type).is_ok()
}
