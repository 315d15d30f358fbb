//! A frame's camera identity and timestamp, which determine whether two frames are consecutive.

use super::{Frame, Header, PinholeIntrinsics};

/// Allowed change of the intrinsics between frames, in pixels, for self-calibrating cameras.
const INTRINSICS_TOLERANCE: f32 = 0.5;

#[derive(Clone, Debug)]
pub struct FrameSignature {
    header: Header,
    camera: PinholeIntrinsics,
    /// The right camera's `cx`, and the disparity of a point at 10 m. Zeros without stereo.
    stereo: [f32; 2],
}

impl FrameSignature {
    pub fn from_frame(Frame { header, camera, right, .. }: &Frame) -> Self {
        let right = right.as_ref().map(|right| [right.cx, camera.fx * right.baseline / 10.0]);
        Self { header: header.clone(), camera: *camera, stereo: right.unwrap_or_default() }
    }

    /// Seconds since `earlier`, if this is a later frame of the same camera and video sequence.
    pub fn seconds_since(&self, earlier: &Self) -> Option<f64> {
        let values = |&Self { camera, stereo, .. }: &Self| {
            [camera.fx, camera.fy, camera.cx, camera.cy, stereo[0], stereo[1]]
        };
        let mut pairs = values(self).into_iter().zip(values(earlier));
        let is_same_camera = self.header.frame_id == earlier.header.frame_id
            && self.camera.size == earlier.camera.size
            && pairs.all(|(a, b)| (a - b).abs() <= INTRINSICS_TOLERANCE);
        let (current, previous) = (self.header.stamp, earlier.header.stamp);
        (is_same_camera && current.is_successor_of(previous))
            .then(|| current.seconds_since(previous))
    }
}
