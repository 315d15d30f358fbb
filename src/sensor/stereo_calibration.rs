//! Completes a stereo pair's calibration from TF, and corrects it from the images.

use std::sync::Mutex;

use anyhow::Result;
use nalgebra::{Isometry3, Matrix3};

use super::FrameMessages;
use crate::{
    geometry::{StereoMatches, rectify_stereo_pair},
    messages::topic,
    types::{CameraModel, RgbImage},
};

/// Limits on a stereo pair's pose in TF: the angle between the cameras, and that between the
/// baseline and the image rows, in degrees; and the length of the baseline, in metres.
const MAX_MISALIGNMENT: f32 = 8.0;
const MIN_BASELINE: f32 = 0.005;
/// The median row difference of a rectified pair, as a fraction of the image width.
const MAX_ROW_ERROR: f32 = 1e-3;

/// The left camera, then the right.
type CameraPair = [CameraModel; 2];

/// Holds the last calibration that the images were conclusive about, and its correction.
#[derive(Default)]
pub struct StereoCalibrator(Mutex<Option<(CalibrationKey, CameraPair)>>);

/// The calibration as received, and whether its images are declared to be rectified.
type CalibrationKey = (CameraPair, Option<bool>);

impl StereoCalibrator {
    /// `is_rectified` is `None` if neither the parameter nor the topic name states it.
    pub fn calibrate_pair<T>(
        &self,
        messages: &FrameMessages<T>,
        images: [&RgbImage; 2],
        mut cameras: CameraPair,
        is_rectified: Option<bool>,
    ) -> Result<CameraPair> {
        let frame_id = &messages.colour.header.frame_id;
        let pose = messages.extrinsics.depth_to_colour;
        let tf_baseline = pose.and_then(|pose| get_tf_baseline(&pose, frame_id));
        if let Some((pose, baseline)) = pose.zip(tf_baseline)
            && cameras[0].stereo_offset == cameras[1].stereo_offset
        {
            if is_rectified != Some(true) && needs_rectification(&cameras, &pose) {
                return rectify_stereo_pair(cameras, &pose);
            }
            cameras[1].stereo_offset += baseline;
        }
        if has_offset_on_left(&cameras) && tf_baseline.is_some_and(|metres| metres > 0.0) {
            move_offset_to_right(&mut cameras);
        }
        let may_be_rectified =
            is_rectified.is_none() && !cameras.iter().all(CameraModel::is_rectified);
        let is_order_unknown = has_offset_on_left(&cameras) && tf_baseline.is_none();
        if !may_be_rectified && !is_order_unknown {
            return Ok(cameras);
        }

        let key = (cameras.clone(), is_rectified);
        let lock_cache = || self.0.lock().expect("nothing panics under this lock");
        if let Some((_, corrected)) = lock_cache().as_ref().filter(|(other, _)| *other == key) {
            return Ok(corrected.clone());
        }
        let matches = StereoMatches::find(images)?;
        let mut is_conclusive = matches.is_some();
        if let Some(matches) = matches.as_ref().filter(|_| may_be_rectified) {
            cameras = select_aligned_pair(matches, cameras)?;
        }
        if is_order_unknown {
            let offsets = matches.map(|matches| matches.compute_offsets(&cameras)).transpose()?;
            let is_ordered = offsets.and_then(|offsets| has_positive_disparity(&offsets));
            is_conclusive = is_ordered.is_some();
            let is_named_left = || topic::has_word_prefix(&messages.colour.topic.name, &["left"]);
            if is_ordered.unwrap_or_else(is_named_left) {
                move_offset_to_right(&mut cameras);
            }
        }
        if is_conclusive {
            *lock_cache() = Some((key, cameras.clone()));
        }
        Ok(cameras)
    }
}

/// The distance in metres of the right camera to the right of the left one, whose frame is
/// `frame_id`. `None` if `pose`, from right to left, is not that of two cameras side by side.
pub fn get_tf_baseline(pose: &Isometry3<f32>, frame_id: &str) -> Option<f32> {
    let (translation, max_angle) = (pose.translation.vector, MAX_MISALIGNMENT.to_radians());
    let length = translation.norm();
    // Right is +x in an optical frame, and -y in the x-forward frames that simulators use.
    let body_offset = (!frame_id.contains("optical")).then_some(-translation.y);
    let mut offsets = [translation.x].into_iter().chain(body_offset);
    let offset = offsets.find(|offset| offset.abs() > length * max_angle.cos())?;
    (length >= MIN_BASELINE && pose.rotation.angle() < max_angle).then(|| length.copysign(offset))
}

/// Whether two cameras were calibrated separately, and differ from an ideal pair in optical frames.
fn needs_rectification([left, right]: &CameraPair, pose: &Isometry3<f32>) -> bool {
    let is_ideal = left.is_rectified() && left == right && pose.rotation.angle() < 1e-4;
    let has_rotation = [left, right].iter().any(|camera| camera.rectified.1 != Matrix3::identity());
    let is_optical = pose.translation.x.abs() > pose.translation.y.abs();
    !is_ideal && !has_rotation && is_optical
}

/// depthai-ros puts the right camera's P[3] on the left camera. Swapped topics look the same.
fn has_offset_on_left([left, right]: &CameraPair) -> bool {
    left.stereo_offset > 0.0 && right.stereo_offset == 0.0
}

fn move_offset_to_right([left, right]: &mut CameraPair) {
    std::mem::swap(&mut left.stereo_offset, &mut right.stereo_offset);
}

/// `None` if the scene is too distant to tell.
fn has_positive_disparity(offsets: &[[f32; 2]]) -> Option<bool> {
    let [positive_count, negative_count] = [1.0, -1.0]
        .map(|sign| offsets.iter().filter(|[disparity, _]| sign * disparity > 1.0).count());
    let is_clear = positive_count.max(negative_count) > 10 + 4 * positive_count.min(negative_count);
    is_clear.then_some(positive_count > negative_count)
}

/// Returns the rectified form of `cameras` if the rows already align, and rectifying would undo it.
fn select_aligned_pair(matches: &StereoMatches, cameras: CameraPair) -> Result<CameraPair> {
    let rectified = cameras
        .each_ref()
        .map(|camera| CameraModel::pinhole(camera.rectified.0, camera.stereo_offset));
    let measure_row_error = |cameras: &CameraPair| {
        let offsets = matches.compute_offsets(cameras)?;
        let mut errors: Vec<_> = offsets.iter().map(|[_, rows]| rows.abs()).collect();
        errors.sort_by(f32::total_cmp);
        anyhow::Ok(errors[errors.len() / 2] / cameras[0].intrinsics.size.width as f32)
    };
    let (as_received, remapped) = (measure_row_error(&rectified)?, measure_row_error(&cameras)?);
    let is_rectified =
        as_received < MAX_ROW_ERROR && remapped > 2.0 * as_received + MAX_ROW_ERROR / 2.0;
    Ok(if is_rectified { rectified } else { cameras })
}
