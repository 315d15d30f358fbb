//! The public API: validated input, owned output and typed errors around a [`CameraPipeline`].

mod error;
mod input;

use std::{path::PathBuf, sync::Arc};

use image::GrayImage;

pub use self::{error::Error, input::CameraFrame};
use crate::{
    backend::{DeviceChoice, Hardware},
    camera_pipeline::{CameraPipeline, ProcessedFrame, catch_inference_error},
    model::Model,
    pipeline::SegmenterConfig,
    types::{Classes, Diagnostic, MAX_HORIZON},
};

/// Settings for [`CameraSegmenter::load`]. They mean what the node parameters of these names do.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Where the network runs.
    pub device: DeviceChoice,
    /// A directory that holds the encoder. Without one, the encoder is downloaded on first use.
    pub encoder_dir: Option<PathBuf>,
    /// The input size and the confidence threshold.
    pub segmenter: SegmenterConfig,
}

/// Segments one camera's frames in order. It owns its state, and can move to another thread.
pub struct CameraSegmenter(CameraPipeline);

impl CameraSegmenter {
    /// `model` is `indoor`, `indoor-large`, `street`, or the path of a model file.
    pub fn load(model: &str, options: &LoadOptions) -> Result<Self, Error> {
        let min_confidence = options.segmenter.min_confidence;
        Error::check_argument((0.0..1.0).contains(&min_confidence), "min_confidence", || {
            format!("it must be at least 0 and under 1, but is {min_confidence}")
        })?;
        let hardware = Hardware::select(options.device).map_err(Error::from_argument("device"))?;
        let model = Model::load(model, hardware, options.encoder_dir.as_deref());
        let model = Arc::new(model.map_err(|error| Error::Model(error.into()))?);
        let pipeline = CameraPipeline::new(&model, options.segmenter);
        pipeline.map(Self).map_err(Error::from_argument("input_size"))
    }

    /// The classes that mask ids refer to.
    pub fn get_classes(&self) -> &Classes {
        self.0.segmenter.get_classes()
    }

    /// Validates and segments the camera's next frame.
    pub fn segment_frame(&mut self, frame: CameraFrame) -> Result<Segmentation, Error> {
        let processed = self.0.process_frame(frame.into_frame()?, &Default::default());
        let mut processed = processed.map_err(Error::from_diagnostic)?;
        let labels = processed.output.probabilities.compute_source_labels(&processed.frame, true);
        let (mask, confidence) = (labels.mask, labels.confidence.unwrap_or_default());
        let diagnostics = std::mem::take(&mut processed.diagnostics);
        Ok(Segmentation { mask, confidence, diagnostics, processed })
    }
}

/// One frame's result, at the colour image's size. It borrows nothing, and is `Send`.
pub struct Segmentation {
    /// A class id for each pixel; 255 is unknown.
    pub mask: GrayImage,
    /// The probability of each pixel's class, from 0 to 255.
    pub confidence: GrayImage,
    /// The results of the input checks, such as a blank image or implausible depth.
    pub diagnostics: Vec<Diagnostic>,
    processed: ProcessedFrame,
}

impl Segmentation {
    /// Predicts the mask `seconds` later, up to 0.5. Returns `None` for a video's first frame, and
    /// for a model that does not forecast.
    pub fn forecast_mask(&self, seconds: f64) -> Result<Option<GrayImage>, Error> {
        Error::check_argument(seconds > 0.0 && seconds <= MAX_HORIZON, "seconds", || {
            format!("it must be above 0 and at most {MAX_HORIZON}, but is {seconds}")
        })?;
        let Some(state) = &self.processed.output.forecast_state else { return Ok(None) };
        let map = catch_inference_error(|| state.predict_at_horizon(seconds))
            .map_err(Error::Inference)?;
        Ok(Some(map.compute_source_labels(&self.processed.frame, false).mask))
    }
}
