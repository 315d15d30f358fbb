//! NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus, 2012), in the layout of docs/import.md.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    frame_files::{self, DepthImageFile, FrameFiles, ImportCalibration},
    timestamps::get_still_stamp,
};
use crate::{
    bag::BagWriter,
    datasets::{LabelScheme, image_files::ImageDirectory, text_files::read_list},
    types::{Classes, PinholeIntrinsics, Size},
};

const CAMERA: PinholeIntrinsics = PinholeIntrinsics {
    size: Size::new(640, 480),
    fx: 518.8579,
    fy: 519.4696,
    cx: 325.5824,
    cy: 253.7362,
};

/// Imports the frames listed in `<split>.txt`, and returns the frame count.
pub fn import(directory: &Path, split: &str, bag: &mut BagWriter) -> Result<usize> {
    // The dataset numbers its classes from 1, and 0 is unlabelled.
    let scheme = LabelScheme::new(read_classes(&directory.join("classes.txt"))?, 1..=u8::MAX, [0]);
    let name = |words: &[&str]| if let [name] = words { Some(name.to_string()) } else { None };
    let names = read_list(&directory.join(format!("{split}.txt")), name, "one frame name")?;
    let find = |name| ImageDirectory::find(&directory.join(name));
    let (colour, depth, labels) = (find("rgb")?, find("depth")?, find("labels40")?);

    let calibration = ImportCalibration::Scalable(CAMERA);
    let mut frames = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let mut frame = FrameFiles::new(get_still_stamp(index), colour.require(name)?, calibration);
        frame.depth = Some(DepthImageFile { path: depth.require(name)?, metres_per_unit: 0.001 });
        frame.labels = Some(labels.require(name)?);
        frames.push(frame);
    }
    frame_files::write_frames(&frames, Some(&scheme.into()), bag)
}

fn read_classes(path: &Path) -> Result<Classes> {
    let parse = |words: &[&str]| match words {
        [id, coarse_id, name @ ..] if !name.is_empty() && coarse_id.parse::<u8>().is_ok() => {
            Some((id.parse::<usize>().ok()?, name.join(" ")))
        }
        _ => None,
    };
    let mut rows = read_list(path, parse, "an id, an id among the 13 classes, and a name")?;
    rows.sort();
    let is_consecutive = rows.iter().map(|(id, _)| *id).eq(1..=rows.len());
    let path = path.display();
    ensure!(is_consecutive, "the ids in {path} must be unique and consecutive from 1");
    Classes::from_names(rows.into_iter().map(|(_, name)| name)).with_context(|| path.to_string())
}
