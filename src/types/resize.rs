//! Image resizing that preserves the field of view.

use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{self, ImageRef},
};
use image::{Luma, Primitive};

use super::{Image, RgbImage, Size};

/// Bicubic interpolation, with antialiasing when downscaling.
pub fn resize_colour(image: &RgbImage, size: Size) -> RgbImage {
    const PIXEL: PixelType = PixelType::U8x3;
    let mut resized = RgbImage::new(size.width, size.height);
    let source = ImageRef::new(image.width(), image.height(), image, PIXEL).expect("valid size");
    let target = images::Image::from_slice_u8(size.width, size.height, &mut resized, PIXEL);
    let mut target = target.expect("valid size");
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize(&source, &mut target, &options).expect("equal pixel types");
    resized
}

/// Nearest-neighbour resizing, for depth and class ids, which must not be interpolated.
pub fn resize_nearest<T: Primitive>(image: &Image<Luma<T>>, size: Size) -> Image<Luma<T>> {
    if Size::from_image(image) == size {
        return image.clone();
    }
    let source_indices = |from: u32, to: u32| {
        (0..to as usize).map(move |i| (2 * i + 1) * from as usize / (2 * to as usize))
    };
    let columns: Vec<usize> = source_indices(image.width(), size.width).collect();
    let mut values = Vec::with_capacity(size.area());
    for y in source_indices(image.height(), size.height) {
        let row = &image.as_raw()[y * image.width() as usize..];
        values.extend(columns.iter().map(|&x| row[x]));
    }
    Image::from_raw(size.width, size.height, values).expect("one value per pixel")
}
