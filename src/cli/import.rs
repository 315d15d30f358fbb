//! `import` and `synth`, the commands that write bags.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{OutputFormat, parse_intrinsics};
use crate::{
    bag::BagWriter,
    datasets::{
        LabelPaths,
        generated::{SWEEP_FRAMES, render_to_bag},
        importers::{camvid, cityscapes, directory, kitti, nyuv2, tum},
    },
    synth::{RoomVideo, StreetVideo},
    types::Size,
    util::interrupt,
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DatasetFormat {
    /// NYU Depth V2, with 40-class labels
    Nyuv2,
    /// A sequence of the TUM RGB-D benchmark
    Tum,
    /// CamVid in the SegNet tutorial's layout, with 11-class labels
    Camvid,
    /// One `_sync` drive of KITTI's raw data
    KittiRaw,
    /// One sequence of KITTI's odometry benchmark
    KittiOdometry,
    /// Cityscapes as published, with 19-class labels
    Cityscapes,
    /// A directory with images/, and optionally right/, depth/, labels/ and classes.txt
    Folder,
}

impl DatasetFormat {
    fn get_name(self) -> String {
        self.to_possible_value().expect("no variant is skipped").get_name().to_owned()
    }
}

#[derive(Args)]
pub struct ImportArgs {
    #[arg(ignore_case = true)]
    dataset: DatasetFormat,
    /// The dataset's directory
    dir: PathBuf,
    /// The output bag: a directory that must not exist
    out: PathBuf,
    /// The split of nyuv2, camvid or cityscapes to import [default: train]
    #[arg(long, ignore_case = true, value_parser = ["train", "val", "test"])]
    split: Option<String>,
    /// For KITTI and folder: masks named as their images, or an annotation tool's export
    /// [default: DIR/labels, or DIR if it is such an export]
    #[arg(long, value_name = "PATH")]
    labels: Option<PathBuf>,
    /// For KITTI and folder: a file with a class name on each line, or camvid or cityscapes
    /// [default: DIR/classes.txt, or else camvid for KITTI]
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,
    /// For folder: treat the images as a video at this frame rate, not as independent images
    #[arg(long)]
    fps: Option<f64>,
    /// For folder: the intrinsics in pixels of the colour images. Required with right/ or depth/
    #[arg(long, value_name = "fx,fy,cx,cy", value_parser = parse_intrinsics)]
    intrinsics: Option<[f32; 4]>,
    /// For folder with right/: the distance between the cameras
    #[arg(long, value_name = "METRES")]
    baseline: Option<f32>,
    /// For folder with depth/: 0.001 for millimetres
    #[arg(long, value_name = "METRES_PER_UNIT")]
    depth_scale: Option<f64>,
    #[command(flatten)]
    report: OutputFormat,
}

impl ImportArgs {
    pub fn run(self) -> Result<()> {
        self.reject_inapplicable_options()?;
        let Self { dir, labels, classes, fps, intrinsics, baseline, depth_scale, .. } = self;
        let split = self.split.as_deref().unwrap_or("train").to_lowercase();
        let labels = LabelPaths { labels, classes };
        let camera = directory::CameraParameters { fps, intrinsics, baseline, depth_scale };
        write_bag(&self.out, &self.report, |bag| match self.dataset {
            DatasetFormat::Nyuv2 => nyuv2::import(&dir, &split, bag),
            DatasetFormat::Tum => tum::import(&dir, bag),
            DatasetFormat::Camvid => camvid::import(&dir, &split, bag),
            DatasetFormat::KittiRaw => kitti::import_raw(&dir, &labels, bag),
            DatasetFormat::KittiOdometry => kitti::import_odometry(&dir, &labels, bag),
            DatasetFormat::Cityscapes => cityscapes::import(&dir, &split, bag),
            DatasetFormat::Folder => directory::import(&dir, &camera, &labels, bag),
        })
    }

    fn reject_inapplicable_options(&self) -> Result<()> {
        use DatasetFormat::*;
        let options: [(_, _, &[DatasetFormat]); 7] = [
            ("--split", self.split.is_some(), &[Nyuv2, Camvid, Cityscapes]),
            ("--labels", self.labels.is_some(), &[KittiRaw, KittiOdometry, Folder]),
            ("--classes", self.classes.is_some(), &[KittiRaw, KittiOdometry, Folder]),
            ("--fps", self.fps.is_some(), &[Folder]),
            ("--intrinsics", self.intrinsics.is_some(), &[Folder]),
            ("--baseline", self.baseline.is_some(), &[Folder]),
            ("--depth-scale", self.depth_scale.is_some(), &[Folder]),
        ];
        for (option, is_given, datasets) in options {
            if is_given && !datasets.contains(&self.dataset) {
                let names: Vec<_> = datasets.iter().map(|dataset| dataset.get_name()).collect();
                let dataset = self.dataset.get_name();
                bail!("{option} does not apply to {dataset}, only to {}", names.join(", "));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SceneKind {
    /// A furnished room, seen from a camera that pans across it
    Room,
    /// A street with traffic, seen from a stereo camera on a car
    Street,
}

impl SceneKind {
    /// Renders `frames` frames into `bag`. A street is always stereo.
    pub fn render(
        self,
        frames: usize,
        size: Option<Size>,
        stereo: bool,
        bag: &mut BagWriter,
    ) -> Result<usize> {
        let size = |default_size| size.unwrap_or(default_size);
        match self {
            Self::Room => {
                render_to_bag(&RoomVideo::new(), frames, size(RoomVideo::SIZE), stereo, bag)
            }
            Self::Street => {
                render_to_bag(&StreetVideo::new(), frames, size(StreetVideo::SIZE), true, bag)
            }
        }
    }
}

#[derive(Args)]
pub struct SynthArgs {
    #[arg(ignore_case = true)]
    scene: SceneKind,
    /// The output bag: a directory that must not exist
    out: PathBuf,
    /// Frames to render, at 10 Hz
    #[arg(long, default_value_t = NonZeroUsize::new(SWEEP_FRAMES).unwrap())]
    frames: NonZeroUsize,
    /// WIDTHxHEIGHT of the images [default: 640x480 for room, 1242x375 for street]
    #[arg(long)]
    size: Option<Size>,
    /// Write a stereo pair instead of colour and depth; always enabled for street
    #[arg(long)]
    stereo: bool,
    #[command(flatten)]
    report: OutputFormat,
}

impl SynthArgs {
    pub fn run(self) -> Result<()> {
        let Self { scene, out, frames, size, stereo, report } = self;
        write_bag(&out, &report, |bag| scene.render(frames.get(), size, stereo, bag))
    }
}

fn write_bag(
    path: &Path,
    output: &OutputFormat,
    write_frames: impl FnOnce(&mut BagWriter) -> Result<usize>,
) -> Result<()> {
    interrupt::install_handlers()?;
    let mut bag = BagWriter::create(path)?;
    let frames = write_frames(&mut bag)?;
    bag.finish()?;
    let text = format!("wrote {frames} frames to {}", path.display());
    output.print_result(&json!({ "frames": frames }), text)
}
