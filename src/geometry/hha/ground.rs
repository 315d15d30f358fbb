//! Tracks the gravity direction and the camera's height above the ground across frames.

use nalgebra::Vector3;

use super::gravity::estimate_gravity;
use crate::{
    geometry::Surface,
    types::{Depth, Frame, GroundPrior, PinholeIntrinsics, Size, Stamp},
};

/// Pixel count at which the ground is estimated, independent of the network's input size.
const GROUND_PIXELS: usize = 160 * 120;
const SAMPLE_COUNT: usize = GROUND_PIXELS / 4;
const GRAVITY_PRIOR_WEIGHT: f64 = 0.02;

/// Initial estimate: pitched down by 20 degrees, as cameras look down more often than up.
const DEFAULT_GRAVITY: Vector3<f32> = Vector3::new(0.0, 0.939_692_6, 0.342_020_14);
/// Camera height, in metres, that is assumed until the floor has been detected.
const DEFAULT_HEIGHT: f32 = 1.3;
/// Maximum depth of floor points, in metres. Beyond it, road slope or a 1 degree gravity error
/// biases the floor to below its true height under the camera.
const MAX_FLOOR_DEPTH: f32 = 10.0;
/// Height tolerance, in metres, for points on one horizontal plane.
const PLANE_TOLERANCE: f32 = 0.1;
/// Fraction of the samples that a plane needs, which is also the tolerated outlier fraction.
const PLANE_FRACTION: f32 = 0.015;
/// Time constant of the camera height's low-pass filter, in seconds.
const HEIGHT_TIME_CONSTANT: f32 = 0.1;
/// Rate limit, in m/s, on a large rise of the floor, which is usually furniture occluding it.
const MAX_RISE_RATE: f32 = 0.2;
/// Rate limit, in m/s, at which points below an undetected floor (maybe reflections) lower it.
const MAX_SINK_RATE: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroundPlane {
    /// Unit gravity vector, in the optical frame.
    pub gravity: Vector3<f32>,
    /// Camera height above the ground, in metres.
    pub camera_height: f32,
}

type PointAndNormal = (Vector3<f32>, Vector3<f32>);

/// One camera's ground estimate. A timestamp gap or backward jump resets it.
#[derive(Default)]
pub struct GroundTracker {
    last: Option<GroundEstimate>,
}

#[derive(Clone, Copy)]
struct GroundEstimate {
    stamp: Stamp,
    ground: GroundPlane,
    has_seen_floor: bool,
}

impl GroundTracker {
    /// None when the frame has no valid depth.
    pub fn update(&mut self, frame: &Frame) -> Option<GroundPlane> {
        let Frame { header, camera, depth, ground_prior, .. } = frame;
        self.estimate_ground(depth.as_ref()?, camera, header.stamp, *ground_prior)
    }

    /// Like [`Self::update`], for a bare depth image that covers the field of view of `camera`.
    pub fn update_from_depth(
        &mut self,
        depth: &Depth,
        camera: &PinholeIntrinsics,
        stamp: Stamp,
    ) -> Option<GroundPlane> {
        self.estimate_ground(depth, camera, stamp, GroundPrior::default())
    }

    /// Estimates only the values that `prior` lacks.
    fn estimate_ground(
        &mut self,
        depth: &Depth,
        camera: &PinholeIntrinsics,
        stamp: Stamp,
        prior: GroundPrior,
    ) -> Option<GroundPlane> {
        if let GroundPrior { gravity: Some(gravity), height: Some(camera_height) } = prior {
            let ground = GroundPlane { gravity, camera_height };
            self.last = Some(GroundEstimate { stamp, ground, has_seen_floor: true });
            return depth.iter().any(|&z| z > 0.0).then_some(ground);
        }
        let last = self.last.filter(|last| stamp.is_continuous_with(last.stamp));
        let (points, normals) = sample_surface(depth, camera);
        if points.is_empty() {
            return None;
        }

        // Starting from the previous estimate tracks beyond 65 degrees of pitch, where the default
        // converges to a wall. A sideways or inverted estimate has done so too, and is discarded.
        let initial =
            last.map(|last| last.ground.gravity).filter(|g| g.x.abs() < 0.8 && g.y > -0.2);
        let gravity = prior.gravity.unwrap_or_else(|| {
            estimate_gravity(&normals, initial.unwrap_or(DEFAULT_GRAVITY), GRAVITY_PRIOR_WEIGHT)
        });

        let (lowest, floor) = find_floor(points, normals, &gravity);
        let has_seen_floor = last.is_some_and(|last| last.has_seen_floor);
        let seconds = last.map_or(0.0, |last| stamp.seconds_since(last.stamp) as f32);
        let camera_height = match (last.map(|last| last.ground.camera_height), floor) {
            (Some(height), Some(floor)) if has_seen_floor => filter_height(height, floor, seconds),
            (_, Some(floor)) => floor,
            (Some(height), None) => {
                (lowest - PLANE_TOLERANCE).min(height + MAX_SINK_RATE * seconds).max(height)
            }
            (None, None) => DEFAULT_HEIGHT.max(lowest),
        };
        let ground = GroundPlane { gravity, camera_height: prior.height.unwrap_or(camera_height) };
        let has_seen_floor = has_seen_floor || floor.is_some();
        self.last = Some(GroundEstimate { stamp, ground, has_seen_floor });
        Some(ground)
    }
}

/// The camera's height by this frame's depth alone, if the floor is in view. The frame's prior only
/// initialises the gravity estimate, so the result can be compared with TF.
pub fn measure_camera_height(frame: &Frame) -> Option<f32> {
    let (points, normals) = sample_surface(frame.depth.as_ref()?, &frame.camera);
    let initial = frame.ground_prior.gravity.unwrap_or(DEFAULT_GRAVITY);
    let gravity = estimate_gravity(&normals, initial, GRAVITY_PRIOR_WEIGHT);
    find_floor(points, normals, &gravity).1
}

/// Returns points and their normals.
fn sample_surface(
    depth: &Depth,
    camera: &PinholeIntrinsics,
) -> (Vec<Vector3<f32>>, Vec<Vector3<f32>>) {
    let size = Size::from_image(depth).with_area(GROUND_PIXELS);
    Surface::new(depth, camera, size).sample_points(SAMPLE_COUNT)
}

/// The distances below the camera of the lowest points, without outliers, and of a visible floor.
fn find_floor(
    points: Vec<Vector3<f32>>,
    normals: Vec<Vector3<f32>>,
    gravity: &Vector3<f32>,
) -> (f32, Option<f32>) {
    let mut samples: Vec<_> = points.into_iter().zip(normals).collect();
    samples.retain(|(point, _)| point.z <= MAX_FLOOR_DEPTH);
    let offsets = samples.iter().map(|(point, _)| point.dot(gravity));
    let lowest = compute_quantile(offsets.collect(), 1.0 - PLANE_FRACTION);
    (lowest, find_floor_offset(&samples, gravity, lowest))
}

fn filter_height(height: f32, measured: f32, seconds: f32) -> f32 {
    let change = measured - height;
    if change < -2.0 * PLANE_TOLERANCE {
        height + change.max(-MAX_RISE_RATE * seconds)
    } else {
        height + change * (1.0 - (-seconds / HEIGHT_TIME_CONSTANT).exp())
    }
}

/// Distance of the floor below the camera, if visible: the lowest horizontal plane, provided that
/// few points lie below it.
fn find_floor_offset(samples: &[PointAndNormal], down: &Vector3<f32>, lowest: f32) -> Option<f32> {
    let planar = samples.iter().filter(|(_, normal)| normal.dot(down) > 0.9);
    let mut planar: Vec<_> = planar.map(|(point, _)| (point.dot(down), point.norm())).collect();
    planar.sort_by(|a, b| b.0.total_cmp(&a.0));
    let min_count = ((PLANE_FRACTION * samples.len() as f32) as usize).max(20);
    let bottom =
        planar.windows(min_count).find(|run| run[0].0 - run[min_count - 1].0 < PLANE_TOLERANCE)?;
    let centre = bottom[min_count / 2].0;
    planar.retain(|(offset, _)| (offset - centre).abs() < PLANE_TOLERANCE);
    let (offsets, ranges): (Vec<f32>, Vec<f32>) = planar.into_iter().unzip();
    let offset = compute_quantile(offsets, 0.5);

    // A plane just below the camera may be a desk, so require it to extend as far as a floor does.
    let is_wide_or_low = offset > 0.9 || compute_quantile(ranges, 0.97) > (3.0 * offset).max(1.5);
    (offset > 0.0 && is_wide_or_low && lowest < offset + 3.0 * PLANE_TOLERANCE).then_some(offset)
}

/// Returns 0 if `values` is empty.
fn compute_quantile(mut values: Vec<f32>, fraction: f32) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = (fraction * (values.len() - 1) as f32) as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
