//! The state that is needed to forecast from one frame, at any horizon.

use std::sync::Arc;

use anyhow::Result;
use tch::Tensor;

use super::{PostprocessConfig, ProbabilityMap, VideoFrame};
use crate::{
    model::Model,
    nn::{
        papers::HistoryFrame,
        temporal::{ForecastMode, FusionOutput},
    },
};

/// Contains no data from later frames.
pub struct ForecastState {
    pub(super) model: Arc<Model>,
    pub(super) input: ForecastInput,
    pub(super) postprocess: PostprocessConfig,
}

pub(super) enum ForecastInput {
    VideoHead(Box<VideoFrame>, FusionOutput),
    Predictor(Vec<TimedFeatures>),
}

/// A frame's features, and the seconds since the previous frame.
pub type TimedFeatures = (Tensor, f64);

impl ForecastState {
    /// Predicts the class probabilities `seconds` after the frame.
    pub fn predict_at_horizon(&self, seconds: f64) -> Result<ProbabilityMap> {
        self.predict(seconds, ForecastMode::Learned)
    }

    /// Forecasts from geometry alone, without the LSTM. Returns `None` for the paper's predictor.
    pub fn predict_from_geometry(&self, seconds: f64) -> Result<Option<ProbabilityMap>> {
        let has_geometry = matches!(self.input, ForecastInput::VideoHead(..));
        has_geometry.then(|| self.predict(seconds, ForecastMode::GeometryOnly)).transpose()
    }

    fn predict(&self, seconds: f64, mode: ForecastMode) -> Result<ProbabilityMap> {
        let _guard = tch::no_grad_guard();
        let probabilities = match &self.input {
            ForecastInput::VideoHead(frame, fused) => {
                let head = self.model.lock_video_head().expect("the model has a video head");
                let camera = frame.extrapolate_camera(seconds);
                head.forecaster.forward(&frame.features, fused, &camera, mode)
            }
            ForecastInput::Predictor(window) => {
                let network = self.model.lock_paper_net().expect("the model has a paper network");
                let predictor = network.predictor.as_ref().expect("the network has a predictor");
                let features = predictor.predict_features(&build_history(window, seconds), false);
                predictor.decode(&features).softmax(1, None)
            }
        };
        self.postprocess.to_probability_map(&probabilities)
    }
}

/// Converts `window` to the history of a frame that is `seconds` after its last entry.
pub(super) fn build_history(window: &[TimedFeatures], seconds: f64) -> Vec<HistoryFrame> {
    let intervals = window.iter().skip(1).map(|(_, interval)| *interval).chain([seconds]);
    let to_entry = |((features, _), seconds): (&TimedFeatures, f64)| HistoryFrame {
        seconds: Tensor::from(seconds as f32).to(features.device()),
        features: features.shallow_clone(),
    };
    window.iter().zip(intervals).map(to_entry).collect()
}
