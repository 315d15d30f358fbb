//! Checks that use only topic names and message counts.

use crate::{
    messages::topic::{self, has_word_prefix},
    sensor::{
        CameraRig,
        TopicRole::{self, CameraInfo, Colour, Secondary, SecondaryInfo},
    },
    types::{Diagnostic, DiagnosticCheck},
};

/// Drivers publish a small `CameraInfo` with each image, which arrives even if the image is lost.
/// `get_traffic` returns the name and message count of a role's topic.
pub fn check_transport_loss<'a>(
    get_traffic: impl Fn(TopicRole) -> Option<(&'a str, u64)>,
    advice: &str,
) -> Vec<Diagnostic> {
    let check_pair = |(image, info)| {
        let ((topic, image_count), (_, info_count)) = get_traffic(image).zip(get_traffic(info))?;
        let lost_percent = 100.0 - 100.0 * image_count as f64 / info_count as f64;
        let text = format!(
            "{topic} had {image_count} images for {info_count} camera infos, so {lost_percent:.0}% are lost in transport or throttled: \
             {advice}, or set use_compressed between hosts"
        );
        (info_count >= 10 && lost_percent >= 30.0).then(|| DiagnosticCheck::Transport.warning(text))
    };
    [(Colour, CameraInfo), (Secondary, SecondaryInfo)].into_iter().filter_map(check_pair).collect()
}

/// Of the `published` topics, which have the required type, the best name match for `role`.
pub fn suggest_topic<'a>(
    rig: CameraRig,
    role: TopicRole,
    published: &[&'a str],
) -> Option<&'a str> {
    const DEPTH: &[&str] = &["depth", "stereo"];
    let (keywords, excluded): (&[&str], &[&str]) = match (rig, role) {
        (CameraRig::Rgbd, Colour | CameraInfo) => {
            (&["color", "colour", "rgb"], &["depth", "stereo", "infra", "right", "aligned"])
        }
        (CameraRig::Rgbd, _) => (DEPTH, &[]),
        (CameraRig::Stereo, Colour | CameraInfo) => {
            (&["left", "infra1"], &["right", "infra2", "depth"])
        }
        (CameraRig::Stereo, _) => (&["right", "infra2"], &[]),
    };
    let is_candidate = |name: &&&str| match role {
        _ if topic::is_output(name) => false,
        _ if topic::get_named_content(name) == Some(topic::NamedContent::Auxiliary) => false,
        Secondary | SecondaryInfo => has_word_prefix(name, keywords),
        Colour | CameraInfo => !has_word_prefix(name, excluded),
    };
    let rank = |&&name: &&&'a str| {
        let has_any = |prefixes| has_word_prefix(name, prefixes);
        let is_registered = has_any(&["aligned", "registered"]);
        let is_raw = topic::strip_transport(name) == name;
        (has_any(keywords), is_registered, is_raw, has_any(&["rect"]), std::cmp::Reverse(name))
    };
    published.iter().filter(is_candidate).max_by_key(rank).copied()
}
