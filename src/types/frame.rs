//! One camera's images at one timestamp, and clips of consecutive frames.

use super::{Depth, Header, PinholeIntrinsics, RgbImage, SourceImage};

/// A class id for each pixel, or [`super::UNKNOWN`].
pub type Mask = image::GrayImage;

/// One camera's synchronized data at one timestamp, rectified and upright. Every image covers the
/// colour image's field of view, whatever its resolution.
#[derive(Clone, Debug)]
pub struct Frame {
    pub header: Header,
    pub colour: RgbImage,
    /// Intrinsics at the colour image's size.
    pub camera: PinholeIntrinsics,
    pub depth: Option<Depth>,
    /// For a stereo pair, of which `colour` is the left image.
    pub right: Option<RightView>,
    pub labels: Option<Mask>,
    /// Non-zero at the pixels that show the robot itself.
    pub ignore_mask: Option<Mask>,
    pub ground_prior: GroundPrior,
    /// None for a frame that was not decoded from messages.
    pub source: Option<SourceImage>,
}

impl Frame {
    pub fn new(header: Header, colour: RgbImage, camera: PinholeIntrinsics) -> Self {
        let ground_prior = GroundPrior::default();
        Self {
            header,
            colour,
            camera,
            depth: None,
            right: None,
            labels: None,
            ignore_mask: None,
            ground_prior,
            source: None,
        }
    }
}

/// Externally known (parameter, TF or IMU) camera pose relative to the ground.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GroundPrior {
    /// Unit gravity vector, in the optical frame.
    pub gravity: Option<nalgebra::Vector3<f32>>,
    /// Camera height above the ground, in metres.
    pub height: Option<f32>,
}

/// The right half of a rectified stereo pair. It has the left image's size, rows and focal length.
#[derive(Clone, Debug)]
pub struct RightView {
    pub image: RgbImage,
    /// The principal point's x coordinate, which may differ from the left camera's.
    pub cx: f32,
    /// Distance from the left camera, in metres; positive.
    pub baseline: f32,
}

impl RightView {
    /// In metres. A baseline at or above this limit was presumably given in millimetres.
    pub const BASELINE_LIMIT: f32 = 5.0;
}

/// A training sample: consecutive video frames, of which `last` is the one to segment.
#[derive(Clone, Debug)]
pub struct Clip {
    /// Oldest first. Empty for a single-frame model.
    pub history: Vec<Frame>,
    pub last: Frame,
}
