//! Progress reporting, cancellation and the result of a training run.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use serde::Serialize;

use super::curves::StepMetrics;
use crate::eval::SegmentationMetrics;

pub struct TrainingMonitor<'a> {
    /// When set, the run saves a checkpoint and returns [`TrainingInterrupted`].
    pub stop_requested: &'a AtomicBool,
    /// Called after each step.
    pub on_progress: &'a dyn Fn(&ProgressUpdate),
}

impl TrainingMonitor<'_> {
    pub fn check_interrupt(&self) -> Result<(), TrainingInterrupted> {
        if self.stop_requested.load(Ordering::Relaxed) { Err(TrainingInterrupted) } else { Ok(()) }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("training stopped before the last step: the same command resumes from the checkpoint")]
pub struct TrainingInterrupted;

pub struct ProgressUpdate<'a> {
    /// The current stage's output directory.
    pub output_directory: &'a Path,
    pub step_metrics: &'a StepMetrics,
    pub total_steps: usize,
    pub seconds_left: f64,
    /// The latest validation metrics.
    pub validation: Option<&'a SegmentationMetrics>,
}

/// The result of a run's last stage.
#[derive(Debug, Serialize)]
pub struct TrainingResult {
    pub model: PathBuf,
    pub frames: usize,
    pub resumed_at_step: usize,
    pub steps: usize,
    /// The final moving average of the loss. `None` if no steps remained.
    pub loss: Option<f64>,
    pub validation: Option<SegmentationMetrics>,
}

impl fmt::Display for TrainingResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wrote {} after {} steps", self.model.display(), self.steps)?;
        let Some(metrics) = &self.validation else { return Ok(()) };
        write!(f, "; held-out mIoU {:.1}", metrics.miou)
    }
}
