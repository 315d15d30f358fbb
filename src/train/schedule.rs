//! The hyperparameters of one training stage: steps, learning rates and loss weights.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::optimiser::OptimiserKind;
use crate::nn::DropoutConfig;

/// The number of batches cached for data echoing.
const ECHO_BUFFER_BATCHES: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingSchedule {
    pub steps: usize,
    pub batch: usize,
    /// Data echoing: the number of steps that use each batch, which is loaded and encoded once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echoes: Option<NonZeroUsize>,
    pub seed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimiser: Option<OptimiserKind>,
    /// The peak learning rate.
    pub learning_rate: f64,
    /// If set, the learning rate decays exponentially to this value; otherwise linearly to zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_learning_rate: Option<f64>,
    pub weight_decay: f64,
    #[serde(default)]
    pub dropout: DropoutConfig,
    /// The fraction of samples whose depth is removed.
    #[serde(default)]
    pub depth_dropout: f64,
    /// The fraction of samples whose colour is noisy, black, blurred or overexposed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corruptions: Option<f64>,
    /// The fraction of samples that imitate a camera at another height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub height_changes: Option<f64>,
    /// The fraction of clips with dropped frames, as in a node that is slower than its camera.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_skips: Option<f64>,
    /// A class's weight is (median pixel count / its pixel count) raised to this power.
    pub class_weight_power: f64,
    /// The weight of the soft IoU loss, relative to cross-entropy.
    pub overlap_weight: f64,
    /// Scales the logits for the soft IoU loss. Above 1, it is closer to the argmax mask's IoU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlap_sharpness: Option<f64>,
    /// The weight of the auxiliary loss on the depth-only logits.
    #[serde(default)]
    pub depth_weight: f64,
    /// The weight of the teacher's probabilities in the target, if there is a teacher.
    #[serde(default)]
    pub teacher_weight: f64,
}

impl TrainingSchedule {
    pub fn validate(&self) -> Result<()> {
        ensure!(self.steps > 0 && self.batch > 0, "steps and batch must be above 0");
        let fractions = [
            ("learning_rate", self.learning_rate),
            ("final_learning_rate", self.final_learning_rate.unwrap_or(0.0)),
            ("frame_skips", self.frame_skips.unwrap_or(0.0)),
            ("corruptions", self.corruptions.unwrap_or(0.0)),
            ("height_changes", self.height_changes.unwrap_or(0.0)),
            ("weight_decay", self.weight_decay),
            ("dropout.channels", self.dropout.channels),
            ("dropout.colour_regions", self.dropout.colour_regions),
            ("depth_dropout", self.depth_dropout),
            ("class_weight_power", self.class_weight_power),
            ("teacher_weight", self.teacher_weight),
        ];
        for (key, value) in fractions {
            ensure!((0.0..=1.0).contains(&value), "{key} must be from 0 to 1, but is {value}");
        }
        for (key, value) in [
            ("overlap_weight", self.overlap_weight),
            ("overlap_sharpness", self.overlap_sharpness.unwrap_or(1.0)),
            ("depth_weight", self.depth_weight),
        ] {
            ensure!(value >= 0.0 && value.is_finite(), "{key} must be 0 or more, but is {value}");
        }
        Ok(())
    }

    /// Creates the generator for one of `seed`'s independent random streams.
    pub fn create_rng(&self, stream: usize) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed.into());
        rng.set_stream(stream as u64);
        rng
    }

    pub fn get_echo_count(&self) -> usize {
        self.echoes.map_or(1, NonZeroUsize::get)
    }

    /// The index of the batch used at `step`. Each group of `ECHO_BUFFER_BATCHES` batches is
    /// repeated `echoes` times, so steps that use the same batch are far apart.
    pub fn get_batch_index(&self, step: usize) -> usize {
        step / ECHO_BUFFER_BATCHES.saturating_mul(self.get_echo_count()) * ECHO_BUFFER_BATCHES
            + step % ECHO_BUFFER_BATCHES
    }

    /// Linear warm-up over the first 3% of the steps, then decay. SGD follows the MM-RNNs paper
    /// instead: the steps represent 35 epochs, and each after the tenth scales the rate by 0.9.
    pub fn get_learning_rate(&self, step: usize) -> f64 {
        let (step, steps) = (step as f64, self.steps as f64);
        if self.optimiser == Some(OptimiserKind::Sgd) {
            return self.learning_rate
                * 0.9f64.powf(((35.0 * step / steps).floor() - 9.0).max(0.0));
        }
        let decay = match self.final_learning_rate {
            Some(final_rate) => (final_rate / self.learning_rate).powf(step / steps),
            None => 1.0 - step / steps,
        };
        self.learning_rate * ((step + 1.0) / (0.03 * steps)).min(decay)
    }
}
