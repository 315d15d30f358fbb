//! The training loop: optimisation, validation, logging and checkpoints, for any loss function.

use std::{
    num::NonZeroUsize,
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tch::Tensor;

use super::{
    ProgressUpdate, TrainingMonitor, TrainingResult, TrainingSchedule,
    curves::{StepMetrics, TrainingCurves},
    optimiser::Optimiser,
    run_directory::RunDirectory,
    validation::ValidationResult,
};
use crate::{
    model::{Model, ModelMetadata},
    util::progress,
};

/// The interval between progress logs when there is no terminal for a progress bar.
const LOG_INTERVAL: Duration = Duration::from_secs(30);
const VALIDATIONS_PER_STAGE: usize = 10;

pub struct TrainingLoop<'a> {
    model: &'a Model,
    schedule: &'a TrainingSchedule,
    output_directory: &'a Path,
    checkpoint_every: NonZeroUsize,
    monitor: &'a TrainingMonitor<'a>,
    optimiser: Optimiser,
    run_directory: RunDirectory,
    curves: TrainingCurves,
}

impl<'a> TrainingLoop<'a> {
    /// Optimises the weights whose names start with `prefix`. Restores any checkpoint in
    /// `output_directory`.
    pub fn resume(
        model: &'a Model,
        prefix: &str,
        schedule: &'a TrainingSchedule,
        output_directory: &'a Path,
        checkpoint_every: NonZeroUsize,
        monitor: &'a TrainingMonitor<'a>,
    ) -> Result<Self> {
        let mut weights = model.get_weights();
        weights.retain(|name, _| name.starts_with(prefix));
        let mut optimiser =
            Optimiser::new(schedule.optimiser.unwrap_or_default(), weights, schedule.weight_decay);
        let run_directory = RunDirectory::open(output_directory)?;
        run_directory.restore_checkpoint(model, &mut optimiser)?;
        let (completed, steps) = (optimiser.completed_steps, schedule.steps);
        let (path, hardware) = (output_directory.display(), model.hardware);
        ensure!(
            completed <= steps,
            "the checkpoint in {path} is at step {completed}, beyond the {steps} steps requested"
        );
        let (frames, classes) = (model.metadata.training.frames, model.metadata.classes.len());
        log::info!(
            "{frames} frames, {classes} classes, on {hardware}: {completed} of {steps} steps done in {path}"
        );
        let curves = TrainingCurves::resume(output_directory, completed)?;
        Ok(Self {
            model,
            schedule,
            output_directory,
            checkpoint_every,
            monitor,
            optimiser,
            run_directory,
            curves,
        })
    }

    pub fn get_remaining_steps(&self) -> Range<usize> {
        self.optimiser.completed_steps..self.schedule.steps
    }

    /// Runs the remaining steps and saves the model.
    pub fn run(
        mut self,
        mut compute_loss: impl FnMut(usize) -> Result<Tensor>,
        validate: impl Fn() -> Result<Option<ValidationResult>>,
    ) -> Result<TrainingResult> {
        let (steps, start_time) = (self.get_remaining_steps(), Instant::now());
        let total = steps.end;
        let bar = progress::create_step_bar("training", total).with_position(steps.start as u64);
        let (mut mean_loss, mut last_log) = (None, start_time);
        let mut validation = if steps.is_empty() { validate()? } else { None };
        for step in steps.clone() {
            let (mut point, completed) = (self.run_step(step, &mut compute_loss)?, step + 1);
            let is_last = completed == total;
            if is_last || completed % total.div_ceil(VALIDATIONS_PER_STAGE) == 0 {
                validation = validate()?;
                let metrics = validation.as_ref().map(|validation| &validation.metrics);
                point.validation_miou = metrics.map(|m| m.miou as f32);
                point.validation_pixel_accuracy = metrics.map(|m| m.pixel_accuracy as f32);
            }
            let value = f64::from(point.loss);
            let mean = *mean_loss.insert(0.9 * mean_loss.unwrap_or(value) + 0.1 * value);
            let metrics = validation.as_ref().map(|validation| &validation.metrics);
            let miou_text =
                metrics.map_or(String::new(), |m| format!(", held-out mIoU {:.1}", m.miou));
            let seconds_left = start_time.elapsed().as_secs_f64() * (total - completed) as f64
                / (completed - steps.start) as f64;
            bar.set_message(format!("(loss {mean:.3}{miou_text})"));
            bar.inc(1);
            if bar.is_hidden() && last_log.elapsed() > LOG_INTERVAL {
                let left = humantime::format_duration(Duration::from_secs(seconds_left as u64));
                log::info!("step {completed} of {total}: loss {mean:.3}{miou_text}, {left} left");
                last_log = Instant::now();
            }
            (self.monitor.on_progress)(&ProgressUpdate {
                output_directory: self.output_directory,
                step_metrics: &point,
                total_steps: total,
                seconds_left,
                validation: metrics,
            });

            self.curves.points.push(point);
            let stop_result = if is_last { Ok(()) } else { self.monitor.check_interrupt() };
            if completed % self.checkpoint_every == 0 || is_last || stop_result.is_err() {
                self.curves.save()?;
                self.run_directory.save_checkpoint(self.model, &self.optimiser)?;
            }
            stop_result?;
        }

        let temperature = validation.as_ref().map(|validation| validation.temperature);
        let mut metadata = ModelMetadata { temperature, ..self.model.metadata.clone() };
        metadata.training.input_digests.clear();
        self.model.save(metadata, &self.run_directory.model_path)?;
        Ok(TrainingResult {
            model: self.run_directory.model_path,
            frames: self.model.metadata.training.frames,
            resumed_at_step: steps.start,
            steps: total,
            loss: mean_loss,
            validation: validation.map(|validation| validation.metrics),
        })
    }

    fn run_step(
        &mut self,
        step: usize,
        compute_loss: impl FnOnce(usize) -> Result<Tensor>,
    ) -> Result<StepMetrics> {
        tch::manual_seed(i64::from(self.schedule.seed) * 1_000_003 + step as i64);
        let (loss, rate) = (compute_loss(step)?, self.schedule.get_learning_rate(step));
        let gradient_norm = self.optimiser.step(&loss, rate);
        let (loss, step) = (loss.double_value(&[]), step + 1);
        ensure!(
            (loss + gradient_norm).is_finite(),
            "step {step} diverged: loss {loss}, gradient norm {gradient_norm}; lower learning_rate"
        );
        Ok(StepMetrics {
            step,
            loss: loss as f32,
            learning_rate: rate as f32,
            validation_miou: None,
            validation_pixel_accuracy: None,
        })
    }
}
