//! Camera health checks for a node's diagnostics, `doctor` and `info`. The checks that reject a
//! frame are in the decoder, whose errors are diagnostics too.

mod camera_height;
mod depth_samples;
mod depth_units;
mod frame_validator;
mod frozen_streams;
mod middleware;
mod rotation_check;
mod stream_monitor;
mod topic_hints;

pub use self::{
    frame_validator::FrameValidator,
    middleware::get_transport_advice,
    rotation_check::RotationCheck,
    stream_monitor::{DropReason, FrameCounters, HealthReport, MaskDelay, StreamMonitor},
    topic_hints::{check_transport_loss, suggest_topic},
};
