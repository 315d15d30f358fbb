//! A furnished room, and a hand-held camera that pans across it.

mod furniture;
mod light;
mod material;

use std::f64::consts::TAU;

use nalgebra::Rotation3;

pub use self::material::RoomMaterial;
use super::{
    ScenePose, Vector, World, scene,
    shape::Ray,
    tracer::{RayHit, RayTracer},
};
use crate::types::{PinholeIntrinsics, Size, UNKNOWN};

type RoomBuilder = scene::ObjectBuilder<RoomMaterial>;
type RoomHit<'a> = RayHit<'a, RoomMaterial>;
type RoomPrimitive = scene::Primitive<RoomMaterial>;
type RoomScene = scene::SyntheticScene<RoomMaterial>;

/// Period of the camera trajectory, in seconds.
const PERIOD: f64 = 14.0;

/// In the order of [`RoomLabel`]: a subset of NYUv2's 40 classes.
#[rustfmt::skip]
const CLASS_NAMES: [&str; 17] = [
    "wall", "floor", "ceiling", "door", "window", "curtain", "picture", "bed", "pillow",
    "night stand", "lamp", "dresser", "sofa", "table", "chair", "bookshelf", "books",
];

#[derive(Clone, Copy)]
#[rustfmt::skip]
enum RoomLabel {
    Wall, Floor, Ceiling, Door, Window, Curtain, Picture, Bed, Pillow,
    NightStand, Lamp, Dresser, Sofa, Table, Chair, Bookshelf, Books,
}

impl From<RoomLabel> for u8 {
    fn from(label: RoomLabel) -> Self {
        label as Self
    }
}

/// A bedroom with a seating area. The first four seconds pan across the furniture.
pub struct Bedroom;

impl World for Bedroom {
    type Material = RoomMaterial;

    const CLASS_NAMES: &[&str] = &CLASS_NAMES;
    const BACKGROUND_LABEL: u8 = UNKNOWN;
    const SIZE: Size = Size::new(640, 480);
    const BASELINE: f32 = 0.12;

    fn get_intrinsics(size: Size) -> PinholeIntrinsics {
        PinholeIntrinsics { size: Self::SIZE, fx: 525.0, fy: 525.0, cx: 319.5, cy: 239.5 }
            .resized(size)
    }

    fn get_camera_pose(seconds: f64) -> ScenePose {
        let angle = (TAU * ((seconds - 2.0) / PERIOD).fract()) as f32;
        let wave = |cycles: f32, phase: f32| (cycles * angle + phase).sin();
        let rotate = |axis, degrees: f32| Rotation3::from_axis_angle(&axis, degrees.to_radians());
        let position = Vector::new(
            2.9 + 0.25 * wave(1.0, 0.0),
            1.15 + 0.15 * wave(1.0, 1.2),
            1.4 + 0.04 * wave(2.0, 0.5),
        );
        let pan = rotate(Vector::z_axis(), 4.0 - 42.0 * wave(1.0, 0.0));
        let tilt = rotate(Vector::x_axis(), -90.0 - 12.0 - 3.0 * wave(2.0, 0.6));
        let roll = rotate(Vector::z_axis(), 1.5 * wave(3.0, 1.0));
        ScenePose::from_parts(position.into(), pan * tilt * roll)
    }

    fn build_scene(_: f64) -> RoomScene {
        furniture::build_bedroom()
    }

    fn shade(tracer: &RayTracer<RoomMaterial>, ray: &Ray, hit: Option<&RoomHit>, _: f32) -> Vector {
        hit.map_or(Vector::zeros(), |hit| light::shade(tracer.scene, ray, hit))
    }
}
