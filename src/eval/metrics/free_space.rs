//! Compares masks with the free floor and the obstacles in the depth image. It needs no labels.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::{
    geometry::find_floor_regions,
    pipeline::SegmentationOutput,
    types::{Classes, Frame, Mask, Size},
};

const FLOOR_CLASSES: [&str; 4] = ["drivable", "floor", "floor mat", "road"];
/// A frame has a false obstacle if over this fraction of its free floor is not a floor class.
const FALSE_OBSTACLE_FRACTION: f64 = 0.005;
/// A frame with less free floor than this fraction of its pixels is not scored.
const MIN_FREE_FRACTION: f64 = 0.01;

#[derive(Debug, Serialize)]
pub struct FreeSpaceMetrics {
    /// The number of frames that show free floor.
    pub frames: usize,
    /// The percentage of those frames that have a false obstacle.
    pub false_obstacle_frames: f64,
    /// The percentage of their obstacle pixels that have a floor class.
    pub drivable_obstacle_pixels: f64,
}

#[derive(Default)]
pub struct FreeSpaceMeter {
    floor_ids: Vec<u8>,
    frame_count: usize,
    false_obstacle_count: usize,
    obstacle_pixels: usize,
    drivable_obstacle_pixels: usize,
}

impl FreeSpaceMeter {
    pub fn new(classes: &Classes) -> Self {
        let floor_ids = FLOOR_CLASSES.iter().filter_map(|name| classes.find_id(name)).collect();
        Self { floor_ids, ..Self::default() }
    }

    /// Stereo depth is too coarse for the floor's tolerance, so stereo frames are not scored.
    pub fn add_frame(&mut self, frame: &Frame, output: &SegmentationOutput) -> Result<()> {
        let ground = output.ground.filter(|_| frame.right.is_none() && !self.floor_ids.is_empty());
        let regions = ground.map(|ground| find_floor_regions(frame, &ground)).transpose()?;
        let Some(regions) = regions.flatten() else { return Ok(()) };
        let mask = output.probabilities.compute_mask(Size::from_image(&regions.free));
        let count_pixels = |region: &Mask| {
            let ids = mask.iter().zip(region.iter()).filter(|(_, flag)| **flag != 0);
            (ids.clone().count(), ids.filter(|(id, _)| self.floor_ids.contains(id)).count())
        };
        let [(free, correct), (obstacle, drivable)] =
            [&regions.free, &regions.obstacles].map(count_pixels);
        if free as f64 >= MIN_FREE_FRACTION * mask.len() as f64 {
            let error_fraction = 1.0 - correct as f64 / free as f64;
            self.frame_count += 1;
            self.false_obstacle_count += usize::from(error_fraction > FALSE_OBSTACLE_FRACTION);
            self.obstacle_pixels += obstacle;
            self.drivable_obstacle_pixels += drivable;
        }
        Ok(())
    }

    /// `None` if no frame was scored.
    pub fn compute_metrics(&self) -> Option<FreeSpaceMetrics> {
        let to_percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
        (self.frame_count > 0).then(|| FreeSpaceMetrics {
            frames: self.frame_count,
            false_obstacle_frames: to_percent(self.false_obstacle_count, self.frame_count),
            drivable_obstacle_pixels: to_percent(
                self.drivable_obstacle_pixels,
                self.obstacle_pixels,
            ),
        })
    }
}

impl fmt::Display for FreeSpaceMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frames, false_obstacle_frames, drivable_obstacle_pixels } = self;
        write!(
            f,
            "false obstacles in {false_obstacle_frames:.1}% of the {frames} frames that show free floor; \
             {drivable_obstacle_pixels:.2}% of obstacle pixels are drivable"
        )
    }
}
