//! Undistortion and rectification.

pub mod rectification;
pub mod rectifier;
pub mod stereo_alignment;
