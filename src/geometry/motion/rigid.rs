//! Fits a rigid transform to tracked points by Gauss-Newton with robust (Geman-McClure) weights.
//! Points are parameterized by inverse depth, so that those at any distance contribute.

use multiversion::multiversion;
use nalgebra::{Matrix6, Rotation3, Vector2, Vector3, Vector6};

use crate::geometry::{
    FramePair,
    flow::{FlowField, trace_in_bounds, trace_to_index},
};

/// Per-iteration scale of the robust loss: the error, in pixels, that gets a weight of 1/4.
const ROBUST_SCALES: [f32; 10] = [8.0, 8.0, 4.0, 4.0, 2.0, 2.0, 1.0, 1.0, 0.5, 0.5];
/// In metres. Converts an inverse depth error to the disparity error of this stereo baseline.
const VIRTUAL_BASELINE: f32 = 0.5;
/// Lower bound on a point's depth after a transform, as a fraction of its depth before.
pub const MIN_DEPTH_RATIO: f32 = 0.1;

/// Maps points from the current camera frame to a previous one.
#[derive(Clone, Copy, Debug, Default)]
pub struct RigidTransform {
    pub rotation: Rotation3<f32>,
    /// In metres.
    pub translation: Vector3<f32>,
}

/// A pixel's row-major index and its inverse depth.
pub type DepthSample = (usize, f32);

/// A pixel's correspondence in the previous frame.
pub struct PointTrack {
    ray: Vector3<f32>,
    inverse_depth: f32,
    previous_ray: Vector2<f32>,
    /// Set only if both frames have a measured depth.
    previous_inverse_depth: Option<f32>,
}

impl PointTrack {
    /// The sample's inverse depth may be refined; the previous frame's is scaled by the same ratio.
    pub fn new(sample: DepthSample, flow: &FlowField, pair: &FramePair) -> Option<Self> {
        let ((index, inverse_depth), FramePair { current, previous, .. }) = (sample, pair);
        let [u, v] = current.index_to_pixel(index);
        let [x, y] = trace_in_bounds(flow, u, v)?;
        let previous_index = trace_to_index(flow, [u, v])?;
        let is_measured = current.is_measured[index] && previous.is_measured[previous_index];
        let scale = |value: f32| value * inverse_depth / current.inverse_depth[index];
        Some(Self {
            ray: current.camera.unproject(u as f32, v as f32),
            inverse_depth,
            previous_ray: current.camera.unproject(x, y).xy(),
            previous_inverse_depth: is_measured
                .then(|| scale(previous.inverse_depth[previous_index])),
        })
    }
}

impl RigidTransform {
    /// Returns a point's ray in the previous frame, and the ratio of current to previous depth.
    #[inline(always)]
    pub fn reproject(&self, ray: Vector3<f32>, inverse_depth: f32) -> (Vector2<f32>, f32) {
        let point = self.rotation * ray + self.translation * inverse_depth;
        let depth_ratio = point.z.max(MIN_DEPTH_RATIO).recip();
        (point.xy() * depth_ratio, depth_ratio)
    }

    /// Refines `self` to fit `tracks`. `fx` is the focal length. `prior` is the cost, in square
    /// pixels per square radian (first 3) or square metre (last 3), of deviating from `self`.
    pub fn fit_to_tracks(self, tracks: &[PointTrack], fx: f32, prior: Vector6<f32>) -> Self {
        let (mut transform, mut delta) = (self, Vector6::zeros());
        for scale in ROBUST_SCALES {
            let sums = build_normal_equations(&transform, tracks, fx, scale);
            let hessian = Matrix6::from_fn(|i, j| sums[i][j]) + Matrix6::from_diagonal(&prior);
            let rhs = Vector6::from_fn(|row, _| sums[row][6]) - prior.component_mul(&delta);
            let update = hessian.cholesky().map(|factors| factors.solve(&rhs));
            let Some(update) = update.filter(|update| update.sum().is_finite()) else { break };
            let rotation = Rotation3::new(update.xyz());
            transform = Self {
                rotation: rotation * transform.rotation,
                translation: rotation * transform.translation + update.fixed_rows(3),
            };
            delta += update;
        }
        transform
    }
}

/// Each row of the normal matrix, followed by its right-hand side and padded to 8 SIMD lanes.
#[multiversion(targets("x86_64+avx2+fma"))]
fn build_normal_equations(
    transform: &RigidTransform,
    tracks: &[PointTrack],
    focal_length: f32,
    scale: f32,
) -> [[f32; 8]; 6] {
    let mut sums = [[0f32; 8]; 6];
    let precision = (focal_length / scale).powi(2);
    let weight = |error_sq: f32| (focal_length / (1.0 + error_sq * precision)).powi(2);
    for track in tracks {
        let (ray, depth_ratio) = transform.reproject(track.ray, track.inverse_depth);
        let (x, y, inv_z) = (ray.x, ray.y, track.inverse_depth * depth_ratio);
        let error = track.previous_ray - ray;
        let w = weight(error.norm_squared());
        add_equation(&mut sums, [-x * y, 1.0 + x * x, -y, inv_z, 0.0, -inv_z * x, error.x, 0.0], w);
        add_equation(&mut sums, [-1.0 - y * y, x * y, x, 0.0, inv_z, -inv_z * y, error.y, 0.0], w);
        if let Some(previous) = track.previous_inverse_depth {
            let disparity = inv_z * VIRTUAL_BASELINE;
            let error = (previous - inv_z) * VIRTUAL_BASELINE;
            let equation =
                [-y * disparity, x * disparity, 0.0, 0.0, 0.0, -inv_z * disparity, error, 0.0];
            add_equation(&mut sums, equation, weight(error * error));
        }
    }
    sums
}

/// `equation` is a Jacobian row (6 values), the residual, and padding.
#[inline(always)]
fn add_equation(sums: &mut [[f32; 8]; 6], equation: [f32; 8], weight: f32) {
    for (row, derivative) in sums.iter_mut().zip(equation) {
        for (sum, term) in row.iter_mut().zip(equation) {
            *sum += derivative * weight * term;
        }
    }
}
