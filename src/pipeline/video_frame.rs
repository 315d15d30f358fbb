//! Converts a frame's motion estimate to the tensors that the video head reads.

use tch::Tensor;

use crate::{
    geometry::{EgoMotion, MotionFrame, SceneMotion},
    nn::temporal::{CameraMotion, FrameFeatures, MOTION_CUE_COUNT},
    types::PinholeIntrinsics,
};

/// One entry of a video head's sliding window.
pub struct VideoFrame {
    pub features: FrameFeatures,
    /// At the resolution of the motion estimate.
    camera: PinholeIntrinsics,
    ego_motion: EgoMotion,
}

impl VideoFrame {
    /// `probabilities` and `fine` are the single-frame network's outputs for `frame`.
    pub fn new(
        probabilities: Tensor,
        fine: Tensor,
        frame: &MotionFrame,
        motion: &SceneMotion,
    ) -> Self {
        let (device, size) = (probabilities.device(), frame.camera.size);
        let [height, width] = [size.height, size.width].map(i64::from);
        let cues: Vec<_> = (0..size.area()).map(|i| get_motion_cues(frame, motion, i)).collect();
        let cues = Tensor::from_slice(cues.as_flattened()).view([1, height, width, -1]);
        let cues = cues.to(device).permute([0, 3, 1, 2]);
        let grey = Tensor::from_slice(&frame.grey).view([1, 1, height, width]).to(device);
        let features = FrameFeatures::new(probabilities, fine, &cues, &grey, motion.interval);
        Self { features, camera: frame.camera, ego_motion: motion.ego_motion }
    }

    pub fn shallow_clone(&self) -> Self {
        Self { features: self.features.shallow_clone(), ..*self }
    }

    /// Extrapolates the ego motion to `seconds` after the frame.
    pub fn extrapolate_camera(&self, seconds: f64) -> CameraMotion {
        let device = self.features.probabilities.device();
        let to_tensor = |values: &[f32]| Tensor::from_slice(values).to(device).view([1, -1, 1, 1]);
        let (rotation, translation) = self.ego_motion.extrapolate_pose(seconds as f32);
        CameraMotion {
            seconds,
            focal: to_tensor(&[self.camera.fx, self.camera.fy]),
            centre: to_tensor(&[self.camera.cx, self.camera.cy]),
            translation: to_tensor(translation.as_slice()),
            // Reading the column-major matrix as row-major transposes it, giving its inverse.
            inverse_rotation: to_tensor(rotation.matrix().as_slice()).view([3, 3]),
        }
    }
}

fn get_motion_cues(frame: &MotionFrame, motion: &SceneMotion, i: usize) -> [f32; MOTION_CUE_COUNT] {
    let (velocity, residual) = (motion.object_velocity[i], motion.residual_flow[i]);
    let [flow_x, flow_y] = [0, 1].map(|axis| motion.flow.as_raw()[2 * i + axis]);
    let rate = if motion.interval > 0.0 { motion.interval.recip() } else { 0.0 };
    [
        motion.inverse_depth[i],
        velocity.x,
        velocity.y,
        velocity.z,
        residual.x,
        residual.y,
        flow_x,
        flow_y,
        flow_x * rate,
        flow_y * rate,
        motion.warp_error.as_raw()[i].into(),
        u8::from(frame.is_measured[i]).into(),
    ]
}
