//! Per-frame features, computed once and cached in the sliding window.

use tch::{Kind, Tensor};

use super::warp::{create_pixel_grid, get_map_size, resize_map, to_channel_tensor};
use crate::nn::FINE_WIDTH;

/// Channels of the motion cues: inverse depth, object velocity (3), residual flow (2), backward
/// flow in pixels (2) and in pixels per second (2), warp error, and whether depth is measured.
pub const MOTION_CUE_COUNT: usize = 12;
/// Scale factors that bring each motion cue to a magnitude of about 1.
const CUE_SCALES: [f32; MOTION_CUE_COUNT] =
    [5.0, 0.12, 0.12, 0.12, 0.1, 0.1, 0.0, 0.0, 0.01, 0.01, 0.07, 1.0];

pub struct FrameFeatures {
    /// Interval since the previous frame, or 0 if there is none.
    pub seconds: f32,
    /// Single-frame class probabilities, `[1, classes, height, width]`, at the logits' resolution.
    pub probabilities: Tensor,
    pub(super) fine_features: Tensor,
    /// Intensity, from 0 to 1.
    pub(super) grey: Tensor,
    /// Pixel centres (`grid`) and backward flow (`flow`), in normalised coordinates from -1 to 1.
    pub(super) grid: Tensor,
    pub(super) flow: Tensor,
    /// The LSTM's input: probabilities, fine features and motion cues, at half resolution.
    pub(super) features: Tensor,
    /// Inverse depth (1 channel), object velocity (3) and residual flow (2), at the cues' size.
    pub(super) motion: Tensor,
}

impl FrameFeatures {
    /// `cues` has [`MOTION_CUE_COUNT`] channels. `grey` has its size, and values from 0 to 255.
    pub fn new(
        probabilities: Tensor,
        fine_features: Tensor,
        cues: &Tensor,
        grey: &Tensor,
        seconds: f32,
    ) -> Self {
        let (device, size) = (probabilities.device(), get_map_size(&probabilities));
        let per_channel = |values: &[f32]| to_channel_tensor(values, device);
        let resized = resize_map(cues, size);
        let scaled_cues = (&resized * per_channel(&CUE_SCALES)).tanh();
        let features = [&probabilities, &fine_features, &scaled_cues];
        let pixel_scale =
            |[height, width]: [i64; 2]| per_channel(&[2.0 / width as f32, 2.0 / height as f32]);
        Self {
            seconds,
            features: Tensor::cat(&features, 1).avg_pool2d(2, 2, 0, false, false, None),
            probabilities,
            fine_features,
            grey: resize_map(&(grey.to_kind(Kind::Float) / 255.0), size),
            grid: (create_pixel_grid(size, device) + 0.5) * pixel_scale(size) - 1.0,
            flow: resized.narrow(1, 6, 2) * pixel_scale(get_map_size(cues)),
            motion: cues.narrow(1, 0, 6).contiguous(),
        }
    }

    /// Returns a copy whose tensors share their storage with this one's.
    pub fn shallow_clone(&self) -> Self {
        Self {
            seconds: self.seconds,
            probabilities: self.probabilities.shallow_clone(),
            fine_features: self.fine_features.shallow_clone(),
            grey: self.grey.shallow_clone(),
            grid: self.grid.shallow_clone(),
            flow: self.flow.shallow_clone(),
            features: self.features.shallow_clone(),
            motion: self.motion.shallow_clone(),
        }
    }

    pub(super) fn feature_width(class_count: i64) -> i64 {
        class_count + FINE_WIDTH + MOTION_CUE_COUNT as i64
    }
}
