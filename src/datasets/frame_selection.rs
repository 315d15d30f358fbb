//! Selects visually diverse frames from bags for labelling, by farthest point sampling.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::{
    bag::Recording,
    types::{Size, resize_colour},
    util::progress,
};

/// Target number of evenly spaced candidate frames.
const CANDIDATE_COUNT: usize = 2000;
const THUMBNAIL_SIZE: Size = Size::new(16, 12);
/// Thumbnails with a lower mean absolute deviation, in 8-bit levels, are skipped as blank.
const MIN_CONTRAST: f32 = 3.0;

/// Returns up to `count` sorted (recording index, frame index) pairs. Skips unreadable frames.
pub fn select_diverse_frames(
    recordings: &[Recording],
    count: usize,
) -> Result<Vec<(usize, usize)>> {
    let indices =
        (0..recordings.len()).flat_map(|r| (0..recordings[r].frame_count()).map(move |i| (r, i)));
    let stride = (indices.clone().count() / CANDIDATE_COUNT.max(count)).max(1);
    let candidates: Vec<_> = indices.step_by(stride).collect();
    let progress = progress::create_step_bar("sampling", candidates.len());
    let describe = |(recording, index): (usize, usize)| {
        progress.inc(1);
        let frame = recordings[recording].read_images(index);
        let frame = frame.inspect_err(|error| log::warn!("skipping {error:#}")).ok()?;
        let descriptor = compute_descriptor(&resize_colour(&frame.colour, THUMBNAIL_SIZE))?;
        Some(((recording, index), descriptor))
    };
    let descriptors: Vec<_> = candidates.into_par_iter().filter_map(describe).collect();
    ensure!(!descriptors.is_empty(), "every sampled frame is blank or unreadable");

    // Select the frame with the largest L1 distance to its nearest selected frame.
    let (mut distances, mut selected) = (vec![f32::INFINITY; descriptors.len()], Vec::new());
    while selected.len() < count {
        let farthest = distances.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
        let Some((farthest, _)) = farthest.filter(|(_, distance)| **distance > 0.0) else { break };
        let (index, descriptor) = &descriptors[farthest];
        selected.push(*index);
        for (distance, (_, other)) in distances.iter_mut().zip(&descriptors) {
            *distance =
                distance.min(descriptor.iter().zip(other).map(|(a, b)| (a - b).abs()).sum());
        }
    }
    selected.sort_unstable();
    Ok(selected)
}

/// Normalises brightness and contrast, so that exposure changes do not affect distances.
fn compute_descriptor(values: &[u8]) -> Option<Vec<f32>> {
    let mean = |transform: &dyn Fn(f32) -> f32| {
        values.iter().map(|&value| transform(value.into())).sum::<f32>() / values.len() as f32
    };
    let brightness = mean(&|value| value);
    let contrast = mean(&|value| (value - brightness).abs());
    let normalise = |&value: &u8| (f32::from(value) - brightness) / contrast;
    (contrast >= MIN_CONTRAST).then(|| values.iter().map(normalise).collect())
}
