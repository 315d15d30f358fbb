//! The HHA encoding that the models take. Each channel is in 1..=255, and 0 marks missing depth.

use multiversion::multiversion;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    geometry::{GroundPlane, Surface},
    types::{RgbImage, Size},
};

/// Added to the angle in degrees, as in the reference implementation.
pub(super) const ANGLE_OFFSET: f32 = 38.0;

/// The ranges, in metres, that are mapped to the channels' 1..=255.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HhaSettings {
    /// Disparity is logarithmic from `near` to `far`, so each level is a constant depth ratio.
    pub near: f32,
    pub far: f32,
    /// Height above the ground is linear from `lowest` to `highest`.
    pub lowest: f32,
    pub highest: f32,
}

impl HhaSettings {
    pub const INDOOR: Self = Self { near: 0.15, far: 60.0, lowest: -0.3, highest: 3.5 };
    pub const OUTDOOR: Self = Self { near: 2.0, far: 150.0, lowest: -1.0, highest: 8.0 };

    pub fn is_valid(&self) -> bool {
        0.0 < self.near && self.near < self.far && self.lowest < self.highest
    }
}

/// Disparity, height and angle for each pixel, not rounded.
pub struct HhaImage {
    pub size: Size,
    pub pixels: Vec<[f32; 3]>,
}

impl HhaImage {
    /// The all-zero encoding of a frame without depth.
    pub fn missing(size: Size) -> Self {
        Self { size, pixels: vec![[0.0; 3]; size.area()] }
    }

    pub fn new(surface: &Surface, ground: &GroundPlane, settings: &HhaSettings) -> Self {
        let mut hha = Self::missing(surface.camera.size);
        let rows = hha.pixels.par_chunks_mut(hha.size.width as usize);
        rows.enumerate().with_min_len(16).for_each(|(row, pixels)| {
            encode_row(surface, ground, settings, row, pixels);
        });
        hha
    }

    /// Disparity is red, height is green, and angle is blue.
    pub fn to_rgb_image(&self) -> RgbImage {
        // Adding 2^23 rounds into the low mantissa bits, several times faster than a cast.
        let to_byte = |level: &f32| (level.clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8;
        let bytes = self.pixels.as_flattened().iter().map(to_byte).collect();
        RgbImage::from_raw(self.size.width, self.size.height, bytes).expect("3 bytes per pixel")
    }
}

/// An image of the scene's shape, for a colour encoder: red is the normal's x, green its angle with
/// gravity, and blue the disparity. Missing depth is black.
pub fn render_surface(surface: &Surface, ground: &GroundPlane, settings: &HhaSettings) -> RgbImage {
    let mut image = HhaImage::new(surface, ground, settings);
    for (pixel, normal) in image.pixels.iter_mut().zip(&surface.normals) {
        let [disparity, _, angle] = *pixel;
        let has_normal = angle > 0.0;
        *pixel = [if has_normal { 128.0 + 127.0 * normal.x } else { 0.0 }, angle, disparity];
    }
    image.to_rgb_image()
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
fn encode_row(
    surface: &Surface,
    ground: &GroundPlane,
    settings: &HhaSettings,
    row: usize,
    pixels: &mut [[f32; 3]],
) {
    let (start, width) = (row * pixels.len(), pixels.len());
    let depth = &surface.depth.as_raw()[start..][..width];
    let normals = &surface.normals[start..][..width];
    let (camera, gravity) = (surface.camera, ground.gravity);
    let to_level = |fraction: f32| 1.0 + 254.0 * fraction.clamp(0.0, 1.0);
    let log_far = settings.far.log2();
    let per_octave = (settings.far / settings.near).log2().recip();
    let (lowest, per_metre) = (settings.lowest, (settings.highest - settings.lowest).recip());
    let first_down = camera.unproject(0.0, row as f32).dot(&gravity);
    let down_step = gravity.x / camera.fx;
    // No branches or calls, so that the loop is vectorised.
    for u in 0..width {
        let (z, [x, y, normal_z]) = (depth[u], normals[u].data.0[0]);
        let height = ground.camera_height - z * (first_down + down_step * u as i32 as f32);
        let angle = acos_degrees(x * gravity.x + y * gravity.y + normal_z * gravity.z);
        let mask_missing = |level: f32| if z == 0.0 { 0.0 } else { level };
        pixels[u] = [
            mask_missing(to_level((log_far - log2(z)) * per_octave)),
            mask_missing(to_level((height - lowest) * per_metre)),
            mask_missing(if angle.is_nan() { 0.0 } else { angle + ANGLE_OFFSET }),
        ];
    }
}

/// Approximation by the atanh series. The error is below 0.00002 for positive `x`.
#[inline(always)]
fn log2(x: f32) -> f32 {
    let exponent = (x.to_bits() >> 23) as i32 - 127;
    let mantissa = f32::from_bits(x.to_bits() & 0x007f_ffff | 0x3f80_0000);
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let series = 1.0 + t * t * (1.0 / 3.0 + t * t * (0.2 + t * t * (1.0 / 7.0)));
    exponent as f32 + 2.0 * std::f32::consts::LOG2_E * t * series
}

/// Fast approximation with an error below 0.004 degrees (Abramowitz and Stegun, 4.4.45).
#[inline(always)]
pub(super) fn acos_degrees(cosine: f32) -> f32 {
    let x = cosine.abs().clamp(0.0, 1.0);
    let acute =
        (1.0 - x).sqrt() * (1.570_728_8 + x * (-0.212_114_4 + x * (0.074_261 - x * 0.018_729_3)));
    if cosine < 0.0 { 180.0 - acute.to_degrees() } else { acute.to_degrees() }
}
