//! Converts every `sensor_msgs` colour encoding to 8-bit RGB.

use image::{GrayImage, ImageBuffer, Luma, Pixel, Rgb};
use opencv::imgproc;

use super::{DecodeError, PixelBuffer, Result, yuv::YuvMatrix};
use crate::types::{RgbImage, as_mat, as_mat_mut};

const COLOUR_ENCODINGS: &str =
    "rgb, bgr, rgba, bgra, mono or bayer_* in 8 or 16 bits, or uyvy, yuyv, nv12, nv21 or nv24";

impl PixelBuffer<'_> {
    pub fn to_rgb(&self) -> Result<RgbImage> {
        let word = |low, high| self.read_u16([low, high]);
        let words = |[a, b, c, d, e, f]: [u8; 6]| [word(a, b), word(c, d), word(e, f)];
        let without_alpha = |[colours @ .., _, _]: [u8; 8]| words(colours);
        let reversed = |[b, g, r]: [u16; 3]| [r, g, b];
        let rgb16 = match &*self.encoding {
            "rgb8" => return self.map_pixels(|rgb: [u8; 3]| rgb),
            "bgr8" | "8UC3" => return self.map_pixels(|[b, g, r]| [r, g, b]),
            "rgba8" => return self.map_pixels(|[r, g, b, _]| [r, g, b]),
            "bgra8" | "8UC4" => return self.map_pixels(|[b, g, r, _]| [r, g, b]),
            "mono8" | "8UC1" => return self.map_pixels(|[grey]| [grey; 3]),
            "rgb16" => self.map_pixels(words),
            "bgr16" | "16UC3" => self.map_pixels(|bytes| reversed(words(bytes))),
            "rgba16" => self.map_pixels(without_alpha),
            "bgra16" | "16UC4" => self.map_pixels(|bytes| reversed(without_alpha(bytes))),
            "mono16" | "16UC1" => self.map_pixels(|[a, b]| [word(a, b); 3]),
            "yuv422" | "uyvy" => return self.decode_packed_yuv(|[u, y0, v, y1]| [y0, u, y1, v]),
            "yuv422_yuy2" | "yuyv" => return self.decode_packed_yuv(|yuyv| yuyv),
            name if name.starts_with("nv12") => return self.decode_planar_yuv(2, [0, 1]),
            "nv21" => return self.decode_planar_yuv(2, [1, 0]),
            "nv24" => return self.decode_planar_yuv(1, [0, 1]),
            _ => return self.demosaic(),
        };
        Ok(convert_to_8bit::<Rgb<u16>, _>(&rgb16?, self.bit_depth))
    }

    /// Describes the colour information that is missing from the message, if any.
    pub fn get_colour_warning(&self) -> Option<String> {
        let encoding = &*self.encoding;
        if matches!(encoding, "8UC3" | "8UC4" | "16UC3" | "16UC4") {
            return Some(format!(
                "the encoding {encoding} has no channel order, so it is read as BGR, OpenCV's \
                 order: set the publisher's encoding, such as bgr8 or rgb8"
            ));
        }
        self.lost_encoding.as_ref().map(|original| format!(
            "the compressed transport has converted {original} to greyscale, which is segmented \
             less accurately: use the raw topic, or convert to rgb8 before compressing"
        ))
    }

    /// Evenly spaced colour values, excluding alpha. `None` unless the encoding has 16 bits.
    pub fn sample_16bit_values(&self, sample_count: usize) -> Option<Vec<u16>> {
        let channel_count = match &*self.encoding {
            "mono16" | "16UC1" => 1,
            "rgb16" | "bgr16" | "16UC3" => 3,
            "rgba16" | "bgra16" | "16UC4" => 4,
            name if name.starts_with("bayer_") && name.ends_with("16") => 1,
            _ => return None,
        };
        // An odd stride visits every cell of a Bayer pattern.
        let stride = (self.size.area() / sample_count).isqrt() | 1;
        let rows = self.iter_rows(self.size.width as usize * channel_count * 2).ok()?;
        let pixels = rows
            .step_by(stride)
            .flat_map(|row| row.chunks_exact(channel_count * 2).step_by(stride));
        let values = pixels.flat_map(|pixel| pixel.as_chunks().0.iter().take(3));
        Some(values.map(|&bytes| self.read_u16(bytes)).collect())
    }

    /// OpenCV names Bayer patterns by the second row and column, so ROS's `rggb` is `BayerBG`.
    fn demosaic(&self) -> Result<RgbImage> {
        let pattern =
            self.encoding.strip_prefix("bayer_").and_then(|rest| rest.split_at_checked(4));
        let code = match pattern {
            Some(("rggb", "8" | "16")) => imgproc::COLOR_BayerBG2RGB,
            Some(("bggr", "8" | "16")) => imgproc::COLOR_BayerRG2RGB,
            Some(("gbrg", "8" | "16")) => imgproc::COLOR_BayerGR2RGB,
            Some(("grbg", "8" | "16")) => imgproc::COLOR_BayerGB2RGB,
            _ => return self.reject_encoding(COLOUR_ENCODINGS),
        };
        let mosaic: GrayImage = if self.encoding.ends_with("16") {
            let values = self.map_pixels(|bytes| [self.read_u16(bytes)])?;
            convert_to_8bit::<Luma<u16>, _>(&values, self.bit_depth)
        } else {
            self.map_pixels(|value: [u8; 1]| value)?
        };
        let mut colour = RgbImage::new(self.size.width, self.size.height);
        let source = as_mat(&mosaic).map_err(DecodeError::from_codec)?;
        let mut target = as_mat_mut(&mut colour).map_err(DecodeError::from_codec)?;
        imgproc::cvt_color_def(&source, &mut target, code).map_err(DecodeError::from_codec)?;
        Ok(colour)
    }

    /// Decodes YUV 4:2:2. `reorder` maps the four bytes of a pixel pair to Y0, U, Y1, V.
    fn decode_packed_yuv(&self, reorder: impl Fn([u8; 4]) -> [u8; 4]) -> Result<RgbImage> {
        let width = self.size.width as usize;
        let rows = self.iter_rows(width.div_ceil(2) * 4)?;
        let yuv_to_rgb = YuvMatrix::default().build_converter();
        let mut colour = RgbImage::new(self.size.width, self.size.height);
        for (row, bytes) in colour.as_chunks_mut::<3>().0.chunks_exact_mut(width).zip(rows) {
            for (pair, &bytes) in row.chunks_mut(2).zip(bytes.as_chunks::<4>().0) {
                let [y0, u, y1, v] = reorder(bytes);
                pair.iter_mut().zip([y0, y1]).for_each(|(pixel, y)| *pixel = yuv_to_rgb(y, u, v));
            }
        }
        Ok(colour)
    }

    /// Decodes a Y plane, then interleaved U and V for each `block_size` x `block_size` block.
    fn decode_planar_yuv(&self, block_size: usize, [u, v]: [usize; 2]) -> Result<RgbImage> {
        let (width, height) = (self.size.width as usize, self.size.height as usize);
        let chroma_step = |step: usize| step.div_ceil(block_size) * 2;
        let length = |step: usize| step * height + chroma_step(step) * height.div_ceil(block_size);
        let fits = |&step: &usize| step >= width && length(step) <= self.data.len();
        // Some drivers include both planes in `step`, so fall back to the width.
        let step =
            [self.step, width].into_iter().find(fits).ok_or_else(|| self.build_size_error())?;
        let yuv_to_rgb = YuvMatrix::from_encoding(&self.encoding).build_converter();
        let (luma, chroma) = self.data.split_at(step * height);
        Ok(RgbImage::from_fn(self.size.width, self.size.height, |x, y| {
            let (x, y) = (x as usize, y as usize);
            let pair = &chroma[y / block_size * chroma_step(step) + x / block_size * 2..];
            Rgb(yuv_to_rgb(luma[y * step + x], pair[u], pair[v]))
        }))
    }
}

/// Keeps the 8 most significant of `bit_depth` bits. Larger values saturate.
fn convert_to_8bit<Pixel16: Pixel<Subpixel = u16>, Pixel8: Pixel<Subpixel = u8>>(
    image: &ImageBuffer<Pixel16, Vec<u16>>,
    bit_depth: u32,
) -> ImageBuffer<Pixel8, Vec<u8>> {
    let values = image.iter().map(|value| (value >> (bit_depth - 8)).min(255) as u8).collect();
    ImageBuffer::from_raw(image.width(), image.height(), values).expect("same channel count")
}
