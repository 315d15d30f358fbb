//! Ray-traced room and street scenes with ground-truth depth, labels and gravity.
//!
//! The scene frame has x east, y north and z up from the ground, in metres.

mod pattern;
mod render;
mod room;
mod scene;
mod sequence;
mod shape;
pub mod street;
mod tracer;
mod world;

pub use self::{
    sequence::{RenderedFrame, SyntheticVideo},
    world::World,
};
use nalgebra::{IsometryMatrix3, Vector3};

/// A bedroom, seen from a hand-held camera. Its classes are a subset of NYUv2's 40.
pub type RoomVideo = SyntheticVideo<room::Bedroom>;
/// A street with traffic, seen from a KITTI-like vehicle. Its classes are CamVid's.
pub type StreetVideo = SyntheticVideo<street::Avenue>;

type Vector = Vector3<f32>;
/// Transform from an object's local frame to the scene frame.
type ScenePose = IsometryMatrix3<f32>;
