//! HHA as the authors' reference code computes it, for compatibility with published models.

use nalgebra::Vector3;
use rayon::prelude::*;

use super::{
    encoding::{ANGLE_OFFSET, acos_degrees},
    gravity::estimate_gravity,
};
use crate::{
    geometry::{HhaImage, compute_normals},
    types::{Depth, PinholeIntrinsics, Size},
};

const ANGLE_RADIUS: usize = 3;
const GRAVITY_RADIUS: usize = 10;

/// Disparity and height come from `depth`. Normals are fitted to `measured`, which is the same
/// image with inpainted pixels set to missing.
pub fn compute_reference_hha(
    depth: &Depth,
    measured: &Depth,
    camera: &PinholeIntrinsics,
) -> HhaImage {
    // The reference code uses 1-based pixel coordinates.
    let camera = PinholeIntrinsics { cx: camera.cx - 1.0, cy: camera.cy - 1.0, ..*camera };
    let gravity =
        estimate_gravity(&compute_normals(measured, &camera, GRAVITY_RADIUS), Vector3::y(), 0.0);

    let height_cm = |(u, v, z): (u32, u32, &image::Luma<f32>)| {
        -100.0 * z.0[0] * camera.unproject(u as f32, v as f32).dot(&gravity)
    };
    let heights: Vec<f32> = depth.enumerate_pixels().map(height_cm).collect();
    let min_height = heights.iter().copied().fold(f32::INFINITY, f32::min);
    let floor = if min_height > -90.0 { -130.0 } else { min_height };

    let normals = compute_normals(measured, &camera, ANGLE_RADIUS);
    let encode = |(&z, height, normal): (&f32, f32, Vector3<f32>)| {
        // A pixel without depth has no 3D point to orient its normal by, so orient it along +z.
        let normal = if z == 0.0 && normal.z < 0.0 { -normal } else { normal };
        let angle = acos_degrees(normal.dot(&gravity));
        let angle = if angle.is_nan() { 180.0 } else { angle };
        [310.0 / z.max(1.0), height - floor, angle + ANGLE_OFFSET]
    };
    let pixels = (depth.as_raw(), heights, normals).into_par_iter().map(encode).collect();
    HhaImage { size: Size::from_image(depth), pixels }
}
