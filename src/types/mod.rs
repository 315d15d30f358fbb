//! Value types: timestamps, images, camera models and class lists.

mod blank;
mod camera_model;
mod classes;
mod depth;
mod diagnostic;
mod frame;
mod frame_signature;
mod ignore_mask;
mod intrinsics;
mod label_mapping;
mod mat;
pub mod overlay;
mod regrouping;
mod resize;
mod rotation;
mod setting;
mod size;
mod source_image;
mod stamp;

pub use self::{
    blank::is_blank,
    camera_model::{CameraInfo, CameraModel, Distortion},
    classes::{Class, Classes, UNKNOWN, find_closest_name, is_same_name},
    depth::{Depth, decode_depth_u16, read_depth, sanitize_depth},
    diagnostic::{Diagnostic, DiagnosticCheck, DiagnosticLevel},
    frame::{Clip, Frame, GroundPrior, Mask, RightView},
    frame_signature::FrameSignature,
    ignore_mask::IgnoreMask,
    intrinsics::PinholeIntrinsics,
    label_mapping::{LabelMapping, count_ids},
    mat::{Image, MatPixel, as_mat, as_mat_mut, box_blur},
    regrouping::Regrouping,
    resize::{resize_colour, resize_nearest},
    rotation::Rotation90,
    setting::{Auto, Horizon, InputSize, MAX_HORIZON, Remedy},
    size::Size,
    source_image::SourceImage,
    stamp::{Header, Stamp},
};
pub use image::RgbImage;
