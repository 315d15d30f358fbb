//! Classifies a bag's image topics by their encoding, frame and name.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::{
    bag::Bag,
    messages::{
        self, PixelBuffer, Topic,
        topic::{self, NamedContent},
    },
    types::{Header, Size},
};

/// The maximum number of images per topic that are read to find a decodable one.
const MAX_ATTEMPTS: u64 = 10;
/// Depth sensors mark missing readings with 0, whereas a camera has a black level above 0.
const MIN_HOLE_FRACTION: f64 = 0.01;
const HOLE_SAMPLE_COUNT: usize = 4000;

/// Keyed by topic name.
pub type ImageTopics = BTreeMap<String, ImageTopicInfo>;

#[derive(Clone, Copy, PartialEq)]
enum PixelKind {
    Colour,
    /// `mono8`, `8UC1` or `mono16`.
    Grey,
    /// `mono16` with holes, which is how some drivers publish depth.
    GreyWithHoles,
    /// `16UC1`, `32FC1` or `64FC1`.
    Numeric,
    /// Video, or an image that cannot be decoded.
    Unknown,
}

/// Properties of an image topic, from its first decodable image.
pub struct ImageTopicInfo {
    pub header: Header,
    pub size: Option<Size>,
    pixel_kind: PixelKind,
    has_depth_encoding: bool,
    named_content: Option<NamedContent>,
}

impl ImageTopicInfo {
    /// The topic's rank as the image to segment, where 0 is best. `None` if it is not a picture.
    pub fn get_colour_rank(&self) -> Option<u8> {
        use {NamedContent as Named, PixelKind as Pixels};
        match (self.pixel_kind, self.named_content) {
            // A visualisation, unless the camera itself is named so.
            (Pixels::Colour, Some(Named::Depth | Named::Auxiliary)) => Some(4),
            (_, Some(Named::Depth | Named::Auxiliary)) => None,
            (Pixels::Colour, _) | (Pixels::Unknown, None | Some(Named::Colour)) => Some(0),
            (Pixels::Grey | Pixels::Unknown, _) => Some(1),
            (Pixels::GreyWithHoles, _) => Some(2),
            (Pixels::Numeric, _) => Some(3),
        }
    }

    /// The topic's rank as the depth of `colour`, where 0 is best. `None` if it is not depth.
    pub fn get_depth_rank(&self, colour: &Self, has_own_calibration: bool) -> Option<u8> {
        let frame_ids = [self, colour].map(|info| info.header.frame_id.trim_start_matches('/'));
        let is_same_frame = frame_ids[0] == frame_ids[1];
        let has_same_aspect = self.size.zip(colour.size).is_none_or(|(a, b)| a.has_same_aspect(b));
        let is_registered = (is_same_frame || frame_ids.contains(&"")) && has_same_aspect;
        let frame_rank = u8::from(!is_same_frame);
        match (self.pixel_kind, self.named_content) {
            (PixelKind::Colour, _) => None,
            // Selected last, so that unusable depth is reported instead of ignored.
            (_, Some(NamedContent::Depth)) if !self.has_depth_encoding => Some(4 + frame_rank),
            (_, Some(NamedContent::Depth)) => Some(2 * frame_rank),
            (_, Some(NamedContent::Intensity | NamedContent::Auxiliary)) => None,
            (PixelKind::Numeric, _) if is_registered || has_own_calibration => {
                Some(2 * frame_rank + 1)
            }
            (PixelKind::GreyWithHoles, _) if is_registered => Some(2 * frame_rank + 1),
            _ => None,
        }
    }
}

/// Classifies each image topic, except for the other transports of an image that is listed.
pub fn probe_image_topics(bag: &Bag) -> Result<ImageTopics> {
    let mut topics: Vec<_> =
        bag.topics().iter().filter(|(topic, count)| topic.has_images() && **count > 0).collect();
    topics.sort_by_key(|(topic, _)| {
        (topic::strip_transport(&topic.name), get_transport_rank(&topic.name))
    });
    topics.dedup_by_key(|(topic, _)| topic::strip_transport(&topic.name).to_owned());
    let mut attempts: BTreeMap<_, _> =
        topics.iter().map(|(topic, count)| (&topic.name, MAX_ATTEMPTS.min(**count))).collect();
    let mut images = BTreeMap::new();
    if attempts.is_empty() {
        return Ok(images);
    }
    bag.scan("reading", Topic::has_images, |message| {
        let name = &message.topic.name;
        if let Some(remaining) = attempts.get_mut(name) {
            let pixels = message.topic.decode_pixels(message.data).ok();
            *remaining = if pixels.is_some() { 0 } else { *remaining - 1 };
            let info = ImageTopicInfo {
                header: messages::decode_header(message.data).unwrap_or_default(),
                size: pixels.as_ref().map(|pixels| pixels.size),
                pixel_kind: pixels.as_ref().map_or(PixelKind::Unknown, classify_pixels),
                has_depth_encoding: pixels.as_ref().is_some_and(PixelBuffer::has_depth_encoding),
                named_content: topic::get_named_content(name),
            };
            images.insert(name.clone(), info);
            attempts.retain(|_, remaining| *remaining > 0);
        }
        Ok(!attempts.is_empty())
    })?;
    Ok(images)
}

/// Raw images are best, and lossless depth is better than JPEG. The zstd transport is unsupported.
fn get_transport_rank(name: &str) -> usize {
    let suffix = &name[topic::strip_transport(name).len()..];
    let suffixes = ["", "/compressedDepth", "/compressed", "/ffmpeg", "/foxglove"];
    suffixes.iter().position(|&other| other == suffix).unwrap_or(suffixes.len())
}

fn classify_pixels(pixels: &PixelBuffer) -> PixelKind {
    let has_holes = |values: Vec<u16>| {
        let hole_count = values.iter().filter(|&&value| value == 0).count();
        hole_count as f64 >= values.len() as f64 * MIN_HOLE_FRACTION
    };
    match (pixels.is_grey(), pixels.has_depth_encoding()) {
        (false, false) => PixelKind::Colour,
        (false, true) => PixelKind::Numeric,
        (true, _) if pixels.sample_16bit_values(HOLE_SAMPLE_COUNT).is_some_and(has_holes) => {
            PixelKind::GreyWithHoles
        }
        (true, _) => PixelKind::Grey,
    }
}
