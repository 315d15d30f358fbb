//! Forecasts class probabilities by splatting them along the estimated motion, with per-pixel
//! corrections from the LSTM state. It only moves probabilities: learned class biases overfit the
//! few training sequences and lose accuracy on others.

use tch::{Tensor, nn};

use super::{
    FrameFeatures, FusionOutput, SplatField, splat_map,
    warp::{create_pixel_grid, get_map_size, resize_map, to_channel_tensor},
};
use crate::nn::layers::conv::{create_conv1x1, create_conv3x3, zero_initialise};

/// Channels of the corrections to inverse depth, residual flow gain, flow offset and priority.
const CORRECTION_WIDTHS: [i64; 4] = [1, 1, 2, 1];
/// Fraction of the residual flow that is attributed to depth error, not noise, and extrapolated.
const RESIDUAL_FLOW_GAIN: f64 = 0.5;
/// Objects slower than this, in m/s, are treated as static.
const STATIC_SPEED: f64 = 1.5;
/// Lower bound on a point's future depth divided by its current depth.
const MIN_DEPTH_RATIO: f64 = 0.1;

/// A camera's intrinsics, and its pose after `seconds` in its current optical frame. The tensors
/// are `[1, channels, 1, 1]`, except for the `[3, 3]` rotation.
pub struct CameraMotion {
    pub seconds: f64,
    pub focal: Tensor,
    pub centre: Tensor,
    pub translation: Tensor,
    pub inverse_rotation: Tensor,
}

pub struct Forecaster {
    hidden_conv: nn::Conv2D,
    class_conv: nn::Conv2D,
}

/// Whether a forecast applies the learned corrections.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForecastMode {
    Learned,
    GeometryOnly,
}

impl Forecaster {
    pub fn new(path: nn::Path, class_count: i64, width: i64) -> Self {
        let outputs = CORRECTION_WIDTHS.iter().sum();
        let hidden_conv = zero_initialise(create_conv3x3(&path / "from_memory", width, outputs, 1));
        let class_conv = create_conv1x1(&path / "from_class", class_count, outputs);
        Self { hidden_conv, class_conv: zero_initialise(class_conv) }
    }

    /// Returns probabilities `camera.seconds` after `current`, at the motion cues' resolution.
    pub fn forward(
        &self,
        current: &FrameFeatures,
        fused: &FusionOutput,
        camera: &CameraMotion,
        mode: ForecastMode,
    ) -> Tensor {
        let (size, device) = (get_map_size(&current.motion), current.motion.device());
        let probabilities = fused.probabilities.detach();
        let hidden =
            resize_map(&fused.hidden.apply(&self.hidden_conv), get_map_size(&probabilities));
        let corrections = (hidden + probabilities.apply(&self.class_conv) * 4.0).tanh();
        let gain = if mode == ForecastMode::Learned { 1.0 } else { 0.0 };
        // Replicate padding extends objects cut off by the image sides, such as an overtaking car.
        let margin = size[1] / 8;
        let pad = |map: &Tensor| map.replication_pad2d([margin, margin, 0, 0]);
        let motion = pad(&current.motion).split_with_sizes([1, 3, 2], 1);
        let object_velocity = &motion[1];
        let is_static =
            object_velocity.square().sum_dim_intlist(1, true, None).lt(STATIC_SPEED * STATIC_SPEED);
        let is_static = is_static.to_kind(corrections.kind());

        // Correct only static pixels: trained mostly on parked cars, the LSTM slows moving ones.
        let corrections = pad(&resize_map(&(corrections * gain), size)) * &is_static;
        let corrections = corrections.split_with_sizes(CORRECTION_WIDTHS, 1);
        let inverse_depth = &motion[0] * (&corrections[0] * 0.05 + 1.0);
        let residual_flow = &motion[2]
            * (&corrections[1] * RESIDUAL_FLOW_GAIN + RESIDUAL_FLOW_GAIN)
            + &corrections[2];

        let CameraMotion { seconds, focal, centre, translation, inverse_rotation } = camera;
        let pixels = create_pixel_grid(get_map_size(&inverse_depth), device);
        let rays = (pixels - to_channel_tensor(&[margin as f32, 0.0], device) - centre) / focal;
        let rays = Tensor::cat(&[rays, inverse_depth.ones_like()], 1);
        let points = rays + (object_velocity * *seconds - translation) * &inverse_depth;
        let points = inverse_rotation.mm(&points.view([3, -1])).view_as(&points);
        let scale = points.narrow(1, 2, 1).clamp_min(MIN_DEPTH_RATIO).reciprocal();
        let targets = (points.narrow(1, 0, 2) * focal + residual_flow * *seconds) * &scale + centre;

        // Nearer points get a higher weight, so they occlude farther ones.
        let priority = (inverse_depth * 10.0 + 0.2).square().pow_tensor_scalar(3)
            * (&corrections[3] * 3.0).exp();
        // Fill disocclusions from the static surroundings rather than from the moving object.
        let field =
            SplatField { targets, area: scale.square(), priority, fill_weight: is_static + 0.01 };
        let upsampled = probabilities.upsample_bicubic2d(size, false, None, None).clamp_min(0.0);
        let splatted = splat_map(&pad(&upsampled), &field, size);
        &splatted / (splatted.sum_dim_intlist(1, true, None) + 1e-9)
    }
}
