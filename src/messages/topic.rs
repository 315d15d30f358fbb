//! Topic descriptors, and the nodes' default topic names, which imported bags also use.

use serde::Serialize;

use super::{DecodeError, MessageType, PixelBuffer};

pub const COLOUR: &str = "rgb/image_rect_color";
pub const CAMERA_INFO: &str = "rgb/camera_info";
pub const DEPTH: &str = "depth_registered/image_rect";
pub const DEPTH_INFO: &str = "depth_registered/camera_info";

pub const LEFT: &str = "left/image_rect_color";
pub const LEFT_INFO: &str = "left/camera_info";
pub const RIGHT: &str = "right/image_rect_color";
pub const RIGHT_INFO: &str = "right/camera_info";

pub const IMU: &str = "imu/data";
pub const TF: &str = "/tf";
pub const TF_STATIC: &str = "/tf_static";
pub const CLOCK: &str = "/clock";
pub const DIAGNOSTICS: &str = "/diagnostics";

pub const MASK: &str = "semantic/mask";
pub const CONFIDENCE: &str = "semantic/confidence";
pub const OVERLAY: &str = "semantic/overlay";
pub const HHA: &str = "semantic/hha";
pub const POINTS: &str = "semantic/points";
pub const MASK_INFO: &str = "semantic/camera_info";
pub const BINARY_MASK: &str = "semantic/binary_mask";
pub const AUTOWARE_MASK: &str = "semantic/autoware_mask";
pub const LABEL_INFO: &str = "semantic/label_info";
pub const STATS: &str = "semantic/stats";
pub const FORECAST: &str = "semantic/forecast/";
pub const FORECAST_MASK: &str = "semantic/forecast/mask";
pub const FORECAST_CONFIDENCE: &str = "semantic/forecast/confidence";
pub const FORECAST_OVERLAY: &str = "semantic/forecast/overlay";

pub const GROUND_TRUTH_MASK: &str = "ground_truth/mask";
pub const GROUND_TRUTH_LABEL_INFO: &str = "ground_truth/label_info";
pub const GROUND_TRUTH_GRAVITY: &str = "ground_truth/gravity";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Topic {
    pub name: String,
    #[serde(rename = "type")]
    pub message_type: String,
    /// False for other serializations, such as a ROS 1 type that cannot be converted.
    #[serde(skip)]
    pub is_cdr: bool,
}

impl Topic {
    pub fn new(name: impl Into<String>, message_type: MessageType) -> Self {
        Self { name: name.into(), message_type: message_type.name().into(), is_cdr: true }
    }

    /// `None` for an unsupported message type or serialization.
    pub fn supported_type(&self) -> Option<MessageType> {
        MessageType::from_name(&self.message_type).filter(|_| self.is_cdr)
    }

    /// Returns [`TF`] or [`TF_STATIC`] if this is that topic, in any namespace.
    pub fn as_tf(&self) -> Option<&'static str> {
        let last_segment = self.name.rsplit('/').next()?;
        let name = [TF, TF_STATIC].into_iter().find(|name| name[1..] == *last_segment);
        name.filter(|_| self.supported_type() == Some(MessageType::Transforms))
    }

    pub fn has_images(&self) -> bool {
        use MessageType::{CompressedImage, CompressedVideo, FfmpegPacket, Image};
        matches!(
            self.supported_type(),
            Some(Image | CompressedImage | CompressedVideo | FfmpegPacket)
        )
    }

    /// Decodes a self-contained image. Video needs the state in [`super::video`].
    pub fn decode_pixels<'a>(&self, message: &'a [u8]) -> Result<PixelBuffer<'a>, DecodeError> {
        match self.supported_type() {
            Some(MessageType::CompressedImage) => PixelBuffer::from_compressed(message),
            Some(MessageType::CompressedVideo | MessageType::FfmpegPacket) => {
                Err(DecodeError::Lossy { data: "depth or class ids", codec: "PNG" })
            }
            _ => PixelBuffer::from_raw(message),
        }
    }
}

/// Removes the suffix of an image_transport plug-in.
pub fn strip_transport(name: &str) -> &str {
    const TRANSPORTS: [&str; 6] =
        ["compressed", "compressedDepth", "ffmpeg", "foxglove", "theora", "zstd"];
    let parts = name.rsplit_once('/').filter(|(_, suffix)| TRANSPORTS.contains(suffix));
    parts.map_or(name, |(base, _)| base)
}

/// What the name of an image topic states about its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedContent {
    Colour,
    Depth,
    /// A single-channel image of the scene, such as infrared, which can be segmented.
    Intensity,
    /// Per-pixel data that is neither a picture nor depth, such as disparity or confidence.
    Auxiliary,
}

/// The last word that states a content decides, so `depth/confidence` is not depth. The target of a
/// registration (`depth_to_color`) and the name of a device (`depth_camera`) do not count.
pub fn get_named_content(name: &str) -> Option<NamedContent> {
    let name = strip_transport(name).to_lowercase().replace("depth_cam", "");
    let words = name.split('/').flat_map(|segment| segment.split('_').take_while(|w| *w != "to"));
    let get_content = |word: &str| {
        Some(match word.trim_end_matches(char::is_numeric) {
            "color" | "colour" | "rgb" => NamedContent::Colour,
            "depthai" => return None,
            word if word.starts_with("depth") || word.ends_with("depth") => NamedContent::Depth,
            "ir" | "infra" | "infrared" | "nir" | "nearir" | "thermal" | "amplitude"
            | "intensity" | "mono" | "gray" | "grey" => NamedContent::Intensity,
            "disparity" | "disp" | "confidence" | "conf" | "noise" | "reflec" | "reflectivity"
            | "signal" | "mask" | "label" | "labels" | "segmentation" | "instance" | "normals"
            | "flow" => NamedContent::Auxiliary,
            _ => return None,
        })
    };
    words.filter_map(get_content).last()
}

pub fn is_named_depth(name: &str) -> bool {
    get_named_content(name) == Some(NamedContent::Depth)
}

/// Returns the `camera_info` topic in the same namespace as `image_topic` (the ROS convention).
pub fn derive_info_topic(image_topic: &str) -> String {
    strip_transport(image_topic).trim_end_matches(|c| c != '/').to_owned() + "camera_info"
}

/// Whether any word of `name`, split at `/` and `_`, starts with one of `prefixes`.
pub fn has_word_prefix(name: &str, prefixes: &[&str]) -> bool {
    let has_prefix = |word: &str| prefixes.iter().any(|prefix| word.starts_with(prefix));
    name.to_lowercase().split(['/', '_']).any(has_prefix)
}

/// Whether `name` is one of this package's output topics.
pub fn is_output(name: &str) -> bool {
    name.split('/').any(|part| part == "semantic")
}
