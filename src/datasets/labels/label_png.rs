//! Decodes a label PNG without converting its pixels: ids, palette indices or colours.

use std::io::Cursor;

use anyhow::{Context, Result};
use image::{ImageBuffer, Luma, RgbaImage};
use png::{BitDepth, ColorType};

use crate::util::files;

pub type IdImage = ImageBuffer<Luma<u16>, Vec<u16>>;

pub enum LabelPng {
    Ids(IdImage),
    /// Palette indices, and the corresponding colour image.
    Palette(IdImage, RgbaImage),
    Colours(RgbaImage),
}

impl LabelPng {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
        files::check_image_size(reader.info().width, reader.info().height)?;
        let colours = || anyhow::Ok(image::load_from_memory(bytes)?.into_rgba8());
        let (colour, depth) = reader.output_color_type();
        if !matches!(colour, ColorType::Grayscale | ColorType::Indexed) {
            return colours().map(Self::Colours);
        }

        // The `image` crate would expand palette indices to colours and scale 1-bit grey to 255.
        let length = reader.output_buffer_size().filter(|&length| length <= 1 << 29);
        let mut rows = vec![0; length.context("the decoded image is too large")?];
        let frame = reader.next_frame(&mut rows)?;
        let bits = depth as usize;
        let ids = IdImage::from_fn(frame.width, frame.height, |x, y| {
            let bit = x as usize * bits;
            let bytes = &rows[y as usize * frame.line_size + bit / 8..];
            Luma([match depth {
                BitDepth::Sixteen => u16::from_be_bytes([bytes[0], bytes[1]]),
                _ => ((bytes[0] << (bit % 8)) >> (8 - bits)).into(),
            }])
        });
        let has_palette = colour == ColorType::Indexed;
        Ok(if has_palette { Self::Palette(ids, colours()?) } else { Self::Ids(ids) })
    }
}
