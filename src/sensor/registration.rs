//! Determines whether a depth image is registered to colour, and if not, the transform to apply.

use nalgebra::{Isometry3, Vector3};

use super::DepthTransform;
use super::{FrameMessages, SensorConfig, StampedMessage, tf_buffer::normalize_frame_id};
use crate::types::{CameraModel, Diagnostic, DiagnosticCheck, Header, PinholeIntrinsics, Size};

/// The maximum difference of matching intrinsics, as a fraction of the image's width or height.
const INTRINSICS_TOLERANCE: f32 = 0.03;
/// Cameras whose optical axes are further apart have next to no view in common.
const MAX_AXIS_DEGREES: f32 = 80.0;
const FIX_HINT: &str =
    "set depth_transform to the depth camera's pose, or to `registered` if it is aligned";

/// Whether two headers have the same `frame_id`. An empty one matches any.
pub fn is_same_frame(first: &Header, second: &Header) -> bool {
    let [first, second] = [first, second].map(|header| normalize_frame_id(&header.frame_id));
    first == second || first.is_empty() || second.is_empty()
}

/// The depth-to-colour transform. `None` if the depth is already registered.
pub fn get_depth_transform<T>(
    messages: &FrameMessages<T>,
    depth: &StampedMessage<T>,
    depth_model: &Result<CameraModel, Diagnostic>,
    colour: &CameraModel,
    sensor: &SensorConfig,
) -> Result<Option<Isometry3<f32>>, Diagnostic> {
    let is_other_fov =
        depth_model.as_ref().is_ok_and(|depth_model| !has_same_fov(depth_model, colour));
    let (from, to) = (&depth.header.frame_id, &messages.colour.header.frame_id);
    let reject = |reason: String| {
        Err(depth.make_error(
            DiagnosticCheck::Registration,
            format!("depth is not registered to colour: {reason}"),
        ))
    };
    let transform = match (sensor.depth_transform, messages.extrinsics.depth_to_colour) {
        (DepthTransform::Registered, _) => return Ok(None),
        (DepthTransform::Given(transform), _) => transform,
        _ if is_same_frame(&depth.header, &messages.colour.header) && is_other_fov => {
            return reject(format!(
                "its calibration has a different field of view, but no separate TF frame; {FIX_HINT}"
            ));
        }
        _ if is_same_frame(&depth.header, &messages.colour.header) => return Ok(None),
        (_, Some(transform)) => {
            let degrees = (transform * Vector3::z()).angle(&Vector3::z()).to_degrees();
            if degrees > MAX_AXIS_DEGREES {
                return reject(format!(
                    "in TF, the z axis of '{from}' is {degrees:.0} degrees from that of '{to}'; give the depth image an optical frame (REP 103), or {FIX_HINT}"
                ));
            }
            transform
        }
        (_, None) => {
            return reject(format!(
                "TF has no transform from '{from}' to '{to}'; publish that transform, or {FIX_HINT}"
            ));
        }
    };
    let is_identity =
        transform.translation.vector.norm() < 1e-3 && transform.rotation.angle() < 1e-3;
    match depth_model {
        _ if is_identity && !is_other_fov => Ok(None),
        Ok(_) => Ok(Some(transform)),
        Err(reason) => reject(format!(
            "registration requires depth_info_topic or depth_calibration ({reason})"
        )),
    }
}

fn has_same_fov(first: &CameraModel, second: &CameraModel) -> bool {
    let normalize = |camera: PinholeIntrinsics| {
        let PinholeIntrinsics { fx, fy, cx, cy, .. } = camera.resized(Size::new(1, 1));
        [fx, fy, cx, cy]
    };
    let is_close = |a, b| {
        normalize(a).iter().zip(normalize(b)).all(|(a, b)| (a - b).abs() < INTRINSICS_TOLERANCE)
    };
    is_close(first.intrinsics, second.intrinsics) || is_close(first.rectified.0, second.rectified.0)
}

/// Checks that an image which should be registered to colour has the same aspect ratio.
pub fn check_aspect_ratio<T>(
    message: &StampedMessage<T>,
    size: Size,
    colour: Size,
) -> Result<(), Diagnostic> {
    if size.has_same_aspect(colour) {
        return Ok(());
    }
    Err(message.make_error(
        DiagnosticCheck::Registration,
        format!("its size is {size}, so it cannot be registered to the {colour} colour image"),
    ))
}
