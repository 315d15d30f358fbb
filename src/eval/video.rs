//! Video-only metrics: forecast accuracy and flicker.

use anyhow::Result;
use image::GrayImage;
use serde::Serialize;

use super::{
    HorizonMetrics,
    metrics::{flicker::FlickerMeter, forecast::HorizonEvaluator},
};
use crate::{
    bag::Recording,
    geometry::flow::{FlowResolution, compute_backward_flow, resize_to_grey},
    pipeline::SegmentationOutput,
    types::{Classes, Frame, FrameSignature, Size},
};

#[derive(Debug, Serialize)]
pub struct VideoMetrics {
    /// Percentage of pixels whose label differs from the previous mask warped by optical flow.
    pub flicker: Option<f64>,
    /// `flicker` without temporal fusion.
    pub single_frame_flicker: Option<f64>,
    pub ahead: Vec<HorizonMetrics>,
}

pub struct VideoEvaluator<'a> {
    previous_frame: Option<(FrameSignature, GrayImage)>,
    flicker: FlickerMeter,
    single_frame_flicker: FlickerMeter,
    horizons: Vec<HorizonEvaluator<'a>>,
}

impl<'a> VideoEvaluator<'a> {
    /// `horizons` are forecast horizons in frames.
    pub fn new(recording: &'a Recording, classes: &'a Classes, horizons: &[usize]) -> Result<Self> {
        let create = |&frames_ahead| HorizonEvaluator::new(recording, classes, frames_ahead);
        let horizons = horizons.iter().map(create).collect::<Result<_>>()?;
        let [flicker, single_frame_flicker] = Default::default();
        Ok(Self { previous_frame: None, flicker, single_frame_flicker, horizons })
    }

    /// The labels of `frame` must use the model's class ids.
    pub fn add_frame(
        &mut self,
        index: usize,
        frame: &Frame,
        output: &SegmentationOutput,
    ) -> Result<()> {
        let (size, signature) =
            (Size::from_image(&frame.colour), FrameSignature::from_frame(frame));
        let grey = resize_to_grey(&frame.colour, size)?;
        let flow = match self.previous_frame.take().filter(|_| !output.is_blank) {
            Some((previous, previous_grey)) if signature.seconds_since(&previous).is_some() => {
                Some(compute_backward_flow(&grey, &previous_grey, FlowResolution::Half)?)
            }
            _ => None,
        };
        self.previous_frame = (!output.is_blank).then_some((signature, grey));

        let mask = output.probabilities.compute_mask(size);
        let single_frame_mask = output.get_single_frame().compute_mask(size);
        self.flicker.add_frame(&mask, flow.as_ref())?;
        self.single_frame_flicker.add_frame(&single_frame_mask, flow.as_ref())?;
        for evaluator in &mut self.horizons {
            evaluator.score_frame(index, frame);
            if let Some(flow) = &flow {
                evaluator.queue_predictions(index, &mask, flow, output.forecast_state.as_ref())?;
            }
        }
        Ok(())
    }

    pub fn compute_metrics(&self, has_single_frame: bool) -> VideoMetrics {
        let single_frame_flicker = self.single_frame_flicker.compute_percentage();
        VideoMetrics {
            flicker: self.flicker.compute_percentage(),
            single_frame_flicker: single_frame_flicker.filter(|_| has_single_frame),
            ahead: self.horizons.iter().map(HorizonEvaluator::compute_metrics).collect(),
        }
    }
}
