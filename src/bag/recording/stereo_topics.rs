//! Decides whether two of a bag's image topics are a stereo pair.

use std::collections::HashMap;

use anyhow::Result;

use super::image_topics::ImageTopicInfo;
use crate::{
    bag::Bag,
    messages::{self, Topic, topic},
    sensor::{TfBuffer, get_tf_baseline},
};

/// Enough `/tf` messages to include every link that is published periodically.
const MAX_TF_MESSAGES: u64 = 1000;

/// The conventional name of the right camera's topic.
pub fn to_right_topic(left: &str) -> String {
    left.replace("left", "right").replace("infra1", "infra2")
}

/// Returns the reason why the left and right `images` are not a stereo pair, if there is one.
/// `info_topics` is `None` if the calibration is not read from the bag.
pub fn find_pair_mismatch(
    bag: &Bag,
    images: [&ImageTopicInfo; 2],
    info_topics: Option<[&String; 2]>,
) -> Result<Option<String>> {
    if let [Some(left), Some(right)] = images.map(|image| image.size)
        && left != right
    {
        return Ok(Some(format!("their sizes are {left} and {right}")));
    }
    let Some(info_topics) = info_topics else { return Ok(None) };
    let mut offsets = HashMap::new();
    let is_selected = |topic: &Topic| info_topics.contains(&&topic.name);
    bag.scan("reading", is_selected, |message| {
        if let Ok(info) = messages::decode_camera_info(message.data) {
            offsets.insert(message.topic.name.clone(), info.p[3]);
        }
        Ok(!info_topics.iter().all(|name| offsets.contains_key(*name)))
    })?;
    let has_baseline =
        offsets.get(info_topics[0]) != offsets.get(info_topics[1]) || has_tf_baseline(bag, images)?;
    let reason = "their calibrations have the same P[3], and TF does not show them side by side";
    Ok((!has_baseline).then(|| reason.into()))
}

fn has_tf_baseline(bag: &Bag, [left, right]: [&ImageTopicInfo; 2]) -> Result<bool> {
    let mut tf_buffer = TfBuffer::default();
    for (name, max_count) in [(topic::TF_STATIC, u64::MAX), (topic::TF, MAX_TF_MESSAGES)] {
        let is_selected = |topic: &Topic| topic.as_tf() == Some(name);
        let counts = bag.topics().iter().filter(|(topic, _)| is_selected(topic));
        let mut remaining = counts.map(|(_, &count)| count).fold(0, u64::saturating_add);
        remaining = remaining.min(max_count);
        let mut pose = None;
        if remaining > 0 {
            bag.scan("reading", is_selected, |message| {
                for transform in messages::decode_transforms(message.data).unwrap_or_default() {
                    tf_buffer.add_transform(&transform, true);
                }
                let (from, to) = (&right.header.frame_id, &left.header.frame_id);
                pose = tf_buffer.lookup_transform(from, to, left.header.stamp);
                remaining -= 1;
                Ok(pose.is_none() && remaining > 0)
            })?;
        }
        if let Some(pose) = pose {
            return Ok(get_tf_baseline(&pose, &left.header.frame_id).is_some());
        }
    }
    Ok(false)
}
