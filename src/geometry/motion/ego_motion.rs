//! The camera's linear and angular velocity.

use nalgebra::{Rotation3, Vector3};

use crate::geometry::RigidTransform;

/// Decay time constant of the pitch and roll rates, in seconds. The yaw rate does not decay.
const TILT_DECAY_TIME: f32 = 0.08;

/// The camera's motion, in its current optical frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct EgoMotion {
    /// In m/s.
    pub velocity: Vector3<f32>,
    /// In rad/s about each axis.
    pub angular_velocity: Vector3<f32>,
}

impl EgoMotion {
    /// The camera's predicted rotation and translation after `seconds`.
    pub fn extrapolate_pose(&self, seconds: f32) -> (Rotation3<f32>, Vector3<f32>) {
        let tilt_time = TILT_DECAY_TIME * (1.0 - (-seconds / TILT_DECAY_TIME).exp());
        let times = Vector3::new(tilt_time, seconds, tilt_time);
        let angles = self.angular_velocity.component_mul(&times);
        let translation = Rotation3::new(Vector3::y() * angles.y / 2.0) * self.velocity * seconds;
        (Rotation3::new(angles), translation)
    }

    pub(super) fn to_backward_transform(self, seconds: f32) -> RigidTransform {
        let angles = self.angular_velocity * seconds;
        let translation = Rotation3::new(angles / 2.0) * self.velocity * seconds;
        RigidTransform { rotation: Rotation3::new(angles), translation }
    }

    pub(super) fn from_transform(transform: RigidTransform, seconds: f32) -> Self {
        // For small rotations, the skew-symmetric part is more accurate than acos of the trace.
        let skew = (transform.rotation.matrix() - transform.rotation.matrix().transpose()) / 2.0;
        let angles = Vector3::new(skew.m32, skew.m13, skew.m21);
        let velocity = Rotation3::new(-angles / 2.0) * transform.translation / seconds;
        Self { velocity, angular_velocity: angles / seconds }
    }
}
