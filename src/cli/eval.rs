//! The `eval` command, which evaluates models against a bag's labels.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use strum::VariantNames;

use super::{
    OutputFormat,
    options::{BagArgs, ReportArgs},
};
use crate::{
    camera_pipeline::CameraPipeline,
    config::Config,
    datasets::{Condition, Corruption, LabelledBagArgs},
    eval::{
        evaluate_free_space, evaluate_recording,
        report::{self, ModelResult},
    },
    sensor::CameraRig,
    startup,
};

#[derive(Args)]
pub struct EvalArgs {
    /// A bag with labels on some frames, or an RGB-D bag without labels
    bag: PathBuf,
    /// Also evaluate forecasts this many frames ahead, such as 1,3, and measure flicker
    #[arg(long, value_delimiter = ',', value_name = "FRAMES")]
    ahead: Vec<NonZeroUsize>,
    /// Degrade the colour images first, as in this condition
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Condition::VARIANTS).try_map(|name| name.parse::<Condition>()))]
    corruption: Option<Condition>,
    #[command(flatten)]
    scoring: ReportArgs,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    output: OutputFormat,
    #[command(flatten)]
    bag_options: BagArgs,
}

impl EvalArgs {
    pub fn run(self) -> Result<()> {
        let mut recording =
            LabelledBagArgs::from(self.bag_options).open(&self.bag, &self.config.sensor)?;
        if let Some(corruption) = self.corruption.map(Corruption::from) {
            recording.frame_filter = Some(Box::new(move |index, frame| {
                corruption.apply(&mut frame.colour, &mut ChaCha8Rng::seed_from_u64(index as u64))
            }));
        }
        let has_labels = (0..recording.frame_count()).any(|index| recording.has_labels(index));
        let is_rgbd = recording.rig == CameraRig::Rgbd && recording.get_sensor_config().use_depth;
        if !has_labels && is_rgbd && self.ahead.is_empty() && !self.scoring.requires_labels() {
            let config = self.config.clone().with_default_model(recording.rig.default_model());
            let pipeline =
                CameraPipeline::new(&startup::load_model(&config)?, config.get_segmenter_config())?;
            // Without any result, the error below names the missing labels.
            if let Some(metrics) = evaluate_free_space(&recording, pipeline)? {
                log::warn!("{} has no labels, so only free space is scored", self.bag.display());
                let json = serde_json::json!({ "free_space": metrics });
                return self.output.print_result(&json, metrics.to_string());
            }
        }
        let horizons: Vec<usize> = self.ahead.iter().map(|steps| steps.get()).collect();
        let entries =
            self.scoring.evaluate_models(&self.config, &recording, |config, filter| {
                let model = startup::load_model(config)?;
                let pipeline = CameraPipeline::new(&model, config.get_segmenter_config())?;
                let evaluation = evaluate_recording(&recording, pipeline, filter, &horizons)?;
                let classes = model.regrouping.classes.clone();
                Ok(ModelResult { model: config.model.clone(), evaluation, classes })
            })?;
        self.output
            .print_result(&report::build_summary(&entries), report::format_results(&entries))?;
        let latency = "the pipeline's time from a decoded frame to its scores, offline";
        self.scoring.finish_report(&recording, &entries, latency)
    }
}
