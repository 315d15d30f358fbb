//! The interface that each synthetic environment implements.

use super::{
    ScenePose, Vector,
    scene::SyntheticScene,
    shape::Ray,
    tracer::{RayHit, RayTracer},
};
use crate::types::{PinholeIntrinsics, Size};

/// A synthetic environment: its geometry, shading and camera trajectory.
pub trait World {
    type Material: Sync;

    /// Class names, indexed by label.
    const CLASS_NAMES: &[&str];
    /// Label of pixels whose ray hits nothing.
    const BACKGROUND_LABEL: u8;
    /// Native image size of the camera.
    const SIZE: Size;
    /// Stereo baseline in metres.
    const BASELINE: f32;

    fn get_intrinsics(size: Size) -> PinholeIntrinsics;

    /// Pose of the optical frame in the scene built for the same `seconds`.
    fn get_camera_pose(seconds: f64) -> ScenePose;

    fn build_scene(seconds: f64) -> SyntheticScene<Self::Material>;

    /// Linear colour along `ray`, for a pixel that subtends `pixel_fov` radians.
    fn shade(
        tracer: &RayTracer<Self::Material>,
        ray: &Ray,
        hit: Option<&RayHit<Self::Material>>,
        pixel_fov: f32,
    ) -> Vector;
}
