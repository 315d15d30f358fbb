//! Zero-copy OpenCV `Mat` views of images.

use anyhow::Result;
use image::{ImageBuffer, Luma, LumaA, Pixel, Rgb};
use opencv::{
    boxed_ref::{BoxedRef, BoxedRefMut},
    core::{DataType, Mat, Vec2f, Vec3b, Vec3f},
};

pub type Image<P> = ImageBuffer<P, Vec<<P as Pixel>::Subpixel>>;

/// A pixel type with a matching OpenCV element type.
pub trait MatPixel: Pixel<Subpixel: bytemuck::Pod> {
    type Element: DataType;
}

impl MatPixel for Rgb<u8> {
    type Element = Vec3b;
}

impl MatPixel for Rgb<f32> {
    type Element = Vec3f;
}

impl MatPixel for Luma<u8> {
    type Element = u8;
}

impl MatPixel for Luma<f32> {
    type Element = f32;
}

impl MatPixel for LumaA<f32> {
    type Element = Vec2f;
}

pub fn as_mat<P: MatPixel>(image: &Image<P>) -> Result<BoxedRef<'_, Mat>> {
    let (rows, columns) = (image.height() as i32, image.width() as i32);
    Ok(Mat::new_rows_cols_with_bytes::<P::Element>(rows, columns, bytemuck::cast_slice(image))?)
}

pub fn as_mat_mut<P: MatPixel>(image: &mut Image<P>) -> Result<BoxedRefMut<'_, Mat>> {
    let (rows, columns) = (image.height() as i32, image.width() as i32);
    let bytes = bytemuck::cast_slice_mut(image);
    Ok(Mat::new_rows_cols_with_bytes_mut::<P::Element>(rows, columns, bytes)?)
}

/// Box filter with a kernel of `kernel_size` x `kernel_size` pixels.
pub fn box_blur<P: MatPixel>(image: &Image<P>, kernel_size: i32) -> Result<Image<P>> {
    let (mut mean, size) = (image.clone(), opencv::core::Size::new(kernel_size, kernel_size));
    opencv::imgproc::blur_def(&as_mat(image)?, &mut as_mat_mut(&mut mean)?, size)?;
    Ok(mean)
}
