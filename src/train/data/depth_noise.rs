//! Adds the artefacts of real depth sensors to clean, inpainted depth, for robustness to them.

use rand::Rng;

use crate::types::Depth;

/// Half of the samples get only a scale error, to represent simulated or filtered depth.
pub fn add_sensor_noise(mut depth: Depth, rng: &mut impl Rng) -> Depth {
    let scale = rng.random_range(0.97..1.03);
    depth.iter_mut().for_each(|z| *z *= scale);
    if rng.random() {
        add_occlusion_shadows(&mut depth, rng);
        add_holes(&mut depth, rng);
        add_disparity_noise(&mut depth, rng);
    }
    depth
}

/// Invalidates background pixels beside depth edges, where the projector is occluded.
fn add_occlusion_shadows(depth: &mut Depth, rng: &mut impl Rng) {
    let width = depth.width() as usize;
    let disparity_scale = rng.random_range(0.0..0.08) * width as f32;
    for row in depth.chunks_exact_mut(width) {
        for x in 1..width {
            let (far, near) = (row[x - 1], row[x]);
            if near > 0.0 && far > 1.08 * near {
                let shadow_width = (disparity_scale * (near.recip() - far.recip())).ceil() as usize;
                row[x.saturating_sub(shadow_width)..x].fill(0.0);
            }
        }
    }
}

/// Invalidates ellipses (dark or specular surfaces), registration margins and out-of-range depth.
fn add_holes(depth: &mut Depth, rng: &mut impl Rng) {
    let (width, height) = (depth.width() as f32, depth.height() as f32);
    let ellipses: Vec<[f32; 4]> = (0..rng.random_range(0..6))
        .map(|_| [0.0..1.0, 0.0..1.0, 0.01..0.12, 0.01..0.12].map(|range| rng.random_range(range)))
        .collect();
    let [left, right, top] = [(); 3].map(|()| rng.random_range(-0.07..0.07));
    let max_range = rng.random_range(4.0..16.0);
    for (u, v, z) in depth.enumerate_pixels_mut() {
        let (x, y) = (u as f32 / width, v as f32 / height);
        let is_inside =
            |[cx, cy, rx, ry]: &[f32; 4]| ((x - cx) / rx).powi(2) + ((y - cy) / ry).powi(2) < 1.0;
        let is_margin = x < left || x > 1.0 - right || y < top;
        if is_margin || z[0] > max_range || ellipses.iter().any(is_inside) {
            z[0] = 0.0;
        }
    }
}

/// Adds noise and quantisation in inverse depth, which is what triangulation measures.
fn add_disparity_noise(depth: &mut Depth, rng: &mut impl Rng) {
    let (noise, step) = (rng.random_range(0.0..0.004), rng.random_range(0.0002..0.004));
    for z in depth.iter_mut().filter(|z| **z > 0.0) {
        let inverse_depth = z.recip() + noise * (rng.random::<f32>() - 0.5);
        *z = ((inverse_depth / step).round().max(1.0) * step).recip();
    }
}
