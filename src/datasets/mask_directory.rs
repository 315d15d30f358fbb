//! The output directory of `label --png`. It never replaces a file, which a user may have edited.

use std::{fs::File, path::Path};

use anyhow::{Result, ensure};

use crate::{
    types::{Classes, Frame, Mask, overlay},
    util::files,
};

const CLASS_LIST_FILE: &str = "classes.json";
const MASK_DIRECTORY: &str = "mask";
const OVERLAY_DIRECTORY: &str = "overlay";
const FORECAST_DIRECTORY: &str = "forecast";

pub struct MaskDirectoryWriter<'a> {
    directory: &'a Path,
    _lock: File,
}

impl<'a> MaskDirectoryWriter<'a> {
    /// Fails if another run is using `directory`, or has left its output there.
    pub fn open(directory: &'a Path) -> Result<Self> {
        let lock = files::lock_directory(directory)?;
        for name in [MASK_DIRECTORY, OVERLAY_DIRECTORY, FORECAST_DIRECTORY, CLASS_LIST_FILE] {
            let path = directory.join(name);
            ensure!(
                path.read_dir().map_or(!path.exists(), |mut entries| entries.next().is_none()),
                "{} exists already; masks are never overwritten or mixed: use another --png",
                path.display()
            );
        }
        Ok(Self { directory, _lock: lock })
    }

    pub fn write_classes(&self, classes: &Classes) -> Result<()> {
        files::write_new_file(&self.directory.join(CLASS_LIST_FILE), &serde_json::to_vec(classes)?)
    }

    pub fn write_frame(
        &self,
        frame: &Frame,
        classes: &Classes,
        mask: &Mask,
        forecast: Option<&Mask>,
    ) -> Result<()> {
        let write = |subdirectory: &str, png: Vec<u8>| {
            let name = format!("{subdirectory}/{}.png", frame.header.stamp.0);
            files::write_new_file(&self.directory.join(name), &png)
        };
        if let Some(forecast) = forecast {
            write(FORECAST_DIRECTORY, files::encode_png(forecast)?)?;
        }
        write(MASK_DIRECTORY, files::encode_png(mask)?)?;
        let overlay = overlay::render_overlay(frame.source_image(), mask, classes);
        let image = overlay::render_with_legend(&[&overlay], mask, classes)?;
        write(OVERLAY_DIRECTORY, files::encode_png(&image)?)
    }
}
