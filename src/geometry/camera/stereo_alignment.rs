//! Rectifies a stereo pair from its pose, and measures how well a calibration aligns its images.

use anyhow::Result;
use nalgebra::{Isometry3, Matrix3};
use opencv::{
    calib3d,
    core::{self, Mat, MatTraitConstManual, Point2f, TermCriteria, Vector},
    imgproc, video,
};

use crate::{
    geometry::{Rectification, flow::resize_to_grey},
    types::{CameraModel, PinholeIntrinsics, RgbImage, Size, as_mat},
};

/// Features are tracked at no more than this pixel count.
const MAX_TRACKING_PIXELS: usize = 500_000;
const MAX_FEATURE_COUNT: i32 = 300;
const MIN_MATCH_COUNT: usize = 30;
/// Maximum error, in tracking pixels, of a feature that is tracked to the right image and back.
const MAX_ROUND_TRIP_ERROR: f64 = 0.5;

/// Computes R, P and the stereo offset of both `cameras`. `pose` maps right to left optical points.
pub fn rectify_stereo_pair(
    mut cameras: [CameraModel; 2],
    pose: &Isometry3<f32>,
) -> Result<[CameraModel; 2]> {
    let get_matrices = |camera: &CameraModel| {
        let plan = Rectification::from_calibration(camera);
        let [k, d, ..] = plan.to_matrices()?;
        // A fisheye's D is another model's. Without D, the view keeps the lens's focal length.
        anyhow::Ok((k, if plan.is_fisheye() { Mat::from_slice_2d(&[[0.0; 4]])? } else { d }))
    };
    let [(left_k, left_d), (right_k, right_d)] =
        [get_matrices(&cameras[0])?, get_matrices(&cameras[1])?];
    let to_right = pose.cast::<f64>().inverse();
    let rotation: [[f64; 3]; 3] =
        to_right.rotation.to_rotation_matrix().matrix().transpose().into();
    let translation = <[f64; 3]>::from(to_right.translation.vector).map(|value| [value]);
    let size = cameras[0].intrinsics.size;
    let image_size = core::Size::new(size.width as i32, size.height as i32);
    let [mut left_r, mut right_r, mut left_p, mut right_p, mut q] =
        [(); 5].map(|()| Mat::default());
    #[rustfmt::skip]
    calib3d::stereo_rectify(
        &left_k, &left_d, &right_k, &right_d, image_size,
        &Mat::from_slice_2d(&rotation)?, &Mat::from_slice_2d(&translation)?,
        &mut left_r, &mut right_r, &mut left_p, &mut right_p, &mut q,
        calib3d::CALIB_ZERO_DISPARITY, 0.0, image_size, None, None,
    )?;
    for (camera, (r, p)) in cameras.iter_mut().zip([(left_r, left_p), (right_r, right_p)]) {
        let p = p.data_typed::<f64>()?;
        let [fx, fy, cx, cy] = [p[0], p[5], p[2], p[6]].map(|value| value as f32);
        let rotation = Matrix3::from_row_slice(r.data_typed()?);
        camera.rectified = (PinholeIntrinsics { size, fx, fy, cx, cy }, rotation);
        camera.stereo_offset = (-p[3] / p[0]) as f32;
    }
    Ok(cameras)
}

/// The pixel coordinates of the same features in the left and the right image.
pub struct StereoMatches([Vector<Point2f>; 2]);

impl StereoMatches {
    /// Returns `None` if the images have too little texture in common.
    pub fn find([left, right]: [&RgbImage; 2]) -> Result<Option<Self>> {
        let full_size = Size::from_image(left);
        let size = full_size.limit_area(MAX_TRACKING_PIXELS);
        let (left, right) = (resize_to_grey(left, size)?, resize_to_grey(right, size)?);
        let (left, right) = (as_mat(&left)?, as_mat(&right)?);
        let mut corners = Vector::<Point2f>::new();
        imgproc::good_features_to_track_def(&left, &mut corners, MAX_FEATURE_COUNT, 0.01, 10.0)?;
        if corners.len() < MIN_MATCH_COUNT {
            return Ok(None);
        }
        let track = |from, to, points: &Vector<Point2f>| {
            let (mut tracked, mut status) = (Vector::<Point2f>::new(), Vector::<u8>::new());
            let (window, criteria) = (core::Size::new(21, 21), TermCriteria::new(3, 30, 0.01)?);
            #[rustfmt::skip]
            video::calc_optical_flow_pyr_lk(
                from, to, points, &mut tracked, &mut status, &mut core::no_array(), window, 4,
                criteria, 0, 1e-4,
            )?;
            anyhow::Ok((tracked, status))
        };
        let (tracked, status) = track(&left, &right, &corners)?;
        let (returned, _) = track(&right, &left, &tracked)?;
        let to_full_size = |Point2f { x, y }| {
            let scale =
                |value: f32, full: u32, side: u32| (value + 0.5) * full as f32 / side as f32 - 0.5;
            Point2f::new(
                scale(x, full_size.width, size.width),
                scale(y, full_size.height, size.height),
            )
        };
        let mut points = [Vector::new(), Vector::new()];
        for (((corner, found), back), is_found) in
            corners.iter().zip(tracked).zip(returned).zip(status)
        {
            if is_found != 0 && (corner - back).norm() < MAX_ROUND_TRIP_ERROR {
                points[0].push(to_full_size(corner));
                points[1].push(to_full_size(found));
            }
        }
        Ok((points[0].len() >= MIN_MATCH_COUNT).then_some(Self(points)))
    }

    /// Each match's disparity and row difference, in pixels, after rectification with `cameras`.
    pub fn compute_offsets(&self, cameras: &[CameraModel; 2]) -> Result<Vec<[f32; 2]>> {
        let rectify = |index: usize| {
            Rectification::from_calibration(&cameras[index]).undistort_points(self.0[index].clone())
        };
        let centre_offset = cameras[0].rectified.0.cx - cameras[1].rectified.0.cx;
        let pairs = rectify(0)?.into_iter().zip(rectify(1)?);
        Ok(pairs
            .map(|(left, right)| [left.x - right.x - centre_offset, left.y - right.y])
            .collect())
    }
}
