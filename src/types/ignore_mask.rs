//! The pixels of a camera's image that show the robot itself.

use std::{path::Path, sync::Arc};

use anyhow::{Result, ensure};

use super::{Image, Mask, MatPixel, Size, resize_nearest};
use crate::util::files;

/// Aligned with the image as the camera publishes it, at any resolution.
#[derive(Clone, Debug)]
pub struct IgnoreMask(Arc<Mask>);

impl IgnoreMask {
    /// Ignores the pixels above half of the image's maximum, so that 1 and 255 both mark the robot,
    /// and JPEG artefacts do not.
    pub fn read(path: &Path) -> Result<Self> {
        let levels = files::read_image(path)?.into_luma16();
        let threshold = levels.iter().max().map_or(0, |maximum| maximum / 2);
        let to_flag = |x, y| [u8::from(levels[(x, y)][0] > threshold)].into();
        let flags = Mask::from_fn(levels.width(), levels.height(), to_flag);
        ensure!(
            flags.contains(&0) && flags.contains(&1),
            "{} must be white on the robot and black elsewhere, but is all {}",
            path.display(),
            if flags.contains(&1) { "white" } else { "black" }
        );
        Ok(Self(flags.into()))
    }

    /// Non-zero at ignored pixels.
    pub fn as_image(&self) -> &Mask {
        &self.0
    }

    /// `image` covers the same field of view, at any resolution.
    pub fn fill_ignored<P: MatPixel>(&self, image: &mut Image<P>, fill_value: P) {
        let flags = resize_nearest(&self.0, Size::from_image(image));
        let ignored = image.pixels_mut().zip(flags.iter()).filter(|(_, flag)| **flag != 0);
        ignored.for_each(|(pixel, _)| *pixel = fill_value);
    }
}
