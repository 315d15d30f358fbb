//! The camera types, and the input topics of each.

use super::{InputConfig, SensorConfig};
use crate::messages::topic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CameraRig {
    Rgbd,
    Stereo,
}

/// The role of an input topic in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TopicRole {
    /// The image that is segmented.
    Colour,
    CameraInfo,
    /// The source of depth: a depth image, or the right image of a stereo pair.
    Secondary,
    SecondaryInfo,
}

impl TopicRole {
    pub fn is_calibration(self) -> bool {
        matches!(self, Self::CameraInfo | Self::SecondaryInfo)
    }
}

impl CameraRig {
    pub const ALL: [Self; 2] = [Self::Rgbd, Self::Stereo];

    pub fn node_name(self) -> &'static str {
        match self {
            Self::Rgbd => "rgbd_node",
            Self::Stereo => "stereo_node",
        }
    }

    pub fn default_model(self) -> &'static str {
        match self {
            Self::Rgbd => "indoor",
            Self::Stereo => "street",
        }
    }

    /// The default topic for `role`, and the parameter that overrides it.
    pub fn get_default_topic(self, role: TopicRole) -> (&'static str, &'static str) {
        match (self, role) {
            (Self::Rgbd, TopicRole::Colour) => (topic::COLOUR, "colour_topic"),
            (Self::Rgbd, TopicRole::CameraInfo) => (topic::CAMERA_INFO, "camera_info_topic"),
            (Self::Rgbd, TopicRole::Secondary) => (topic::DEPTH, "depth_topic"),
            (Self::Rgbd, TopicRole::SecondaryInfo) => (topic::DEPTH_INFO, "depth_info_topic"),
            (Self::Stereo, TopicRole::Colour) => (topic::LEFT, "left_topic"),
            (Self::Stereo, TopicRole::CameraInfo) => (topic::LEFT_INFO, "left_info_topic"),
            (Self::Stereo, TopicRole::Secondary) => (topic::RIGHT, "right_topic"),
            (Self::Stereo, TopicRole::SecondaryInfo) => (topic::RIGHT_INFO, "right_info_topic"),
        }
    }

    /// The value of `role`'s topic parameter, unless it is empty.
    pub fn get_topic_override(self, role: TopicRole, inputs: &InputConfig) -> Option<String> {
        let value = serde_json::json!(inputs)[self.get_default_topic(role).1].take();
        value.as_str().filter(|name| !name.is_empty()).map(str::to_owned)
    }

    /// The roles to subscribe to, with camera infos first.
    pub fn get_roles(self, sensor: &SensorConfig) -> Vec<TopicRole> {
        let roles = [
            (TopicRole::CameraInfo, sensor.calibration.is_empty()),
            (
                TopicRole::SecondaryInfo,
                sensor.use_depth && self.get_secondary_calibration(sensor).is_empty(),
            ),
            (TopicRole::Secondary, sensor.use_depth),
            (TopicRole::Colour, true),
        ];
        roles.into_iter().filter_map(|(role, is_read)| is_read.then_some(role)).collect()
    }

    /// Whether a frame must wait for `role`. Registered depth needs no calibration of its own.
    pub fn is_required(self, role: TopicRole) -> bool {
        (self, role) != (Self::Rgbd, TopicRole::SecondaryInfo)
    }

    pub fn get_secondary_calibration(self, sensor: &SensorConfig) -> &str {
        match self {
            Self::Rgbd => &sensor.depth_calibration,
            Self::Stereo => &sensor.right_calibration,
        }
    }

    /// The name and value of the parameter that limits the skew of paired images, in seconds.
    pub fn get_skew_limit(self, sensor: &SensorConfig) -> (&'static str, f64) {
        match self {
            Self::Rgbd => ("max_skew", sensor.max_skew),
            Self::Stereo => ("max_stereo_skew", sensor.max_stereo_skew),
        }
    }
}
