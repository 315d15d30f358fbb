//! Label images, class lists, and the exports of annotation tools.

pub mod annotation_set;
pub mod class_list;
mod class_table;
mod coco;
pub mod cvat;
pub mod directory;
mod drawing;
mod json_export;
mod label_png;
mod label_studio;
mod labelme;
mod mask_files;
mod review;
pub mod roboflow;
pub mod scheme;
