//! The `replay` command, which plays a bag through the live node and evaluates its masks.

mod at_use;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, ensure};

use super::options::{BagArgs, ReportArgs};
use crate::{
    bag::Recording,
    config::Config,
    datasets::LabelledBagArgs,
    eval::{
        ClassFilter, MaskEvaluator,
        report::{self, ModelResult},
    },
    messages::{PixelBuffer, topic},
    pipeline::LabelImages,
    ros::{LivePlayback, ReceivedOutput, check_rate, run_interruptible},
};

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A bag with labels on some frames
    bag: PathBuf,
    /// Playback speed, as a multiple of real time
    #[arg(long, default_value_t = 1.0)]
    rate: f64,
    /// Score masks and forecasts (with horizon: latency) against the labels at their arrival time
    #[arg(long, conflicts_with_all = ["rate", "report", "compare", "min_miou"])]
    at_use: bool,
    #[command(flatten)]
    scoring: ReportArgs,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    bag_options: BagArgs,
}

impl ReplayArgs {
    pub fn run(self) -> Result<()> {
        run_interruptible(move |stop| self.run_until_stopped(stop))
    }

    pub fn run_until_stopped(&self, stop: &AtomicBool) -> Result<()> {
        check_rate(self.rate)?;
        let bag_options = LabelledBagArgs::from(self.bag_options.clone());
        let recording = bag_options.open(&self.bag, &self.config.sensor)?;
        if self.at_use {
            let config = self.config.clone().with_default_model(recording.rig.default_model());
            return at_use::evaluate_at_arrival(&recording, config, &self.scoring.ignore, stop)
                .map(|text| println!("{text}"));
        }
        let entries =
            self.scoring.evaluate_models(&self.config, &recording, |config, filter| {
                self.evaluate_model(&recording, config, filter, stop)
            })?;
        println!("{}", report::format_results(&entries));
        for ModelResult { model, evaluation, .. } in &entries {
            let [median, p99] = [0.5, 0.99]
                .map(|quantile| evaluation.trace.latency_quantile_ms(quantile).unwrap_or_default());
            println!("{model}: latency median {median:.0} ms, 99th percentile {p99:.0} ms");
        }
        let latency_definition =
            "from publishing a colour image to receiving its mask from the live node";
        self.scoring.finish_report(&recording, &entries, latency_definition)
    }

    /// Masks are spooled to disk and scored after playback, so that scoring does not slow the node.
    fn evaluate_model(
        &self,
        recording: &Recording,
        config: &Config,
        filter: ClassFilter,
        stop: &AtomicBool,
    ) -> Result<ModelResult> {
        let class_mapping = config.load_class_mapping(&config.read_metadata()?.classes)?;
        let mut evaluator = MaskEvaluator::new(recording, &class_mapping, filter)?;
        let indices: HashMap<_, _> =
            (0..recording.frame_count()).map(|i| (recording.get_stamp(i), i)).collect();
        ensure!(
            !recording.has_replaced_stamps(),
            "a colour image has a zero or repeated stamp, so masks cannot be matched to frames"
        );
        let (spool, mut received) = (tempfile::tempdir()?, Vec::new());
        let mask_path = |index: usize| spool.path().join(index.to_string());
        let (topics, rate) = (&[topic::MASK], self.rate);
        let playback = LivePlayback { recording, config, topics, rate, max_seconds: f64::INFINITY };
        playback.run(stop, |ReceivedOutput { stamp, latency, message, .. }| {
            let Some(&index) = indices.get(&stamp) else { return Ok(()) };
            received.push((index, latency));
            if recording.has_labels(index) {
                std::fs::write(mask_path(index), message)
                    .context("cannot write a mask to the temporary directory")?;
            }
            Ok(())
        })?;
        ensure!(!stop.load(Ordering::Relaxed), "interrupted before the end of the bag");

        for &(index, latency) in &received {
            let (mut ground_truth, mut labels) = (None, None);
            if recording.has_labels(index) {
                let mask = PixelBuffer::from_raw(&std::fs::read(mask_path(index))?)?.to_mask()?;
                labels = Some(LabelImages { mask, confidence: None });
                ground_truth = Some(evaluator.relabelling.apply(recording.read_labels(index)?));
            }
            let (stamp, latency_ms) = (recording.get_stamp(index), latency.as_secs_f64() * 1e3);
            evaluator.add_frame(index, stamp, latency_ms, ground_truth.as_ref().zip(labels));
        }
        let frame_count = recording.dropped_count + recording.frame_count();
        let evaluation = evaluator.finish(frame_count.saturating_sub(received.len()))?;
        let classes = class_mapping.classes.clone();
        Ok(ModelResult { model: config.model.clone(), evaluation, classes })
    }
}
