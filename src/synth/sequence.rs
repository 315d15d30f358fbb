//! Renders the camera frames of a synthetic world at arbitrary times.

use std::marker::PhantomData;

use nalgebra::{Translation3, Vector3};

use super::{Vector, World, render::render_scene};
use crate::types::{Classes, Frame, RightView, Size, Stamp};

const START_STAMP: Stamp = Stamp(1_700_000_000 * Stamp::NANOS_PER_SECOND);

/// A rendered frame with its ground-truth gravity direction and camera height.
#[derive(Clone, Debug)]
pub struct RenderedFrame {
    /// Has a label and depth at every pixel (0 for the sky), and no right image.
    pub frame: Frame,
    /// A unit vector that points down, in the optical frame.
    pub gravity: Vector3<f32>,
    /// Metres above the ground.
    pub camera_height: f32,
}

/// An unbounded video of world `W`, rendered on demand. Frames are deterministic in time.
pub struct SyntheticVideo<W>(PhantomData<W>);

impl<W: World> SyntheticVideo<W> {
    /// Native image size of the simulated camera.
    pub const SIZE: Size = W::SIZE;

    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// The classes that the label ids refer to.
    pub fn classes(&self) -> Classes {
        Classes::from_names(W::CLASS_NAMES.iter().copied()).expect("distinct names")
    }

    /// Renders the (left) camera's frame at time `seconds`.
    pub fn render_frame(&self, seconds: f64, size: Size) -> RenderedFrame {
        let pose = W::get_camera_pose(seconds);
        RenderedFrame {
            frame: render_scene::<W>(seconds, START_STAMP.add_seconds(seconds), size, &pose),
            gravity: pose.inverse_transform_vector(&-Vector::z()),
            camera_height: pose.translation.z,
        }
    }

    /// Renders the right stereo image that matches [`SyntheticVideo::render_frame`].
    pub fn render_right_view(&self, seconds: f64, size: Size) -> RightView {
        let pose = W::get_camera_pose(seconds) * Translation3::new(W::BASELINE, 0.0, 0.0);
        // The stamp seeds the sensor noise, so it must differ from the left image's.
        let frame = render_scene::<W>(seconds, Stamp((seconds * 1e9) as i64), size, &pose);
        RightView { image: frame.colour, cx: frame.camera.cx, baseline: W::BASELINE }
    }
}

impl<W: World> Default for SyntheticVideo<W> {
    fn default() -> Self {
        Self::new()
    }
}
