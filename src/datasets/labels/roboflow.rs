//! Roboflow's exports: a directory for each split, with renamed and possibly transformed images.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::util::files;

pub const CLASS_LIST_FILE: &str = "_classes.csv";
/// The mask of `NAME.jpg` is `NAME_mask.png`, in the same directory.
pub const MASK_SUFFIX: &str = "_mask";
const README_FILE: &str = "README.roboflow.txt";
/// The start of each README line for a transformation that moves pixels and cannot be undone.
const IRREVERSIBLE_STEPS: [&str; 5] =
    ["The following augmentation", "* Static Crop", "* Dynamic Crop", "* Tile", "* Isolate"];

/// Returns `directory`, followed by its split directories.
pub fn list_splits(directory: &Path) -> Vec<PathBuf> {
    let splits = ["train", "valid", "test"].map(|name| directory.join(name));
    [directory.to_owned()]
        .into_iter()
        .chain(splits.into_iter().filter(|path| path.is_dir()))
        .collect()
}

pub fn has_masks(directory: &Path) -> bool {
    directory.join(CLASS_LIST_FILE).is_file()
}

/// Returns `NAME` for `NAME_png.rf.HASH`.
pub fn strip_hash_suffix(name: &str) -> Option<&str> {
    let (original, _) = name.rsplit_once(".rf.")?;
    let is_extension = |text: &str| ["png", "jpg", "jpeg"].contains(&text.to_lowercase().as_str());
    Some(
        original
            .rsplit_once('_')
            .filter(|(_, end)| is_extension(end))
            .map_or(original, |(stem, _)| stem),
    )
}

/// Whether the export that `directory` belongs to has stretched the images to another aspect
/// ratio. Fails if its labels cannot be aligned with the original images.
pub fn is_stretched(directory: &Path) -> Result<bool> {
    let paths = ["", ".."].map(|parent| directory.join(parent).join(README_FILE));
    let Some(path) = paths.iter().find(|path| path.is_file()) else { return Ok(false) };
    let text = files::read_text(path)?;
    for line in text.lines() {
        let is_padded_or_cropped = line.starts_with("* Resize")
            && !(line.contains("(Stretch)") || line.contains("(Fit within)"));
        ensure!(
            !is_padded_or_cropped && !IRREVERSIBLE_STEPS.iter().any(|step| line.starts_with(step)),
            "{} says '{line}', so the labels do not align with the original images: export a \
             version without that step, or use `import folder` on this export",
            path.display()
        );
    }
    Ok(text.contains("(Stretch)"))
}
