//! Confidence calibration: the gap between confidence and accuracy.

use image::GrayImage;
use serde::{Deserialize, Serialize};

use crate::types::{Mask, UNKNOWN};

const BIN_COUNT: usize = 15;

#[derive(Default, Serialize, Deserialize)]
pub struct CalibrationHistogram {
    /// Per confidence bin: `[pixel count, correct count, sum of 8-bit confidences]`.
    bins: [[u64; 3]; BIN_COUNT],
}

impl CalibrationHistogram {
    /// Skips pixels that are unlabelled in `truth` or unknown in `predicted`.
    pub fn add_frame(&mut self, truth: &Mask, predicted: &Mask, confidence: &GrayImage) {
        for ((&truth, &id), &level) in truth.iter().zip(predicted.iter()).zip(confidence.iter()) {
            if truth != UNKNOWN && id != UNKNOWN {
                let [count, correct, sum] = &mut self.bins[usize::from(level) * BIN_COUNT / 256];
                *count += 1;
                *correct += u64::from(truth == id);
                *sum += u64::from(level);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let pairs = self.bins.iter_mut().flatten().zip(other.bins.iter().flatten());
        pairs.for_each(|(total, value)| *total += value);
    }

    /// The expected calibration error (Guo et al., 2017), in percent.
    pub fn compute_ece(&self) -> Option<f64> {
        let count: u64 = self.bins.iter().map(|[count, ..]| count).sum();
        let gaps =
            self.bins.iter().map(|&[_, correct, sum]| (correct as f64 - sum as f64 / 255.0).abs());
        (count > 0).then(|| 100.0 * gaps.sum::<f64>() / count as f64)
    }
}
