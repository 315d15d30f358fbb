//! Detects a stream that repeats one image while the other stream or odometry shows motion.
//!
//! Repetition alone proves nothing, because a noise-free simulator at rest also repeats its images.

use std::hash::{DefaultHasher, Hasher};

use super::depth_samples::DepthSamples;
use crate::{
    sensor::Odometry,
    types::{Diagnostic, DiagnosticCheck, Frame, RgbImage, Stamp},
};

/// This many identical colour images are reported even without motion: real sensors have noise.
const REPEAT_WARNING_COUNT: u32 = 4;
/// In seconds. A driver may fill in for a slower or late image by repeating the last one.
const MIN_FROZEN_DURATION: f64 = 0.09;
/// Odometry must change by this much within `MOTION_WINDOW` seconds, which its drift does not.
const MIN_TRANSLATION: f32 = 0.05;
const MIN_ROTATION_DEGREES: f32 = 3.0;
const MOTION_WINDOW: f64 = 2.0;
/// A view has changed if this fraction of it differs by more than the thresholds below.
const MIN_CHANGED_FRACTION: f32 = 0.15;
const MIN_LEVEL_CHANGE: f32 = 10.0;
const MIN_DEPTH_RATIO: f32 = 1.1;
/// Intensities are compared as the means of `GRID_SIDE` squared cells, which suppresses noise.
const GRID_SIDE: u32 = 16;
const CELL_SAMPLES: u32 = 6;
const HASHED_CHUNK_COUNT: usize = 4000;

/// An image reduced to what shows whether the view has changed.
#[derive(Clone)]
enum Thumbnail {
    Intensity(Vec<f32>),
    Depth(DepthSamples),
}

impl Thumbnail {
    fn from_colour(image: &RgbImage) -> Self {
        const SIDE: u32 = GRID_SIDE * CELL_SAMPLES;
        let to_pixel = |index: u32, side: u32| (2 * index + 1) * side / (2 * SIDE);
        let mut means = vec![0.0; GRID_SIDE.pow(2) as usize];
        for (row, column) in (0..SIDE * SIDE).map(|index| (index / SIDE, index % SIDE)) {
            let green = image[(to_pixel(column, image.width()), to_pixel(row, image.height()))][1];
            let cell = row / CELL_SAMPLES * GRID_SIDE + column / CELL_SAMPLES;
            means[cell as usize] += f32::from(green) / CELL_SAMPLES.pow(2) as f32;
        }
        Self::Intensity(means)
    }

    /// Neither sensor noise nor a change of exposure counts.
    fn has_changed_since(&self, earlier: &Self) -> bool {
        let (changed_count, total_count) = match (self, earlier) {
            (Self::Intensity(current), Self::Intensity(earlier)) => {
                // Exposure keeps the order of intensities, so it is removed by matching histograms.
                let mut levels = current.clone();
                levels.sort_unstable_by(f32::total_cmp);
                let mut pairs: Vec<_> = earlier.iter().zip(current).collect();
                pairs.sort_unstable_by(|a, b| a.0.total_cmp(b.0).then(a.1.total_cmp(b.1)));
                let errors = pairs.iter().zip(levels).map(|(pair, level)| (pair.1 - level).abs());
                (errors.filter(|&error| error > MIN_LEVEL_CHANGE).count(), current.len())
            }
            (Self::Depth(current), Self::Depth(earlier)) => {
                let ratios = current.compute_ratios(earlier);
                let median = ratios.get(ratios.len() / 2).copied().unwrap_or(1.0);
                // A factor beyond 2 on the whole image is a change of units.
                let scale = if (0.5..2.0).contains(&median) { 1.0 } else { median };
                let is_changed = |ratio: f32| ratio.max(ratio.recip()) > MIN_DEPTH_RATIO;
                (ratios.iter().filter(|&ratio| is_changed(ratio / scale)).count(), ratios.len())
            }
            _ => return false,
        };
        changed_count as f32 > MIN_CHANGED_FRACTION * total_count.max(200) as f32
    }
}

/// Consecutive identical images of one stream.
struct RepeatRun {
    digest: u64,
    first_stamp: Stamp,
    last_stamp: Stamp,
    /// The number of distinct stamps.
    count: u32,
    /// The other stream's image at the start of the run.
    other_view: Option<Thumbnail>,
    /// The camera's pose at the start of the current motion window.
    pose: Option<(Stamp, Odometry)>,
    /// The number of consecutive motion windows that ended early, because the camera moved.
    step_count: u32,
    /// What has shown motion since the start of the run.
    evidence: Option<&'static str>,
}

struct Observation<'a> {
    digest: u64,
    stamp: Stamp,
    /// The other stream's name and image.
    other: Option<(&'static str, &'a Thumbnail)>,
    pose: Option<Odometry>,
}

impl RepeatRun {
    /// Extends or restarts the run in `slot`. If the stream is frozen, returns the evidence.
    fn advance(slot: &mut Option<Self>, observation: Observation) -> Option<&'static str> {
        let Observation { digest, stamp, other, pose } = observation;
        let Some(run) = slot.as_mut().filter(|run| run.digest == digest) else {
            *slot = Some(Self {
                digest,
                first_stamp: stamp,
                last_stamp: stamp,
                count: 1,
                other_view: other.map(|(_, view)| view.clone()),
                pose: pose.map(|pose| (stamp, pose)),
                step_count: 0,
                evidence: None,
            });
            return None;
        };
        let is_new_stamp = std::mem::replace(&mut run.last_stamp, stamp) != stamp;
        run.count = run.count.saturating_add(is_new_stamp.into());
        if let Some(((name, view), earlier)) = other.zip(run.other_view.as_ref())
            && view.has_changed_since(earlier)
        {
            run.evidence = Some(name);
        }
        if pose.is_some_and(|pose| run.has_moved(stamp, pose)) {
            run.evidence.get_or_insert("the camera's pose");
        }
        run.evidence.filter(|_| stamp.seconds_since(run.first_stamp).abs() >= MIN_FROZEN_DURATION)
    }

    /// One step is not enough, because odometry jumps when it is initialised or reset.
    fn has_moved(&mut self, stamp: Stamp, odometry: Odometry) -> bool {
        let (start_stamp, start) = *self.pose.get_or_insert((stamp, odometry));
        let seconds = stamp.seconds_since(start_stamp);
        // Frames that are further apart than the window may have drifted further.
        let scale = (seconds / MOTION_WINDOW).max(1.0) as f32;
        let distance = (odometry.pose.translation.vector - start.pose.translation.vector).norm();
        let degrees = odometry.pose.rotation.angle_to(&start.pose.rotation).to_degrees();
        let is_comparable = seconds >= 0.0 && odometry.reference_key == start.reference_key;
        let is_step = is_comparable
            && (distance > scale * MIN_TRANSLATION || degrees > scale * MIN_ROTATION_DEGREES);
        if is_step || !is_comparable || seconds >= MOTION_WINDOW {
            self.pose = Some((stamp, odometry));
            self.step_count = if is_step { self.step_count.saturating_add(1) } else { 0 };
        }
        self.step_count >= 2
    }
}

fn hash_sampled(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    let stride = (bytes.len() / 16 / HASHED_CHUNK_COUNT) | 1;
    bytes.chunks(16).step_by(stride).for_each(|chunk| hasher.write(chunk));
    hasher.finish()
}

#[derive(Default)]
pub struct FrozenStreamCheck {
    colour: Option<RepeatRun>,
    secondary: Option<RepeatRun>,
}

pub enum FrozenStream {
    /// The colour image repeats, but nothing shows motion.
    Suspected(Diagnostic),
    Colour(Diagnostic),
    Secondary(Diagnostic),
}

impl FrozenStreamCheck {
    /// `depth` is of the frame's depth image, if it has one. `pose` is the camera's odometry.
    pub fn check_frame(
        &mut self,
        frame: &Frame,
        depth: Option<&DepthSamples>,
        pose: Option<Odometry>,
    ) -> Option<FrozenStream> {
        let is_plane = frame.right.is_none() && depth.is_some_and(DepthSamples::is_plane);
        let secondary = match (&frame.right, frame.depth.as_ref().zip(depth)) {
            (Some(right), _) => Some((
                "the right image",
                &right.image.as_raw()[..],
                Thumbnail::from_colour(&right.image),
            )),
            (None, Some((image, samples))) => Some((
                "the depth image",
                bytemuck::cast_slice(image.as_raw()),
                Thumbnail::Depth(samples.clone()),
            )),
            (None, None) => None,
        };
        // Moving along an untextured plane changes neither image. Empty depth is no such plane.
        let pose = pose.filter(|_| !is_plane || depth.and_then(|d| d.get_percentiles()).is_none());
        let (stamp, check) = (frame.header.stamp, DiagnosticCheck::Frozen);
        let other = secondary.as_ref().map(|(name, _, view)| (*name, view));
        let colour = Observation { digest: hash_sampled(&frame.colour), stamp, other, pose };
        let colour_evidence = RepeatRun::advance(&mut self.colour, colour);
        let secondary_fault = secondary.and_then(|(name, bytes, _)| {
            let source_stamp = frame.source.as_ref().and_then(|source| source.secondary_stamp);
            let colour_view = Thumbnail::from_colour(&frame.colour);
            let observation = Observation {
                digest: hash_sampled(bytes),
                stamp: source_stamp.unwrap_or(stamp),
                other: Some(("the colour image", &colour_view)),
                pose,
            };
            let evidence = RepeatRun::advance(&mut self.secondary, observation)?;
            (!is_plane).then(|| {
                check.error(format!(
                    "{name} is frozen: it repeats while {evidence} changes; segmenting from colour \
                 alone, and publishing no points"
                ))
            })
        });
        if let Some(evidence) = colour_evidence {
            return Some(FrozenStream::Colour(check.error(format!(
                "the colour image is frozen: it repeats while {evidence} changes; publishing no \
                 masks until it changes"
            ))));
        }
        let is_repeated = self.colour.as_ref().is_some_and(|run| run.count >= REPEAT_WARNING_COUNT);
        let text = "the same image repeats with new stamps: the driver is frozen, unless this is a \
                    simulation at rest";
        (secondary_fault.map(FrozenStream::Secondary))
            .or(is_repeated
                .then(|| FrozenStream::Suspected(DiagnosticCheck::Picture.warning(text))))
    }
}
