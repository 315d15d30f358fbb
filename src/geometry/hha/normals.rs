//! Surface normals. Inverse depth is linear in the pixel position across a plane, so a plane is
//! fitted to it by least squares over a square window. Positions are relative to the window's
//! centre, which keeps the sums small enough for `f32`.

use multiversion::multiversion;
use nalgebra::Vector3;
use rayon::prelude::*;

use crate::types::{Depth, PinholeIntrinsics};

/// SIMD width: adjacent pixels that are fitted together, with their sums in vector registers.
const LANES: usize = 16;

/// A unit normal for each pixel, pointing away from the camera. It is NaN where the window's
/// valid pixels are collinear. Pixels with missing depth are excluded from every fit.
pub fn compute_normals(
    depth: &Depth,
    camera: &PinholeIntrinsics,
    radius: usize,
) -> Vec<Vector3<f32>> {
    let width = depth.width() as usize;
    let stride = width.next_multiple_of(LANES);
    let mut inverse = vec![0.0; stride * depth.height() as usize];
    let rows = inverse.par_chunks_mut(stride).zip(depth.par_chunks(width));
    rows.with_min_len(64).for_each(|(inverse, depth)| {
        for (inverse, &z) in inverse.iter_mut().zip(depth) {
            *inverse = if z > 0.0 { z.recip() } else { 0.0 };
        }
    });
    let mut normals = vec![Vector3::zeros(); depth.len()];
    normals.par_chunks_mut(width).enumerate().with_min_len(16).for_each(|(v, row)| {
        fit_row(&sum_columns(&inverse, stride, radius, v), camera, radius, v, row);
    });
    normals
}

#[inline(always)]
fn load_lanes(values: &[f32], first: usize) -> &[f32; LANES] {
    values[first..].first_chunk().expect("rows are padded")
}

/// With m the validity mask, w the inverse depth and v the offset from `row`: the sums of m, mv,
/// mvv, w and wv over each column of the window, padded with `radius` zeros on both sides.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
fn sum_columns(inverse: &[f32], stride: usize, radius: usize, row: usize) -> [Vec<f32>; 5] {
    let mut columns = [(); 5].map(|()| vec![0f32; stride + 2 * radius]);
    let rows = row.saturating_sub(radius)..(row + radius + 1).min(inverse.len() / stride);
    for x in (0..stride).step_by(LANES) {
        let [mut m, mut mv, mut mvv, mut w, mut wv] = [[0f32; LANES]; 5];
        let mut v = rows.start as f32 - row as f32;
        for window_row in rows.clone() {
            let values = load_lanes(inverse, window_row * stride + x);
            for i in 0..LANES {
                let valid = if values[i] > 0.0 { 1.0 } else { 0.0 };
                m[i] += valid;
                mv[i] += valid * v;
                mvv[i] += valid * (v * v);
                w[i] += values[i];
                wv[i] += values[i] * v;
            }
            v += 1.0;
        }
        for (column, sums) in columns.iter_mut().zip([m, mv, mvv, w, wv]) {
            column[radius + x..][..LANES].copy_from_slice(&sums);
        }
    }
    columns
}

/// Sums a window of column sums with weights 1, u and uu, where u is the offset from its centre.
#[inline(always)]
fn compute_moments(column: &[f32], first: usize, radius: usize) -> [[f32; LANES]; 3] {
    let mut sum = *load_lanes(column, first + radius);
    let (mut sum_u, mut sum_uu) = ([0.0; LANES], [0.0; LANES]);
    let mut u = 0.0;
    for offset in 1..radius + 1 {
        u += 1.0;
        let left = load_lanes(column, first + radius - offset);
        let right = load_lanes(column, first + radius + offset);
        for i in 0..LANES {
            sum[i] += right[i] + left[i];
            sum_u[i] += (right[i] - left[i]) * u;
            sum_uu[i] += (right[i] + left[i]) * (u * u);
        }
    }
    [sum, sum_u, sum_uu]
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
fn fit_row(
    columns: &[Vec<f32>; 5],
    camera: &PinholeIntrinsics,
    radius: usize,
    row: usize,
    out: &mut [Vector3<f32>],
) {
    let ray_y = (row as f32 - camera.cy) / camera.fy;
    for (group, out) in out.chunks_mut(LANES).enumerate() {
        let first = group * LANES;
        let [n, u, uu] = compute_moments(&columns[0], first, radius);
        let [v, uv, _] = compute_moments(&columns[1], first, radius);
        let [vv, ..] = compute_moments(&columns[2], first, radius);
        let [w, wu, _] = compute_moments(&columns[3], first, radius);
        let [wv, ..] = compute_moments(&columns[4], first, radius);

        let [mut x, mut y, mut z] = [[0f32; LANES]; 3];
        for i in 0..LANES {
            // Covariances times n squared. The position covariances are exact integers.
            let (cuu, cvv) = (n[i] * uu[i] - u[i] * u[i], n[i] * vv[i] - v[i] * v[i]);
            let cuv = n[i] * uv[i] - u[i] * v[i];
            let (cwu, cwv) = (n[i] * wu[i] - w[i] * u[i], n[i] * wv[i] - w[i] * v[i]);
            let determinant = cuu * cvv - cuv * cuv;
            let slope_u = (cwu * cvv - cwv * cuv) / determinant;
            let slope_v = (cwv * cuu - cwu * cuv) / determinant;
            let fitted = (w[i] - slope_u * u[i] - slope_v * v[i]) / n[i];

            // The plane a X/Z + b Y/Z + c = 1/Z.
            let (a, b) = (slope_u * camera.fx, slope_v * camera.fy);
            let c = fitted - slope_u * (first as f32 + i as f32 - camera.cx) - b * ray_y;
            let scale = (a * a + b * b + c * c).sqrt().recip().copysign(fitted);
            let scale = if determinant > 0.0 { scale } else { f32::NAN };
            (x[i], y[i], z[i]) = (a * scale, b * scale, c * scale);
        }
        for (i, normal) in out.iter_mut().enumerate() {
            *normal = Vector3::new(x[i], y[i], z[i]);
        }
    }
}
