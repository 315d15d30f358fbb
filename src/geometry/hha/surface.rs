//! A depth image as oriented points.

use nalgebra::Vector3;

use crate::{
    geometry::{compute_normals, depth::speckle::remove_outliers},
    types::{Depth, PinholeIntrinsics, Size, resize_nearest},
};

/// Half-width of the normal fitting window, as a viewing angle in radians.
const WINDOW_ANGLE: f32 = 0.012;

/// Outlier-filtered depth and its normals, in the camera's optical frame.
pub struct Surface {
    pub(super) depth: Depth,
    pub(super) camera: PinholeIntrinsics,
    pub(super) normals: Vec<Vector3<f32>>,
}

impl Surface {
    /// Resamples `depth`, which covers the field of view of `camera`, to `size`.
    pub fn new(depth: &Depth, camera: &PinholeIntrinsics, size: Size) -> Self {
        let camera = camera.resized(size);
        let depth = remove_outliers(&resize_nearest(depth, size));
        let radius = (WINDOW_ANGLE * camera.fx).round().clamp(1.0, 10.0) as usize;
        Self { normals: compute_normals(&depth, &camera, radius), depth, camera }
    }

    /// The points and normals of the valid pixels on a regular grid of about `count` pixels.
    pub(super) fn sample_points(&self, count: usize) -> (Vec<Vector3<f32>>, Vec<Vector3<f32>>) {
        let Size { width, height } = self.camera.size;
        let stride = (self.normals.len() / count).isqrt().max(1);
        let row = |v| (0..width).step_by(stride).map(move |u| (u, v));
        let sample = |(u, v): (u32, u32)| {
            let (z, normal) = (self.depth[(u, v)].0[0], self.normals[(v * width + u) as usize]);
            (z > 0.0).then(|| (self.camera.unproject(u as f32, v as f32) * z, normal))
        };
        (0..height).step_by(stride).flat_map(row).filter_map(sample).unzip()
    }
}
