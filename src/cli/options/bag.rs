//! The options that select a bag's topics and labels.

use std::path::PathBuf;

use clap::Args;

use crate::{bag::TopicOverrides, datasets::LabelledBagArgs};

#[derive(Args, Clone)]
#[command(next_help_heading = "Topics (when not detected by name or type)")]
pub struct TopicArgs {
    /// The colour image, or the left one of a stereo pair
    #[arg(long, value_name = "TOPIC", visible_alias = "left-topic")]
    colour_topic: Option<String>,
    /// The CameraInfo of the colour or left image
    #[arg(long, value_name = "TOPIC", visible_alias = "left-info-topic")]
    camera_info_topic: Option<String>,
    /// The depth image
    #[arg(long, value_name = "TOPIC")]
    depth_topic: Option<String>,
    /// The CameraInfo of the depth image, if that is not registered to colour
    #[arg(long, value_name = "TOPIC")]
    depth_info_topic: Option<String>,
    /// The right image of a stereo pair
    #[arg(long, value_name = "TOPIC", conflicts_with = "depth_topic")]
    right_topic: Option<String>,
    /// The CameraInfo of the right image
    #[arg(long, value_name = "TOPIC")]
    right_info_topic: Option<String>,
    /// An IMU, for the gravity direction
    #[arg(long, value_name = "TOPIC")]
    imu_topic: Option<String>,
    /// Ground-truth labels, as mono8 class ids
    #[arg(long, value_name = "TOPIC")]
    mask_topic: Option<String>,
}

impl From<TopicArgs> for TopicOverrides {
    fn from(args: TopicArgs) -> Self {
        Self {
            colour_topic: args.colour_topic,
            camera_info_topic: args.camera_info_topic,
            depth_topic: args.depth_topic,
            depth_info_topic: args.depth_info_topic,
            right_topic: args.right_topic,
            right_info_topic: args.right_info_topic,
            imu_topic: args.imu_topic,
            mask_topic: args.mask_topic,
        }
    }
}

#[derive(Args, Clone)]
pub struct BagArgs {
    /// Directory of masks named <stamp in ns>.png, or an annotation tool's export, instead of a label topic
    #[arg(long, value_name = "PATH", conflicts_with = "mask_topic")]
    labels: Option<PathBuf>,
    /// Class list of the labels [default: the class list in or beside --labels]
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,
    #[command(flatten)]
    topics: TopicArgs,
}

impl From<BagArgs> for LabelledBagArgs {
    fn from(args: BagArgs) -> Self {
        Self { labels: args.labels, classes: args.classes, topics: args.topics.into() }
    }
}
