//! An infinite street along +y, seen from a moving car with KITTI's stereo camera.
//!
//! The scene origin moves along y with the camera, so `f32` precision is independent of distance.

mod daylight;
mod layout;
mod material;
mod people;
mod roadside;
mod vehicles;

use nalgebra::Rotation3;

pub use self::material::StreetMaterial;
use super::{
    ScenePose, Vector, World, scene,
    shape::Ray,
    tracer::{RayHit, RayTracer},
};
use crate::types::{PinholeIntrinsics, Size};

type StreetBuilder = scene::ObjectBuilder<StreetMaterial>;
type StreetHit<'a> = RayHit<'a, StreetMaterial>;
type StreetTracer<'a> = RayTracer<'a, StreetMaterial>;
type StreetScene = scene::SyntheticScene<StreetMaterial>;

/// CamVid's classes, in the order of its ids.
#[rustfmt::skip]
pub const CAMVID_NAMES: [&str; 11] = [
    "sky", "building", "pole", "road", "sidewalk", "vegetation", "sign", "fence", "vehicle",
    "pedestrian", "cyclist",
];

/// In the order of [`CAMVID_NAMES`].
#[derive(Clone, Copy)]
#[rustfmt::skip]
enum StreetLabel {
    Sky, Building, Pole, Road, Sidewalk, Vegetation, Sign, Fence, Vehicle, Pedestrian, Cyclist,
}

impl From<StreetLabel> for u8 {
    fn from(label: StreetLabel) -> Self {
        label as Self
    }
}

/// Mean speed of the camera, in m/s.
const SPEED: f64 = 9.0;
const CAMERA_HEIGHT: f32 = 1.65;
/// In pixels, at the native image size.
const FOCAL_LENGTH: f32 = 720.0;

/// Three lanes between parked cars, trees and houses.
pub struct Avenue;

impl World for Avenue {
    type Material = StreetMaterial;

    const CLASS_NAMES: &[&str] = &CAMVID_NAMES;
    const BACKGROUND_LABEL: u8 = StreetLabel::Sky as u8;
    const SIZE: Size = Size::new(1242, 375);
    const BASELINE: f32 = 0.54;

    /// All sizes have square pixels and the same horizontal field of view.
    fn get_intrinsics(size: Size) -> PinholeIntrinsics {
        PinholeIntrinsics::centred(size, FOCAL_LENGTH * size.width as f32 / Self::SIZE.width as f32)
    }

    fn get_camera_pose(seconds: f64) -> ScenePose {
        let (sway, rate) = (0.3, 0.7);
        let (sine, cosine) = (rate * seconds).sin_cos();
        let yaw = (-sway * rate * cosine / SPEED) as f32;
        let pitch = 0.3 * (1.9 * seconds).sin() + 0.1 * (5.3 * seconds).sin();
        let rotation = Rotation3::from_euler_angles((pitch as f32 - 90.0).to_radians(), 0.0, yaw);
        let position = Vector::new((sway * sine) as f32, 0.0, CAMERA_HEIGHT);
        ScenePose::from_parts(position.into(), rotation)
    }

    fn build_scene(seconds: f64) -> StreetScene {
        layout::build_street(seconds, SPEED * seconds + 2.0 * (0.4 * seconds).sin())
    }

    fn shade(tracer: &StreetTracer, ray: &Ray, hit: Option<&StreetHit>, pixel_fov: f32) -> Vector {
        match hit {
            Some(hit) => daylight::shade(tracer, ray, hit, pixel_fov),
            None => daylight::sample_sky(ray.direction),
        }
    }
}
