//! Detects a `CameraInfo` that is empty, or whose matrices are for another resolution.

use nalgebra::Matrix3;

use crate::types::{CameraInfo, CameraModel, PinholeIntrinsics, Size};

/// Limits on the principal point's offset from the centre, as fractions of the image's size. A
/// vertical offset alone is allowed, because it results from cropping off the sky or the vehicle.
const MAX_DIAGONAL_OFFSET: f32 = 0.1;
const MAX_HORIZONTAL_OFFSET: f32 = 0.15;
/// The placeholder's focal length, as a fraction of the longer side: a 64 degree field of view.
const PLACEHOLDER_FOCAL_RATIO: f32 = 0.8;

pub fn is_empty(info: &CameraInfo) -> bool {
    info.k[0] == 0.0 && info.p[0] == 0.0
}

/// A typical camera, for the stages that need intrinsics but whose result hardly depends on them.
pub fn make_placeholder(size: Size) -> CameraModel {
    let focal_length = PLACEHOLDER_FOCAL_RATIO * size.width.max(size.height) as f32;
    CameraModel::pinhole(PinholeIntrinsics::centred(size, focal_length), 0.0)
}

/// `model` is made from `info`. Returns a description of the fault, if there is one.
pub fn check_principal_point(info: &CameraInfo, model: &CameraModel) -> Option<String> {
    let (roi_offset, roi_size) = info.roi;
    if roi_size.area() > 0 && (roi_offset != [0, 0] || roi_size != info.size) {
        return None;
    }
    // Stereo rectification moves P's principal point, but not K's.
    let size = model.intrinsics.size;
    let is_rotated = !Matrix3::from_row_slice(&info.r).is_identity(1e-3) && info.r != [0.0; 9];
    let raw_model = is_rotated.then(|| info.to_camera_model(size, false).ok()).flatten();
    let PinholeIntrinsics { cx, cy, .. } = raw_model.as_ref().unwrap_or(model).intrinsics;
    let to_offset = |centre: f32, side: u32| ((centre + 0.5) / side as f32 - 0.5).abs();
    let (x, y) = (to_offset(cx, size.width), to_offset(cy, size.height));
    (x.min(y) > MAX_DIAGONAL_OFFSET || x > MAX_HORIZONTAL_OFFSET || y > 0.5).then(|| {
        format!(
            "the principal point ({cx:.0}, {cy:.0}) is far from the centre of the {size} image, so \
             the intrinsics are for another resolution; calibrate at {size}, or for a cropped \
             image set the roi or use a calibration file"
        )
    })
}
