//! Finds the label images and the class list that belong to a directory of images.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::class_list;
use crate::datasets::{AnnotationSet, LabelScheme, image_files::ImageDirectory};

/// Overrides for the default `labels/` directory and `classes.txt`.
#[derive(Default)]
pub struct LabelPaths {
    pub labels: Option<PathBuf>,
    /// `camvid`, `cityscapes` or a file path.
    pub classes: Option<PathBuf>,
}

/// Labels for some or all of the frames.
pub struct FrameLabels {
    pub annotations: AnnotationSet,
    /// The label path for the file stem of each labelled image.
    pub paths: HashMap<String, PathBuf>,
}

impl LabelPaths {
    /// `default_scheme` applies if there is neither a `--classes` flag nor a class list file.
    pub fn find_annotations(
        &self,
        directory: &Path,
        frames: &ImageDirectory,
        default_scheme: Option<LabelScheme>,
    ) -> Result<Option<FrameLabels>> {
        let default_directory = directory.join("labels");
        let path = match &self.labels {
            Some(labels) => resolve_path(directory, labels)?,
            None if default_directory.exists() => default_directory,
            None if AnnotationSet::is_export(directory) => directory.to_owned(),
            None => {
                let path = default_directory.display();
                ensure!(
                    self.classes.is_none(),
                    "--classes needs labels: there is no {path}, and no --labels"
                );
                return Ok(None);
            }
        };
        let list_path = directory.join("classes.txt");
        let scheme = match &self.classes {
            Some(classes) => match class_list::get_built_in(classes) {
                Some(scheme) => Some(scheme),
                None => Some(class_list::read_scheme(&resolve_path(directory, classes)?)?),
            },
            // An export's own list describes its masks, and takes precedence.
            None if path == directory || !list_path.exists() => None,
            None => Some(class_list::read_scheme(&list_path)?),
        };
        let annotations = AnnotationSet::open(&path, scheme, default_scheme)?;
        let paths = annotations.match_images(
            |name| frames.get(name).map(|_| name.to_owned()),
            &format!("has no image with that stem in {}", frames.path().display()),
        )?;
        Ok(Some(FrameLabels { annotations, paths }))
    }
}

/// Resolves `path` relative to `directory` or the working directory. Fails if that is ambiguous.
fn resolve_path(directory: &Path, path: &Path) -> Result<PathBuf> {
    match (directory.join(path).canonicalize(), path.canonicalize()) {
        (Ok(in_dataset), Ok(in_cwd)) if in_dataset != in_cwd => {
            let [path, in_dataset, in_cwd] = [path, &in_dataset, &in_cwd].map(Path::display);
            bail!("{path} could be {in_dataset} or {in_cwd}: use an absolute path")
        }
        (Ok(_), _) => Ok(directory.join(path)),
        _ => Ok(path.to_owned()),
    }
}
