//! Rotations by multiples of 90 degrees about the optical axis, to make an image upright.

use std::{fmt, str::FromStr};

use nalgebra::{UnitQuaternion, Vector3};
use opencv::core;

use super::{Image, MatPixel, PinholeIntrinsics, Size, as_mat, as_mat_mut};

/// A clockwise image rotation: stored in quarter turns, parsed and displayed in degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rotation90(u8);

impl Rotation90 {
    pub const IDENTITY: Self = Self(0);
    pub const ALL: [Self; 4] = [Self(0), Self(1), Self(2), Self(3)];

    /// The rotation that best aligns `gravity` with the image's +y axis. The identity if `gravity`
    /// is nearly parallel to the optical axis.
    pub fn from_gravity(gravity: Vector3<f32>) -> Self {
        let gravity_y = |rotation: &Self| rotation.rotate_vector(gravity).y;
        let best = Self::ALL.into_iter().max_by(|a, b| gravity_y(a).total_cmp(&gravity_y(b)));
        best.filter(|rotation| gravity_y(rotation) > 0.3).unwrap_or_default()
    }

    pub fn inverse(self) -> Self {
        Self((4 - self.0) % 4)
    }

    pub fn compose(self, other: Self) -> Self {
        Self((self.0 + other.0) % 4)
    }

    /// Transforms `vector` from the unrotated optical frame to the rotated one.
    pub fn rotate_vector(self, vector: Vector3<f32>) -> Vector3<f32> {
        (0..self.0).fold(vector, |v, _| Vector3::new(-v.y, v.x, v.z))
    }

    /// The rotation that [`Self::rotate_vector`] applies.
    pub fn to_quaternion(self) -> UnitQuaternion<f32> {
        let radians = f32::from(self.0) * std::f32::consts::FRAC_PI_2;
        UnitQuaternion::from_axis_angle(&Vector3::z_axis(), radians)
    }

    pub fn rotate_intrinsics(self, camera: PinholeIntrinsics) -> PinholeIntrinsics {
        (0..self.0).fold(camera, |PinholeIntrinsics { size, fx, fy, cx, cy }, _| {
            let size = Size::new(size.height, size.width);
            PinholeIntrinsics { size, fx: fy, fy: fx, cx: size.width as f32 - 1.0 - cy, cy: cx }
        })
    }

    pub fn rotate_image<P: MatPixel>(self, image: Image<P>) -> Image<P> {
        let (width, height) = image.dimensions();
        let (code, mut rotated) = match self.0 {
            0 => return image,
            1 => (core::ROTATE_90_CLOCKWISE, Image::new(height, width)),
            2 => (core::ROTATE_180, Image::new(width, height)),
            _ => (core::ROTATE_90_COUNTERCLOCKWISE, Image::new(height, width)),
        };
        let mut rotate =
            || anyhow::Ok(core::rotate(&as_mat(&image)?, &mut as_mat_mut(&mut rotated)?, code)?);
        rotate().expect("the sizes match");
        rotated
    }
}

impl FromStr for Rotation90 {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let degrees = text.parse::<f64>().ok().filter(|degrees| degrees % 90.0 == 0.0);
        Ok(Self((degrees.ok_or("expected 0, 90, 180 or 270")? / 90.0).rem_euclid(4.0) as u8))
    }
}

impl fmt::Display for Rotation90 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (90 * u32::from(self.0)).fmt(f)
    }
}
