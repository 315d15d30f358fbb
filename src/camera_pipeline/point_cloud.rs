//! A processed frame's point cloud: from depth, or for a single colour camera, on the ground plane.

use image::Rgb32FImage;

use super::ProcessedFrame;
use crate::{
    geometry::{GroundPlane, compute_points, render_ground_depth},
    types::{Depth, Diagnostic, DiagnosticCheck, Size},
};

/// A cloud has 20 bytes for each pixel, and the middleware keeps several copies of it.
const MAX_CLOUD_SIZE: Size = Size::new(4096, 2304);

enum PointSource<'a> {
    Depth(&'a Depth),
    Ground(GroundPlane),
}

impl<T> ProcessedFrame<T> {
    /// Aligned with the source image, in the axes of its `frame_id`. Fails with the reason why the
    /// frame has no cloud.
    pub fn compute_points(&self) -> Result<Rgb32FImage, Diagnostic> {
        let to_upright = self.to_upright.to_quaternion();
        let to_frame = self.extrinsics.get_optical_to_frame() * to_upright.inverse();
        Ok(match self.get_point_source().map_err(|text| DiagnosticCheck::Output.warning(text))? {
            PointSource::Depth(depth) => compute_points(&self.frame, depth, to_frame),
            PointSource::Ground(plane) => {
                let plane = GroundPlane { gravity: to_upright * plane.gravity, ..plane };
                compute_points(
                    &self.frame,
                    &render_ground_depth(&self.frame.camera, &plane),
                    to_frame,
                )
            }
        })
    }

    /// Explains the cloud of a camera that has no depth.
    pub(super) fn describe_points(&self) -> Option<Diagnostic> {
        let source = self.frame.source.as_ref()?;
        (source.secondary_stamp.is_none() && source.is_calibrated).then(|| {
            let projected = "semantic/points is projected onto the ground plane from TF".into();
            DiagnosticCheck::Output.ok(self.get_point_source().err().unwrap_or(projected))
        })
    }

    fn get_point_source(&self) -> Result<PointSource<'_>, String> {
        let Self { frame, extrinsics, .. } = self;
        let size = Size::from_image(frame.source_image());
        let has_secondary = frame.source.as_ref().is_some_and(|s| s.secondary_stamp.is_some());
        let reason = match (&frame.depth, extrinsics.ground_plane) {
            _ if size.area() > MAX_CLOUD_SIZE.area() => format!(
                "the image is {size}, and a cloud has at most {} points ({MAX_CLOUD_SIZE})",
                MAX_CLOUD_SIZE.area()
            ),
            _ if !frame.is_calibrated() => "the camera has no valid calibration".into(),
            (Some(depth), _) => return Ok(PointSource::Depth(depth)),
            (None, _) if has_secondary => "the depth or right image is faulty".into(),
            (None, Some(plane)) => return Ok(PointSource::Ground(plane)),
            (None, None) => format!(
                "there is no depth, and TF gives no ground plane below '{}' to project onto; \
                 publish base_footprint, or set ground_frame",
                frame.header.frame_id
            ),
        };
        Err(format!("semantic/points is not published: {reason}"))
    }
}
