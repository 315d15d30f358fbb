//! Metric depth from a rectified stereo pair, by OpenCV's semi-global matching.

use anyhow::Result;
use opencv::{
    calib3d::{self, StereoMatcherTrait, StereoSGBM},
    core::{self, BORDER_REPLICATE, Mat, MatTraitConstManual},
};

use crate::{
    geometry::flow::resize_to_grey,
    types::{Depth, PinholeIntrinsics, RgbImage, RightView, Size, as_mat, sanitize_depth},
};

/// Maximum pixel count for matching. It exceeds the HHA resolution at the default input sizes.
const MAX_STEREO_PIXELS: usize = 120_000;
/// Disparity range as a fraction of the width. At a 90 degree FOV, minimum depth is 4 baselines.
const SEARCH_FRACTION: f32 = 1.0 / 8.0;
/// Side of the matching window, in pixels.
const BLOCK_SIZE: i32 = 5;
/// In pixels. Depth from a smaller disparity is dominated by noise.
const MIN_DISPARITY: f32 = 0.5;

/// Depth in the left camera, at the matching resolution. Pixels that are out of range, occluded in
/// the right image or ambiguous are missing.
pub fn compute_stereo_depth(
    left: &RgbImage,
    right: &RightView,
    camera: &PinholeIntrinsics,
) -> Result<Depth> {
    let size = camera.size.limit_area(MAX_STEREO_PIXELS);
    let scale = size.width as f32 / camera.size.width as f32;
    // `offset` is the disparity of a point at infinity, where the search range starts.
    let offset = (camera.cx - right.cx) * scale;
    let start = offset.floor().clamp(-(size.width as f32), size.width as f32) as i32;
    let range = ((size.width as f32 * SEARCH_FRACTION) as u32 + 1).next_multiple_of(16) as i32;

    // The matcher skips columns whose search range leaves the image, so pad both sides.
    let margins = [(start + range).max(0), (-start).max(0) + BLOCK_SIZE];
    let (p1, p2) = (8 * BLOCK_SIZE * BLOCK_SIZE, 32 * BLOCK_SIZE * BLOCK_SIZE);
    let mode = calib3d::StereoSGBM_MODE_SGBM_3WAY;
    let mut matcher =
        StereoSGBM::create(start, range, BLOCK_SIZE, p1, p2, 1, 31, 10, 100, 2, mode)?;
    let pad = |image| to_padded_grey(image, size, margins);
    let mut fixed_point = Mat::default();
    matcher.compute(&pad(left)?, &pad(&right.image)?, &mut fixed_point)?;

    let padded_width = size.width as usize + (margins[0] + margins[1]) as usize;
    let fixed_point = fixed_point.data_typed::<i16>()?;
    Ok(Depth::from_fn(size.width, size.height, |u, v| {
        let index = v as usize * padded_width + margins[0] as usize + u as usize;
        let raw_disparity = f32::from(fixed_point[index]) / 16.0;
        let is_in_bounds = (0.0..size.width as f32).contains(&(u as f32 - raw_disparity));
        let disparity = raw_disparity - offset;
        let is_valid = is_in_bounds && disparity >= MIN_DISPARITY;
        let depth = sanitize_depth(camera.fx * scale * right.baseline / disparity);
        [if is_valid { depth } else { 0.0 }].into()
    }))
}

fn to_padded_grey(image: &RgbImage, size: Size, [left, right]: [i32; 2]) -> Result<Mat> {
    let (grey, mut padded) = (resize_to_grey(image, size)?, Mat::default());
    core::copy_make_border_def(&as_mat(&grey)?, &mut padded, 0, 0, left, right, BORDER_REPLICATE)?;
    Ok(padded)
}
