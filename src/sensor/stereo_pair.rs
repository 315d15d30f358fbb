//! Validates a stereo pair's image sizes and calibration.

use super::StampedMessage;
use crate::types::{CameraModel, Diagnostic, DiagnosticCheck, RightView, Size};

pub fn check_size<T>(
    right: &StampedMessage<T>,
    size: Size,
    left: &CameraModel,
) -> Result<(), Diagnostic> {
    if size == left.intrinsics.size {
        return Ok(());
    }
    Err(right.make_error(
        DiagnosticCheck::Calibration,
        format!("the right image is {size}, but the left is {}", left.intrinsics.size),
    ))
}

/// In metres. The left camera is usually at the rig's origin, but KITTI's is not.
pub fn compute_baseline(left: &CameraModel, right: &CameraModel) -> Result<f32, Diagnostic> {
    let [left_values, right_values] =
        [left, right].map(|CameraModel { rectified: (view, _), .. }| [view.fx, view.fy, view.cy]);
    if left_values.iter().zip(right_values).any(|(left, right)| (left - right).abs() >= 1.0) {
        return Err(DiagnosticCheck::Calibration.error(format!(
            "the pair is not rectified or not stereo-calibrated: P's fx, fy and cy are {left_values:?} on the left, but {right_values:?} on the right"
        )));
    }
    let detail = match right.stereo_offset - left.stereo_offset {
        0.0 => "0: P[3] of the right camera's calibration must be -fx times the baseline, or TF must have the transform between the two frames".into(),
        metres @ ..0.0 => format!("{metres} m: are left and right swapped?"),
        metres @ ..RightView::BASELINE_LIMIT => return Ok(metres),
        metres => format!("{metres} m: is P[3] in millimetres?"),
    };
    Err(DiagnosticCheck::Baseline.error(format!("the baseline is {detail}")))
}
