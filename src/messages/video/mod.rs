//! H.264 and H.265 streams, with one Annex B access unit in each message.

mod classifier;
mod decoder;
mod nal;
mod picture_number;
mod stream;

pub use self::{
    classifier::{PacketClassifier, PacketKind, PictureContext},
    decoder::{Picture, PictureDecoder},
    stream::{MAX_PENDING_PACKETS, VideoStream},
};
use super::{DecodeError, MessageType, Result, Topic, cdr::CdrReader};
use crate::types::Header;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoCodec {
    H264,
    H265,
}

impl VideoCodec {
    /// `format` names the codec or an encoder, such as `H.264`, `libx265` or `hevc_nvenc;nv12`.
    fn from_format(format: &str) -> Option<Self> {
        let format = format.to_lowercase();
        let has_any = |names: [&str; 2]| names.iter().any(|name| format.contains(name));
        let h264 = has_any(["264", "avc"]).then_some(Self::H264);
        h264.or(has_any(["265", "hevc"]).then_some(Self::H265))
    }
}

pub struct VideoPacket<'a> {
    pub header: Header,
    pub codec: VideoCodec,
    pub data: &'a [u8],
}

impl<'a> VideoPacket<'a> {
    /// Returns `None` if `message` is not video.
    pub fn parse(topic: &Topic, message: &'a [u8]) -> Result<Option<Self>> {
        use MessageType::{CompressedImage, CompressedVideo, FfmpegPacket};
        let Some(kind @ (CompressedImage | CompressedVideo | FfmpegPacket)) =
            topic.supported_type()
        else {
            return Ok(None);
        };
        let mut reader = CdrReader::new(message)?;
        // `CompressedVideo` starts with a stamp and a frame id, which have a header's layout.
        let header = reader.read_header()?;
        let (format, data) = match kind {
            CompressedImage => (reader.read_str()?, reader.read_bytes()?),
            CompressedVideo => {
                let data = reader.read_bytes()?;
                (reader.read_str()?, data)
            }
            _ => {
                let (_width, _height) = (reader.read_u32()?, reader.read_u32()?);
                let encoding = reader.read_str()?;
                let _pts = reader.read_f64s::<1>()?;
                let (_flags, _is_bigendian) = (reader.read_u8()?, reader.read_u8()?);
                (encoding, reader.read_bytes()?)
            }
        };
        match VideoCodec::from_format(format) {
            None if kind == CompressedImage => Ok(None),
            None => Err(DecodeError::UnknownVideoCodec { format: format.to_owned() }),
            Some(_) if !data.is_empty() && !nal::has_start_code(data) => {
                Err(DecodeError::from_codec(format!(
                    "the format is '{format}', but the data has no Annex B start code"
                )))
            }
            Some(codec) => Ok(Some(Self { header, codec, data })),
        }
    }
}
