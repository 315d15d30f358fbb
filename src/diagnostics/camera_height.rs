//! Measures the camera's height from depth once a second, and compares it with TF's.

use std::collections::VecDeque;

use crate::{
    geometry::measure_camera_height,
    types::{Diagnostic, DiagnosticCheck, Frame, Stamp},
};

/// The reported height is the median of this many measurements.
const MEASUREMENT_COUNT: usize = 15;
/// In metres.
const MIN_TOLERANCE: f32 = 0.1;
/// Fractions of TF's height. A stereo pair sees the ground from further away, and less precisely.
const DEPTH_TOLERANCE: f32 = 0.2;
const STEREO_TOLERANCE: f32 = 0.35;

#[derive(Default)]
pub struct CameraHeightCheck {
    last_stamp: Option<Stamp>,
    /// Each measured height, and TF's at that time, since the camera may be on a lift or an arm.
    measurements: VecDeque<(f32, Option<f32>)>,
}

impl CameraHeightCheck {
    /// `None` for a frame without depth.
    pub fn check_frame(&mut self, frame: &Frame) -> Option<Diagnostic> {
        frame.depth.as_ref()?;
        let (stamp, check) = (frame.header.stamp, DiagnosticCheck::Height);
        if self.last_stamp.is_none_or(|last| !stamp.is_continuous_with(last)) {
            self.last_stamp = Some(stamp);
            if let Some(height) = measure_camera_height(frame) {
                self.measurements.push_front((height, frame.ground_prior.height));
                self.measurements.truncate(MEASUREMENT_COUNT);
            }
        }
        let has_tf = frame.ground_prior.height.is_some();
        let comparable = self.measurements.iter().filter(|(_, tf)| tf.is_some() || !has_tf);
        let mut sorted: Vec<_> = comparable.collect();
        let get_error = |&(height, tf): &(f32, Option<f32>)| height - tf.unwrap_or(0.0);
        sorted.sort_by(|a, b| get_error(a).total_cmp(&get_error(b)));
        let Some(&&(height, tf_height)) = sorted.get(sorted.len() / 2) else {
            return Some(check.ok("the camera height is not measured: no floor has been in view"));
        };
        let measured = format!("the camera height is {height:.2} m by depth");
        let Some(tf_height) = tf_height else {
            return Some(
                check.ok(format!("{measured}; TF has no ground frame to compare it with")),
            );
        };
        let tolerance = if frame.right.is_some() { STEREO_TOLERANCE } else { DEPTH_TOLERANCE };
        Some(if (height - tf_height).abs() <= MIN_TOLERANCE.max(tolerance * tf_height) {
            check.ok(format!("{measured}, and {tf_height:.2} m by TF"))
        } else {
            check.warning(format!(
                "{measured}, but {tf_height:.2} m by TF: check the camera's transform, \
                 ground_frame, and the depth scale or the baseline"
            ))
        })
    }
}
