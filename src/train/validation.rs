//! Evaluates a model on the validation frames, and calibrates its confidence on them.

use std::sync::Arc;

use anyhow::Result;
use tch::{Kind, Tensor};

use super::data::dataset::TrainingDataset;
use crate::{
    camera_pipeline::{CameraPipeline, ProcessedFrame},
    eval::{ConfusionMatrix, SegmentationMetrics},
    model::Model,
    pipeline::Segmenter,
    types::{DiagnosticCheck, Size, resize_nearest},
};

/// The approximate number of pixels sampled per frame to fit the temperature.
const CALIBRATION_PIXELS: i64 = 2000;

pub struct ValidationResult {
    pub metrics: SegmentationMetrics,
    /// The softmax temperature at which mean confidence is closest to accuracy on these frames.
    pub temperature: f32,
}

/// Returns `None` if the validation set has no labelled pixel.
pub fn validate_model(
    model: &Arc<Model>,
    dataset: &TrainingDataset,
) -> Result<Option<ValidationResult>> {
    let (mut confusion, mut samples) = (ConfusionMatrix::new(&model.metadata.classes), Vec::new());
    for clip in dataset.load_validation_clips(model.metadata.design.history_length()) {
        let (clip, mut pipeline) =
            (clip?, CameraPipeline::with_stage(Segmenter::new(model, Default::default())?));
        let mut process = |frame| pipeline.process_frame(frame, &Default::default());
        let history = clip.history.into_iter().try_for_each(|frame| process(frame).map(drop));
        let ProcessedFrame { frame, output, .. } = match history.and_then(|()| process(clip.last)) {
            Err(fault) if fault.check == DiagnosticCheck::Frozen => continue,
            result => result?,
        };
        let Some(labels) = &frame.labels else { continue };
        confusion.add_frame(labels, &output.probabilities.compute_mask(Size::from_image(labels)));
        if !output.is_blank {
            let (size, rows) = output.probabilities.to_tensor();
            let ids = Tensor::from_slice(&resize_nearest(labels, size));
            let stride = (size.area() as i64 / CALIBRATION_PIXELS) | 1;
            samples.push([rows, ids].map(|tensor| tensor.slice(0, 0, None, stride).contiguous()));
        }
    }
    let temperature = fit_temperature(&samples, model.metadata.classes.len() as i64);
    Ok(confusion.compute_metrics().map(|metrics| ValidationResult { metrics, temperature }))
}

/// Each sample is probabilities, `[pixels, classes]`, and ground-truth ids. Mean confidence falls
/// with temperature, so bisection finds the temperature at which it equals the accuracy.
fn fit_temperature(samples: &[[Tensor; 2]], class_count: i64) -> f32 {
    if samples.is_empty() {
        return 1.0;
    }
    let [rows, ids] =
        [0, 1].map(|i| Tensor::cat(&samples.iter().map(|s| &s[i]).collect::<Vec<_>>(), 0));
    let mean = |values: Tensor| {
        values.masked_select(&ids.lt(class_count)).mean(Kind::Float).double_value(&[])
    };
    let (accuracy, logits) = (mean(rows.argmax(1, false).eq_tensor(&ids)), rows.log());
    let mut range = [0.5f64, 2.0];
    for _ in 0..10 {
        let middle = (range[0] * range[1]).sqrt();
        let confidence = mean((&logits / middle).softmax(1, None).amax(1, false));
        range[usize::from(confidence < accuracy)] = middle;
    }
    if accuracy.is_finite() { range[0] as f32 } else { 1.0 }
}
