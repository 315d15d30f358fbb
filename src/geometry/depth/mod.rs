//! Depth images: stereo matching, registration, filtering and back-projection.

pub mod points;
pub mod registration;
pub mod speckle;
pub mod stereo;
