//! Runs a model on one camera's frames, and keeps its temporal state between them.

use std::sync::Arc;

use anyhow::Result;

use super::{
    ForecastState, PostprocessConfig, ProbabilityMap, VideoFrame,
    forecast::{ForecastInput, TimedFeatures, build_history},
    window::SlidingWindow,
};
use crate::{
    geometry::{MotionFrame, SceneMotion, compute_motion_size},
    model::{InputBatch, Model},
    types::{Frame, Size},
};

pub struct TemporalState {
    model: Arc<Model>,
    postprocess: PostprocessConfig,
    /// A video head's window, and the last frame's input and result of motion estimation.
    pub video_frames: SlidingWindow<VideoFrame>,
    last_motion: Option<(MotionFrame, SceneMotion)>,
    dynamic_classes: Vec<u8>,
    /// A paper predictor's window.
    predictor_features: SlidingWindow<TimedFeatures>,
}

/// A model's output for one frame.
pub struct InferenceOutput {
    pub probabilities: ProbabilityMap,
    /// From this frame alone, if `probabilities` are fused with earlier frames.
    pub single_frame: Option<ProbabilityMap>,
    /// `None` for a sequence's first frame, and for a model that does not forecast.
    pub forecast_state: Option<ForecastState>,
}

impl From<ProbabilityMap> for InferenceOutput {
    fn from(probabilities: ProbabilityMap) -> Self {
        Self { probabilities, single_frame: None, forecast_state: None }
    }
}

impl TemporalState {
    /// A pixel whose top probability is at most `min_confidence` is unknown.
    pub fn new(model: &Arc<Model>, min_confidence: f32) -> Self {
        let (config, classes) = (&model.metadata.design, &model.metadata.classes);
        let dynamic_names = config.video.iter().flat_map(|video| &video.movers);
        let temperature = model.metadata.temperature;
        let class_mapping = Some(model.regrouping.clone())
            .filter(|mapping| !mapping.is_identity() || mapping.min_confidence > 0.0);
        Self {
            model: model.clone(),
            postprocess: PostprocessConfig { temperature, min_confidence, class_mapping },
            video_frames: SlidingWindow::new(config.window_length()),
            last_motion: None,
            dynamic_classes: dynamic_names.filter_map(|name| classes.find_id(name)).collect(),
            predictor_features: SlidingWindow::new(config.window_length()),
        }
    }

    pub fn clear(&mut self) {
        *self = Self::new(&self.model, self.postprocess.min_confidence);
    }

    /// `input` is `frame` after preprocessing.
    pub fn run_inference(&mut self, frame: &Frame, input: InputBatch) -> Result<InferenceOutput> {
        let (_guard, config) = (tch::no_grad_guard(), &self.model.metadata.design);
        if config.predictor_kind().is_some() {
            return self.run_predictor(frame, &input);
        }
        let logits = self.model.infer(input);
        let probabilities =
            logits.fused.permute([0, 2, 3, 1]).softmax(3, None).permute([0, 3, 1, 2]);
        let single_frame = self.postprocess.to_probability_map(&probabilities)?;
        let Some(fine) = logits.fine_features.filter(|_| config.video.is_some()) else {
            return Ok(single_frame.into());
        };

        let motion_size = compute_motion_size(Size::from_image(&frame.colour));
        let current = MotionFrame::new(frame, single_frame.compute_argmax(motion_size))?;
        let motion = match self.video_frames.advance_to(frame).and(self.last_motion.take()) {
            Some((previous, motion)) => {
                SceneMotion::estimate_between(&current, &previous, &motion, &self.dynamic_classes)?
            }
            None => SceneMotion::stationary(&current),
        };
        self.video_frames.push(VideoFrame::new(probabilities, fine, &current, &motion));
        self.last_motion = Some((current, motion));
        self.fuse_window(single_frame)
    }

    fn to_forecast_state(&self, input: ForecastInput) -> ForecastState {
        ForecastState { model: self.model.clone(), input, postprocess: self.postprocess.clone() }
    }

    fn fuse_window(&self, single_frame: ProbabilityMap) -> Result<InferenceOutput> {
        let window @ [.., _, current] = self.video_frames.entries() else {
            return Ok(single_frame.into());
        };
        let window: Vec<_> = window.iter().map(|frame| &frame.features).collect();
        let head = self.model.lock_video_head().expect("the model has a video head");
        let fused = head.fusion.forward(&window, 0.0);
        let probabilities = self.postprocess.to_probability_map(&fused.probabilities)?;
        let input = ForecastInput::VideoHead(current.shallow_clone().into(), fused);
        let forecast_state = Some(self.to_forecast_state(input));
        Ok(InferenceOutput { probabilities, single_frame: Some(single_frame), forecast_state })
    }

    /// The first frame of a sequence is used as its own history.
    fn run_predictor(&mut self, frame: &Frame, input: &InputBatch) -> Result<InferenceOutput> {
        let network = self.model.lock_paper_net().expect("the model has a paper network");
        let predictor = network.predictor.as_ref().expect("the network has a predictor");
        let (colour, window) = (self.model.get_colour(input), &mut self.predictor_features);
        let seconds = window.advance_to(frame);
        let features = predictor.encode(&colour, self.model.get_right(input).as_ref(), false);
        let current = (features, seconds.unwrap_or(0.0));
        let history = seconds.map_or(std::slice::from_ref(&current), |_| window.entries());
        let logits = network.forward(&colour, &build_history(history, current.1), None);
        window.push(current);
        let window = window.entries().iter().map(|(map, seconds)| (map.shallow_clone(), *seconds));
        let input = ForecastInput::Predictor(window.collect());
        Ok(InferenceOutput {
            forecast_state: seconds.map(|_| self.to_forecast_state(input)),
            ..self.postprocess.to_probability_map(&logits.fused.softmax(1, None))?.into()
        })
    }
}
