//! KITTI colour stereo video (Geiger, Lenz, Stiller and Urtasun, 2013), in its published layouts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{
    camvid,
    frame_files::{self, FrameFiles, ImportCalibration, RightImageFile},
    kitti_calibration::{KittiCalibration, StereoCalibration},
    timestamps::{parse_date, parse_seconds},
};
use crate::{
    bag::BagWriter,
    datasets::{LabelPaths, image_files::ImageDirectory, text_files::read_list},
    types::{PinholeIntrinsics, Stamp},
};

/// The data common to the raw and odometry layouts.
struct KittiDrive {
    left: ImageDirectory,
    right: ImageDirectory,
    pair: StereoCalibration,
    calibration: ImportCalibration,
    times: FrameTimestamps,
}

/// Imports one `_sync` drive of the raw data, and returns the stereo pair count.
pub fn import_raw(directory: &Path, labels: &LabelPaths, bag: &mut BagWriter) -> Result<usize> {
    let left = ImageDirectory::find(&directory.join("image_02/data"))
        .context("expected one drive, such as 2011_09_26/2011_09_26_drive_0001_sync")?;
    let right = ImageDirectory::find(&directory.join("image_03/data"))?;
    let file =
        KittiCalibration::read(&directory.canonicalize()?.with_file_name("calib_cam_to_cam.txt"))?;
    let pair = file.parse_stereo_pair("P_rect_02", "P_rect_03")?;
    let [fx, fy, cx, cy] = pair.intrinsics;
    let size = file.parse_size("S_rect_02")?;
    let calibration = ImportCalibration::Scalable(PinholeIntrinsics { size, fx, fy, cx, cy });
    // The cameras are triggered together, and their stamps differ by under a millisecond.
    let expected = "a time such as 2011-09-26 13:02:25.961661696";
    let times =
        FrameTimestamps::read(directory.join("image_02/timestamps.txt"), parse_date, expected)?;
    KittiDrive { left, right, pair, calibration, times }.write(directory, labels, bag)
}

/// Imports one sequence of the odometry benchmark, and returns the stereo pair count.
pub fn import_odometry(
    directory: &Path,
    labels: &LabelPaths,
    bag: &mut BagWriter,
) -> Result<usize> {
    let left = ImageDirectory::find(&directory.join("image_2"))
        .context("expected one colour sequence, such as sequences/04")?;
    let right = ImageDirectory::find(&directory.join("image_3"))?;
    let pair =
        KittiCalibration::read(&directory.join("calib.txt"))?.parse_stereo_pair("P2", "P3")?;
    let calibration = ImportCalibration::from_image(left.list_sorted()[0].1, pair.intrinsics)?;
    let times =
        FrameTimestamps::read(directory.join("times.txt"), parse_seconds, "a time in seconds")?;
    KittiDrive { left, right, pair, calibration, times }.write(directory, labels, bag)
}

impl KittiDrive {
    fn write(&self, directory: &Path, labels: &LabelPaths, bag: &mut BagWriter) -> Result<usize> {
        self.right.ensure_subset_of(&self.left)?;
        let labels =
            labels.find_annotations(directory, &self.left, Some(camvid::build_scheme()))?;
        let StereoCalibration { right_cx, baseline, .. } = self.pair;
        let mut frames = Vec::new();
        for (name, path) in self.left.list_sorted() {
            let right =
                RightImageFile { path: self.right.require(name)?, cx: Some(right_cx), baseline };
            frames.push(FrameFiles {
                right: Some(right),
                labels: labels.as_ref().and_then(|labels| labels.paths.get(name).cloned()),
                ..FrameFiles::new(self.times.get_stamp(name, path)?, path, self.calibration)
            });
        }
        let annotations = labels.as_ref().map(|labels| &labels.annotations);
        frame_files::write_frames(&frames, annotations, bag)
    }
}

/// Timestamps indexed by frame number, so that they stay correct if images are missing.
struct FrameTimestamps {
    path: PathBuf,
    stamps: Vec<Stamp>,
}

impl FrameTimestamps {
    fn read(path: PathBuf, parse: fn(&str) -> Option<Stamp>, expected: &str) -> Result<Self> {
        let stamps = read_list(&path, |words| parse(&words.join(" ")), expected)?;
        if let Some(frame) = (1..stamps.len()).find(|&frame| stamps[frame] <= stamps[frame - 1]) {
            bail!("{}: the time of frame {frame} is not increasing", path.display());
        }
        Ok(Self { path, stamps })
    }

    fn get_stamp(&self, name: &str, image: &Path) -> Result<Stamp> {
        let (image, path, count) = (image.display(), self.path.display(), self.stamps.len());
        let Ok(frame) = name.parse::<usize>() else {
            bail!("{image} is not named by its frame number")
        };
        let stamp = self.stamps.get(frame).copied();
        stamp.with_context(|| format!("{path} has {count} timestamps, and none for {image}"))
    }
}
