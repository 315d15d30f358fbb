//! Training samples: reading, splitting, augmentation and batching.

pub mod augment;
pub mod batches;
mod clip_source;
pub mod dataset;
mod depth_noise;
pub mod split;
pub mod video_dataset;
