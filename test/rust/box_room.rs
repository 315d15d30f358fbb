//! Exact depth of an empty room for any camera tilt and height. Room frame: z up, floor at z = 0.

use image::Luma;
use nalgebra::{Rotation3, Vector3};
use scene_labeler::types::{Depth, PinholeIntrinsics, Size};

pub const CAMERA: PinholeIntrinsics =
    PinholeIntrinsics { size: Size::new(320, 240), fx: 262.0, fy: 258.0, cx: 161.0, cy: 118.0 };

/// The floor, the ceiling and four walls, each as (normal axis, coordinate on that axis in metres).
const PLANES: [(usize, f32); 6] = [(2, 0.0), (2, 2.7), (0, -2.5), (0, 2.0), (1, -1.0), (1, 5.5)];
pub const FLOOR: usize = 0;
pub const CEILING: usize = 1;

/// Angles are in degrees, and a positive pitch points the camera down. `height` is in metres.
#[derive(Clone, Copy, Debug)]
pub struct CameraPose {
    pub pitch: f32,
    pub roll: f32,
    pub height: f32,
}

pub struct RayHit {
    pub plane: usize,
    pub depth: f32,
    /// Height above the floor, in metres.
    pub height: f32,
}

impl CameraPose {
    /// Rotation from the optical frame to the room frame.
    pub fn rotation(&self) -> Rotation3<f32> {
        let rotate = |axis, degrees: f32| Rotation3::from_axis_angle(&axis, degrees.to_radians());
        rotate(Vector3::z_axis(), 10.0)
            * rotate(Vector3::x_axis(), -90.0 - self.pitch)
            * rotate(Vector3::z_axis(), self.roll)
    }

    pub fn gravity(&self) -> Vector3<f32> {
        self.rotation().inverse() * -Vector3::z()
    }

    /// The nearest intersection of each pixel's ray, in row-major order.
    pub fn cast_rays(&self) -> Vec<RayHit> {
        let PinholeIntrinsics { size, fx, fy, cx, cy } = CAMERA;
        let (origin, rotation) = (Vector3::z() * self.height, self.rotation());
        let cast_ray = |pixel: u32| {
            let (u, v) = ((pixel % size.width) as f32, (pixel / size.width) as f32);
            let ray = rotation * Vector3::new((u - cx) / fx, (v - cy) / fy, 1.0);
            let depths = PLANES.iter().map(|&(axis, offset)| (offset - origin[axis]) / ray[axis]);
            let in_front = depths.enumerate().filter(|(_, depth)| *depth > 0.0);
            let (plane, depth) = in_front.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            RayHit { plane, depth, height: self.height + depth * ray.z }
        };
        (0..size.width * size.height).map(cast_ray).collect()
    }

    pub fn render_depth(&self) -> Depth {
        let (hits, Size { width, height }) = (self.cast_rays(), CAMERA.size);
        Depth::from_fn(width, height, |u, v| Luma([hits[(v * width + u) as usize].depth]))
    }
}
