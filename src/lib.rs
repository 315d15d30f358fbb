//! Semantic segmentation of RGB-D and stereo cameras. Start with [`CameraSegmenter`].
//!
//! The hidden modules are the layers of `docs/architecture.md`. They are public only for this
//! package's executables and tests, and may change in any release.

#![warn(missing_docs)]

mod api;
#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod bag;
#[doc(hidden)]
pub mod camera_pipeline;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod datasets;
#[doc(hidden)]
pub mod diagnostics;
#[doc(hidden)]
pub mod eval;
#[doc(hidden)]
pub mod geometry;
#[doc(hidden)]
pub mod messages;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod nn;
#[doc(hidden)]
pub mod pipeline;
#[cfg(feature = "ros")]
#[doc(hidden)]
pub mod ros;
#[doc(hidden)]
pub mod sensor;
#[doc(hidden)]
pub mod startup;
#[doc(hidden)]
pub mod synth;
#[doc(hidden)]
pub mod train;
#[doc(hidden)]
pub mod types;
#[doc(hidden)]
pub mod util;

pub use self::{
    api::{CameraFrame, CameraSegmenter, Error, LoadOptions, Segmentation},
    backend::DeviceChoice,
    pipeline::SegmenterConfig,
    types::{
        Class, Classes, Depth, Diagnostic, DiagnosticCheck, DiagnosticLevel, RgbImage, RightView,
        Size,
    },
};
