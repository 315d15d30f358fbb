//! Message type names and definitions, which a bag embeds so that any tool can decode it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr)]
pub enum MessageType {
    #[strum(serialize = "sensor_msgs/msg/Image")]
    Image,
    #[strum(serialize = "sensor_msgs/msg/CameraInfo")]
    CameraInfo,
    #[strum(serialize = "vision_msgs/msg/LabelInfo")]
    LabelInfo,
    #[strum(serialize = "geometry_msgs/msg/Vector3Stamped")]
    Vector,
    #[strum(serialize = "sensor_msgs/msg/CompressedImage")]
    CompressedImage,
    #[strum(serialize = "foxglove_msgs/msg/CompressedVideo")]
    CompressedVideo,
    #[strum(serialize = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket")]
    FfmpegPacket,
    #[strum(serialize = "sensor_msgs/msg/PointCloud2")]
    PointCloud,
    #[strum(serialize = "sensor_msgs/msg/Imu")]
    Imu,
    #[strum(serialize = "tf2_msgs/msg/TFMessage")]
    Transforms,
    #[strum(serialize = "geometry_msgs/msg/Transform")]
    Transform,
}

impl MessageType {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// Returns the definition in MCAP's `ros2msg` encoding: the type's fields, then those of its
    /// dependencies. Empty for types that this package never writes to a bag.
    pub fn build_definition(self) -> String {
        let (fields, nested) = match self {
            Self::Image => (
                "uint32 height, uint32 width, string encoding, uint8 is_bigendian, uint32 step, \
                 uint8[] data",
                None,
            ),
            Self::CameraInfo => (
                "uint32 height, uint32 width, string distortion_model, float64[] d, float64[9] k, \
                 float64[9] r, float64[12] p, uint32 binning_x, uint32 binning_y, \
                 sensor_msgs/RegionOfInterest roi",
                Some(
                    "sensor_msgs/RegionOfInterest, uint32 x_offset, uint32 y_offset, \
                     uint32 height, uint32 width, bool do_rectify",
                ),
            ),
            Self::LabelInfo => (
                "vision_msgs/VisionClass[] class_map, float32 threshold",
                Some("vision_msgs/VisionClass, uint16 class_id, string class_name"),
            ),
            Self::Vector => (
                "geometry_msgs/Vector3 vector",
                Some("geometry_msgs/Vector3, float64 x, float64 y, float64 z"),
            ),
            _ => return String::new(),
        };
        let header = [
            "std_msgs/Header, builtin_interfaces/Time stamp, string frame_id",
            "builtin_interfaces/Time, int32 sec, uint32 nanosec",
        ];
        let mut definition = format!("std_msgs/Header header, {fields}\n");
        for dependency in header.into_iter().chain(nested) {
            definition += &format!("{}\nMSG: {dependency}\n", "=".repeat(80));
        }
        definition.replace(", ", "\n")
    }
}
