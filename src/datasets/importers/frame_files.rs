//! The files of one frame. Importers list them, and this module reads, validates and writes them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{
    bag::BagWriter,
    datasets::{AnnotationSet, parallel_decode::read_and_write},
    types::{Frame, Header, PinholeIntrinsics, RightView, Size, Stamp, read_depth},
    util::files,
};

/// Horizontal field of view assumed for an uncalibrated camera, in degrees.
pub const NOMINAL_FOV: f32 = 60.0;

#[derive(Clone, Copy)]
pub enum ImportCalibration {
    /// Valid for any image size with the same aspect ratio, after scaling.
    Scalable(PinholeIntrinsics),
    /// Valid only for the camera's exact image size.
    Fixed(PinholeIntrinsics),
    Nominal,
}

impl ImportCalibration {
    /// Creates a fixed calibration from intrinsics, taking the size from the file `image`.
    pub fn from_image(image: &Path, [fx, fy, cx, cy]: [f32; 4]) -> Result<Self> {
        let size = Size::from_image(&files::read_image(image)?);
        ensure!(
            (0.0..size.width as f32).contains(&cx) && (0.0..size.height as f32).contains(&cy),
            "the principal point ({cx}, {cy}) is outside {}, which is {size}",
            image.display()
        );
        Ok(Self::Fixed(PinholeIntrinsics { size, fx, fy, cx, cy }))
    }

    /// Returns the unscaled intrinsics. Fails if they are not valid for an image of `size`.
    fn get_intrinsics(self, image: &Path, size: Size) -> Result<PinholeIntrinsics> {
        let (camera, fits) = match self {
            Self::Scalable(camera) => (camera, size.has_same_aspect(camera.size)),
            Self::Fixed(camera) => (camera, size == camera.size),
            Self::Nominal => {
                let fx = size.width as f32 / 2.0 / (NOMINAL_FOV / 2.0).to_radians().tan();
                (PinholeIntrinsics::centred(size, fx), true)
            }
        };
        ensure!(fits, "{} is {size}, but the calibration is for {}", image.display(), camera.size);
        Ok(camera)
    }
}

pub struct RightImageFile {
    pub path: PathBuf,
    /// In pixels at the calibrated size. `None` if equal to the left camera's.
    pub cx: Option<f32>,
    /// In metres.
    pub baseline: f32,
}

pub struct DepthImageFile {
    pub path: PathBuf,
    pub metres_per_unit: f32,
}

pub struct FrameFiles {
    pub stamp: Stamp,
    pub colour: PathBuf,
    pub calibration: ImportCalibration,
    pub right: Option<RightImageFile>,
    pub depth: Option<DepthImageFile>,
    pub labels: Option<PathBuf>,
}

impl FrameFiles {
    /// Creates a frame with only a colour image.
    pub fn new(stamp: Stamp, colour: impl Into<PathBuf>, calibration: ImportCalibration) -> Self {
        Self { stamp, colour: colour.into(), calibration, right: None, depth: None, labels: None }
    }

    pub fn read(&self, annotations: Option<&AnnotationSet>) -> Result<Frame> {
        let colour = files::read_image(&self.colour)?.into_rgb8();
        let size = Size::from_image(&colour);
        let calibrated = self.calibration.get_intrinsics(&self.colour, size)?;
        let check_size = |path: &Path, other: Size, fits: fn(Size, Size) -> bool| {
            let (path, colour) = (path.display(), self.colour.display());
            let is_match = fits(other, size);
            ensure!(is_match, "{path} is {other}, which does not match {colour}, at {size}");
            Ok(())
        };
        let mut frame =
            Frame::new(Header::from_stamp(self.stamp), colour, calibrated.resized(size));
        if let Some(RightImageFile { ref path, cx, baseline }) = self.right {
            let image = files::read_image(path)?.into_rgb8();
            check_size(path, Size::from_image(&image), |right, left| right == left)?;
            let right = PinholeIntrinsics { cx: cx.unwrap_or(calibrated.cx), ..calibrated };
            frame.right = Some(RightView { image, cx: right.resized(size).cx, baseline });
        }
        if let Some(DepthImageFile { path, metres_per_unit }) = &self.depth {
            let depth = read_depth(path, *metres_per_unit)?;
            check_size(path, Size::from_image(&depth), Size::has_same_aspect)?;
            frame.depth = Some(depth);
        }
        if let Some((path, annotations)) = self.labels.as_ref().zip(annotations) {
            let labels = annotations.read(path)?;
            check_size(path, Size::from_image(&labels), Size::has_same_aspect)?;
            frame.labels = Some(labels);
        }
        Ok(frame)
    }
}

/// Writes the frames, preceded by the classes if any frame has labels. Returns the frame count.
pub fn write_frames(
    frames: &[FrameFiles],
    annotations: Option<&AnnotationSet>,
    bag: &mut BagWriter,
) -> Result<usize> {
    let labelled_count = frames.iter().filter(|frame_files| frame_files.labels.is_some()).count();
    if let Some(AnnotationSet { scheme, .. }) = annotations.filter(|_| labelled_count > 0) {
        bag.write_classes(&Header::from_stamp(frames[0].stamp), &scheme.classes)?;
    }
    read_and_write(frames, |files| files.read(annotations), |frame| bag.write_frame(&frame))?;
    if labelled_count < frames.len() {
        log::info!("{labelled_count} of the {} frames have labels", frames.len());
    }
    Ok(frames.len())
}
