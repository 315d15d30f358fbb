//! The TUM RGB-D benchmark (Sturm, Engelhard, Endres, Burgard and Cremers, 2012), as published.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    frame_files::{FrameFiles, ImportCalibration},
    timestamps::parse_seconds,
};
use crate::{
    bag::BagWriter,
    datasets::{parallel_decode::read_and_write, text_files::read_list},
    types::{Depth, Frame, Header, PinholeIntrinsics, Size, Stamp, read_depth},
};

const METRES_PER_UNIT: f32 = 1.0 / 5000.0;

enum TumImage {
    Colour(Box<Frame>),
    Depth(Stamp, Depth),
}

/// Imports colour and depth images with their own stamps, and returns the colour image count.
pub fn import(directory: &Path, bag: &mut BagWriter) -> Result<usize> {
    let mut images: Vec<(Stamp, bool, PathBuf)> = Vec::new();
    for (list, is_colour) in [("rgb.txt", true), ("depth.txt", false)] {
        let parse = |words: &[&str]| match words {
            [stamp, file] => Some((parse_seconds(stamp)?, is_colour, directory.join(file))),
            _ => None,
        };
        images.extend(read_list(&directory.join(list), parse, "a time in seconds and a file")?);
    }
    images.sort();

    let calibration = ImportCalibration::Scalable(select_intrinsics(&directory.canonicalize()?));
    let read = |(stamp, is_colour, path): &(Stamp, bool, PathBuf)| {
        Ok(if *is_colour {
            TumImage::Colour(FrameFiles::new(*stamp, path, calibration).read(None)?.into())
        } else {
            TumImage::Depth(*stamp, read_depth(path, METRES_PER_UNIT)?)
        })
    };
    read_and_write(&images, read, |image| match image {
        TumImage::Colour(frame) => bag.write_frame(&frame),
        TumImage::Depth(stamp, depth) => bag.write_depth(&Header::from_stamp(stamp), &depth),
    })?;
    Ok(images.iter().filter(|(_, is_colour, _)| *is_colour).count())
}

/// Selects the intrinsics of one of the three Kinects from the sequence's directory name.
fn select_intrinsics(directory: &Path) -> PinholeIntrinsics {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let is_kinect =
        |id: &u8| name.contains(&format!("freiburg{id}")) || name.contains(&format!("fr{id}"));
    let [fx, fy, cx, cy] = match (1..=3).find(is_kinect) {
        Some(1) => [517.3, 516.5, 318.6, 255.3],
        Some(2) => [520.9, 521.0, 325.1, 249.7],
        Some(_) => [535.4, 539.2, 320.1, 247.6],
        None => {
            log::warn!(
                "'{name}' does not contain freiburg1, 2 or 3: using a Kinect's nominal intrinsics"
            );
            [525.0, 525.0, 319.5, 239.5]
        }
    };
    PinholeIntrinsics { size: Size::new(640, 480), fx, fy, cx, cy }
}
