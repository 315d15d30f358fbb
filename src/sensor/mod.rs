//! From one camera's messages to frames: synchronisation, TF, calibration and decoding.

mod arrival_matcher;
mod calibration_file;
mod calibration_formats;
mod colour_decoder;
mod config;
pub mod decoded_frame;
pub mod decoder;
mod extrinsics;
mod frame_messages;
mod gravity_vote;
mod intrinsics_check;
mod registration;
mod rig;
mod stamp_matcher;
mod stereo_calibration;
mod stereo_pair;
mod synchronizer;
mod tf_buffer;
mod tf_log;
mod time_series;

pub use self::{
    colour_decoder::ColourDecoder,
    config::{DepthTransform, InputConfig, SensorConfig, check_depth_scale},
    decoded_frame::DecodedFrame,
    decoder::FrameDecoder,
    extrinsics::{CameraExtrinsics, Odometry},
    frame_messages::{FrameMessages, FrameTiming, ImageTiming, StampedMessage},
    rig::{CameraRig, TopicRole},
    stamp_matcher::{Pairing, StampMatcher},
    stereo_calibration::get_tf_baseline,
    synchronizer::{FrameSynchronizer, SyncResult},
    tf_buffer::TfBuffer,
    tf_log::TfLog,
};
