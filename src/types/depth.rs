//! Depth images, and their conversion to metres.

use std::path::Path;

use anyhow::{Result, bail};

use crate::util::files;

/// Distance along the optical axis, in metres. 0 marks a missing value; all values are finite.
pub type Depth = image::ImageBuffer<image::Luma<f32>, Vec<f32>>;

/// Maps an invalid depth to 0 (missing): NaN, under 1 mm, or over 100 km. Some drivers use
/// `f32::MAX` for "no return", which would overflow later computations.
pub fn sanitize_depth(metres: f32) -> f32 {
    if (1e-3..=1e5).contains(&metres) { metres } else { 0.0 }
}

/// Converts a 16-bit depth to metres. Drivers use both 0 and 65535 for a missing value.
pub fn decode_depth_u16(units: u16, metres_per_unit: f32) -> f32 {
    if units == u16::MAX { 0.0 } else { f32::from(units) * metres_per_unit }
}

pub fn read_depth(path: &Path, metres_per_unit: f32) -> Result<Depth> {
    let image = files::read_image(path)?;
    let Some(units) = image.as_luma16() else {
        bail!("{} is {:?}, but depth must be 16-bit greyscale", path.display(), image.color());
    };
    let metres = units.iter().map(|&units| decode_depth_u16(units, metres_per_unit)).collect();
    Ok(Depth::from_raw(units.width(), units.height(), metres).expect("one value per pixel"))
}
