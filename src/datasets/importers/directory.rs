//! Imports a directory of user images, in the layout of docs/import.md.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{
    frame_files::{
        self, DepthImageFile, FrameFiles, ImportCalibration, NOMINAL_FOV, RightImageFile,
    },
    timestamps::{get_still_stamp, get_video_stamp},
};
use crate::{
    bag::BagWriter,
    datasets::{LabelPaths, image_files::ImageDirectory, labels::roboflow},
    sensor::check_depth_scale,
    types::RightView,
};

const IMAGE_DIRECTORIES: [&str; 5] = ["images", "image", "left", "rgb", "JPEGImages"];

/// Camera parameters that the image files do not contain.
pub struct CameraParameters {
    /// Frames per second. `None` for stills.
    pub fps: Option<f64>,
    /// fx, fy, cx and cy, in pixels of the colour images.
    pub intrinsics: Option<[f32; 4]>,
    /// Stereo baseline in metres.
    pub baseline: Option<f32>,
    /// Metres per unit of the depth images.
    pub depth_scale: Option<f64>,
}

impl CameraParameters {
    fn validate(&self) -> Result<()> {
        if let Some(fps) = self.fps {
            ensure!((0.01..=1e4).contains(&fps), "--fps must be from 0.01 to 10000, but is {fps}");
        }
        if let Some([fx, fy, ..]) = self.intrinsics {
            ensure!(
                fx > 0.0 && fy > 0.0 && (fx + fy).is_finite(),
                "--intrinsics needs finite numbers, with fx and fy above 0"
            );
        }
        if let Some(metres) = self.baseline {
            let limit = RightView::BASELINE_LIMIT;
            ensure!(
                metres > 0.0 && metres < limit,
                "--baseline is in metres, above 0 and under {limit}, but is {metres}"
            );
        }
        self.depth_scale.map_or(Ok(()), check_depth_scale)
    }
}

/// Imports the images in natural sort order, and returns the frame count.
pub fn import(
    directory: &Path,
    camera: &CameraParameters,
    labels: &LabelPaths,
    bag: &mut BagWriter,
) -> Result<usize> {
    camera.validate()?;
    let colour = find_colour_images(directory)?;
    let right = find_with_option(&directory.join("right"), &colour, "--baseline", camera.baseline)?;
    let depth =
        find_with_option(&directory.join("depth"), &colour, "--depth-scale", camera.depth_scale)?;
    let labels = labels.find_annotations(directory, &colour, None)?;
    let images = colour.list_sorted();
    let calibration = match camera.intrinsics {
        Some(intrinsics) => ImportCalibration::from_image(images[0].1, intrinsics)?,
        None if right.is_some() || depth.is_some() => {
            bail!("stereo and depth images need --intrinsics")
        }
        None => {
            log::info!("no --intrinsics: using a nominal camera, {NOMINAL_FOV} degrees wide");
            ImportCalibration::Nominal
        }
    };

    let mut frames = Vec::new();
    for (index, (name, path)) in images.into_iter().enumerate() {
        let stamp = match camera.fps {
            Some(fps) => get_video_stamp(get_still_stamp(0), index, fps),
            None => get_still_stamp(index),
        };
        let mut frame = FrameFiles::new(stamp, path, calibration);
        if let Some((ref right, baseline)) = right {
            frame.right = Some(RightImageFile { path: right.require(name)?, cx: None, baseline });
        }
        if let Some((ref depth, scale)) = depth {
            let metres_per_unit = scale as f32;
            frame.depth = Some(DepthImageFile { path: depth.require(name)?, metres_per_unit });
        }
        frame.labels = labels.as_ref().and_then(|labels| labels.paths.get(name).cloned());
        frames.push(frame);
    }
    let annotations = labels.as_ref().map(|labels| &labels.annotations);
    frame_files::write_frames(&frames, annotations, bag)
}

fn find_colour_images(directory: &Path) -> Result<ImageDirectory> {
    let found: Vec<_> =
        IMAGE_DIRECTORIES.into_iter().filter(|name| directory.join(name).is_dir()).collect();
    match found[..] {
        [] if roboflow::has_masks(directory) => {
            ImageDirectory::find(directory)?.exclude_suffix(roboflow::MASK_SUFFIX)
        }
        [] => ImageDirectory::find(directory).with_context(|| {
            let names = IMAGE_DIRECTORIES.join(", ");
            format!("expected images, or an image directory named one of {names}")
        }),
        [name] => ImageDirectory::find(&directory.join(name)),
        _ => {
            let (directory, found) = (directory.display(), found.join(" and "));
            bail!("{directory} contains {found}: expected one image directory")
        }
    }
}

/// Finds an optional image directory that requires the flag `option`, whose value is `value`.
fn find_with_option<T>(
    directory: &Path,
    colour: &ImageDirectory,
    option: &str,
    value: Option<T>,
) -> Result<Option<(ImageDirectory, T)>> {
    match (ImageDirectory::find_optional(directory)?, value) {
        (Some(images), Some(value)) => {
            images.ensure_subset_of(colour).map(|()| Some((images, value)))
        }
        (Some(_), None) => bail!("the images in {} need {option}", directory.display()),
        (None, Some(_)) => bail!("{option} does not apply: there is no {}", directory.display()),
        (None, None) => Ok(None),
    }
}
