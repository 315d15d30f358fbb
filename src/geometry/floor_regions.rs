//! Finds free floor and obstacles from depth alone, as a reference for masks that have no labels.

use anyhow::Result;
use nalgebra::{Matrix3, Vector3};
use opencv::{core, imgproc};

use super::{GroundPlane, measure_camera_height};
use crate::types::{Frame, Mask, Size, as_mat, as_mat_mut};

/// In metres: the largest height of free floor, the smallest of an obstacle, and the range.
const FLOOR_TOLERANCE: f32 = 0.025;
const MIN_OBSTACLE_HEIGHT: f32 = 0.1;
const MAX_RANGE: f32 = 3.0;
/// The inlier tolerance of each round of the plane fit, in metres.
const FIT_TOLERANCES: [f32; 4] = [0.1, 0.05, FLOOR_TOLERANCE, FLOOR_TOLERANCE];
/// The margin around each region, as a fraction of the image's width: 20 pixels at 640.
const MARGIN: f32 = 1.0 / 32.0;

/// Both are non-zero inside the region, and have the depth image's size.
pub struct FloorRegions {
    pub free: Mask,
    pub obstacles: Mask,
}

/// Returns `None` if no floor is in view. `ground` only initialises the fit.
pub fn find_floor_regions(frame: &Frame, ground: &GroundPlane) -> Result<Option<FloorRegions>> {
    let Some((depth, height)) = frame.depth.as_ref().zip(measure_camera_height(frame)) else {
        return Ok(None);
    };
    let size = Size::from_image(depth);
    let camera = frame.camera.resized(size);
    let get_point = |u: u32, v: u32| {
        let z = depth[(u, v)][0];
        (z > 0.0 && z < MAX_RANGE).then(|| camera.unproject(u as f32, v as f32) * z)
    };
    let pixels = depth.enumerate_pixels().step_by((size.area() / 10_000) | 1);
    let samples: Vec<_> = pixels.filter_map(|(u, v, _)| get_point(u, v)).collect();
    let refit = |plane, tolerance| refit_plane(&samples, plane, tolerance);
    let Some(plane) = FIT_TOLERANCES.into_iter().try_fold(ground.gravity / height, refit) else {
        return Ok(None);
    };

    let side = 2 * (MARGIN * size.width as f32) as i32 + 1;
    let kernel =
        imgproc::get_structuring_element_def(imgproc::MORPH_RECT, core::Size::new(side, side))?;
    let select = |contains: fn(f32) -> bool| {
        let is_inside =
            |u, v| get_point(u, v).is_some_and(|point| contains(get_height(&plane, &point)));
        let region = Mask::from_fn(size.width, size.height, |u, v| [is_inside(u, v).into()].into());
        let mut eroded = region.clone();
        imgproc::erode_def(&as_mat(&region)?, &mut as_mat_mut(&mut eroded)?, &kernel)?;
        anyhow::Ok(eroded)
    };
    let free = select(|height| height.abs() < FLOOR_TOLERANCE)?;
    Ok(Some(FloorRegions { free, obstacles: select(|height| height > MIN_OBSTACLE_HEIGHT)? }))
}

/// A plane is the vector whose dot product with each of its points is 1.
fn get_height(plane: &Vector3<f32>, point: &Vector3<f32>) -> f32 {
    (1.0 - plane.dot(point)) / plane.norm()
}

/// A least-squares fit to the samples within `tolerance` of `plane`.
fn refit_plane(
    samples: &[Vector3<f32>],
    plane: Vector3<f32>,
    tolerance: f32,
) -> Option<Vector3<f32>> {
    let (mut scatter, mut sum) = (Matrix3::zeros(), Vector3::zeros());
    for point in samples.iter().filter(|point| get_height(&plane, point).abs() < tolerance) {
        let point = point.cast::<f64>();
        scatter += point * point.transpose();
        sum += point;
    }
    Some(scatter.cholesky()?.solve(&sum).cast())
}
