//! The non-empty topics of a bag, looked up by name and type.

use std::{fmt, sync::Arc};

use anyhow::{Result, bail, ensure};

use crate::{
    bag::Bag,
    messages::{MessageType, Topic, topic},
};

pub struct TopicList(Vec<Arc<Topic>>);

impl TopicList {
    pub fn from_bag(bag: &Bag) -> Self {
        Self(
            bag.topics()
                .iter()
                .filter(|(_, count)| **count > 0)
                .map(|(topic, _)| topic.clone())
                .collect(),
        )
    }

    pub fn filter_by_type(&self, message_type: MessageType) -> Vec<&String> {
        self.0
            .iter()
            .filter(|topic| topic.supported_type() == Some(message_type))
            .map(|topic| &topic.name)
            .collect()
    }

    pub fn get_image_topics(&self) -> Vec<&String> {
        self.0.iter().filter(|topic| topic.has_images()).map(|topic| &topic.name).collect()
    }

    /// Fails if a video topic of an unsupported type may be the colour image, and not `fallback`.
    pub fn check_video_support(&self, fallback: &str) -> Result<()> {
        let images = self.get_image_topics();
        for topic in self.0.iter().filter(|topic| topic.supported_type().is_none()) {
            let Topic { name, message_type, .. } = &**topic;
            let is_video = ["theora", "FFMPEGPacket", "CompressedVideo"]
                .iter()
                .any(|word| message_type.contains(word));
            let base = topic::strip_transport(name);
            ensure!(
                !is_video || images.iter().any(|image| topic::strip_transport(image) == base),
                "{name} has the unsupported type or serialisation {message_type}: to label \
                 {fallback} instead, pass it as --colour-topic"
            );
        }
        Ok(())
    }

    /// Resolves a user-supplied `name`, with or without its leading slash, among `candidates`.
    pub fn resolve_name(
        &self,
        name: &Option<String>,
        candidates: Vec<&String>,
    ) -> Result<Option<String>> {
        let Some(name) = name else { return Ok(None) };
        let is_match =
            |full_name: &str| full_name.trim_start_matches('/') == name.trim_start_matches('/');
        let found = candidates
            .iter()
            .find(|full_name| is_match(full_name))
            .or(candidates.iter().find(|full_name| is_match(topic::strip_transport(full_name))));
        ensure!(found.is_some(), "no message of the required type on {name} among [{self}]");
        Ok(found.map(|&full_name| full_name.clone()))
    }

    /// The `CameraInfo` topics that share the longest namespace prefix with `image`.
    pub fn find_camera_infos(&self, image: &str) -> Vec<&String> {
        let common_depth =
            |info: &str| info.split('/').zip(image.split('/')).take_while(|(a, b)| a == b).count();
        let similarity =
            |info: &String| (common_depth(info), *info == topic::derive_info_topic(image));
        let mut infos = self.filter_by_type(MessageType::CameraInfo);
        infos.retain(|name| !topic::is_output(name));
        let best = infos.iter().map(|info| similarity(info)).max();
        infos.into_iter().filter(|info| Some(similarity(info)) == best).collect()
    }
}

impl fmt::Display for TopicList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_LISTED: usize = 20;
        let mut topics: Vec<_> = self.0.iter().collect();
        topics.sort_by_key(|topic| topic.supported_type().is_none());
        let entries = topics
            .iter()
            .take(MAX_LISTED)
            .map(|topic| format!("{} ({})", topic.name, topic.message_type));
        let overflow =
            (topics.len() > MAX_LISTED).then(|| format!("and {} more", topics.len() - MAX_LISTED));
        f.write_str(&entries.chain(overflow).collect::<Vec<_>>().join(", "))
    }
}

/// The `names` that equal `name`, ignoring the namespace and the transport suffix.
pub fn filter_by_suffix<'a>(
    names: impl IntoIterator<Item = &'a String>,
    name: &str,
) -> Vec<&'a String> {
    let is_namespace = |prefix: &str| prefix.is_empty() || prefix.ends_with('/');
    names
        .into_iter()
        .filter(|full_name| {
            topic::strip_transport(full_name).strip_suffix(name).is_some_and(is_namespace)
        })
        .collect()
}

pub fn find_non_empty<'a>(
    candidate_lists: impl IntoIterator<Item = Vec<&'a String>>,
) -> Vec<&'a String> {
    candidate_lists.into_iter().find(|matches| !matches.is_empty()).unwrap_or_default()
}

/// The names that share the lowest rank.
pub fn filter_best_ranked<'a>(ranks: impl Iterator<Item = (&'a String, u8)>) -> Vec<&'a String> {
    let ranks: Vec<_> = ranks.collect();
    let best = ranks.iter().map(|&(_, rank)| rank).min();
    ranks.into_iter().filter(|&(_, rank)| Some(rank) == best).map(|(name, _)| name).collect()
}

/// Returns `explicit`, or else the only match. Several matches are an error that suggests `flag`.
pub fn select_topic(
    explicit: Option<String>,
    matches: Vec<&String>,
    flag: &str,
) -> Result<Option<String>> {
    if explicit.is_none() && matches.len() > 1 {
        let matches: Vec<_> = matches.into_iter().map(String::as_str).collect();
        bail!("found {}: choose one with {flag}", matches.join(" and "));
    }
    Ok(explicit.or(matches.first().map(|&name| name.clone())))
}

pub fn get_unique(matches: Vec<&String>) -> Option<String> {
    if let [name] = matches[..] { Some(name.clone()) } else { None }
}
