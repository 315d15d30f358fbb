//! From frames to masks: preprocessing, inference, temporal fusion, forecasting and postprocessing.
//! The live nodes, training and evaluation share these stages.

mod forecast;
mod postprocess;
mod preprocess;
mod segmenter;
mod temporal_state;
mod video_frame;
mod window;

pub use self::{
    forecast::ForecastState,
    postprocess::{LabelImages, PostprocessConfig, ProbabilityMap},
    preprocess::preprocess_frame,
    segmenter::{SegmentationOutput, Segmenter, SegmenterConfig},
    video_frame::VideoFrame,
};
