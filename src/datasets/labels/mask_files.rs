//! Finds the mask PNGs in a plain directory, a Pascal VOC layout or a Roboflow export.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{cvat, label_studio, roboflow};
use crate::datasets::image_files::{ImageDirectory, list_entries};

/// Older versions of LabelMe write the first, and fill the second with NumPy files.
const VOC_DIRECTORIES: [&str; 2] = ["SegmentationClassPNG", cvat::MASK_DIRECTORY];

pub fn find_voc_directory(directory: &Path) -> Option<PathBuf> {
    VOC_DIRECTORIES.into_iter().map(|name| directory.join(name)).find(|path| path.is_dir())
}

/// Returns each mask's path, with the file stem of its image.
pub fn find_masks(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    if let Some(voc_directory) = find_voc_directory(directory) {
        return list_nested_masks(&voc_directory);
    }
    let mut masks = Vec::new();
    for split in roboflow::list_splits(directory).iter().filter(|path| roboflow::has_masks(path)) {
        let strip_suffix = |(name, path): (String, PathBuf)| {
            Some((name.strip_suffix(roboflow::MASK_SUFFIX)?.to_owned(), path))
        };
        masks.extend(list_masks(split)?.into_iter().filter_map(strip_suffix));
    }
    if masks.is_empty() {
        masks = list_masks(directory)?;
    }
    ensure!(
        !masks.iter().any(|(name, _)| label_studio::is_brush_layer_name(name)),
        "{} has Label Studio's brush PNGs, which do not name their images: export the project \
         as JSON, which contains the same masks, and pass that file to --labels",
        directory.display()
    );
    Ok(masks)
}

fn list_masks(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let images = ImageDirectory::find(directory)?;
    Ok(images.list_sorted().into_iter().map(|(name, path)| (name.into(), path.into())).collect())
}

/// CVAT keeps the directories of the uploaded images, as in `SegmentationClass/images/NAME.png`.
fn list_nested_masks(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entries = list_entries(directory)?;
    if entries.is_empty() || entries.iter().any(|path| !path.is_dir() || path.is_symlink()) {
        return list_masks(directory);
    }
    let nested = entries.iter().map(|path| list_nested_masks(path));
    Ok(nested.collect::<Result<Vec<_>>>()?.concat())
}
