//! Finds the JSON files of annotation tools, and identifies each file's format by its keys.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, de::IgnoredAny};

use super::{coco, drawing::Drawing, label_studio, labelme, roboflow};
use crate::{datasets::image_files::list_entries, util::files};

pub struct JsonExport {
    /// The classes that the file declares, whether or not they are used.
    pub class_names: Vec<String>,
    pub drawings: Vec<Drawing>,
}

/// The top-level keys that identify a format.
#[derive(Deserialize)]
struct FormatKeys {
    categories: Option<IgnoredAny>,
    annotations: Option<IgnoredAny>,
    shapes: Option<IgnoredAny>,
    data: Option<IgnoredAny>,
}

/// Returns `None` for valid JSON in none of the formats.
pub fn read_export(path: &Path) -> Result<Option<JsonExport>> {
    let text = files::read_text(path)?;
    parse_export(&text).with_context(|| format!("cannot read the labels in {}", path.display()))
}

fn parse_export(text: &str) -> Result<Option<JsonExport>> {
    serde_json::from_str::<IgnoredAny>(text)?;
    if text.trim_start().starts_with('[') {
        let tasks = serde_json::from_str::<Vec<FormatKeys>>(text).unwrap_or_default();
        let is_export = tasks.iter().any(|task| task.data.and(task.annotations).is_some());
        return is_export.then(|| label_studio::parse_export(text)).transpose();
    }
    match serde_json::from_str(text) {
        Ok(FormatKeys { categories: Some(_), annotations: Some(_), .. }) => {
            coco::parse_export(text).map(Some)
        }
        Ok(FormatKeys { shapes: Some(_), .. }) => labelme::parse_export(text).map(Some),
        _ => Ok(None),
    }
}

/// Reads the exports in `directory`, its splits and its `annotations/`. Skips other JSON files.
pub fn find_exports(directory: &Path) -> Result<Vec<(PathBuf, JsonExport)>> {
    let mut paths = Vec::new();
    for split in roboflow::list_splits(directory) {
        paths.extend(list_entries(&split)?);
    }
    // COCO's layout has other tasks' files, such as captions, next to `instances_*.json`.
    let is_instances = |path: &PathBuf| {
        path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"instances")
    };
    let mut coco_paths = list_entries(&directory.join("annotations")).unwrap_or_default();
    if coco_paths.iter().any(is_instances) {
        coco_paths.retain(is_instances);
    }
    paths.extend(coco_paths);
    paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")));
    let read = |path: PathBuf| Some(read_export(&path).transpose()?.map(|export| (path, export)));
    paths.into_iter().filter_map(read).collect()
}
