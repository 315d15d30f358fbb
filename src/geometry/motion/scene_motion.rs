//! Scene motion from two frames: ego-motion relative to the static scene, a rigid motion for each
//! vehicle or person, and the residual flow. All rates are per second, so they are independent of
//! the frame interval.

use anyhow::Result;
use image::GrayImage;
use nalgebra::{Vector2, Vector3};

use crate::{
    geometry::{
        EgoMotion, EgoMotionFit, FramePair, MotionFrame, RigidObject, RigidTransform,
        flow::{FlowField, FlowResolution, compute_backward_flow, trace_to_index},
    },
    types::Size,
};

/// Smoothing time constants, in seconds: for the camera's linear velocity, and for other rates.
const VELOCITY_TIME_CONSTANT: f32 = 0.1;
const RATE_TIME_CONSTANT: f32 = 0.04;

/// The vectors have one value per pixel of a [`MotionFrame`].
pub struct SceneMotion {
    /// Seconds since the previous frame. 0 if there is none, and then all motion is zero.
    pub interval: f32,
    pub ego_motion: EgoMotion,
    /// Backward flow to the previous frame.
    pub flow: FlowField,
    /// Absolute grey-level difference between the frames along `flow`, box-filtered.
    pub warp_error: GrayImage,
    /// The frame's inverse depth, with each object replaced by a fitted plane.
    pub inverse_depth: Vec<f32>,
    /// In m/s, relative to the static scene.
    pub object_velocity: Vec<Vector3<f32>>,
    /// Flow of static pixels that the ego-motion does not explain, in pixels per second.
    pub residual_flow: Vec<Vector2<f32>>,
}

impl SceneMotion {
    pub fn stationary(frame: &MotionFrame) -> Self {
        let size @ Size { width, height } = frame.camera.size;
        Self {
            interval: 0.0,
            ego_motion: EgoMotion::default(),
            flow: FlowField::new(width, height),
            warp_error: GrayImage::new(width, height),
            inverse_depth: frame.inverse_depth.clone(),
            object_velocity: vec![Vector3::zeros(); size.area()],
            residual_flow: vec![Vector2::zeros(); size.area()],
        }
    }

    /// `prior` is the motion estimated at `previous`. `movable_ids` are the movable class ids.
    pub fn estimate_between(
        current: &MotionFrame,
        previous: &MotionFrame,
        prior: &Self,
        movable_ids: &[u8],
    ) -> Result<Self> {
        let seconds = current.stamp.seconds_since(previous.stamp) as f32;
        let pair = FramePair { current, previous, movable_ids };
        let raw_flow = compute_backward_flow(&current.grey, &previous.grey, FlowResolution::Full)?;
        let guess = prior.ego_motion.to_backward_transform(seconds);
        let EgoMotionFit { transform, flow, warp_error, is_guess_accepted } =
            pair.estimate_ego_motion(guess, &raw_flow)?;
        let ego_motion = EgoMotion::from_transform(transform, seconds);
        let mut motion =
            Self { interval: seconds, ego_motion, flow, warp_error, ..Self::stationary(current) };

        for object in RigidObject::find_all(current, |index| pair.is_movable(index)) {
            let plane_at = object.fit_depth_plane(current);
            let pixels = || object.core.iter().chain(&object.periphery).copied();
            pixels().for_each(|index| motion.inverse_depth[index] = plane_at(index));
            let trace = |&index: &usize| trace_to_index(&raw_flow, current.index_to_pixel(index));
            let prior_velocity = prior.get_median_velocity(object.core.iter().filter_map(trace));
            let shift = transform.translation;
            let guesses = [shift, Vector3::zeros(), shift - prior_velocity * seconds]
                .map(|translation| RigidTransform { translation, ..transform });
            let (inverse_depth, flows) = (&motion.inverse_depth, [&motion.flow, &raw_flow]);
            let fit = pair.estimate_object_motion(&object.core, inverse_depth, guesses, flows);
            let velocity = (shift - fit.translation) / seconds;
            for index in pixels() {
                motion.object_velocity[index] = velocity;
                let [u, v] = current.index_to_pixel(index);
                motion.flow[(u, v)] = pair.compute_pixel_flow(index, fit, inverse_depth[index]);
            }
        }

        let rigid_flow = pair.compute_rigid_flow(transform);
        let residual = pair.compute_residual_flow(&motion.flow, rigid_flow)?;
        motion.residual_flow =
            residual.pixels().map(|flow| -Vector2::from(flow.0) / seconds).collect();
        if prior.interval > 0.0 && is_guess_accepted {
            motion.smooth_with(prior, &pair);
        }
        Ok(motion)
    }

    /// The median (by z) object velocity of the pixels with the indices `sources`.
    fn get_median_velocity(&self, sources: impl Iterator<Item = usize>) -> Vector3<f32> {
        let mut velocities: Vec<_> = sources.map(|source| self.object_velocity[source]).collect();
        velocities.sort_by(|a, b| a.z.total_cmp(&b.z));
        velocities.get(velocities.len() / 2).copied().unwrap_or_default()
    }

    /// Exponential smoothing: at high frame rates, single-frame estimates are noisy.
    fn smooth_with(&mut self, prior: &Self, FramePair { current, previous, .. }: &FramePair) {
        let [velocity_decay, rate_decay] =
            [VELOCITY_TIME_CONSTANT, RATE_TIME_CONSTANT].map(|time| (-self.interval / time).exp());
        let EgoMotion { velocity, angular_velocity } = &mut self.ego_motion;
        *velocity = velocity.lerp(&prior.ego_motion.velocity, velocity_decay);
        *angular_velocity = angular_velocity.lerp(&prior.ego_motion.angular_velocity, rate_decay);
        for (index, class) in current.classes.iter().enumerate() {
            let source = trace_to_index(&self.flow, current.index_to_pixel(index));
            if let Some(source) = source.filter(|&i| previous.classes.as_raw()[i] == *class) {
                let velocity = &mut self.object_velocity[index];
                let residual = &mut self.residual_flow[index];
                *velocity = velocity.lerp(&prior.object_velocity[source], rate_decay);
                *residual = residual.lerp(&prior.residual_flow[source], rate_decay);
            }
        }
    }
}
