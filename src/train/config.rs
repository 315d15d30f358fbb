//! The model config and schedules of a training run: the format of the files in `config/train`.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::TrainingSchedule;
use crate::{
    model::ModelConfig,
    util::{files, yaml},
};

macro_rules! presets {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../config/train/", $name, ".yaml")))),*]
    };
}

const PRESETS: [(&str, &str); 13] = presets![
    "indoor",
    "indoor-robust",
    "indoor-large",
    "mmrnn-vgg16",
    "outdoor",
    "street",
    "rppnet",
    "rppnet-left",
    "ppnet",
    "cipnet-vgg16",
    "cipnet-resnet",
    "itnet-vgg16",
    "itnet-resnet"
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingConfig {
    pub model: ModelConfig,
    pub schedule: TrainingSchedule,
    /// The schedule of the video head (`model.video`), which is trained after the frame network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub video_schedule: Option<TrainingSchedule>,
}

impl TrainingConfig {
    /// Loads the built-in preset `name`, or the YAML file at that path if there is no such preset.
    pub fn load(name: &str) -> Result<Self> {
        let text = match PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name)) {
            Some((_, text)) => text.to_string(),
            None => files::read_text(&files::expand_home(name)).with_context(|| {
                format!("'{name}' is not a preset ({})", PRESETS.map(|(name, _)| name).join(", "))
            })?,
        };
        yaml::from_str(&text).with_context(|| format!("the training config {name} is not valid"))
    }

    /// The config for a short fine-tuning run with a trained model's architecture.
    pub fn for_fine_tuning(config: &ModelConfig) -> Result<Self> {
        #[derive(Deserialize)]
        struct FineTuningSchedules {
            schedule: TrainingSchedule,
            video_schedule: TrainingSchedule,
        }
        let FineTuningSchedules { mut schedule, video_schedule } =
            yaml::from_str(include_str!("../../config/fine_tuning.yaml"))?;
        if config.hha.is_none() {
            schedule.dropout.colour_regions = 0.0; // no depth features can replace the colour
        }
        let name = format!("{}-tuned", config.name.trim_end_matches("-tuned"));
        let video_schedule = config.video.as_ref().map(|_| video_schedule);
        // An encoder that only initialises the network is dropped: the model has its own weights.
        let encoder = config.encoder.clone().filter(|_| config.architecture.is_some());
        let model = ModelConfig { name, encoder, ..config.clone() };
        Ok(Self { model, schedule, video_schedule })
    }

    pub fn validate(&self) -> Result<()> {
        self.model.validate()?;
        ensure!(
            self.model.video.is_some() == self.video_schedule.is_some(),
            "a training config must have both model.video and video_schedule, or neither"
        );
        ensure!(
            self.video_schedule.iter().all(|schedule| schedule.corruptions.is_none()),
            "corruptions is a key of schedule, and not of video_schedule"
        );
        self.video_schedule.iter().chain([&self.schedule]).try_for_each(TrainingSchedule::validate)
    }
}
