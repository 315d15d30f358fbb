//! Evaluates forecasts and two baselines derived from the same model's masks, on the same frames.

use anyhow::Result;
use opencv::imgproc::INTER_NEAREST;
use serde::Serialize;

use crate::{
    bag::Recording,
    eval::{ConfusionMatrix, ForecastBuffer, SegmentationMetrics},
    geometry::flow::{FlowField, warp_image},
    pipeline::{ForecastState, ProbabilityMap},
    types::{Classes, Frame, Mask, Size, resize_nearest},
};

/// Metrics at one forecast horizon. A method's metrics are `None` if it was scored on no frame.
#[derive(Debug, Serialize)]
pub struct HorizonMetrics {
    pub frames_ahead: usize,
    /// Number of labelled frames that were forecast.
    pub frames: usize,
    pub forecast: Option<SegmentationMetrics>,
    /// The forecast without the LSTM's learned corrections.
    pub geometry: Option<SegmentationMetrics>,
    /// The last mask, warped by its optical flow `frames_ahead` times.
    pub flow_warp: Option<SegmentationMetrics>,
    pub copy_last: Option<SegmentationMetrics>,
}

struct HorizonPredictions {
    /// The learned and the geometry-only forecast.
    forecasts: [Option<ProbabilityMap>; 2],
    /// The flow-warp and copy-last baselines.
    baselines: [Mask; 2],
}

pub struct HorizonEvaluator<'a> {
    recording: &'a Recording,
    frames_ahead: usize,
    lookahead: ForecastBuffer<'a, HorizonPredictions>,
    frame_count: usize,
    /// One per method, in the order of [`HorizonPredictions`].
    confusions: [ConfusionMatrix<'a>; 4],
}

impl<'a> HorizonEvaluator<'a> {
    pub fn new(recording: &'a Recording, classes: &'a Classes, steps: usize) -> Result<Self> {
        let lookahead = ForecastBuffer::new(recording, steps)?;
        let confusions = [(); 4].map(|()| ConfusionMatrix::new(classes));
        Ok(Self { recording, frames_ahead: steps, lookahead, frame_count: 0, confusions })
    }

    /// Scores the pending predictions for frame `index`. Its labels must use the model's class ids.
    pub fn score_frame(&mut self, index: usize, frame: &Frame) {
        let predictions = self.lookahead.advance_to(index, frame);
        let Some((predictions, truth)) = predictions.zip(frame.labels.as_ref()) else { return };
        let size = Size::from_image(truth);
        let forecasts = predictions.forecasts.map(|map| Some(map?.compute_mask(size)));
        let baselines = predictions.baselines.map(|mask| Some(resize_nearest(&mask, size)));
        let masks = forecasts.into_iter().chain(baselines);
        for (confusion, predicted) in self.confusions.iter_mut().zip(masks) {
            predicted.inspect(|predicted| confusion.add_frame(truth, predicted));
        }
        self.frame_count += 1;
    }

    /// Queues predictions for a later frame, from frame `index`'s `mask` and backward `flow`.
    pub fn queue_predictions(
        &mut self,
        index: usize,
        mask: &Mask,
        flow: &FlowField,
        forecast_state: Option<&ForecastState>,
    ) -> Result<()> {
        let has_labels = |&(target, _): &(usize, f64)| self.recording.has_labels(target);
        if let Some((target, seconds)) = self.lookahead.get_target(index).filter(has_labels) {
            let forecasts = match forecast_state {
                Some(state) => [
                    Some(state.predict_at_horizon(seconds)?),
                    state.predict_from_geometry(seconds)?,
                ],
                None => [None, None],
            };
            let warp = |mask, _| warp_image(&mask, flow, INTER_NEAREST);
            let baselines = [(0..self.frames_ahead).try_fold(mask.clone(), warp)?, mask.clone()];
            self.lookahead.push(target, HorizonPredictions { forecasts, baselines });
        }
        Ok(())
    }

    pub fn compute_metrics(&self) -> HorizonMetrics {
        let [forecast, geometry, flow_warp, copy_last] =
            self.confusions.each_ref().map(ConfusionMatrix::compute_metrics);
        let (frames_ahead, frames) = (self.frames_ahead, self.frame_count);
        HorizonMetrics { frames_ahead, frames, forecast, geometry, flow_warp, copy_last }
    }
}
