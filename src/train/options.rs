//! The inputs of a training run, and the overrides of its preset.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};

use super::TrainingConfig;
use crate::{
    config::ComputeConfig, datasets::LabelledBagArgs, model::ModelConfig, sensor::SensorConfig,
};

pub struct TrainingOptions {
    pub bags: Vec<PathBuf>,
    /// The output directory.
    pub out: PathBuf,
    /// The name or path of the initial model.
    pub init: Option<String>,
    pub preset: Option<String>,
    /// Bags that replace `bags` in the video stage.
    pub videos: Vec<PathBuf>,
    pub teacher: Option<String>,
    /// The fraction of labelled frames to hold out.
    pub validation: f64,
    pub steps: Option<usize>,
    pub seed: Option<u32>,
    pub window: Option<usize>,
    pub checkpoint_every: NonZeroUsize,
    /// Terms of use to store in the model.
    pub terms: Option<String>,
    pub compute: ComputeConfig,
    pub sensor: SensorConfig,
    pub bag_options: LabelledBagArgs,
}

impl TrainingOptions {
    pub const DEFAULT_VALIDATION: f64 = 0.1;
    pub const DEFAULT_CHECKPOINT_EVERY: NonZeroUsize = NonZeroUsize::new(100).unwrap();

    /// Loads the training config, applies the overrides and validates the result.
    pub(super) fn resolve_config(&self, init: Option<&ModelConfig>) -> Result<TrainingConfig> {
        let mut config = match (&self.preset, init) {
            (None, Some(model_config)) => TrainingConfig::for_fine_tuning(model_config)?,
            (preset, _) => TrainingConfig::load(preset.as_deref().unwrap_or("indoor"))?,
        };
        config.model.window = self.window.or(config.model.window);
        for schedule in config.video_schedule.iter_mut().chain([&mut config.schedule]) {
            schedule.steps = self.steps.unwrap_or(schedule.steps);
            schedule.seed = self.seed.unwrap_or(schedule.seed);
        }
        config.validate()?;
        let Self { videos, validation, teacher, .. } = self;
        ensure!(
            (0.0..0.5).contains(validation),
            "--validation must be from 0 to under 0.5, but is {validation}"
        );
        ensure!(
            videos.is_empty() || config.model.video.is_some(),
            "--video requires a preset with a model.video section, but '{}' has none",
            config.model.name
        );
        ensure!(
            teacher.is_none() || config.schedule.teacher_weight > 0.0,
            "--teacher requires a preset whose teacher_weight is above 0"
        );
        Ok(config)
    }
}
