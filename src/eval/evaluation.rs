//! Segments a recording, and scores the masks against its labels.

use anyhow::Result;
use serde::Serialize;

use super::{
    ClassFilter, ConfusionMatrix, EvaluationTrace, FreeSpaceMeter, FreeSpaceMetrics, MaskEvaluator,
    SegmentationMetrics, VideoEvaluator, VideoMetrics,
};
use crate::{
    bag::Recording,
    camera_pipeline::{CameraPipeline, ProcessedFrame, segment_recording},
    types::Size,
};

#[derive(Debug, Serialize)]
pub struct Evaluation {
    /// Number of labelled frames that were scored.
    pub frames: usize,
    pub dropped: usize,
    /// Number of labelled frames that got no mask.
    pub dropped_labelled: usize,
    #[serde(flatten)]
    pub metrics: SegmentationMetrics,
    /// `None` if no confidence images were available.
    pub calibration_error: Option<f64>,
    /// Classes in the bag but not in the model. Their pixels are not scored.
    pub unmatched_classes: Vec<String>,
    /// Classes in the bag and the model, but not in a compared model. Their pixels are not scored.
    pub unshared_classes: Vec<String>,
    /// Classes in the bag's list and the model, with no labelled pixel. The means exclude them.
    pub absent_classes: Vec<String>,
    /// Metrics without temporal fusion, for a model with a video head.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub single_frame: Option<SegmentationMetrics>,
    #[serde(flatten)]
    pub video: Option<VideoMetrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_space: Option<FreeSpaceMetrics>,
    /// Not serialised here, because its latencies vary between runs.
    #[serde(skip)]
    pub trace: EvaluationTrace,
}

impl Evaluation {
    /// The mIoU, with each labelled frame that got no mask counted as 0.
    pub fn compute_gated_miou(&self) -> f64 {
        self.metrics.miou * (self.frames as f64 / (self.frames + self.dropped_labelled) as f64)
    }

    /// A sentence for each kind of class or frame that the metrics do not cover.
    pub fn describe_exclusions(&self) -> Vec<String> {
        let lists = [
            ("not scored, as the model lacks them", &self.unmatched_classes),
            ("not scored, as the other model lacks them", &self.unshared_classes),
            ("not scored, as they are listed but have no labelled pixel", &self.absent_classes),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let frames = (self.dropped_labelled > 0).then(|| {
            format!("not scored, as they got no mask: {} labelled frames", self.dropped_labelled)
        });
        lists.map(|(cause, names)| format!("{cause}: {}", names.join(", "))).chain(frames).collect()
    }
}

/// Scores masks at the labels' resolution. If `horizons` (in frames) is not empty, forecasts and
/// flicker are also evaluated.
pub fn evaluate_recording(
    recording: &Recording,
    mut pipeline: CameraPipeline,
    filter: ClassFilter,
    horizons: &[usize],
) -> Result<Evaluation> {
    let model = pipeline.segmenter.model().clone();
    let classes = &model.regrouping.classes;
    let mut evaluator = MaskEvaluator::new(recording, &model.regrouping, filter)?;
    let mut single_frame =
        model.metadata.design.video.as_ref().map(|_| ConfusionMatrix::new(classes));
    let video = (!horizons.is_empty()).then(|| VideoEvaluator::new(recording, classes, horizons));
    let mut video = video.transpose()?;
    let mut free_space = FreeSpaceMeter::new(classes);
    let replayed = segment_recording(recording, &mut pipeline, |index, processed| {
        let ProcessedFrame { mut frame, output, .. } = processed;
        let truth = frame.source_labels().map(|labels| evaluator.relabelling.apply(labels.clone()));
        let scored = truth.as_ref().map(|truth| match frame.is_transformed() {
            true => (truth, output.probabilities.compute_source_labels(&frame, true)),
            false => (truth, output.probabilities.compute_labels(Size::from_image(truth), true)),
        });
        frame.labels = frame.labels.map(|labels| evaluator.relabelling.apply(labels));
        let latency = output.preprocess_time + output.inference_time;
        evaluator.add_frame(index, frame.header.stamp, latency.as_secs_f64() * 1e3, scored);
        if let Some((confusion, truth)) = single_frame.as_mut().zip(frame.labels.as_ref()) {
            let mask = output.get_single_frame().compute_mask(Size::from_image(truth));
            confusion.add_frame(truth, &mask);
        }
        free_space.add_frame(&frame, &output)?;
        video.as_mut().map_or(Ok(()), |video| video.add_frame(index, &frame, &output))
    })?;
    Ok(Evaluation {
        video: video.map(|video| video.compute_metrics(single_frame.is_some())),
        single_frame: single_frame.and_then(|confusion| confusion.compute_metrics()),
        free_space: free_space.compute_metrics(),
        ..evaluator.finish(replayed.dropped)?
    })
}

/// For a recording without labels. Returns `None` if no frame can be scored.
pub fn evaluate_free_space(
    recording: &Recording,
    mut pipeline: CameraPipeline,
) -> Result<Option<FreeSpaceMetrics>> {
    let mut meter = FreeSpaceMeter::new(pipeline.segmenter.get_classes());
    segment_recording(recording, &mut pipeline, |_, processed| {
        meter.add_frame(&processed.frame, &processed.output)
    })?;
    Ok(meter.compute_metrics())
}
