//! Segments one camera's frames in sequence.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    ForecastState, ProbabilityMap, VideoFrame,
    preprocess::compute_hha,
    preprocess_frame,
    temporal_state::{InferenceOutput, TemporalState},
};
use crate::{
    geometry::{GroundPlane, GroundTracker, HhaSettings},
    model::{InputBatch, Model, UPRIGHT_INPUT_SIZE},
    types::{
        Classes, Frame, Header, PinholeIntrinsics, RgbImage, Size, Stamp, is_blank, resize_colour,
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SegmenterConfig {
    /// The network's input size, or `None` for the model's default. Only its area matters.
    pub input_size: Option<Size>,
    /// A pixel whose top probability is at most this is unknown (255).
    pub min_confidence: f32,
}

/// The inference state of one camera. Several cameras can share one model.
pub struct Segmenter {
    model: Arc<Model>,
    input_size: Size,
    ground_tracker: GroundTracker,
    temporal_state: TemporalState,
}

pub struct SegmentationOutput {
    pub probabilities: ProbabilityMap,
    single_frame: Option<ProbabilityMap>,
    /// `None` for a sequence's first frame, and for a model that does not forecast.
    pub forecast_state: Option<ForecastState>,
    /// `None` when the frame has no valid depth.
    pub ground: Option<GroundPlane>,
    /// The image is blank and depth cannot replace it, so every pixel is unknown.
    pub is_blank: bool,
    pub preprocess_time: Duration,
    pub inference_time: Duration,
}

impl SegmentationOutput {
    /// The probabilities before the video head's temporal fusion.
    pub fn get_single_frame(&self) -> &ProbabilityMap {
        self.single_frame.as_ref().unwrap_or(&self.probabilities)
    }
}

impl Segmenter {
    pub fn new(model: &Arc<Model>, config: SegmenterConfig) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            input_size: model.metadata.design.resolve_input_size(config.input_size)?,
            ground_tracker: GroundTracker::default(),
            temporal_state: TemporalState::new(model, config.min_confidence),
        })
    }

    /// Forgets the earlier frames.
    pub fn reset(&mut self) {
        self.ground_tracker = GroundTracker::default();
        self.temporal_state.clear();
    }

    pub fn input_size(&self) -> Size {
        self.input_size
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// The classes that the ids in its masks refer to.
    pub fn get_classes(&self) -> &Classes {
        &self.model.regrouping.classes
    }

    /// Runs the network on black frames, so that real frames do not pay each shape's setup cost.
    pub fn warm_up(&self) -> Result<()> {
        self.model
            .score_upright(RgbImage::new(UPRIGHT_INPUT_SIZE.width, UPRIGHT_INPUT_SIZE.height));
        let (config, size) = (&self.model.metadata.design, self.input_size);
        let frame_count = if config.can_forecast() { 2 } else { 1 };
        let camera = PinholeIntrinsics { size, fx: 500.0, fy: 500.0, cx: 0.0, cy: 0.0 };
        let mut frame =
            Frame::new(Header::default(), RgbImage::new(size.width, size.height), camera);
        let input = preprocess_frame(&frame, None, config.compute_grid_size(size, size), config);
        let mut state = TemporalState::new(&self.model, 0.0);
        for _ in 0..frame_count {
            frame.header.stamp.0 += Stamp::NANOS_PER_SECOND / 10;
            let output = state.run_inference(&frame, InputBatch::new([&input]))?;
            output.forecast_state.map(|state| state.predict_at_horizon(0.1)).transpose()?;
        }
        Ok(())
    }

    pub fn segment_frame(&mut self, frame: &Frame) -> Result<SegmentationOutput> {
        let (start_time, model_config) = (Instant::now(), &self.model.metadata.design);
        let ground = self.ground_tracker.update(frame);
        let grid = model_config.compute_grid_size(Size::from_image(&frame.colour), self.input_size);
        let input = preprocess_frame(frame, ground.as_ref(), grid, model_config);
        let preprocess_time = start_time.elapsed();

        let is_colour_blank = is_blank(&frame.colour);
        let is_blank = is_colour_blank
            && !(model_config.depth_fallback && ground.is_some() && frame.right.is_none());
        let InferenceOutput { mut probabilities, single_frame, forecast_state } = if is_blank {
            self.temporal_state.clear();
            ProbabilityMap::all_unknown(self.model.metadata.classes.len()).into()
        } else {
            let output = self.temporal_state.run_inference(frame, InputBatch::new([&input]));
            output.inspect_err(|_| self.temporal_state.clear())?
        };
        if let Some(depth) = frame.depth.as_ref().filter(|_| is_colour_blank && !is_blank) {
            probabilities.clear_missing_depth(depth);
        }
        let inference_time = start_time.elapsed() - preprocess_time;
        Ok(SegmentationOutput {
            probabilities,
            single_frame,
            forecast_state,
            ground,
            is_blank,
            preprocess_time,
            inference_time,
        })
    }

    /// The video head's features of the last frame, unless that frame was blank.
    pub fn get_latest_features(&self) -> Option<VideoFrame> {
        self.temporal_state.video_frames.entries().last().map(VideoFrame::shallow_clone)
    }

    /// Visualises the frame's HHA encoding, aligned with the source image. Models without HHA
    /// input are street models, so they get the outdoor settings.
    pub fn render_hha(&self, frame: &Frame, prediction: &SegmentationOutput) -> RgbImage {
        let size = Size::from_image(&frame.colour);
        let depth_size = frame.depth.as_ref().map_or(size, Size::from_image);
        let settings = self.model.metadata.design.hha.unwrap_or(HhaSettings::OUTDOOR);
        let hha = compute_hha(frame, prediction.ground.as_ref(), depth_size, &settings);
        frame.map_to_source(resize_colour(&hha.to_rgb_image(), size), [0; 3].into())
    }
}
