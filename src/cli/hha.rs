//! The `hha` command, which encodes one depth image as HHA.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::parse_intrinsics;
use crate::{
    geometry::{GroundTracker, HhaImage, HhaSettings, Surface, compute_reference_hha},
    sensor::check_depth_scale,
    types::{PinholeIntrinsics, Size, Stamp, read_depth},
    util::files,
};

#[derive(Args)]
pub struct HhaArgs {
    /// A 16-bit greyscale PNG, in which 0 means no depth
    depth: PathBuf,
    /// The PNG to write: disparity in red, height in green, angle in blue
    out: PathBuf,
    /// The camera intrinsics, in pixels of the depth image
    #[arg(long, value_name = "fx,fy,cx,cy", value_parser = parse_intrinsics)]
    intrinsics: [f32; 4],
    /// Metres per unit of the depth image
    #[arg(long, value_name = "METRES_PER_UNIT")]
    depth_scale: f64,
    /// Reproduce the HHA authors' code, including its bugs
    #[arg(long)]
    reference: bool,
    /// For --reference with inpainted depth: the raw image, whose holes are excluded from normals
    #[arg(long, requires = "reference", value_name = "PNG")]
    raw_depth: Option<PathBuf>,
}

impl HhaArgs {
    pub fn run(self) -> Result<()> {
        check_depth_scale(self.depth_scale)?;
        let read = |path: &PathBuf| read_depth(path, self.depth_scale as f32);
        let depth = read(&self.depth)?;
        let size = Size::from_image(&depth);
        let [fx, fy, cx, cy] = self.intrinsics;
        let camera = PinholeIntrinsics { size, fx, fy, cx, cy };
        ensure!(
            camera.is_calibrated(),
            "--intrinsics needs finite numbers, with fx and fy above 0"
        );
        let overwrites = |input: &PathBuf| {
            self.out.exists() && self.out.canonicalize().ok() == input.canonicalize().ok()
        };
        ensure!(
            !self.raw_depth.iter().chain([&self.depth]).any(overwrites),
            "OUT would overwrite the depth image"
        );

        let hha = if self.reference {
            let mut measured = depth.clone();
            if let Some(raw) = self.raw_depth.as_ref().map(read).transpose()? {
                let raw_size = Size::from_image(&raw);
                ensure!(raw_size == size, "--raw-depth is {raw_size}, but the depth is {size}");
                let holes = measured.iter_mut().zip(raw.iter()).filter(|(_, raw)| **raw == 0.0);
                holes.for_each(|(z, _)| *z = 0.0);
            }
            compute_reference_hha(&depth, &measured, &camera)
        } else {
            let ground =
                GroundTracker::default().update_from_depth(&depth, &camera, Stamp::default());
            let ground = ground
                .with_context(|| format!("{} contains no valid depth", self.depth.display()))?;
            HhaImage::new(&Surface::new(&depth, &camera, size), &ground, &HhaSettings::INDOOR)
        };
        files::write_png(&self.out, &hha.to_rgb_image())
    }
}
