//! Camera and object motion between consecutive frames.

pub mod ego_motion;
pub mod frame_pair;
pub mod motion_frame;
pub mod objects;
pub mod rigid;
pub mod scene_motion;
