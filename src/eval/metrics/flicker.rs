//! Flicker: the motion-compensated rate of label changes between consecutive frames.

use anyhow::Result;
use opencv::imgproc::INTER_NEAREST;
use serde::{Deserialize, Serialize};

use crate::{
    geometry::flow::{FlowField, trace_in_bounds, warp_image},
    types::Mask,
};

#[derive(Default, Serialize, Deserialize)]
pub struct FlickerMeter {
    #[serde(skip)]
    previous_mask: Option<Mask>,
    changed_pixels: usize,
    compared_pixels: usize,
}

impl FlickerMeter {
    /// `flow` is the backward flow to the previously added mask, or `None` after a discontinuity.
    pub fn add_frame(&mut self, mask: &Mask, flow: Option<&FlowField>) -> Result<()> {
        if let Some((previous, flow)) = self.previous_mask.replace(mask.clone()).zip(flow) {
            for (u, v, id) in warp_image(&previous, flow, INTER_NEAREST)?.enumerate_pixels() {
                if trace_in_bounds(flow, u, v).is_some() {
                    self.compared_pixels += 1;
                    self.changed_pixels += usize::from(*id != mask[(u, v)]);
                }
            }
        }
        Ok(())
    }

    /// Adds the counts of `other`. Parts of one sequence must overlap by one frame.
    pub fn merge(&mut self, other: &Self) {
        self.changed_pixels += other.changed_pixels;
        self.compared_pixels += other.compared_pixels;
    }

    /// Returns the changed pixels as a percentage of those visible in both frames.
    pub fn compute_percentage(&self) -> Option<f64> {
        (self.compared_pixels > 0)
            .then(|| 100.0 * self.changed_pixels as f64 / self.compared_pixels as f64)
    }
}
