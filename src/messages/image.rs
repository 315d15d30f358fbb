//! `sensor_msgs/Image`, and the pixel buffer shared by raw and compressed images.

use std::borrow::Cow;

use image::{GrayImage, ImageBuffer, Pixel};

use super::{DecodeError, DecodeError::Lossy, Result, cdr};
use crate::types::{Depth, Header, Mask, RgbImage, Size, decode_depth_u16, sanitize_depth};

pub struct PixelBuffer<'a> {
    pub size: Size,
    /// An encoding name from `sensor_msgs/image_encodings`.
    pub encoding: Cow<'a, str>,
    pub(super) big_endian: bool,
    pub(super) step: usize,
    pub(super) data: Cow<'a, [u8]>,
    /// Whether the pixels were decoded from JPEG.
    pub(super) is_lossy: bool,
    /// The number of low-order bits in use in each 16-bit colour value.
    pub bit_depth: u32,
    /// The camera's colour encoding, if its transport has converted the image to greyscale.
    pub(super) lost_encoding: Option<String>,
}

/// Metres per depth unit, for integer and for floating-point encodings.
#[derive(Clone, Copy, Debug)]
pub struct DepthScales {
    pub integer: f32,
    pub float: f32,
}

pub(super) fn check_size(size: Size) -> Result<Size> {
    match size.area() {
        0 => Err(DecodeError::EmptyImage { size }),
        _ if !size.is_within_image_limits() => Err(DecodeError::ImageTooLarge { size }),
        _ => Ok(size),
    }
}

impl<'a> PixelBuffer<'a> {
    pub fn from_raw(message: &'a [u8]) -> Result<Self> {
        let mut reader = cdr::CdrReader::new(message)?;
        reader.read_header()?;
        let (height, width) = (reader.read_u32()?, reader.read_u32()?);
        Ok(Self {
            size: check_size(Size::new(width, height))?,
            encoding: reader.read_str()?.into(),
            big_endian: reader.read_u8()? != 0,
            step: reader.read_u32()? as usize,
            data: reader.read_bytes()?.into(),
            is_lossy: false,
            bit_depth: 16,
            lost_encoding: None,
        })
    }

    pub(super) fn build_size_error(&self) -> DecodeError {
        let (encoding, found) = (self.encoding.to_string(), self.data.len());
        DecodeError::DataSizeMismatch { size: self.size, encoding, step: self.step, found }
    }

    /// Iterates over the first `length` bytes of each row, excluding row padding.
    pub(super) fn iter_rows(&self, length: usize) -> Result<impl Iterator<Item = &[u8]>> {
        let height = self.size.height as usize;
        // Some simulators leave the step at 0.
        let step = if self.step == 0 { self.data.len() / height } else { self.step };
        if step < length || self.data.len() / step < height {
            return Err(self.build_size_error());
        }
        Ok(self.data.chunks_exact(step).take(height).map(move |row| &row[..length]))
    }

    /// Maps each `N`-byte input pixel to a `C`-channel output pixel.
    pub(super) fn map_pixels<const N: usize, const C: usize, P: Pixel>(
        &self,
        convert: impl Fn([u8; N]) -> [P::Subpixel; C],
    ) -> Result<ImageBuffer<P, Vec<P::Subpixel>>> {
        let width = self.size.width as usize;
        let rows = self.iter_rows(width * N)?;
        let mut image = ImageBuffer::<P, _>::new(self.size.width, self.size.height);
        for (row, bytes) in image.as_chunks_mut::<C>().0.chunks_exact_mut(width).zip(rows) {
            for (pixel, &bytes) in row.iter_mut().zip(bytes.as_chunks::<N>().0) {
                *pixel = convert(bytes);
            }
        }
        Ok(image)
    }

    pub(super) fn read_u16(&self, bytes: [u8; 2]) -> u16 {
        u16::from_le_bytes(self.to_little_endian(bytes))
    }

    fn to_little_endian<const N: usize>(&self, mut bytes: [u8; N]) -> [u8; N] {
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }

    pub(super) fn reject_encoding<T>(&self, expected: &'static str) -> Result<T> {
        Err(DecodeError::Encoding { found: self.encoding.to_string(), expected })
    }

    pub fn is_float_depth(&self) -> bool {
        matches!(&*self.encoding, "32FC1" | "64FC1")
    }

    pub fn has_depth_encoding(&self) -> bool {
        self.is_float_depth() || matches!(&*self.encoding, "16UC1" | "mono16")
    }

    pub fn is_grey(&self) -> bool {
        matches!(&*self.encoding, "mono8" | "8UC1" | "mono16")
    }

    pub fn to_depth(&self, scales: DepthScales) -> Result<Depth> {
        let from_u16 = |bytes| [decode_depth_u16(self.read_u16(bytes), scales.integer)];
        let scale = |units: f32| [sanitize_depth(units * scales.float)];
        let from_f32 = |bytes| scale(f32::from_le_bytes(self.to_little_endian(bytes)));
        let from_f64 = |bytes| scale(f64::from_le_bytes(self.to_little_endian(bytes)) as f32);
        match &*self.encoding {
            _ if self.is_lossy => Err(Lossy { data: "depth", codec: "compressedDepth" }),
            "16UC1" | "mono16" => self.map_pixels(from_u16),
            "32FC1" => self.map_pixels(from_f32),
            "64FC1" => self.map_pixels(from_f64),
            _ => self.reject_encoding(
                "depth as 16UC1, mono16 or 32FC1; an 8-bit depth visualization has no metric scale",
            ),
        }
    }

    pub fn to_mask(&self) -> Result<Mask> {
        match &*self.encoding {
            _ if self.is_lossy => Err(Lossy { data: "class ids", codec: "PNG" }),
            "mono8" | "8UC1" => self.map_pixels(|id: [u8; 1]| id),
            _ => self.reject_encoding("class ids as mono8"),
        }
    }
}

pub(super) fn encode_image(
    header: &Header,
    size: Size,
    encoding: &str,
    step: u32,
    data: &[u8],
) -> Vec<u8> {
    let mut message = cdr::CdrWriter::new(header);
    message.write_u32(size.height).write_u32(size.width).write_str(encoding).write_le_bytes([0]);
    message.write_u32(step).write_bytes(data);
    message.finish()
}

pub fn encode_colour(header: &Header, image: &RgbImage) -> Vec<u8> {
    encode_image(header, Size::from_image(image), "rgb8", 3 * image.width(), image)
}

pub fn encode_mono(header: &Header, image: &GrayImage) -> Vec<u8> {
    encode_image(header, Size::from_image(image), "mono8", image.width(), image)
}

/// Encodes as 16UC1 millimetres. Out-of-range depth saturates to 65535, which means invalid.
pub fn encode_depth(header: &Header, depth: &Depth) -> Vec<u8> {
    let millimetres = depth.iter().flat_map(|metres| ((metres * 1e3).round() as u16).to_le_bytes());
    let (size, data) = (Size::from_image(depth), millimetres.collect::<Vec<_>>());
    encode_image(header, size, "16UC1", 2 * size.width, &data)
}

/// Run-length encodes for Autoware's `runLengthDecoder`: row-major (u8 id, i32 count) pairs.
pub fn encode_rle_mask(header: &Header, mask: &Mask) -> Vec<u8> {
    let record = |run: &[u8]| [run[0]].into_iter().chain((run.len() as i32).to_ne_bytes());
    let runs: Vec<u8> = mask.chunk_by(|a, b| a == b).flat_map(record).collect();
    encode_image(header, Size::from_image(mask), "mono8", mask.width(), &runs)
}
