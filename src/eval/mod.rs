//! Evaluates a model's masks against a bag's ground-truth labels.

mod class_filter;
mod evaluation;
mod forecast_buffer;
mod metrics;
pub mod report;
mod scorer;
mod video;

pub use self::{
    class_filter::ClassFilter,
    evaluation::{Evaluation, evaluate_free_space, evaluate_recording},
    forecast_buffer::ForecastBuffer,
    metrics::{
        calibration::CalibrationHistogram,
        confusion::{ClassMetrics, ConfusionMatrix, SegmentationMetrics},
        flicker::FlickerMeter,
        forecast::HorizonMetrics,
        free_space::{FreeSpaceMeter, FreeSpaceMetrics},
    },
    scorer::{EvaluationTrace, FrameMetrics, MaskEvaluator, WorstFrame},
    video::{VideoEvaluator, VideoMetrics},
};
