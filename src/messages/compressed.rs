//! `sensor_msgs/CompressedImage` from the `compressed` and `compressedDepth` transports.

use std::io::Cursor;

use image::{ColorType, ImageDecoder, ImageFormat, ImageReader};
use zune_jpeg::{
    JpegDecoder,
    zune_core::{colorspace::ColorSpace, options::DecoderOptions},
};

use super::{DecodeError, PixelBuffer, Result, cdr, image::check_size, rvl};
use crate::{types::Size, util::limits};

/// Colour encodings that the `compressed` transport converts to `mono8` for JPEG, since Humble.
const RAW_COLOUR_PREFIXES: [&str; 5] = ["bayer_", "yuv", "uyvy", "yuyv", "nv"];

impl PixelBuffer<'static> {
    /// `format` is `ENCODING; CODEC compressed TARGET` or `ENCODING; compressedDepth CODEC`. Some
    /// drivers give only the codec, so the codec is detected from the data's magic bytes.
    pub fn from_compressed(message: &[u8]) -> Result<Self> {
        let mut reader = cdr::CdrReader::new(message)?;
        reader.read_header()?;
        let (format, data) = (reader.read_str()?, reader.read_bytes()?);
        let (original, transport) = format.split_once(';').unwrap_or(("", format));
        if transport.contains("compressedDepth") {
            return Self::from_compressed_depth(original, transport, data);
        }
        let mut pixels = Self::from_file(format, data)?;
        // The transport passes its buffer to OpenCV as BGR, whatever the actual channel order.
        let target = transport.split_once("compressed").map(|(_, target)| target.trim());
        let written = target.map(|target| if target.is_empty() { original } else { target });
        let is_converted = target.is_some_and(|target| target.starts_with("mono"));
        let is_raw_colour = RAW_COLOUR_PREFIXES.iter().any(|prefix| original.starts_with(prefix));
        if written.is_some_and(|encoding| encoding.starts_with("rgb")) {
            pixels.encoding = pixels.encoding.replace("rgb", "bgr").into();
        } else if pixels.is_grey() && original.starts_with("bayer_") && !is_converted {
            let bits = pixels.encoding.trim_start_matches("mono");
            let pattern = original.trim_end_matches(char::is_numeric);
            pixels.encoding = format!("{pattern}{bits}").into();
        } else if pixels.is_grey() && is_raw_colour {
            pixels.lost_encoding = Some(original.to_owned());
        } else if (original, &*pixels.encoding) == ("16UC1", "mono16") {
            pixels.encoding = "16UC1".into();
        }
        Ok(pixels)
    }

    fn from_unpadded(size: Size, encoding: &'static str, data: Vec<u8>) -> Self {
        let big_endian = cfg!(target_endian = "big");
        let (encoding, data) = (encoding.into(), data.into());
        let (is_lossy, bit_depth, lost_encoding) = (false, 16, None);
        Self { size, encoding, big_endian, step: 0, data, is_lossy, bit_depth, lost_encoding }
    }

    fn from_file(format: &str, file: &[u8]) -> Result<Self> {
        let codec = match image::guess_format(file) {
            Ok(ImageFormat::Jpeg) => return Self::from_jpeg(file),
            Ok(codec @ (ImageFormat::Png | ImageFormat::Tiff)) => codec,
            _ => return Err(DecodeError::UnknownCodec { format: format.to_owned() }),
        };
        let decoder = ImageReader::with_format(Cursor::new(file), codec).into_decoder();
        let decoder = decoder.map_err(DecodeError::from_codec)?;
        let size = check_size(Size::new(decoder.dimensions().0, decoder.dimensions().1))?;
        let encoding = match decoder.color_type() {
            ColorType::L8 => "mono8",
            ColorType::L16 => "mono16",
            ColorType::Rgb8 => "rgb8",
            ColorType::Rgb16 => "rgb16",
            ColorType::Rgba8 => "rgba8",
            ColorType::Rgba16 => "rgba16",
            other => Err(DecodeError::from_codec(format!("unsupported pixel type {other:?}")))?,
        };
        let mut data = vec![0; decoder.total_bytes() as usize];
        decoder.read_image(&mut data).map_err(DecodeError::from_codec)?;
        Ok(Self::from_unpadded(size, encoding, data))
    }

    /// Decodes in strict mode: a lenient decoder fills missing data with grey, which is segmented.
    fn from_jpeg(file: &[u8]) -> Result<Self> {
        let find_last = |marker: u8| file.windows(2).rposition(|pair| pair == [0xff, marker]);
        let (end_of_image, start_of_scan) = (0xd9, 0xda);
        if find_last(end_of_image) <= find_last(start_of_scan) {
            return Err(DecodeError::from_codec("the JPEG is truncated"));
        }
        let max_side = u16::MAX.into();
        let options = DecoderOptions::default().set_strict_mode(true);
        let options = options.set_max_width(max_side).set_max_height(max_side);
        let mut decoder = JpegDecoder::new_with_options(Cursor::new(file), options);
        decoder.decode_headers().map_err(DecodeError::from_codec)?;
        let (width, height) = decoder.dimensions().unwrap_or_default();
        let size = check_size(Size::new(width as u32, height as u32))?;
        let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
        let (space, encoding) =
            if is_grey { (ColorSpace::Luma, "mono8") } else { (ColorSpace::RGB, "rgb8") };
        decoder.set_options(options.jpeg_set_out_colorspace(space));
        let data = decoder.decode().map_err(DecodeError::from_codec)?;
        Ok(Self { is_lossy: true, ..Self::from_unpadded(size, encoding, data) })
    }

    /// `data` starts with a 12-byte header containing A and B of `depth = A / (value - B)` for
    /// 32FC1. For 16UC1, the header is uninitialised memory.
    fn from_compressed_depth(original: &str, transport: &str, data: &[u8]) -> Result<Self> {
        let truncated = DecodeError::Truncated { needed: 12, found: data.len() };
        let (header, payload) = data.split_first_chunk::<12>().ok_or(truncated)?;
        let mut pixels = if transport.contains("rvl") {
            let (size, values) = rvl::decode(payload)?;
            Self::from_unpadded(size, "mono16", bytemuck::cast_slice(&values).to_vec())
        } else {
            Self::from_file(transport, payload)?
        };
        match (original, &*pixels.encoding) {
            ("16UC1" | "mono16", "mono16") => pixels.encoding = "16UC1".into(),
            ("32FC1", "mono16") => {
                let [_, a, b]: [f32; 3] = bytemuck::cast(*header);
                let metres = |&bytes| match u16::from_ne_bytes(bytes) {
                    0 => f32::NAN,
                    value => a / (f32::from(value) - b),
                };
                let values = pixels.data.as_chunks().0.iter().map(metres);
                let data = values.flat_map(f32::to_ne_bytes).collect();
                pixels = Self::from_unpadded(pixels.size, "32FC1", data);
            }
            (_, found) => {
                let found = format!("{original} as {found}");
                return Err(DecodeError::Encoding { found, expected: "16UC1 or 32FC1 in 16 bits" });
            }
        }
        Ok(pixels)
    }
}

const _: () = assert!(limits::MAX_IMAGE_PIXELS * 8 <= limits::MAX_MESSAGE_BYTES, "rgba16 must fit");
