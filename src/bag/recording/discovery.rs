//! Finds a bag's camera topics, in order of priority: those set on the command line, those with
//! the nodes' default names, and otherwise the only topic of the required type.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use nalgebra::Isometry3;

use super::{
    image_topics::{ImageTopicInfo, ImageTopics, probe_image_topics},
    stereo_topics::{find_pair_mismatch, to_right_topic},
    topic_list::{
        TopicList, filter_best_ranked, filter_by_suffix, find_non_empty, get_unique, select_topic,
    },
};
use crate::{
    bag::Bag,
    messages::{self, MessageType, Topic, topic},
    sensor::{CameraRig, SensorConfig, TopicRole},
};

/// Topic names that take precedence over discovery. A stereo pair's left camera is `colour`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicOverrides {
    pub colour_topic: Option<String>,
    pub camera_info_topic: Option<String>,
    pub depth_topic: Option<String>,
    pub depth_info_topic: Option<String>,
    pub right_topic: Option<String>,
    pub right_info_topic: Option<String>,
    pub imu_topic: Option<String>,
    pub mask_topic: Option<String>,
}

pub struct DiscoveredTopics {
    pub rig: CameraRig,
    /// Has no secondary topic if the bag has none or `use_depth` is false.
    pub topics: HashMap<TopicRole, String>,
    pub imu: Option<String>,
    pub masks: Option<String>,
    pub label_info: Option<String>,
    /// The depth-to-colour transform, in a bag recorded by the RealSense SDK.
    pub depth_transform: Option<Isometry3<f32>>,
}

pub fn discover_topics(
    bag: &Bag,
    overrides: &TopicOverrides,
    sensor: &SensorConfig,
) -> Result<DiscoveredTopics> {
    let listing = TopicList::from_bag(bag);
    let images = probe_image_topics(bag)?;
    let resolve_image = |name| listing.resolve_name(name, listing.get_image_topics());
    let default_masks = filter_by_suffix(images.keys(), topic::GROUND_TRUTH_MASK);
    let masks = select_topic(resolve_image(&overrides.mask_topic)?, default_masks, "--mask-topic")?;
    let colour_ranks: BTreeMap<_, _> = (images.iter())
        .filter(|(name, _)| Some(*name) != masks.as_ref() && !topic::is_output(name))
        .filter_map(|(name, info)| Some((name, info.get_colour_rank()?)))
        .collect();

    // A bag with both nodes' topics is read as RGB-D, unless --right-topic is set.
    let defaults =
        [topic::COLOUR, topic::LEFT].into_iter().skip(overrides.right_topic.is_some().into());
    let is_right =
        |name: &str| colour_ranks.keys().any(|left| *left != name && to_right_topic(left) == name);
    let non_right = colour_ranks.iter().filter(|(name, _)| !is_right(name));
    let candidates = (defaults.map(|name| filter_by_suffix(images.keys(), name)))
        .chain([filter_best_ranked(non_right.map(|(name, rank)| (*name, *rank)))]);
    let explicit = resolve_image(&overrides.colour_topic)?;
    let Some(colour) = select_topic(explicit, find_non_empty(candidates), "--colour-topic")? else {
        bail!("found no {} or other colour image among [{listing}]", topic::COLOUR);
    };
    if overrides.colour_topic.is_none() && colour_ranks.get(&colour).is_some_and(|&rank| rank > 0) {
        listing.check_video_support(&colour)?;
    }

    let right = match resolve_image(&overrides.right_topic)? {
        None if overrides.depth_topic.is_none() => {
            find_right(bag, &listing, &images, &colour, overrides, sensor)?
        }
        explicit => explicit,
    };
    let depth = match resolve_image(&overrides.depth_topic)? {
        None if sensor.use_depth && right.is_none() => find_depth(&listing, &images, &colour)?,
        explicit => explicit,
    };
    let is_stereo = depth.is_none() && (right.is_some() || colour.ends_with(topic::LEFT));
    let rig = if is_stereo { CameraRig::Stereo } else { CameraRig::Rgbd };
    let secondary = depth.or(right).filter(|_| sensor.use_depth);

    let resolve_info =
        |name| listing.resolve_name(name, listing.filter_by_type(MessageType::CameraInfo));
    let require_info = |image: &str, name, [topic_flag, file_flag]: [&str; 2]| {
        let info = select_topic(resolve_info(name)?, listing.find_camera_infos(image), topic_flag)?;
        info.with_context(|| {
            format!("no camera_info for {image}: pass {file_flag}; the topics are [{listing}]")
        })
    };
    let mut topics = HashMap::new();
    for role in rig.get_roles(sensor) {
        let topic = match (role, &secondary) {
            (TopicRole::Colour, _) => Some(colour.clone()),
            (TopicRole::CameraInfo, _) => {
                let flags = ["--camera-info-topic", "--calibration"];
                Some(require_info(&colour, &overrides.camera_info_topic, flags)?)
            }
            (TopicRole::Secondary, _) | (_, None) => secondary.clone(),
            (_, Some(right)) if is_stereo => {
                let flags = ["--right-info-topic", "--right-calibration"];
                Some(require_info(right, &overrides.right_info_topic, flags)?)
            }
            (_, Some(depth)) => {
                let colour_infos = listing.find_camera_infos(&colour);
                let depth_info = get_unique(listing.find_camera_infos(depth))
                    .filter(|info| !colour_infos.contains(&info));
                resolve_info(&overrides.depth_info_topic)?.or(depth_info)
            }
        };
        topics.extend(topic.map(|topic| (role, topic)));
    }

    let imus = listing.filter_by_type(MessageType::Imu);
    let imu = listing.resolve_name(&overrides.imu_topic, imus.clone())?.or(get_unique(imus));
    let mut label_infos = listing.filter_by_type(MessageType::LabelInfo);
    label_infos.retain(|name| !topic::is_output(name));
    let default_infos = filter_by_suffix(label_infos.clone(), topic::GROUND_TRUTH_LABEL_INFO);
    let label_info = get_unique(find_non_empty([default_infos, label_infos]));
    let depth_transform = match secondary {
        Some(depth) if !is_stereo => read_realsense_transform(bag, [&depth, &colour])?,
        _ => None,
    };
    Ok(DiscoveredTopics { rig, topics, imu, masks, label_info, depth_transform })
}

/// The properties of the image on `name`, in whichever transport was probed.
fn get_image_info<'a>(images: &'a ImageTopics, name: &str) -> Option<&'a ImageTopicInfo> {
    let base = topic::strip_transport(name);
    images.iter().find(|(other, _)| topic::strip_transport(other) == base).map(|(_, info)| info)
}

/// The topic that is named as the right image of `left`, unless the two are not a stereo pair.
fn find_right(
    bag: &Bag,
    listing: &TopicList,
    images: &ImageTopics,
    left: &str,
    overrides: &TopicOverrides,
    sensor: &SensorConfig,
) -> Result<Option<String>> {
    let right = to_right_topic(left);
    let is_listed = right != left && listing.get_image_topics().contains(&&right);
    let pair = get_image_info(images, left).zip(get_image_info(images, &right));
    let Some(pair) = pair.filter(|_| is_listed) else { return Ok(None) };
    // With the node's own names, a missing baseline is a fault of the pair, which decoding reports.
    let has_default_name = topic::strip_transport(left).trim_start_matches('/') == topic::LEFT;
    if has_default_name || !sensor.use_depth {
        return Ok(Some(right));
    }
    let is_overridden = overrides.camera_info_topic.is_some()
        || overrides.right_info_topic.is_some()
        || !sensor.calibration.is_empty()
        || !sensor.right_calibration.is_empty();
    let [left_info, right_info] =
        [left, &right].map(|name| get_unique(listing.find_camera_infos(name)));
    let info_topics = left_info.as_ref().zip(right_info.as_ref()).filter(|_| !is_overridden);
    let mismatch = find_pair_mismatch(bag, pair.into(), info_topics.map(Into::into))?;
    if let Some(reason) = &mismatch {
        log::warn!(
            "{left} and {right} are not a stereo pair: {reason}; to label the second, pass --colour-topic"
        );
    }
    Ok(mismatch.is_none().then_some(right))
}

/// Prefers the node's default depth topic, then one with the colour image's `frame_id`, then any.
fn find_depth(listing: &TopicList, images: &ImageTopics, colour: &str) -> Result<Option<String>> {
    let is_input = |name: &&String| {
        topic::strip_transport(name) != topic::strip_transport(colour) && !topic::is_output(name)
    };
    let defaults = filter_by_suffix(images.keys().filter(is_input), topic::DEPTH);
    let namespace = topic::strip_transport(colour).strip_suffix(topic::COLOUR);
    let is_sibling =
        |name: &&String| topic::strip_transport(name).strip_suffix(topic::DEPTH) == namespace;
    let colour_info = get_image_info(images, colour);
    let ranks = images.iter().filter(|(name, _)| is_input(name)).filter_map(|(name, info)| {
        let has_own_calibration =
            listing.find_camera_infos(name) != listing.find_camera_infos(colour);
        Some((name, info.get_depth_rank(colour_info?, has_own_calibration)?))
    });
    let candidates = [
        defaults.iter().copied().filter(is_sibling).collect(),
        defaults.clone(),
        filter_best_ranked(ranks),
    ];
    select_topic(None, find_non_empty(candidates), "--depth-topic")
}

/// The RealSense SDK gives all streams one `frame_id`, and each its extrinsics on a `tf/0` topic.
fn read_realsense_transform(bag: &Bag, images: [&str; 2]) -> Result<Option<Isometry3<f32>>> {
    let names = images.map(|image| image.replace("/image/data", "/tf/0"));
    let is_selected = |topic: &Topic| {
        topic.supported_type() == Some(MessageType::Transform) && names.contains(&topic.name)
    };
    let mut transforms = HashMap::new();
    if bag.topics().keys().filter(|topic| is_selected(topic)).count() == 2 {
        bag.scan("reading", is_selected, |message| {
            let transform = messages::decode_transform(message.data).ok().flatten();
            transforms.insert(message.topic.name.clone(), transform);
            Ok(transforms.len() < 2)
        })?;
    }
    let [depth, colour] = names.map(|name| transforms.remove(&name).flatten());
    Ok(depth.zip(colour).map(|(depth, colour)| colour * depth.inverse()))
}
