//! The node of a process that runs one command, with options from ROS parameters, and then exits.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Result, anyhow};
use futures::{FutureExt, StreamExt};
use r2r::{QosProfile, scene_labeler::msg::TrainingProgress, std_srvs::srv::Trigger};

use super::{
    LATCHED_QOS,
    support::parameters::{StartedNode, start_node},
};
use crate::{
    config::ParameterOverrides,
    train::{ProgressUpdate, TrainingInterrupted, TrainingMonitor, TrainingOptions},
};

pub struct CommandNode(r2r::Node);

impl CommandNode {
    /// Also returns the parameters that the node was started with.
    pub fn start(name: &str) -> Result<(Self, ParameterOverrides)> {
        let StartedNode { node, overrides, .. } = start_node(name)?;
        Ok((Self(node), overrides))
    }

    /// Trains, while publishing `~/progress` and serving `~/stop`.
    pub fn run_training(self, options: &TrainingOptions, stop: &AtomicBool) -> Result<()> {
        let Self(mut node) = self;
        let publisher =
            node.create_publisher::<TrainingProgress>("~/progress", LATCHED_QOS.keep_last(10))?;
        let mut requests =
            node.create_service::<Trigger::Service>("~/stop", QosProfile::services_default())?;
        let result = std::thread::scope(|scope| {
            let training = scope.spawn(move || {
                let publish = |progress: &ProgressUpdate| {
                    drop(publisher.publish(&to_progress_message(progress)))
                };
                options
                    .run_training(&TrainingMonitor { stop_requested: stop, on_progress: &publish })
            });
            while !training.is_finished() {
                node.spin_once(Duration::from_millis(100));
                while let Some(Some(request)) = requests.next().now_or_never() {
                    stop.store(true, Ordering::Relaxed);
                    let message = "saving a checkpoint and stopping after this step".into();
                    request.respond(Trigger::Response { success: true, message })?;
                }
            }
            // Allows time to deliver the last progress message and service response.
            std::thread::sleep(Duration::from_millis(300));
            training.join().map_err(|_| anyhow!("the training thread panicked"))?
        });
        match result {
            Ok(outcome) => log::info!("{outcome}"),
            Err(error) if error.is::<TrainingInterrupted>() => log::info!("{error}"),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

fn to_progress_message(update: &ProgressUpdate) -> TrainingProgress {
    let ProgressUpdate { step_metrics, validation, .. } = *update;
    let classes = validation.map_or(&[][..], |metrics| &metrics.classes);
    let to_f32 = |value: Option<f64>| value.map_or(f32::NAN, |value| value as f32);
    TrainingProgress {
        folder: update.output_directory.display().to_string(),
        step: step_metrics.step as u64,
        steps: update.total_steps as u64,
        seconds_left: update.seconds_left as f32,
        loss: step_metrics.loss,
        learning_rate: step_metrics.learning_rate,
        validation_miou: to_f32(validation.map(|metrics| metrics.miou)),
        validation_pixel_accuracy: to_f32(validation.map(|metrics| metrics.pixel_accuracy)),
        class_names: classes.iter().map(|class| class.name.replace('\0', "")).collect(),
        class_ious: classes.iter().map(|class| to_f32(class.iou)).collect(),
    }
}
