//! Speckle filter: removes depth values that too few neighbours support.

use multiversion::multiversion;
use rayon::prelude::*;

use crate::types::Depth;

/// A neighbour supports a pixel if their relative depth difference is below this value.
const MAX_RELATIVE_DIFF: f32 = 0.1;

/// Out of 8 neighbours. 2 preserves one-pixel lines, such as a cable or a row of distant floor.
const MIN_NEIGHBOURS: u32 = 2;

pub fn remove_outliers(depth: &Depth) -> Depth {
    let mut output = Depth::new(depth.width(), depth.height());
    let width = depth.width() as usize;
    output.par_chunks_mut(width).enumerate().with_min_len(32).for_each(|(row, output)| {
        filter_row(depth, row, output);
    });
    output
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
fn filter_row(depth: &[f32], row: usize, output: &mut [f32]) {
    let width = output.len();
    let centres = &depth[row * width..][..width];
    let mut support = vec![0u32; width];
    for neighbours in depth.chunks_exact(width).take(row + 2).skip(row.saturating_sub(1)) {
        for (centre_offset, neighbour_offset) in [(1, 0), (0, 0), (0, 1)] {
            let pairs = centres[centre_offset..].iter().zip(&neighbours[neighbour_offset..]);
            for (count, (z, neighbour)) in support[centre_offset..].iter_mut().zip(pairs) {
                *count += u32::from((z - neighbour).abs() < MAX_RELATIVE_DIFF * z);
            }
        }
    }
    for ((output, &z), count) in output.iter_mut().zip(centres).zip(support) {
        // `count` includes the pixel itself.
        *output = if count > MIN_NEIGHBOURS { z } else { 0.0 };
    }
}
