//! The options of [`SensorConfig`].

use clap::{ArgAction, Args};

use crate::{
    sensor::{DepthTransform, SensorConfig},
    types::{Auto, Rotation90},
};

#[derive(Args)]
#[command(next_help_heading = "Camera options")]
pub struct SensorArgs {
    /// Segment from colour only
    #[arg(long = "no-depth", action = ArgAction::SetFalse)]
    use_depth: bool,
    /// Maximum stamp difference between a colour image and its depth image
    #[arg(long, default_value_t = SensorConfig::default().max_skew, value_name = "SECONDS")]
    max_skew: f64,
    /// Maximum stamp difference between the left and right images, which must be simultaneous
    #[arg(long, default_value_t = SensorConfig::default().max_stereo_skew, value_name = "SECONDS")]
    max_stereo_skew: f64,
    /// Metres per unit of 16-bit depth
    #[arg(long, default_value_t = SensorConfig::default().depth_scale, value_name = "METRES")]
    depth_scale: f64,
    /// Metres per unit of floating-point depth
    #[arg(long, default_value_t = SensorConfig::default().float_depth_scale, value_name = "METRES")]
    float_depth_scale: f64,
    /// Whether to withhold depth whose range suggests wrong units. Set it to false for a camera
    /// that sees only what is nearer than 0.5 m or further than 8 m
    #[arg(long, default_value_t = SensorConfig::default().check_depth_range)]
    #[arg(action = ArgAction::Set, value_name = "true|false")]
    check_depth_range: bool,
    /// Whether the images are rectified. auto looks for rect or undist in each topic's name
    #[arg(long, default_value_t = SensorConfig::default().rectified)]
    #[arg(value_name = "auto|true|false")]
    rectified: Auto<bool>,
    /// Clockwise degrees that make the image upright. auto uses TF, an IMU and the network
    #[arg(long, default_value_t = SensorConfig::default().rotation)]
    #[arg(value_name = "auto|0|90|180|270", allow_negative_numbers = true)]
    rotation: Auto<Rotation90>,
    /// The depth camera's pose in the colour camera's optical frame, as x,y,z,qx,qy,qz,qw;
    /// registered, if depth is already aligned to colour; or auto, to use frame ids and TF
    #[arg(long, default_value_t = SensorConfig::default().depth_transform)]
    #[arg(value_name = "POSE", allow_hyphen_values = true)]
    depth_transform: DepthTransform,
    /// A TF frame on the ground with z up, for gravity and camera height. auto tries the standard
    /// frame names, and none estimates both from the depth image
    #[arg(long, default_value_t = SensorConfig::default().ground_frame, value_name = "FRAME")]
    ground_frame: String,
    /// A ROS calibration YAML for the colour or left camera, overriding its camera_info
    #[arg(long, value_name = "FILE")]
    calibration: Option<String>,
    /// A ROS calibration YAML for an unregistered depth camera
    #[arg(long, value_name = "FILE")]
    depth_calibration: Option<String>,
    /// A ROS calibration YAML for the right camera
    #[arg(long, value_name = "FILE")]
    right_calibration: Option<String>,
    /// An image that is white where the camera sees the robot itself. Those pixels are 255 in every
    /// mask, and are left out of training
    #[arg(long, value_name = "FILE")]
    ignore_mask: Option<String>,
}

impl From<SensorArgs> for SensorConfig {
    fn from(args: SensorArgs) -> Self {
        Self {
            use_depth: args.use_depth,
            max_skew: args.max_skew,
            max_stereo_skew: args.max_stereo_skew,
            depth_scale: args.depth_scale,
            float_depth_scale: args.float_depth_scale,
            check_depth_range: args.check_depth_range,
            rectified: args.rectified,
            rotation: args.rotation,
            depth_transform: args.depth_transform,
            ground_frame: args.ground_frame,
            calibration: args.calibration.unwrap_or_default(),
            depth_calibration: args.depth_calibration.unwrap_or_default(),
            right_calibration: args.right_calibration.unwrap_or_default(),
            ignore_mask: args.ignore_mask.unwrap_or_default(),
        }
    }
}
