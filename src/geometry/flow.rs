//! Optical flow by OpenCV's dense inverse search (Kroeger, Timofte, Dai and Van Gool, 2016), and
//! image warping.

use anyhow::Result;
use image::{GrayImage, LumaA};
use opencv::{
    core::{self, Mat, MatTraitConst},
    imgproc,
    video::{self, DISOpticalFlow, DISOpticalFlowTrait, DenseOpticalFlowTrait},
};

use crate::types::{Image, MatPixel, RgbImage, Size, as_mat, as_mat_mut};

/// Backward flow: for each pixel, the (x, y) offset to its position in the previous image.
pub type FlowField = Image<LumaA<f32>>;

/// In pixels. An image with a shorter side has too few patches to search, and gets zero flow.
pub const MIN_FLOW_SIDE: u32 = 32;

/// The finest resolution at which patches are matched.
#[derive(Clone, Copy)]
pub enum FlowResolution {
    Full,
    /// OpenCV's medium preset, unchanged.
    Half,
}

pub fn resize_to_grey(image: &RgbImage, size: Size) -> Result<GrayImage> {
    let (mut full, mut resized) = (Mat::default(), GrayImage::new(size.width, size.height));
    imgproc::cvt_color_def(&as_mat(image)?, &mut full, imgproc::COLOR_RGB2GRAY)?;
    let size = core::Size::new(size.width as i32, size.height as i32);
    imgproc::resize(&full, &mut as_mat_mut(&mut resized)?, size, 0.0, 0.0, imgproc::INTER_AREA)?;
    Ok(resized)
}

pub fn compute_backward_flow(
    current: &GrayImage,
    previous: &GrayImage,
    resolution: FlowResolution,
) -> Result<FlowField> {
    let mut flow = FlowField::new(current.width(), current.height());
    if current.width().min(current.height()) >= MIN_FLOW_SIDE {
        let mut solver = DISOpticalFlow::create(video::DISOpticalFlow_PRESET_MEDIUM)?;
        if let FlowResolution::Full = resolution {
            solver.set_finest_scale(0)?;
        }
        let mut result = Mat::default();
        solver.calc(&as_mat(current)?, &as_mat(previous)?, &mut result)?;
        result.copy_to(&mut as_mat_mut(&mut flow)?)?;
    }
    Ok(flow)
}

/// Warps `previous` to the current frame along `flow`, replicating the border.
pub fn warp_image<P: MatPixel>(
    previous: &Image<P>,
    flow: &FlowField,
    interpolation: i32,
) -> Result<Image<P>> {
    let (width, height) = flow.dimensions();
    let positions = FlowField::from_fn(width, height, |u, v| LumaA(trace_pixel(flow, u, v)));
    let mut warped = Image::new(width, height);
    let (source, map, no_map) = (as_mat(previous)?, as_mat(&positions)?, core::no_array());
    let (border, fill) = (core::BORDER_REPLICATE, core::Scalar::default());
    let mut output = as_mat_mut(&mut warped)?;
    imgproc::remap(&source, &mut output, &map, &no_map, interpolation, border, fill)?;
    drop(output);
    Ok(warped)
}

/// The previous position of pixel (`u`, `v`), if it is inside the image.
pub fn trace_in_bounds(flow: &FlowField, u: u32, v: u32) -> Option<[f32; 2]> {
    let [x, y] = trace_pixel(flow, u, v);
    let is_within = |coordinate: f32, side: u32| (-0.5..side as f32 - 0.5).contains(&coordinate);
    (is_within(x, flow.width()) && is_within(y, flow.height())).then_some([x, y])
}

/// Like [`trace_in_bounds`], but returns the row-major index of the nearest pixel.
pub fn trace_to_index(flow: &FlowField, [u, v]: [u32; 2]) -> Option<usize> {
    let [x, y] = trace_in_bounds(flow, u, v)?.map(|coordinate| (coordinate + 0.5) as u32);
    Some((y.min(flow.height() - 1) * flow.width() + x.min(flow.width() - 1)) as usize)
}

fn trace_pixel(flow: &FlowField, u: u32, v: u32) -> [f32; 2] {
    let [dx, dy] = flow[(u, v)].0;
    [u as f32 + dx, v as f32 + dy]
}
