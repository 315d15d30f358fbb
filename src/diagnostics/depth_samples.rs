//! A small, regular sample of a depth image, on which the per-frame checks run.

use crate::types::{Depth, Size, resize_nearest};

const GRID_SIZE: Size = Size::new(64, 48);
/// In metres: the error of a second difference that rounding to millimetres explains.
const PLANE_TOLERANCE: f32 = 0.004;

#[derive(Clone)]
pub struct DepthSamples {
    /// Row-major, with 0 for a missing value.
    grid: Vec<f32>,
    /// The valid values, in ascending order.
    sorted: Vec<f32>,
    is_plane: bool,
}

impl DepthSamples {
    pub fn new(depth: &Depth) -> Self {
        let grid = resize_nearest(depth, GRID_SIZE).into_raw();
        let mut sorted: Vec<f32> = grid.iter().copied().filter(|&z| z > 0.0).collect();
        sorted.sort_unstable_by(f32::total_cmp);
        Self { grid, sorted, is_plane: is_single_plane(depth) }
    }

    pub fn get_valid_fraction(&self) -> f32 {
        self.sorted.len() as f32 / self.grid.len() as f32
    }

    /// The 5th, 50th and 95th percentiles, if any value is valid.
    pub fn get_percentiles(&self) -> Option<[f32; 3]> {
        let count = self.sorted.len();
        (count > 0).then(|| [1, 10, 19].map(|twentieths| self.sorted[count * twentieths / 20]))
    }

    /// The ratios to `earlier` where both are valid, in ascending order.
    pub fn compute_ratios(&self, earlier: &Self) -> Vec<f32> {
        let pairs = self.grid.iter().zip(&earlier.grid).filter(|(a, b)| **a > 0.0 && **b > 0.0);
        let mut ratios: Vec<f32> = pairs.map(|(current, earlier)| current / earlier).collect();
        ratios.sort_unstable_by(f32::total_cmp);
        ratios
    }

    /// Whether the image shows one noise-free plane, such as the floor of an empty simulated world.
    /// Its depth stays the same when the camera moves along it.
    pub fn is_plane(&self) -> bool {
        self.is_plane
    }
}

/// The inverse depth of a plane is linear in the pixel coordinates.
fn is_single_plane(depth: &Depth) -> bool {
    let (width, height) = depth.dimensions();
    let (dx, dy) = (width.div_ceil(GRID_SIZE.width), height.div_ceil(GRID_SIZE.height));
    let is_linear = |pixels: [(u32, u32); 3]| {
        let [a, b, c] = pixels.map(|pixel| depth[pixel][0]);
        let nearest = a.min(b).min(c);
        nearest == 0.0 || (1.0 / a - 2.0 / b + 1.0 / c).abs() * nearest.powi(2) < PLANE_TOLERANCE
    };
    (dy..height.saturating_sub(dy)).step_by(dy as usize).all(|y| {
        (dx..width.saturating_sub(dx)).step_by(dx as usize).all(|x| {
            is_linear([(x - dx, y), (x, y), (x + dx, y)])
                && is_linear([(x, y - dy), (x, y), (x, y + dy)])
        })
    })
}
