//! Accumulates metrics for masks from the offline pipeline or a live node against a bag's labels.

use anyhow::{Context, Result};
use serde::Serialize;

use super::{
    ClassFilter, ConfusionMatrix, Evaluation, class_filter::ClassSelection,
    metrics::calibration::CalibrationHistogram,
};
use crate::{
    bag::Recording,
    pipeline::LabelImages,
    types::{LabelMapping, Mask, Regrouping, Size, Stamp, UNKNOWN, resize_nearest},
};

const WORST_FRAME_COUNT: usize = 6;

/// Detailed results of an evaluation run.
#[derive(Debug, Default, Serialize)]
pub struct EvaluationTrace {
    /// One entry per predicted mask.
    pub timeline: Vec<FrameMetrics>,
    /// One row per true class: pixel counts per predicted class, then the unknown count.
    pub confusion: Vec<Vec<u64>>,
    /// The least accurate frames, worst first.
    #[serde(skip)]
    pub worst: Vec<WorstFrame>,
}

#[derive(Debug, Serialize)]
pub struct FrameMetrics {
    pub stamp_ns: i64,
    /// `None` for a frame with no labelled pixel.
    pub pixel_accuracy: Option<f64>,
    pub latency_ms: f64,
}

#[derive(Debug)]
pub struct WorstFrame {
    pub index: usize,
    pub pixel_accuracy: f64,
    pub truth: Mask,
    pub mask: Mask,
}

impl EvaluationTrace {
    /// Returns the latency at `quantile` (0 to 1), by the nearest-rank method.
    pub fn latency_quantile_ms(&self, quantile: f64) -> Option<f64> {
        let mut latencies: Vec<f64> = self.timeline.iter().map(|frame| frame.latency_ms).collect();
        latencies.sort_by(f64::total_cmp);
        let rank = (quantile * latencies.len() as f64).ceil() as usize;
        latencies.get(rank.saturating_sub(1)).copied()
    }
}

pub struct MaskEvaluator<'a> {
    pub relabelling: LabelMapping,
    scored_ids: Vec<u8>,
    unshared: Vec<String>,
    confusion: ConfusionMatrix<'a>,
    calibration: CalibrationHistogram,
    frame_count: usize,
    /// The number of labelled frames in the bag, whether or not they get a mask.
    labelled_count: usize,
    trace: EvaluationTrace,
}

impl<'a> MaskEvaluator<'a> {
    pub fn new(recording: &Recording, groups: &'a Regrouping, filter: ClassFilter) -> Result<Self> {
        let labelled_count =
            recording.get_labelled_indices()?.len() + recording.dropped_labelled_count;
        let ClassSelection { mapping: relabelling, scored_ids, unshared } =
            filter.select_classes(&recording.class_names, groups)?;
        let confusion = ConfusionMatrix::new(&groups.classes);
        let (calibration, frame_count, trace) = Default::default();
        Ok(Self {
            relabelling,
            scored_ids,
            unshared,
            confusion,
            calibration,
            frame_count,
            labelled_count,
            trace,
        })
    }

    /// `scored` is a labelled frame's ground truth, mapped to model class ids, and its prediction.
    pub fn add_frame(
        &mut self,
        index: usize,
        stamp: Stamp,
        latency_ms: f64,
        scored: Option<(&Mask, LabelImages)>,
    ) {
        let pixel_accuracy =
            scored.and_then(|(truth, predicted)| self.score_frame(index, truth, predicted));
        self.trace.timeline.push(FrameMetrics { stamp_ns: stamp.0, pixel_accuracy, latency_ms });
    }

    fn score_frame(&mut self, index: usize, truth: &Mask, predicted: LabelImages) -> Option<f64> {
        let resize = |image: Mask| resize_nearest(&image, Size::from_image(truth));
        let mask = resize(predicted.mask);
        self.confusion.add_frame(truth, &mask);
        if let Some(confidence) = predicted.confidence {
            self.calibration.add_frame(truth, &mask, &resize(confidence));
        }
        self.frame_count += 1;

        let pairs = truth.iter().zip(mask.iter()).filter(|(truth, _)| **truth != UNKNOWN);
        let (correct, count) = pairs.fold((0, 0), |(r, n), (a, b)| (r + u32::from(a == b), n + 1));
        let pixel_accuracy = (count > 0).then(|| 100.0 * f64::from(correct) / f64::from(count))?;
        let rank = self.trace.worst.partition_point(|other| other.pixel_accuracy <= pixel_accuracy);
        if rank < WORST_FRAME_COUNT {
            let frame = WorstFrame { index, pixel_accuracy, truth: truth.clone(), mask };
            self.trace.worst.insert(rank, frame);
            self.trace.worst.truncate(WORST_FRAME_COUNT);
        }
        Some(pixel_accuracy)
    }

    pub fn finish(self, dropped: usize) -> Result<Evaluation> {
        let metrics = self.confusion.compute_metrics();
        let metrics =
            metrics.context("no labelled pixel with one of the model's classes was scored")?;
        let absent_classes = (0..)
            .zip(&metrics.classes)
            .filter(|(id, class)| class.pixels == 0 && self.scored_ids.contains(id))
            .map(|(_, class)| class.name.clone())
            .collect();
        Ok(Evaluation {
            frames: self.frame_count,
            dropped,
            dropped_labelled: self.labelled_count.saturating_sub(self.frame_count),
            metrics,
            calibration_error: self.calibration.compute_ece(),
            unmatched_classes: self.relabelling.unmatched,
            unshared_classes: self.unshared,
            absent_classes,
            single_frame: None,
            video: None,
            free_space: None,
            trace: EvaluationTrace { confusion: self.confusion.to_rows(), ..self.trace },
        })
    }
}
