//! The public API's input frame, and its validation.

use super::Error;
use crate::{
    sensor::DecodedFrame,
    types::{
        Depth, Frame, Header, PinholeIntrinsics, RgbImage, RightView, Rotation90, Size, Stamp,
        sanitize_depth,
    },
};

/// A rectified, upright image with optional depth or a second view.
#[derive(Clone, Debug)]
pub struct CameraFrame {
    /// The capture time in nanoseconds. A gap of a second, or a step back, starts a new video.
    pub stamp_ns: i64,
    /// The colour image; for a stereo pair, the left one.
    pub colour: RgbImage,
    /// `[fx, fy, cx, cy]`, in pixels of `colour`.
    pub intrinsics: [f32; 4],
    /// Metres, registered to `colour`, at any resolution. 0 and NaN are missing values.
    pub depth: Option<Depth>,
    /// The right image of a stereo pair, from which depth is computed.
    pub right: Option<RightView>,
}

impl CameraFrame {
    pub(super) fn into_frame(self) -> Result<Frame, Error> {
        let Self { stamp_ns, colour, intrinsics: [fx, fy, cx, cy], mut depth, right } = self;
        let size = Size::from_image(&colour);
        let is_usable = |size: Size| size.area() > 0 && size.is_within_image_limits();
        Error::check_argument(is_usable(size), "colour", || {
            format!("{size} is empty or too large")
        })?;
        let camera = PinholeIntrinsics { size, fx, fy, cx, cy };
        Error::check_argument(camera.is_calibrated(), "intrinsics", || {
            format!("all must be finite, and fx and fy positive: {:?}", [fx, fy, cx, cy])
        })?;
        if let Some(depth) = &mut depth {
            let depth_size = Size::from_image(depth);
            let is_valid = is_usable(depth_size) && depth_size.has_same_aspect(size);
            Error::check_argument(is_valid, "depth", || {
                format!("it is {depth_size}, but colour is {size}")
            })?;
            depth.iter_mut().for_each(|metres| *metres = sanitize_depth(*metres));
        }
        if let Some(RightView { image, cx, baseline }) = &right {
            let is_calibrated =
                cx.is_finite() && *baseline > 0.0 && *baseline < RightView::BASELINE_LIMIT;
            let is_valid = is_calibrated && depth.is_none() && Size::from_image(image) == size;
            Error::check_argument(is_valid, "right", || {
                format!("it must be {size}, with a finite cx, a baseline in metres, and no depth")
            })?;
        }
        let header = Header { stamp: Stamp(stamp_ns), frame_id: "camera".into() };
        let frame = Frame { depth, right, ..Frame::new(header, colour, camera) };
        DecodedFrame { frame, rotation: Rotation90::IDENTITY }
            .into_frame()
            .map_err(Error::Inference)
    }
}
