//! Codecs for serialized ROS messages. Live topics and bags carry the same CDR and share them.

mod camera_info;
mod cdr;
mod colour;
mod compressed;
mod image;
mod label_info;
mod points;
mod pose;
pub mod ros1;
mod rvl;
mod schema;
pub mod topic;
pub mod video;
mod yuv;

pub use self::{
    camera_info::{decode_camera_info, encode_camera_info, encode_pinhole_camera},
    image::{DepthScales, PixelBuffer, encode_colour, encode_depth, encode_mono, encode_rle_mask},
    label_info::{decode_class_names, encode_classes},
    points::encode_points,
    pose::{
        ImuMessage, StampedTransform, decode_imu, decode_transform, decode_transforms, parse_pose,
    },
    schema::MessageType,
    topic::Topic,
};
use crate::{
    types::{Header, Size},
    util::limits::{MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE, MAX_MESSAGE_BYTES},
};

type Result<T> = std::result::Result<T, DecodeError>;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the message is not CDR: it starts with {start:02x?}")]
    NotCdr { start: [u8; 2] },
    #[error("the message is truncated: {needed} bytes are needed, but it has {found}")]
    Truncated { needed: usize, found: usize },
    #[error("the message contains a string that is not UTF-8")]
    InvalidUtf8(#[from] std::str::Utf8Error),
    #[error("the encoding is '{found}', but expected {expected}")]
    Encoding { found: String, expected: &'static str },
    #[error("the image is empty ({size})")]
    EmptyImage { size: Size },
    #[error("a {size} {encoding} image with step {step} does not fit its {found} bytes of data")]
    DataSizeMismatch { size: Size, encoding: String, step: usize, found: usize },
    #[error(
        "the image is {size}, which exceeds the limit of {MAX_IMAGE_PIXELS} pixels or \
         {MAX_IMAGE_SIDE} per side"
    )]
    ImageTooLarge { size: Size },
    #[error("the message has {found} bytes, which exceeds the limit of {MAX_MESSAGE_BYTES}")]
    MessageTooLarge { found: usize },
    #[error("JPEG and video are 8-bit and lossy, so they cannot carry {data}: use {codec}")]
    Lossy { data: &'static str, codec: &'static str },
    #[error(
        "the format is '{format}', and the data is not JPEG, PNG or TIFF: use the raw, compressed \
         or compressedDepth transport, or H.264 or H.265 for colour"
    )]
    UnknownCodec { format: String },
    #[error("the video format is '{format}', but expected H.264 or H.265")]
    UnknownVideoCodec { format: String },
    #[error("the video has had no keyframe with parameter sets (SPS and PPS) to start decoding at")]
    NoKeyframe,
    #[error(
        "a video packet was lost or corrupt, so images are dropped until the next keyframe: use \
         reliable QoS, or a shorter keyframe interval"
    )]
    VideoPacketLost,
    #[error("cannot decode the image: {cause}")]
    Codec { cause: String },
}

impl DecodeError {
    fn from_codec(cause: impl ToString) -> Self {
        Self::Codec { cause: cause.to_string().trim().to_owned() }
    }
}

/// Decodes the leading `std_msgs/Header` of a stamped message.
pub fn decode_header(message: &[u8]) -> Result<Header> {
    cdr::CdrReader::new(message)?.read_header()
}

/// Encodes a `geometry_msgs/Vector3Stamped`.
pub fn encode_vector(header: &Header, vector: [f32; 3]) -> Vec<u8> {
    let mut message = cdr::CdrWriter::new(header);
    message.write_f64s(&vector.map(f64::from));
    message.finish()
}
