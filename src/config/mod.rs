//! The configuration shared by nodes (as ROS parameters) and commands (as CLI options).

mod drivers;
mod node;
mod overrides;
mod parameters;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use self::parameters::{apply_overrides, deserialize_parameters, serialize_parameters};
pub use self::{
    node::{CameraConfig, NodeConfig, NodeOptions},
    overrides::{ParameterOverrides, ParameterSource, matches_node},
    parameters::{ParameterMap, stringify_value, unknown_parameter_error},
};
use crate::{
    backend::DeviceChoice,
    model::{ModelFile, ModelMetadata},
    pipeline::SegmenterConfig,
    sensor::SensorConfig,
    types::{Classes, Horizon, InputSize, Regrouping},
    util::files,
};

const DEFAULT_MODEL: &str = "default";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Config {
    /// The name of a shipped model, the path of a model file, or `default`.
    pub model: String,
    pub input_size: InputSize,
    /// Pixels whose class probability is below this are labelled unknown.
    pub min_confidence: f64,
    /// The name or path of a mapping that merges the model's classes. Empty for none.
    pub regroup: String,
    /// A node's forecast horizon. Commands specify a frame count instead.
    pub horizon: Horizon,
    #[serde(flatten)]
    pub compute: ComputeConfig,
    #[serde(flatten)]
    pub sensor: SensorConfig,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComputeConfig {
    pub device: DeviceChoice,
    /// The CPU thread count, or 0 for every core.
    pub threads: u16,
    /// The directory that contains the encoder. Empty to download it.
    pub encoder_dir: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model: DEFAULT_MODEL.into(),
            input_size: InputSize(None),
            min_confidence: 0.0,
            regroup: String::new(),
            horizon: Horizon::Seconds(0.3),
            compute: ComputeConfig::default(),
            sensor: SensorConfig::default(),
        }
    }
}

impl Config {
    /// Applies `parameters` to the defaults. An error names the invalid key.
    pub fn from_parameters(parameters: ParameterMap) -> Result<Self> {
        Self::from_values(&apply_overrides(Self::default().to_parameters(), parameters)?)
    }

    fn from_values(values: &ParameterMap) -> Result<Self> {
        #[derive(Deserialize)]
        struct TopLevelFields {
            model: String,
            input_size: InputSize,
            min_confidence: f64,
            regroup: String,
            horizon: Horizon,
        }
        let TopLevelFields { model, input_size, min_confidence, regroup, horizon } =
            deserialize_parameters(values)?;
        let (compute, sensor) = (deserialize_parameters(values)?, deserialize_parameters(values)?);
        let config = Self { model, input_size, min_confidence, regroup, horizon, compute, sensor };
        config.validate().map(|()| config)
    }

    pub fn validate(&self) -> Result<()> {
        let min_confidence = self.min_confidence;
        ensure!(
            (0.0..1.0).contains(&min_confidence),
            "min_confidence must be at least 0 and under 1, but is {min_confidence}"
        );
        self.sensor.validate()
    }

    /// Returns all settings, keyed by ROS parameter name.
    pub fn to_parameters(&self) -> ParameterMap {
        serialize_parameters(self)
    }

    /// Sets `model` to `name` if it is `default`.
    pub fn with_default_model(mut self, name: &str) -> Self {
        if self.model.eq_ignore_ascii_case(DEFAULT_MODEL) {
            self.model = name.into();
        }
        self
    }

    pub fn get_segmenter_config(&self) -> SegmenterConfig {
        SegmenterConfig {
            input_size: self.input_size.0,
            min_confidence: self.min_confidence as f32,
        }
    }

    /// Reads the model's metadata without loading its weights.
    pub fn read_metadata(&self) -> Result<ModelMetadata> {
        let metadata = ModelFile::load_metadata(&self.model);
        metadata.with_context(|| format!("cannot load the model '{}'", self.model))
    }

    /// Loads the `regroup` mapping from the model's `classes` to the class ids of output masks.
    pub fn load_class_mapping(&self, classes: &Classes) -> Result<Regrouping> {
        let mapping = Regrouping::load(&self.regroup, classes)?;
        mapping.ensure_any_match(&self.regroup).map(|()| mapping)
    }
}

impl ComputeConfig {
    pub fn encoder_dir(&self) -> Option<PathBuf> {
        (!self.encoder_dir.is_empty()).then(|| files::expand_home(&self.encoder_dir))
    }
}
