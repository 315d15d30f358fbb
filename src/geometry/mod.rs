//! Rectification, stereo depth, motion estimation, and HHA depth encoding: horizontal disparity,
//! height above ground, and angle with gravity (Gupta, Girshick, Arbeláez and Malik, 2014).

mod camera;
mod depth;
mod floor_regions;
pub mod flow;
mod hha;
mod motion;

pub use self::{
    camera::{
        rectification::Rectification,
        rectifier::{Rectifier, RectifierCache},
        stereo_alignment::{StereoMatches, rectify_stereo_pair},
    },
    depth::{
        points::{compute_points, render_ground_depth},
        registration::register_depth,
        stereo::compute_stereo_depth,
    },
    floor_regions::{FloorRegions, find_floor_regions},
    hha::{
        encoding::{HhaImage, HhaSettings, render_surface},
        ground::{GroundPlane, GroundTracker, measure_camera_height},
        normals::compute_normals,
        reference::compute_reference_hha,
        surface::Surface,
    },
    motion::{
        ego_motion::EgoMotion,
        frame_pair::{EgoMotionFit, FramePair},
        motion_frame::{MotionFrame, compute_motion_size},
        objects::RigidObject,
        rigid::{MIN_DEPTH_RATIO, RigidTransform},
        scene_motion::SceneMotion,
    },
};
