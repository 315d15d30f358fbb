//! Per-camera settings.

use std::{fmt, str::FromStr};

use anyhow::{Result, ensure};
use nalgebra::Isometry3;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{
    messages,
    types::{Auto, Remedy, Rotation90},
};

/// The field names and their serialised values are inputs of a checkpoint's data digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SensorConfig {
    pub use_depth: bool,
    /// The maximum stamp difference between paired images, in seconds.
    pub max_skew: f64,
    pub max_stereo_skew: f64,
    /// Metres per unit of 16-bit depth, and of floating-point depth.
    pub depth_scale: f64,
    pub float_depth_scale: f64,
    /// Whether depth is withheld if its range suggests wrong units.
    pub check_depth_range: bool,
    pub rectified: Auto<bool>,
    pub rotation: Auto<Rotation90>,
    pub depth_transform: DepthTransform,
    /// A TF frame on the ground with z up, `auto` or `none`.
    pub ground_frame: String,
    /// Paths of ROS calibration YAML files. Empty to use each camera's camera_info.
    pub calibration: String,
    pub depth_calibration: String,
    pub right_calibration: String,
    /// The path of an image that is white where the camera sees the robot itself, or empty.
    pub ignore_mask: String,
}

impl Default for SensorConfig {
    fn default() -> Self {
        Self {
            use_depth: true,
            max_skew: 0.05,
            max_stereo_skew: 0.005,
            depth_scale: 0.001,
            float_depth_scale: 1.0,
            check_depth_range: true,
            rectified: Auto(None),
            rotation: Auto(None),
            depth_transform: DepthTransform::Auto,
            ground_frame: "auto".into(),
            calibration: String::new(),
            depth_calibration: String::new(),
            right_calibration: String::new(),
            ignore_mask: String::new(),
        }
    }
}

impl SensorConfig {
    /// Serialises the settings for a checkpoint's data digest. Except for `required_keys`, settings
    /// at their default are omitted, so that adding a setting changes no stored digest.
    pub fn to_fingerprint(&self) -> String {
        let mut values = json!(self).as_object().cloned().unwrap_or_default();
        let defaults = json!(Self::default());
        let required_keys = ["use_depth", "max_skew", "max_stereo_skew", "depth_scale"];
        let mut entries: Vec<_> =
            required_keys.iter().filter_map(|key| values.remove_entry(*key)).collect();
        entries.extend(values.into_iter().filter(|(key, value)| defaults[key] != *value));
        let fields: Vec<_> =
            entries.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
        format!("{{{}}}", fields.join(","))
    }

    pub fn apply_remedy(&mut self, remedy: Remedy) {
        match remedy {
            Remedy::NoDepth => self.use_depth = false,
            Remedy::MaxSkew(seconds) => self.max_skew = seconds,
            Remedy::MaxStereoSkew(seconds) => self.max_stereo_skew = seconds,
            Remedy::Rotation(rotation) => self.rotation = Auto(Some(rotation)),
        }
    }

    pub fn validate(&self) -> Result<()> {
        for (key, skew) in [("max_skew", self.max_skew), ("max_stereo_skew", self.max_stereo_skew)]
        {
            ensure!(
                (0.0..1.0).contains(&skew),
                "{key} must be at least 0 and under 1 second, but is {skew}"
            );
        }
        let scale = self.float_depth_scale;
        ensure!(
            (1e-6..=10.0).contains(&scale),
            "float_depth_scale must be from 1e-6 to 10 metres per unit (0.001 for millimetres), but is {scale}"
        );
        check_depth_scale(self.depth_scale)
    }
}

pub fn check_depth_scale(scale: f64) -> Result<()> {
    ensure!(
        (1e-6..=0.1).contains(&scale),
        "depth_scale must be from 1e-6 to 0.1 metres per unit (0.001 for millimetres), but is {scale}"
    );
    Ok(())
}

/// An empty topic name falls back to the `driver` preset, and then to the default topic.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InputConfig {
    pub driver: String,
    pub driver_namespace: String,
    pub use_compressed: bool,
    pub colour_topic: String,
    pub camera_info_topic: String,
    pub depth_topic: String,
    pub depth_info_topic: String,
    pub left_topic: String,
    pub left_info_topic: String,
    pub right_topic: String,
    pub right_info_topic: String,
    pub imu_topic: String,
}

#[derive(Clone, Copy, Debug, PartialEq, DeserializeFromStr, SerializeDisplay)]
pub enum DepthTransform {
    Auto,
    Registered,
    /// From the depth camera's optical frame to the colour camera's.
    Given(Isometry3<f32>),
}

impl FromStr for DepthTransform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tokens = text.split([',', ' ', '[', ']']).filter(|token| !token.is_empty());
        let numbers: Option<Vec<f64>> = tokens.map(|token| token.parse().ok()).collect();
        let pose = numbers.and_then(|values| messages::parse_pose(values.try_into().ok()?));
        match (text.trim().to_lowercase().as_str(), pose) {
            ("auto", _) => Ok(Self::Auto),
            ("registered", _) => Ok(Self::Registered),
            (_, Some(pose)) if pose.translation.vector.norm() < 5.0 => Ok(Self::Given(pose)),
            _ => Err(format!(
                "expected auto, registered, or x,y,z in metres and a unit quaternion qx,qy,qz,qw, but found '{text}'"
            )),
        }
    }
}

impl fmt::Display for DepthTransform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Registered => f.write_str("registered"),
            Self::Given(Isometry3 { translation, rotation }) => {
                let numbers = translation.vector.iter().chain(&rotation.coords).map(f32::to_string);
                f.write_str(&numbers.collect::<Vec<_>>().join(","))
            }
        }
    }
}
