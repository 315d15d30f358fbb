//! Importers from public datasets and image directories to bags.

pub mod camvid;
pub mod cityscapes;
pub mod directory;
mod frame_files;
pub mod kitti;
pub mod kitti_calibration;
pub mod nyuv2;
pub mod timestamps;
pub mod tum;
