//! The per-frame input to motion estimation.

use anyhow::Result;
use image::GrayImage;

use crate::{
    geometry::flow::{MIN_FLOW_SIDE, resize_to_grey},
    types::{Frame, Mask, PinholeIntrinsics, Size, Stamp, resize_nearest},
};

/// Pixel count at which motion is estimated, independent of the network's input size.
const MOTION_PIXELS: usize = 320 * 96;
/// In 1/m, for a frame without depth. A constant depth still models rotation and scale change.
const DEFAULT_INVERSE_DEPTH: f32 = 0.05;
const MAX_INVERSE_DEPTH: f32 = 5.0;
/// Maximum horizontal run of one class, in pixels, that counts as a thin object such as a pole.
const MAX_THIN_WIDTH: usize = 8;

/// The [`MotionFrame`] size for an image with the aspect ratio of `image_size`.
pub fn compute_motion_size(image_size: Size) -> Size {
    let Size { width, height } = image_size.with_area(MOTION_PIXELS);
    let clamp_side = |side: u32| side.clamp(MIN_FLOW_SIDE, MOTION_PIXELS as u32 / MIN_FLOW_SIDE);
    Size::new(clamp_side(width), clamp_side(height))
}

/// The vectors have one value per pixel, in row-major order.
pub struct MotionFrame {
    pub stamp: Stamp,
    pub camera: PinholeIntrinsics,
    pub grey: GrayImage,
    pub classes: Mask,
    /// In 1/m, with holes filled.
    pub inverse_depth: Vec<f32>,
    /// True where `inverse_depth` is measured rather than filled.
    pub is_measured: Vec<bool>,
}

impl MotionFrame {
    /// Resamples `frame` to the size of `classes`, its predicted mask.
    pub fn new(frame: &Frame, classes: Mask) -> Result<Self> {
        let size = Size::from_image(&classes);
        let invert = |&z: &f32| if z > 0.0 { z.recip().min(MAX_INVERSE_DEPTH) } else { 0.0 };
        let mut inverse_depth = match &frame.depth {
            Some(depth) => resize_nearest(depth, size).iter().map(invert).collect(),
            None => vec![0.0; size.area()],
        };
        let is_measured: Vec<bool> = inverse_depth.iter().map(|&value| value > 0.0).collect();
        if is_measured.contains(&true) {
            inverse_depth.chunks_mut(size.width as usize).for_each(fill_row_holes);
            inverse_depth = fix_thin_objects(&inverse_depth, &classes);
        } else {
            inverse_depth.fill(DEFAULT_INVERSE_DEPTH);
        }
        let (stamp, camera) = (frame.header.stamp, frame.camera.resized(size));
        let grey = resize_to_grey(&frame.colour, size)?;
        Ok(Self { stamp, camera, grey, classes, inverse_depth, is_measured })
    }

    /// The (column, row) of a row-major `index`.
    pub fn index_to_pixel(&self, index: usize) -> [u32; 2] {
        let width = self.camera.size.width;
        [index as u32 % width, index as u32 / width]
    }
}

/// Holes are mostly stereo occlusions, so each takes the depth of its farther neighbour in `row`.
fn fill_row_holes(row: &mut [f32]) {
    let mut start = 0;
    while start < row.len() {
        let length = row[start..].iter().take_while(|&&value| value == 0.0).count();
        let neighbours = row[..start].last().into_iter().chain(row.get(start + length));
        let background = neighbours.copied().reduce(f32::min).unwrap_or(0.0);
        row[start..start + length].fill(background);
        start += length + 1;
    }
}

/// Stereo often assigns the background's depth to a thin object. Each of its pixels takes the
/// smallest depth of the same class in a 3x7 window.
fn fix_thin_objects(inverse_depth: &[f32], classes: &Mask) -> Vec<f32> {
    let (width, height) = (classes.width() as usize, classes.height() as usize);
    let (classes, mut corrected) = (classes.as_raw(), inverse_depth.to_vec());
    let range_around = |centre: usize, radius: usize, side| {
        centre.saturating_sub(radius)..(centre + radius + 1).min(side)
    };
    for (v, row) in classes.chunks(width).enumerate() {
        let mut start = 0;
        for run in row.chunk_by(|a, b| a == b) {
            for u in (start..start + run.len()).take_while(|_| run.len() <= MAX_THIN_WIDTH) {
                let window = range_around(v, 3, height)
                    .flat_map(|y| range_around(u, 1, width).map(move |x| y * width + x));
                let same_class = window.filter(|&index| classes[index] == run[0]);
                corrected[v * width + u] =
                    same_class.map(|index| inverse_depth[index]).fold(0.0, f32::max);
            }
            start += run.len();
        }
    }
    corrected
}
