//! Detects blank images, such as from a covered lens, an unlit room or a saturated sensor.

use super::RgbImage;

/// Contrast is measured between the means of `GRID_SIDE` x `GRID_SIDE` cells, which suppresses
/// noise and hot pixels. Each mean is over `CELL_SAMPLES` x `CELL_SAMPLES` samples.
const GRID_SIDE: u32 = 14;
const CELL_SAMPLES: u32 = 16;
/// Thresholds, in 8-bit intensity levels.
const MIN_CONTRAST: f32 = 8.0;
const BLACK_LEVEL: f32 = 16.0;
/// In a cell whose mean is below this level, variation is taken to be sensor noise, not texture.
const NOISE_LEVEL: f32 = 32.0;
/// The uncertainty of such a cell's mean, in standard errors.
const NOISE_MARGIN: f32 = 2.0;

pub fn is_blank(image: &RgbImage) -> bool {
    let to_pixel = |index: u32, side: u32| (2 * index + 1) * side / (2 * GRID_SIDE * CELL_SAMPLES);
    let sample_count = CELL_SAMPLES.pow(2) as f32;
    // The samples of a small image repeat its pixels.
    let count_distinct = |side: u32| (side / GRID_SIDE).clamp(1, CELL_SAMPLES) as f32;
    let distinct_count = count_distinct(image.width()) * count_distinct(image.height());
    let (mut darkest, mut brightest) = ([f32::MAX; 3], [0f32; 3]);
    for cell in 0..GRID_SIDE * GRID_SIDE {
        let (mut sums, mut squares) = ([0; 3], [0; 3]);
        for sample in 0..CELL_SAMPLES * CELL_SAMPLES {
            let column = cell % GRID_SIDE * CELL_SAMPLES + sample % CELL_SAMPLES;
            let row = cell / GRID_SIDE * CELL_SAMPLES + sample / CELL_SAMPLES;
            let (x, y) = (to_pixel(column, image.width()), to_pixel(row, image.height()));
            let levels = image[(x, y)].0.map(u32::from);
            sums = std::array::from_fn(|i| sums[i] + levels[i]);
            squares = std::array::from_fn(|i| squares[i] + levels[i].pow(2));
        }
        for i in 0..3 {
            let mean = sums[i] as f32 / sample_count;
            let variance = (squares[i] as f32 / sample_count - mean * mean).max(0.0);
            let noise = if mean < NOISE_LEVEL { (variance / distinct_count).sqrt() } else { 0.0 };
            darkest[i] = darkest[i].min(mean + NOISE_MARGIN * noise);
            brightest[i] = brightest[i].max(mean - NOISE_MARGIN * noise);
            if brightest[i] >= BLACK_LEVEL && brightest[i] - darkest[i] >= MIN_CONTRAST {
                return false;
            }
        }
    }
    true
}
