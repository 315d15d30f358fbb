//! CamVid (Brostow, Fauqueur and Cipolla, 2009), in the layout of the SegNet tutorial.

use std::path::Path;

use anyhow::Result;

use super::{
    frame_files::{self, FrameFiles, ImportCalibration, NOMINAL_FOV},
    timestamps::{get_still_stamp, get_video_stamp},
};
use crate::{
    bag::BagWriter,
    datasets::{LabelScheme, image_files::ImageDirectory},
    synth::street::CAMVID_NAMES,
    types::{Classes, UNKNOWN},
};

const UNLABELLED_ID: u8 = 11;

/// In Hz. `val` is one video. The other splits are sampled at 1 Hz, so they are imported as stills.
const VAL_FRAME_RATE: f64 = 15.0;

pub fn build_classes() -> Classes {
    Classes::from_names(CAMVID_NAMES).expect("distinct names")
}

pub fn build_scheme() -> LabelScheme {
    LabelScheme::new(build_classes(), 0..UNLABELLED_ID, [UNLABELLED_ID, UNKNOWN])
}

/// Imports `<split>/` with the labels in `<split>annot/`, and returns the frame count.
pub fn import(directory: &Path, split: &str, bag: &mut BagWriter) -> Result<usize> {
    let images = ImageDirectory::find(&directory.join(split))?;
    let labels = ImageDirectory::find(&directory.join(format!("{split}annot")))?;
    labels.ensure_subset_of(&images)?;
    log::info!("CamVid has no calibration: using a nominal camera, {NOMINAL_FOV} degrees wide");

    let mut frames = Vec::new();
    for (index, (name, path)) in images.list_sorted().into_iter().enumerate() {
        let stamp = match split {
            "val" => get_video_stamp(get_still_stamp(0), index, VAL_FRAME_RATE),
            _ => get_still_stamp(index),
        };
        let frame = FrameFiles::new(stamp, path, ImportCalibration::Nominal);
        frames.push(FrameFiles { labels: Some(labels.require(name)?), ..frame });
    }
    frame_files::write_frames(&frames, Some(&build_scheme().into()), bag)
}
