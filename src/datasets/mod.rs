//! Sources of frames and labels: public datasets, synthetic scenes and user-recorded bags.

mod corruption;
pub mod frame_selection;
pub mod generated;
mod image_files;
pub mod importers;
mod labelled_bag;
pub mod labels;
mod mask_directory;
mod parallel_decode;
mod text_files;

pub use self::{
    corruption::{Condition, Corruption},
    labelled_bag::LabelledBagArgs,
    labels::{annotation_set::AnnotationSet, directory::LabelPaths, scheme::LabelScheme},
    mask_directory::MaskDirectoryWriter,
};
