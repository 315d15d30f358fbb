//! Detects depth in the wrong units, from its range and from jumps of its scale.

use super::depth_samples::DepthSamples;
use crate::types::{Diagnostic, DiagnosticCheck, Stamp};

/// In metres. No depth camera sees only what is outside this range.
const POSSIBLE_RANGE: [f32; 2] = [0.05, 100.0];
/// In metres. A view is unusual if it is all beyond `FAR_LIMIT`, or a miniature scene: nearer than
/// the second of `NEAR_LIMITS`, partly nearer than the first, and not flat like a nearby wall.
const FAR_LIMIT: f32 = 8.0;
const NEAR_LIMITS: [f32; 2] = [0.2, 0.5];
/// A view is flat if its 95th percentile is less than this multiple of its 5th.
const FLAT_RATIO: f32 = 1.5;
/// The smallest factor between two depth units that is detected.
const MIN_SCALE_JUMP: f32 = 3.0;
/// A change of the median by this factor is not a gradual approach to an unusual view.
const MIN_MEDIAN_JUMP: f32 = 5.0;
/// Statistics of fewer valid samples than this fraction are noise.
const MIN_VALID_FRACTION: f32 = 0.05;

pub struct DepthUnitsCheck {
    last: Option<(Stamp, DepthSamples)>,
    /// Whether the stream has had a usual view since it started, or since its median jumped.
    is_range_trusted: bool,
    /// The product of the jumps in scale since the stream was last plausible.
    scale_factor: f32,
    was_plausible: bool,
}

impl Default for DepthUnitsCheck {
    fn default() -> Self {
        Self { last: None, is_range_trusted: false, scale_factor: 1.0, was_plausible: false }
    }
}

fn exceeds_factor(ratio: f32, factor: f32) -> bool {
    ratio.max(ratio.recip()) > factor
}

impl DepthUnitsCheck {
    /// Returns an error if the depth must not be used. `height` is the camera's, in metres.
    pub fn check_depth(
        &mut self,
        samples: &DepthSamples,
        stamp: Stamp,
        height: Option<f32>,
    ) -> Option<Diagnostic> {
        let [near, median, far] = samples.get_percentiles()?;
        let is_impossible = far < POSSIBLE_RANGE[0] || near > POSSIBLE_RANGE[1];
        let is_dense = samples.get_valid_fraction() >= MIN_VALID_FRACTION;
        let is_miniature = near < NEAR_LIMITS[0] && far < NEAR_LIMITS[1] && far > FLAT_RATIO * near;
        let is_distant = near > FAR_LIMIT.max(4.0 * height.unwrap_or(0.0));
        let is_unusual = is_dense && (is_miniature || is_distant);
        if is_dense {
            self.track_scale(samples, stamp, median);
            self.is_range_trusted |= !is_unusual && !is_impossible;
        }
        let is_scaled = exceeds_factor(self.scale_factor, MIN_SCALE_JUMP);
        self.was_plausible = !(is_impossible || is_scaled || is_unusual && !self.is_range_trusted);
        (!self.was_plausible).then(|| {
            let jump = format!(" after a jump by a factor of {:.3}", self.scale_factor);
            DiagnosticCheck::DepthUnits.error(format!(
                "depth ranges from {near:.2} to {far:.2} m{}, which is implausible: set \
                 depth_scale, or float_depth_scale for 32FC1, to metres per depth unit, or \
                 check_depth_range to false; segmenting from colour alone, and publishing no points",
                if is_scaled { jump.as_str() } else { "" }
            ))
        })
    }

    fn track_scale(&mut self, samples: &DepthSamples, stamp: Stamp, median: f32) {
        let Some((last_stamp, last)) = self.last.replace((stamp, samples.clone())) else { return };
        let Some([near, last_median, far]) = last.get_percentiles() else { return };
        // New units scale every pixel alike. An occluder does so only in front of a flat view.
        let ratios = samples.compute_ratios(&last);
        let get_ratio = |tenths: usize| ratios.get(ratios.len() * tenths / 10).copied();
        let is_uniform = get_ratio(1).zip(get_ratio(9)).is_some_and(|(low, high)| high < 1.2 * low);
        let is_reliable = is_uniform && ratios.len() >= 100 && far > FLAT_RATIO * near;
        let jump =
            get_ratio(5).filter(|&ratio| is_reliable && exceeds_factor(ratio, MIN_SCALE_JUMP));
        let has_median_jump = exceeds_factor(median / last_median, MIN_MEDIAN_JUMP);
        self.is_range_trusted &= !has_median_jump;
        let is_scaled = exceeds_factor(self.scale_factor, MIN_SCALE_JUMP);
        match jump {
            Some(ratio) if self.was_plausible || is_scaled => self.scale_factor *= ratio,
            // The driver may have been restarted with the right units while the view changed.
            None if is_scaled && (has_median_jump || !stamp.is_continuous_with(last_stamp)) => {
                (self.scale_factor, self.is_range_trusted) = (1.0, false);
            }
            _ => {}
        }
    }
}
