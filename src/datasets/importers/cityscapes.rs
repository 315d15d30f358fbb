//! Cityscapes (Cordts et al., 2016), in its published layout:
//! `TYPE/SPLIT/CITY/CITY_SEQUENCE_FRAME_TYPE.png`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    frame_files::{self, FrameFiles, ImportCalibration, RightImageFile},
    timestamps::{get_still_stamp, get_video_stamp},
};
use crate::{
    bag::BagWriter,
    datasets::{
        LabelScheme,
        image_files::{self, ImageDirectory},
    },
    types::{Classes, PinholeIntrinsics, Size, Stamp},
    util::files,
};

/// (name, label id) of the evaluated classes, in train id order.
const CLASSES: [(&str, u8); 19] = [
    ("road", 7),
    ("sidewalk", 8),
    ("building", 11),
    ("wall", 12),
    ("fence", 13),
    ("pole", 17),
    ("traffic light", 19),
    ("traffic sign", 20),
    ("vegetation", 21),
    ("terrain", 22),
    ("sky", 23),
    ("person", 24),
    ("rider", 25),
    ("car", 26),
    ("truck", 27),
    ("bus", 28),
    ("train", 31),
    ("motorcycle", 32),
    ("bicycle", 33),
];
const LAST_LABEL_ID: u8 = 33;
const IMAGE_SIZE: Size = Size::new(2048, 1024);
const FRAME_RATE: f64 = 17.0;
/// Number of frames that precede the labelled frame in a snippet.
const PRECEDING_FRAMES: usize = 19;

const LEFT: &str = "leftImg8bit";
const RIGHT: &str = "rightImg8bit";

pub fn build_classes() -> Classes {
    Classes::from_names(CLASSES.map(|(name, _)| name)).expect("distinct names")
}

/// Imports each labelled frame after its preceding frames, and returns the total frame count.
pub fn import(directory: &Path, split: &str, bag: &mut BagWriter) -> Result<usize> {
    let layout = CityscapesLayout::find(directory, split);
    let mut cities = image_files::list_entries(&layout.get_directory(LEFT))?;
    cities.retain(|city| city.is_dir());
    ensure!(!cities.is_empty(), "{} has no city directory", layout.get_directory(LEFT).display());

    let (mut frames, mut snippet_count) = (Vec::new(), 0);
    for city in cities {
        let city = CityFiles::find(&layout, Path::new(city.file_name().unwrap_or_default()))?;
        for (name, path) in city.stills.left.list_sorted() {
            // A snippet uses two still intervals, which leaves a gap of over 1 s after 20 frames.
            let still_index = if layout.has_video { 2 * snippet_count } else { snippet_count };
            city.add_snippet(name, get_still_stamp(still_index), &mut frames)
                .with_context(|| format!("cannot import {}", path.display()))?;
            snippet_count += 1;
        }
    }
    let missing = snippet_count * (PRECEDING_FRAMES + 1) - frames.len();
    if layout.has_video && missing > 0 {
        log::warn!("{LEFT}_sequence lacks {missing} of the frames that precede labelled frames");
    }
    let scheme = LabelScheme::new(build_classes(), CLASSES.map(|(_, id)| id), 0..=LAST_LABEL_ID);
    frame_files::write_frames(&frames, Some(&scheme.into()), bag)
}

/// Records which of the optional Cityscapes archives are extracted under `root`.
struct CityscapesLayout<'a> {
    root: &'a Path,
    split: &'a str,
    has_right: bool,
    has_video: bool,
}

impl<'a> CityscapesLayout<'a> {
    fn find(root: &'a Path, split: &'a str) -> Self {
        let exists = |kind: &str| root.join(kind).join(split).exists();
        let has_right = exists(RIGHT) || exists(&format!("{RIGHT}_sequence"));
        let has_video = exists(&format!("{LEFT}_sequence"));
        if exists(LEFT) && !has_right {
            log::info!("there is no {RIGHT}/{split}: writing only the left images");
        }
        if exists(LEFT) && !has_video {
            log::info!("there is no {LEFT}_sequence/{split}: writing stills");
        }
        Self { root, split, has_right, has_video }
    }

    fn get_directory(&self, kind: &str) -> PathBuf {
        self.root.join(kind).join(self.split)
    }

    fn find_views(&self, city: &Path, suffix: &str) -> Result<StereoViews> {
        let find =
            |kind| ImageDirectory::find(&self.get_directory(&format!("{kind}{suffix}")).join(city));
        let left = find(LEFT)?;
        Ok(StereoViews { left, right: self.has_right.then(|| find(RIGHT)).transpose()? })
    }
}

struct StereoViews {
    left: ImageDirectory,
    right: Option<ImageDirectory>,
}

struct CityFiles {
    stills: StereoViews,
    video: Option<StereoViews>,
    camera_directory: PathBuf,
    labels: Option<ImageDirectory>,
}

impl CityFiles {
    fn find(layout: &CityscapesLayout, city: &Path) -> Result<Self> {
        let directory = |kind| layout.get_directory(kind).join(city);
        // The test split's labels are withheld: its files only mark the ignored regions.
        let has_labels = layout.split != "test";
        Ok(Self {
            stills: layout.find_views(city, "")?,
            video: layout.has_video.then(|| layout.find_views(city, "_sequence")).transpose()?,
            camera_directory: directory("camera"),
            labels: has_labels.then(|| ImageDirectory::find(&directory("gtFine"))).transpose()?,
        })
    }

    /// Appends the labelled frame `name` and its preceding frames, from the time `start`.
    fn add_snippet(&self, name: &str, start: Stamp, frames: &mut Vec<FrameFiles>) -> Result<()> {
        let (sequence, last) = split_name(name)
            .with_context(|| format!("expected a name such as aachen_000000_000019_{LEFT}"))?;
        let name = |frame: usize, kind: &str| format!("{sequence}_{frame:06}_{kind}");
        let (camera, baseline) =
            read_camera(&self.camera_directory.join(name(last, "camera.json")))?;
        let first = if self.video.is_some() { last.saturating_sub(PRECEDING_FRAMES) } else { last };
        let build_frame = |views: &StereoViews, frame: usize| -> Result<FrameFiles> {
            let stamp = get_video_stamp(start, frame - first, FRAME_RATE);
            let left = views.left.require(&name(frame, LEFT))?;
            let right = views.right.as_ref().map(|right| right.require(&name(frame, RIGHT)));
            let right = right.transpose()?.map(|path| RightImageFile { path, cx: None, baseline });
            let calibration = ImportCalibration::Scalable(camera);
            Ok(FrameFiles { right, ..FrameFiles::new(stamp, left, calibration) })
        };
        if let Some(video) = &self.video {
            for frame in (first..last).filter(|&frame| video.left.get(&name(frame, LEFT)).is_some())
            {
                frames.push(build_frame(video, frame)?);
            }
        }
        let labels =
            self.labels.as_ref().map(|labels| labels.require(&name(last, "gtFine_labelIds")));
        frames.push(FrameFiles { labels: labels.transpose()?, ..build_frame(&self.stills, last)? });
        Ok(())
    }
}

/// Returns `CITY_SEQUENCE` and the frame number.
fn split_name(name: &str) -> Option<(&str, usize)> {
    let (sequence, frame) = name.strip_suffix(LEFT)?.strip_suffix('_')?.rsplit_once('_')?;
    Some((sequence, frame.parse().ok()?))
}

/// Returns the left camera's intrinsics and the baseline in metres.
fn read_camera(path: &Path) -> Result<(PinholeIntrinsics, f32)> {
    #[derive(Deserialize)]
    struct CameraFile {
        intrinsic: Intrinsic,
        extrinsic: Extrinsic,
    }
    #[derive(Deserialize)]
    struct Intrinsic {
        fx: f32,
        fy: f32,
        u0: f32,
        v0: f32,
    }
    #[derive(Deserialize)]
    struct Extrinsic {
        baseline: f32,
    }

    let CameraFile { intrinsic: Intrinsic { fx, fy, u0, v0 }, extrinsic: Extrinsic { baseline } } =
        serde_json::from_str(&files::read_text(path)?)
            .with_context(|| path.display().to_string())?;
    let camera = PinholeIntrinsics { size: IMAGE_SIZE, fx, fy, cx: u0, cy: v0 };
    ensure!(
        camera.is_calibrated() && baseline > 0.0 && baseline.is_finite(),
        "{}: fx, fy and the baseline must be above 0, but are {fx}, {fy} and {baseline}",
        path.display()
    );
    Ok((camera, baseline))
}
