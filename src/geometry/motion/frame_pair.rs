//! Estimates flow, ego-motion and object motion between two consecutive frames.

use anyhow::Result;
use image::{GrayImage, LumaA, imageops};
use nalgebra::Vector6;
use opencv::imgproc;
use rayon::prelude::*;

use super::rigid::{DepthSample, PointTrack};
use crate::{
    geometry::{
        MotionFrame, RigidTransform,
        flow::{FlowField, FlowResolution, compute_backward_flow, warp_image},
    },
    types::{Size, box_blur},
};

/// Maximum number of tracked pixels for the ego-motion fit, and for an object's fit.
const MAX_TRACKS: usize = 1500;
const MAX_OBJECT_TRACKS: usize = 600;
/// Flow and fit alternate until the translation's relative change is below the threshold.
const MAX_ITERATIONS: usize = 5;
const CONVERGENCE_THRESHOLD: f32 = 0.05;

pub struct FramePair<'a> {
    pub current: &'a MotionFrame,
    pub previous: &'a MotionFrame,
    /// The ids of the classes that can move.
    pub movable_ids: &'a [u8],
}

pub struct EgoMotionFit {
    /// The camera's transform from the current frame to the previous one.
    pub transform: RigidTransform,
    pub flow: FlowField,
    pub warp_error: GrayImage,
    /// False if a fit from the identity was clearly better, as happens after a wrong timestamp.
    pub is_guess_accepted: bool,
}

impl FramePair<'_> {
    pub fn is_movable(&self, index: usize) -> bool {
        self.movable_ids.contains(&self.current.classes.as_raw()[index])
    }

    /// `raw_flow` fails on near ground and thin objects, so flow is recomputed starting from the
    /// rigid flow. That can miss moving objects, so `raw_flow` is kept where its error is lower.
    pub fn estimate_ego_motion(
        &self,
        guess: RigidTransform,
        raw_flow: &FlowField,
    ) -> Result<EgoMotionFit> {
        let current = self.current;
        let has_depth = current.is_measured.contains(&true);
        let is_static = |&i: &usize| !self.is_movable(i) && (current.is_measured[i] || !has_depth);
        let pixels: Vec<usize> = (0..current.inverse_depth.len()).filter(is_static).collect();
        let samples = subsample_pixels(&pixels, &current.inverse_depth, MAX_TRACKS);
        let prior_weight = Vector6::new(1e3, 1e3, 1e3, 1.0, 1.0, 1.0);
        let fit = |initial: RigidTransform, flow: &FlowField| {
            let tracks = self.build_tracks(&samples, flow);
            initial.fit_to_tracks(&tracks, current.camera.fx, prior_weight)
        };

        let identity = RigidTransform::default();
        let (guessed, restarted) = rayon::join(|| fit(guess, raw_flow), || fit(identity, raw_flow));
        let error_of = |transform| self.compute_photometric_error(&samples, transform);
        let is_guess_accepted = error_of(guessed) <= 1.2 * error_of(restarted);
        let mut transform = if is_guess_accepted { guessed } else { restarted };
        let mut flow = FlowField::default();
        for _ in 0..MAX_ITERATIONS {
            flow = self.compute_guided_flow(transform)?;
            let previous = transform.translation;
            transform = fit(transform, &flow);
            let change = (transform.translation - previous).norm();
            if change < CONVERGENCE_THRESHOLD * transform.translation.norm().max(0.5) {
                break;
            }
        }

        let mut errors = self.compute_warp_error(&flow)?;
        let raw_errors = self.compute_warp_error(raw_flow)?;
        for (index, (u, v, raw_error)) in raw_errors.enumerate_pixels().enumerate() {
            let margin = if self.is_movable(index) { 0.9 } else { 0.5 };
            if f32::from(raw_error[0]) + 0.5 < margin * f32::from(errors[(u, v)][0]) {
                (flow[(u, v)], errors[(u, v)]) = (raw_flow[(u, v)], *raw_error);
            }
        }
        Ok(EgoMotionFit { transform, flow, warp_error: errors, is_guess_accepted })
    }

    /// Flow is unreliable on textureless surfaces and the fit is only local, so this fits each of
    /// `guesses` to each of `flows`, and returns the result with the lowest photometric error.
    pub fn estimate_object_motion(
        &self,
        pixels: &[usize],
        inverse_depth: &[f32],
        guesses: [RigidTransform; 3],
        flows: [&FlowField; 2],
    ) -> RigidTransform {
        let samples = subsample_pixels(pixels, inverse_depth, MAX_OBJECT_TRACKS);
        // The prior fixes the rotation to the camera's, and penalizes vertical motion.
        let weight = 0.02 * (samples.len() as f32).sqrt();
        let prior_weight = Vector6::new(1e12, 1e12, 1e12, weight, 10.0 * weight, weight);
        let fits = flows.into_par_iter().flat_map_iter(|flow| {
            let tracks = self.build_tracks(&samples, flow);
            guesses.map(|guess| guess.fit_to_tracks(&tracks, self.current.camera.fx, prior_weight))
        });
        let scored = fits.map(|fit| (fit, self.compute_photometric_error(&samples, fit)));
        scored.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(guesses[0], |(transform, _)| transform)
    }

    /// Mean square root of the grey-level difference between `samples` and their reprojections.
    fn compute_photometric_error(&self, samples: &[DepthSample], transform: RigidTransform) -> f32 {
        let mut errors = Vec::new();
        for &(index, inverse_depth) in samples {
            let [u, v] = self.current.index_to_pixel(index);
            let offset = self.compute_pixel_flow(index, transform, inverse_depth);
            let (x, y) = (u as f32 + offset[0], v as f32 + offset[1]);
            let sample = imageops::interpolate_bilinear(&self.previous.grey, x, y);
            let grey = self.current.grey[(u, v)][0];
            errors.extend(sample.map(|sample| f32::from(sample[0].abs_diff(grey)).sqrt()));
        }
        // Penalize a transform that leaves fewer than a third of the pixels inside the image.
        let missing = (samples.len() / 3 + 1).saturating_sub(errors.len());
        (errors.iter().sum::<f32>() + 16.0 * missing as f32) / (errors.len() + missing) as f32
    }

    /// Warps the previous image by the rigid flow of `transform`, then adds the remaining flow.
    fn compute_guided_flow(&self, transform: RigidTransform) -> Result<FlowField> {
        let rigid = self.compute_rigid_flow(transform);
        let warped = warp_image(&self.previous.grey, &rigid, imgproc::INTER_LINEAR)?;
        let residual = compute_backward_flow(&self.current.grey, &warped, FlowResolution::Full)?;
        let mut flow = warp_image(&rigid, &residual, imgproc::INTER_LINEAR)?;
        flow.iter_mut().zip(residual.iter()).for_each(|(offset, residual)| *offset += residual);
        Ok(flow)
    }

    fn build_tracks(&self, samples: &[DepthSample], flow: &FlowField) -> Vec<PointTrack> {
        samples.iter().filter_map(|&sample| PointTrack::new(sample, flow, self)).collect()
    }

    /// The flow of a static scene under the camera's `transform`.
    pub fn compute_rigid_flow(&self, transform: RigidTransform) -> FlowField {
        let Size { width, height } = self.current.camera.size;
        FlowField::from_fn(width, height, |u, v| {
            let index = (v * width + u) as usize;
            self.compute_pixel_flow(index, transform, self.current.inverse_depth[index])
        })
    }

    /// The flow of the pixel at `index` under `transform`.
    pub fn compute_pixel_flow(
        &self,
        index: usize,
        transform: RigidTransform,
        inverse_depth: f32,
    ) -> LumaA<f32> {
        let (camera, [u, v]) = (&self.current.camera, self.current.index_to_pixel(index));
        let ray = camera.unproject(u as f32, v as f32);
        let offset = transform.reproject(ray, inverse_depth).0 - ray.xy();
        LumaA([offset.x * camera.fx, offset.y * camera.fy])
    }

    /// `measured` minus `rigid`, smoothed. It is zero on movable classes.
    pub fn compute_residual_flow(
        &self,
        measured: &FlowField,
        mut rigid: FlowField,
    ) -> Result<FlowField> {
        let zero_movable = |flow: &mut FlowField| {
            let movable = flow.pixels_mut().enumerate().filter(|&(i, _)| self.is_movable(i));
            movable.for_each(|(_, offset)| offset.0 = [0.0; 2]);
        };
        let pairs = rigid.iter_mut().zip(measured.iter());
        pairs.for_each(|(residual, measured)| *residual = measured - *residual);
        zero_movable(&mut rigid);
        let mut smoothed = box_blur(&rigid, 9)?;
        zero_movable(&mut smoothed);
        Ok(smoothed)
    }

    fn compute_warp_error(&self, flow: &FlowField) -> Result<GrayImage> {
        let mut errors = warp_image(&self.previous.grey, flow, imgproc::INTER_LINEAR)?;
        errors.iter_mut().zip(self.current.grey.iter()).for_each(|(a, b)| *a = a.abs_diff(*b));
        box_blur(&errors, 5)
    }
}

/// Up to `count` evenly spaced elements of `pixels`.
fn subsample_pixels(pixels: &[usize], inverse_depth: &[f32], count: usize) -> Vec<DepthSample> {
    let stride = pixels.len().div_ceil(count).max(1);
    pixels.iter().step_by(stride).map(|&index| (index, inverse_depth[index])).collect()
}
