//! Depth registration: reprojects a depth image into another camera.

use multiversion::multiversion;
use nalgebra::{Isometry3, Vector3};
use rayon::prelude::*;

use crate::types::{Depth, PinholeIntrinsics, sanitize_depth};

/// Maximum width and height of one depth pixel's footprint, in target pixels.
const MAX_FOOTPRINT: f32 = 8.0;

/// `transform` maps points from `source` to `target`. The result has at most `depth.len()` pixels.
/// Each depth pixel is splatted with a z-buffer. Target pixels that none covers are missing.
pub fn register_depth(
    depth: &Depth,
    source: &PinholeIntrinsics,
    transform: &Isometry3<f32>,
    target: &PinholeIntrinsics,
) -> Depth {
    let target = target.resized(target.size.limit_area(depth.len()));
    let width = depth.width() as usize;
    let mut footprints = vec![Footprint::default(); depth.len()];
    let rows = footprints.par_chunks_mut(width).zip(depth.par_chunks(width)).enumerate();
    rows.with_min_len(16).for_each(|(v, (footprints, row))| {
        project_row(row, v, source, transform, &target, footprints);
    });

    let mut z_buffer =
        Depth::from_pixel(target.size.width, target.size.height, [f32::INFINITY].into());
    let (output, width) = (&mut *z_buffer, target.size.width as usize);
    for Footprint { start, end, z } in footprints {
        for row in (start >> 16) as usize..(end >> 16) as usize {
            for column in (start & 0xffff) as usize..(end & 0xffff) as usize {
                let old = &mut output[row * width + column];
                *old = if z < *old { z } else { *old };
            }
        }
    }
    z_buffer.iter_mut().for_each(|z| *z = sanitize_depth(*z));
    z_buffer
}

/// The target pixel rectangle that one depth pixel covers. Empty for missing depth.
#[derive(Clone, Copy, Default)]
struct Footprint {
    /// Top-left corner: the row in the high 16 bits, and the column in the low 16.
    start: u32,
    /// Exclusive bottom-right corner, packed the same way.
    end: u32,
    z: f32,
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn project_row(
    row: &[f32],
    v: usize,
    source: &PinholeIntrinsics,
    transform: &Isometry3<f32>,
    target: &PinholeIntrinsics,
    footprints: &mut [Footprint],
) {
    let rotation = transform.rotation.to_rotation_matrix();
    let translation = transform.translation.vector;
    let first_ray = rotation * source.unproject(0.0, v as f32);
    let ray_step = rotation * (Vector3::x() / source.fx);
    // Half-size of 0.6 pixels rather than 0.5, so that slanted surfaces have no gaps.
    let radii = [0.6 / source.fx, 0.6 / source.fy];
    let target = *target;
    // No branches or float-to-integer casts, so that the loop is vectorised.
    for (u, (footprint, &z_in)) in (0..).zip(footprints.iter_mut().zip(row)) {
        let point =
            |axis: usize| (first_ray[axis] + ray_step[axis] * u as f32) * z_in + translation[axis];
        let z = if z_in == 0.0 { 0.0 } else { sanitize_depth(point(2)) };
        let inverse_z = if z == 0.0 { 0.0 } else { z.recip() };
        let span = |x: f32, radius: f32, f: f32, c: f32, side: u32| {
            let edge = |x: f32| (x * inverse_z * f + c + 1.0).floor().max(0.0).min(side as f32);
            let start = edge(x - radius * z_in);
            [start, edge(x + radius * z_in).min(start + MAX_FOOTPRINT)].map(to_integer)
        };
        let [left, right] = span(point(0), radii[0], target.fx, target.cx, target.size.width);
        let [top, bottom] = span(point(1), radii[1], target.fy, target.cy, target.size.height);
        *footprint = Footprint { start: left | top << 16, end: right | bottom << 16, z };
    }
}

/// Converts an integer-valued float in 0..=65535: adding 2^23 moves it to the low mantissa bits.
#[inline(always)]
fn to_integer(number: f32) -> u32 {
    (number + 8_388_608.0).to_bits() & 0xffff
}
