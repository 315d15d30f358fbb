//! The stages after decoding: stereo matching, then rotation to upright.

use crate::{
    geometry::compute_stereo_depth,
    types::{Diagnostic, DiagnosticCheck, Frame, Rotation90},
};

/// A rectified frame in the camera's own orientation, in which a stereo pair's rows line up.
pub struct DecodedFrame {
    pub frame: Frame,
    /// The rotation that makes it upright.
    pub rotation: Rotation90,
}

impl DecodedFrame {
    /// Adds a stereo pair's depth, so that later stages are the same for every rig.
    pub fn into_frame(mut self) -> Result<Frame, Diagnostic> {
        if let Frame { colour, right: Some(right), camera, depth, .. } = &mut self.frame {
            let matched = compute_stereo_depth(colour, right, camera);
            *depth = Some(matched.map_err(|error| DiagnosticCheck::Depth.error(error))?);
        }
        Ok(self.into_unmatched_frame())
    }

    /// Skips stereo matching, so a stereo pair has no depth.
    pub fn into_unmatched_frame(self) -> Frame {
        self.frame.rotated(self.rotation)
    }
}
