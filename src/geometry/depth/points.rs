//! Converts a frame's depth, or its view of the ground plane, to an organized point cloud.

use image::{Rgb, Rgb32FImage};
use nalgebra::{UnitQuaternion, Vector3};
use rayon::prelude::*;

use crate::{
    geometry::GroundPlane,
    types::{Depth, Frame, PinholeIntrinsics, Size, resize_nearest},
};

/// The maximum depth of a projected point, in camera heights. There, a pitch error of one degree
/// changes the depth by half.
const MAX_GROUND_DEPTH_RATIO: f32 = 30.0;

/// Aligned with [`Frame::source_image`], and NaN for missing depth and on the robot itself. `depth`
/// covers the frame's view. `rotation` maps the frame's optical axes to the cloud's.
pub fn compute_points(frame: &Frame, depth: &Depth, rotation: UnitQuaternion<f32>) -> Rgb32FImage {
    let (Size { width, height }, missing) = (frame.camera.size, Rgb([f32::NAN; 3]));
    let depth = resize_nearest(depth, frame.camera.size);
    let ray_step = rotation * (Vector3::x() / frame.camera.fx);
    let mut points = Rgb32FImage::new(width, height);
    let rows = points.as_chunks_mut::<3>().0.par_chunks_mut(width as usize);
    rows.zip(depth.par_chunks(width as usize)).enumerate().for_each(|(v, (points, depth))| {
        let first_ray = rotation * frame.camera.unproject(0.0, v as f32);
        for (u, (point, &z)) in (0..).zip(points.iter_mut().zip(depth)) {
            let z = if z > 0.0 { z } else { f32::NAN };
            *point = ((first_ray + ray_step * u as f32) * z).into();
        }
    });
    frame.map_to_output(points, missing)
}

/// The depth at which each pixel's ray meets `ground`. Missing near and above the horizon.
pub fn render_ground_depth(camera: &PinholeIntrinsics, ground: &GroundPlane) -> Depth {
    Depth::from_fn(camera.size.width, camera.size.height, |u, v| {
        let descent = camera.unproject(u as f32, v as f32).dot(&ground.gravity);
        let is_in_range = descent * MAX_GROUND_DEPTH_RATIO >= 1.0;
        [if is_in_range { ground.camera_height / descent } else { 0.0 }].into()
    })
}
