//! A segmentation node's configuration: `Config`, node-only options and per-camera settings.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Config, ParameterMap, ParameterOverrides, apply_overrides, deserialize_parameters,
    drivers::{DriverTopics, load_driver_topics},
    serialize_parameters,
};
use crate::sensor::{InputConfig, SensorConfig};

/// The parameters that may change while a node runs.
const DYNAMIC_PARAMETERS: [&str; 12] = [
    "depth_scale",
    "depth_transform",
    "float_depth_scale",
    "ground_frame",
    "horizon",
    "input_size",
    "max_age",
    "max_skew",
    "max_stereo_skew",
    "min_confidence",
    "rectified",
    "rotation",
];

#[derive(Clone, Debug)]
pub struct NodeConfig {
    pub config: Config,
    pub options: NodeOptions,
    pub cameras: Vec<CameraConfig>,
    overrides: ParameterMap,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeOptions {
    /// Comma-separated camera names. Empty for a single unnamed camera.
    cameras: String,
    /// Maximum frame age in seconds, or 0 for no limit.
    pub max_age: f64,
    pub binary_regroup: String,
    pub autoware_regroup: String,
}

impl Default for NodeOptions {
    fn default() -> Self {
        Self {
            cameras: String::new(),
            max_age: 0.0,
            binary_regroup: "people".into(),
            autoware_regroup: "autoware".into(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct CameraConfig {
    /// Empty for a single unnamed camera.
    pub name: String,
    pub sensor: SensorConfig,
    pub inputs: InputConfig,
    /// The topics of `inputs` that come from the `driver` preset.
    pub driver_topics: DriverTopics,
}

impl NodeConfig {
    /// Returns every parameter that has no camera prefix, with its default value.
    pub fn get_defaults() -> ParameterMap {
        let defaults = [
            Config::default().to_parameters(),
            serialize_parameters(&NodeOptions::default()),
            serialize_parameters(&InputConfig::default()),
        ];
        defaults.into_iter().flatten().collect()
    }

    /// Applies the overrides to the defaults, except those that are meant for other nodes.
    pub fn from_overrides(overrides: ParameterOverrides) -> Result<Self> {
        let cameras = overrides.values.get_key_value("cameras");
        let cameras = cameras.map(|(name, value)| (name.clone(), value.clone()));
        let mut known = Self::from_parameters(cameras.into_iter().collect())?.to_parameters();
        known.extend(Self::get_defaults());
        let known_names = Vec::from_iter(known.keys().cloned());
        Self::from_parameters(overrides.into_node_parameters(&known_names))
    }

    /// Applies `overrides` to the defaults. A key such as `front.rotation` applies to one camera.
    pub fn from_parameters(overrides: ParameterMap) -> Result<Self> {
        let (mut per_camera, shared): (ParameterMap, ParameterMap) =
            overrides.clone().into_iter().partition(|(key, _)| key.contains('.'));
        let values = apply_overrides(Self::get_defaults(), shared)?;
        let config = Config::from_values(&values)?;
        let options @ NodeOptions { max_age, .. } = deserialize_parameters(&values)?;
        ensure!(
            (0.0..1e6).contains(&max_age),
            "max_age must be 0 or more seconds, but is {max_age}"
        );

        let shared = to_camera_parameters(&config.sensor, &deserialize_parameters(&values)?);
        let mut cameras: Vec<CameraConfig> = Vec::new();
        for name in options.cameras.trim_matches(['[', ']']).split(',').map(str::trim) {
            let is_valid_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(
                is_valid_name || options.cameras.is_empty(),
                "cameras: '{name}' must be a letter followed by letters, digits or '_'"
            );
            let is_unique = cameras.iter().all(|other| other.name != name);
            ensure!(is_unique, "cameras: '{name}' is listed twice");
            let prefix = format!("{name}.");
            let camera_overrides = per_camera.iter().filter_map(|(key, value)| {
                Some((key.strip_prefix(&prefix)?.to_owned(), value.clone()))
            });
            let camera = apply_overrides(shared.clone(), camera_overrides.collect())
                .and_then(|values| CameraConfig::new(name, &values));
            cameras.push(if name.is_empty() {
                camera?
            } else {
                camera.with_context(|| format!("camera {name}"))?
            });
            per_camera.retain(|key, _| !key.starts_with(&prefix));
        }
        if let Some(key) = per_camera.keys().next() {
            anyhow::bail!("unknown parameter '{key}': its prefix is not a name listed in cameras");
        }
        Ok(Self { config, options, cameras, overrides })
    }

    /// Returns a copy with one parameter changed, for `ros2 param set`.
    pub fn with_parameter(&self, key: &str, value: serde_json::Value) -> Result<Self> {
        let mut overrides = self.overrides.clone();
        overrides.insert(key.to_owned(), value);
        let mut updated = Self::from_parameters(overrides)?;
        let name = key.rsplit('.').next().unwrap_or(key);
        ensure!(
            DYNAMIC_PARAMETERS.contains(&name),
            "{key} is read at start-up only; dynamic parameters are: {}",
            DYNAMIC_PARAMETERS.join(", ")
        );
        updated.config.model.clone_from(&self.config.model);
        Ok(updated)
    }

    /// Returns all effective settings, keyed by ROS parameter name.
    pub fn to_parameters(&self) -> ParameterMap {
        let mut parameters = self.config.to_parameters();
        parameters.extend(serialize_parameters(&self.options));
        for CameraConfig { name, sensor, inputs, .. } in &self.cameras {
            let add_prefix =
                |(key, value)| (if name.is_empty() { key } else { format!("{name}.{key}") }, value);
            parameters.extend(to_camera_parameters(sensor, inputs).into_iter().map(add_prefix));
        }
        parameters
    }
}

fn to_camera_parameters(sensor: &SensorConfig, inputs: &InputConfig) -> ParameterMap {
    serialize_parameters(sensor).into_iter().chain(serialize_parameters(inputs)).collect()
}

impl CameraConfig {
    fn new(name: &str, values: &ParameterMap) -> Result<Self> {
        let (sensor, inputs): (SensorConfig, InputConfig) =
            (deserialize_parameters(values)?, deserialize_parameters(values)?);
        sensor.validate()?;
        let (mut driver_topics, mut values) = (load_driver_topics(&inputs)?, values.clone());
        driver_topics.retain(|key, _| values[key] == "");
        values.extend(driver_topics.iter().map(|(key, topic)| (key.clone(), (*topic.name).into())));
        let inputs = deserialize_parameters(&values)?;
        Ok(Self { name: name.into(), sensor, inputs, driver_topics })
    }

    /// Prefixes a relative topic name with the camera's name.
    pub fn prefix_topic(&self, name: &str) -> String {
        if self.name.is_empty() || name.starts_with(['/', '~']) {
            name.into()
        } else {
            format!("{}/{name}", self.name)
        }
    }
}
