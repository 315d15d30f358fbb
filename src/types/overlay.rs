//! Visualization of masks: colour overlays and legends.

use anyhow::Result;
use image::{Rgb, imageops};
use opencv::{
    core::{Point, Rect, Scalar},
    imgproc::{self, FILLED, LINE_8, LINE_AA},
};
use rayon::prelude::*;

use super::{Classes, Mask, RgbImage, as_mat_mut, count_ids};

/// Size of one legend entry, in pixels.
const ENTRY_WIDTH: u32 = 160;
const ENTRY_HEIGHT: u32 = 24;
/// Minimum fraction of the mask that a class must cover to appear in the legend.
const MIN_LEGEND_FRACTION: f64 = 0.002;

/// Blends `image` with the class colours. Unknown pixels are unchanged.
pub fn render_overlay(image: &RgbImage, mask: &Mask, classes: &Classes) -> RgbImage {
    let mut overlay = image.clone();
    let pixels = overlay.as_chunks_mut::<3>().0.par_chunks_mut(1 << 14);
    pixels.zip(mask.par_chunks(1 << 14)).for_each(|(mut pixels, ids)| {
        for run in ids.chunk_by(|a, b| a == b) {
            let run_pixels =
                pixels.split_off_mut(..run.len()).expect("the mask has the image's size");
            if let Some(class) = classes.get(usize::from(run[0])) {
                let tint = class.colour.map(|level| 5 * u16::from(level));
                for pixel in run_pixels {
                    *pixel = [0, 1, 2].map(|i| ((3 * u16::from(pixel[i]) + tint[i]) / 8) as u8);
                }
            }
        }
    });
    overlay
}

/// Tiles mask-sized `panels` (vertically if wide) above a legend sorted by area in `mask`.
pub fn render_with_legend(
    panels: &[&RgbImage],
    mask: &Mask,
    classes: &Classes,
) -> Result<RgbImage> {
    let mut entries: Vec<_> = classes.iter().zip(count_ids(mask)).collect();
    entries.retain(|&(_, count)| count as f64 >= MIN_LEGEND_FRACTION * mask.len() as f64);
    entries.sort_by_key(|&(_, count)| std::cmp::Reverse(count));

    let is_wide = mask.width() > 2 * mask.height();
    let panel_offset =
        |i: u32| if is_wide { [0, i * mask.height()] } else { [i * mask.width(), 0] };
    let [left, top] = panel_offset(panels.len() as u32 - 1);
    let (width, bottom) = ((left + mask.width()).max(ENTRY_WIDTH), top + mask.height());
    let columns = width / ENTRY_WIDTH;
    let height = bottom + (entries.len() as u32).div_ceil(columns) * ENTRY_HEIGHT + 8;
    let mut output = RgbImage::from_pixel(width, height, Rgb([255; 3]));
    for (index, panel) in (0..).zip(panels) {
        let [left, top] = panel_offset(index).map(i64::from);
        imageops::replace(&mut output, *panel, left, top);
    }

    let mut canvas = as_mat_mut(&mut output)?;
    for (index, (class, _)) in (0..).zip(entries) {
        let left = (index % columns * ENTRY_WIDTH + 6) as i32;
        let top = (bottom + index / columns * ENTRY_HEIGHT + 7) as i32;
        let [r, g, b] = class.colour.map(f64::from);
        let swatch = Rect::new(left, top, 18, 18);
        imgproc::rectangle(&mut canvas, swatch, Scalar::new(r, g, b, 0.0), FILLED, LINE_8, 0)?;
        let (origin, font) = (Point::new(left + 24, top + 14), imgproc::FONT_HERSHEY_SIMPLEX);
        let black = Scalar::all(0.0);
        imgproc::put_text(&mut canvas, &class.name, origin, font, 0.5, black, 1, LINE_AA, false)?;
    }
    drop(canvas);
    Ok(output)
}
