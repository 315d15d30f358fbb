//! The video head of a DINOv2 model. It follows RPPNet and ITNet, but uses explicit geometry so
//! that a few short sequences suffice for training. It processes one frame at a time (batch 1).

mod forecaster;
mod frame_features;
mod fusion;
pub(super) mod warp;

pub use self::{
    forecaster::{CameraMotion, ForecastMode, Forecaster},
    frame_features::{FrameFeatures, MOTION_CUE_COUNT},
    fusion::{FusionOutput, TemporalFusion},
    warp::{SplatField, splat_map},
};
use serde::{Deserialize, Serialize};
use tch::nn;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VideoHeadConfig {
    /// Channels of the LSTM.
    pub hidden: u16,
    /// Names of the classes that can move independently. Names not in the model are ignored.
    pub movers: Vec<String>,
}

pub struct VideoHead {
    pub fusion: TemporalFusion,
    pub forecaster: Forecaster,
}

impl VideoHead {
    /// Variable-store path of the video head.
    pub const VARIABLE_PATH: &str = "video";

    pub fn new(root: &nn::Path, config: &VideoHeadConfig, class_count: i64) -> Self {
        let (path, width) = (root / Self::VARIABLE_PATH, config.hidden.into());
        Self {
            fusion: TemporalFusion::new(&path / "fusion", class_count, width),
            forecaster: Forecaster::new(&path / "forecaster", class_count, width),
        }
    }
}
