//! Decodes pictures with libavcodec, and converts them to `sensor_msgs/Image` messages.

use std::sync::{Arc, Once};

use ffmpeg_next::{self as ffmpeg, codec, color, format::Pixel, frame, software::scaling};

use super::{
    PictureContext, VideoCodec,
    nal::{self, NalKind},
};
use crate::{
    messages::{
        DecodeError, Result,
        image::{check_size, encode_image},
        yuv::YuvMatrix,
    },
    types::{Header, Size},
    util::limits::MAX_IMAGE_PIXELS,
};

pub struct PictureDecoder {
    decoder: codec::decoder::Opened,
    /// The parameter sets that `decoder` has received.
    parameter_sets: Option<Arc<[u8]>>,
}

pub struct Picture {
    /// The index with which its packet was passed to the decoder.
    pub packet_index: usize,
    frame: frame::Video,
}

impl PictureDecoder {
    pub fn new(codec: VideoCodec) -> Result<Self> {
        static INITIALIZATION: Once = Once::new();
        INITIALIZATION.call_once(|| {
            // Loads the text of each error. libavcodec would otherwise print it for every packet.
            ffmpeg::error::register_all();
            ffmpeg::log::set_level(ffmpeg::log::Level::Quiet);
        });
        let mut options = ffmpeg::Dictionary::new();
        options.set("max_pixels", &MAX_IMAGE_PIXELS.to_string());
        let id = match codec {
            VideoCodec::H264 => codec::Id::H264,
            VideoCodec::H265 => {
                // Unlike the H.264 decoder, this one does not flag the pictures that it conceals.
                options.set("err_detect", "explode");
                codec::Id::HEVC
            }
        };
        let decoder = codec::Context::new().decoder().open_as_with(id, options);
        Ok(Self { decoder: decoder.map_err(DecodeError::from_codec)?, parameter_sets: None })
    }

    /// Returns the pictures that are complete, in display order. B-frames delay them.
    pub fn decode_packet(
        &mut self,
        packet_index: usize,
        context: &PictureContext,
        data: &[u8],
    ) -> Result<Vec<Picture>> {
        let previous = self.parameter_sets.replace(context.parameter_sets.clone());
        let is_current = previous.as_ref() == Some(&context.parameter_sets);
        let mut bytes = if is_current { Vec::new() } else { context.parameter_sets.to_vec() };
        for unit in nal::split_units(context.codec, data) {
            if unit.kind != NalKind::Supplemental {
                bytes.extend(nal::START_CODE.iter().chain(unit.bytes));
            }
        }
        if bytes.is_empty() {
            return Ok(Vec::new());
        }
        let mut packet = ffmpeg::Packet::copy(&bytes);
        packet.set_pts(Some(packet_index as i64));
        self.decoder.send_packet(&packet).map_err(DecodeError::from_codec)?;
        self.receive_pictures()
    }

    /// Returns the delayed pictures. The decoder accepts no further packets.
    pub fn flush(&mut self) -> Result<Vec<Picture>> {
        self.decoder.send_eof().map_err(DecodeError::from_codec)?;
        self.receive_pictures()
    }

    fn receive_pictures(&mut self) -> Result<Vec<Picture>> {
        let mut pictures = Vec::new();
        loop {
            let mut frame = frame::Video::empty();
            match self.decoder.receive_frame(&mut frame) {
                Ok(()) if frame.is_corrupt() || frame.has_decode_errors() => {
                    return Err(DecodeError::from_codec("a video packet is corrupt"));
                }
                Ok(()) => {
                    let packet_index = frame.pts().and_then(|pts| pts.try_into().ok());
                    pictures
                        .extend(packet_index.map(|packet_index| Picture { packet_index, frame }));
                }
                Err(ffmpeg::Error::Eof | ffmpeg::Error::Other { errno: libc::EAGAIN }) => {
                    return Ok(pictures);
                }
                Err(error) => return Err(DecodeError::from_codec(error)),
            }
        }
    }
}

impl Picture {
    /// Encodes as NV12, so that only the pictures that are segmented are converted to RGB.
    pub fn encode_message(&self, header: &Header) -> Result<Vec<u8>> {
        let Self { frame, .. } = self;
        let size = check_size(Size::new(frame.width(), frame.height()))?;
        let (Size { width, height }, format) = (size, frame.format());
        let (flags, mut nv12) = (scaling::Flags::BILINEAR, frame::Video::empty());
        scaling::Context::get(format, width, height, Pixel::NV12, width, height, flags)
            .and_then(|mut scaler| scaler.run(frame, &mut nv12))
            .map_err(DecodeError::from_codec)?;

        let step = width.next_multiple_of(2) as usize;
        let mut data = Vec::with_capacity(step * height as usize * 2);
        for (plane, row_count) in [(0, height), (1, height.div_ceil(2))] {
            let rows = nv12.data(plane).chunks(nv12.stride(plane)).take(row_count as usize);
            rows.for_each(|row| data.extend_from_slice(&row[..step]));
        }
        // libswscale keeps the matrix of YUV input, and its range unless the format is `yuvj`.
        let name = format.descriptor().map_or("", |descriptor| descriptor.name());
        let matrix = YuvMatrix {
            is_bt709: frame.color_space() == color::Space::BT709,
            is_full_range: frame.color_range() == color::Range::JPEG && name.starts_with("yuv4"),
        };
        Ok(encode_image(header, size, &matrix.to_nv12_encoding(), step as u32, &data))
    }
}
