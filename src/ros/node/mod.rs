//! The segmentation nodes.

mod camera_subscriber;
mod delivery_delay;
pub mod diagnostics;
pub mod frame_age;
pub mod frame_queue;
pub mod input_manager;
pub mod lifecycle;
mod outputs;
mod publishers;
mod stats;
mod subscription;
mod transports;
mod video_input;
mod worker;
