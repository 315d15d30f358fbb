//! Class-weighted cross-entropy against the labels and a teacher, plus a soft IoU loss.

use tch::{Device, Kind, Tensor};

use super::TrainingSchedule;
use crate::nn::Logits;

/// Prevents one rare class from dominating a batch's loss.
const MAX_CLASS_WEIGHT: f64 = 5.0;

pub struct SegmentationLoss<'a> {
    schedule: &'a TrainingSchedule,
    /// `[classes, 1, 1]`.
    class_weights: Tensor,
    /// `0..classes`, with shape `[classes, 1, 1]`.
    class_ids: Tensor,
}

impl<'a> SegmentationLoss<'a> {
    pub fn new(schedule: &'a TrainingSchedule, pixel_counts: &[u64], device: Device) -> Self {
        let mut counts: Vec<u64> = pixel_counts.iter().copied().filter(|&n| n > 0).collect();
        counts.sort_unstable();
        let median = counts[counts.len() / 2] as f64;
        let weight = |&count: &u64| {
            (median / count as f64).powf(schedule.class_weight_power).min(MAX_CLASS_WEIGHT) as f32
        };
        let weights: Vec<f32> = pixel_counts.iter().map(weight).collect();
        Self {
            schedule,
            class_weights: Tensor::from_slice(&weights).to_device(device).view([-1, 1, 1]),
            class_ids: Tensor::arange(weights.len() as i64, (Kind::Uint8, device)).view([-1, 1, 1]),
        }
    }

    /// `labels` are class ids, `[batch, height, width]`. `teacher` is logits at any resolution.
    /// It is not learned from where `ignored`, which has the shape of `labels`, is non-zero.
    pub fn compute_loss(
        &self,
        logits: &Logits,
        labels: &Tensor,
        teacher: Option<&Tensor>,
        ignored: Option<&Tensor>,
    ) -> Tensor {
        // One-hot, and all zero where a pixel is unlabelled.
        let labels = labels.to_device(self.class_ids.device()).unsqueeze(1);
        let one_hot = labels.eq_tensor(&self.class_ids).to_kind(Kind::Float);
        let target = teacher.map_or(one_hot.shallow_clone(), |teacher| {
            let size = &one_hot.size()[2..];
            let soft_labels = teacher.softmax(1, None).upsample_bilinear2d(size, false, None, None);
            one_hot.lerp(&soft_labels, self.schedule.teacher_weight)
        });
        let mut target = target * &self.class_weights;
        if let Some(ignored) = ignored {
            target = target.masked_fill(&ignored.to_device(target.device()).unsqueeze(1).ne(0), 0);
        }
        let main_loss = |logits: &Tensor| {
            let log_probabilities = logits.log_softmax(1, None);
            let probabilities = match self.schedule.overlap_sharpness {
                Some(sharpness) => (logits * sharpness).softmax(1, None),
                None => log_probabilities.exp(),
            };
            compute_cross_entropy(&log_probabilities, &target)
                + compute_iou_loss(&probabilities, &one_hot) * self.schedule.overlap_weight
        };
        let depth_losses = logits.depth_only.iter().map(|logits| {
            let target = target.adaptive_avg_pool2d(&logits.size()[2..]);
            compute_cross_entropy(&logits.log_softmax(1, None), &target)
                * self.schedule.depth_weight
        });
        [&logits.fused].into_iter().chain(&logits.forecast).map(main_loss).chain(depth_losses).sum()
    }
}

fn compute_cross_entropy(log_probabilities: &Tensor, weighted_target: &Tensor) -> Tensor {
    -(log_probabilities * weighted_target).sum(None) / weighted_target.sum(None).clamp_min(1e-6)
}

/// `1 - soft IoU`, averaged over the classes present in the batch.
fn compute_iou_loss(probabilities: &Tensor, one_hot: &Tensor) -> Tensor {
    let per_class = |x: &Tensor| x.sum_dim_intlist([0, 2, 3].as_slice(), false, None);
    let (area, intersection) = (per_class(one_hot), per_class(&(probabilities * one_hot)));
    let predicted = per_class(&(probabilities * one_hot.sum_dim_intlist(1, true, None)));
    let present = area.sign();
    let iou: Tensor = &intersection / (area + predicted - &intersection).clamp_min(1.0);
    (&present - iou).sum(None) / present.sum(None).clamp_min(1.0)
}
