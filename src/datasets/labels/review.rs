//! `unreviewed.txt`, the checksums of the masks that `extract` wrote. A mask that still matches
//! is the model's prediction, and not a label.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::scheme::BACKGROUND;
use crate::{
    datasets::text_files::{parse_list, read_normalised_text},
    types::{Classes, Mask, RgbImage, UNKNOWN},
};

pub const FILE_NAME: &str = "unreviewed.txt";
pub const FILE_HEADER: &str = "\
# The masks that the model predicted. A mask is used as a label only after it has been edited.
# To accept a mask as it is, delete its line. To accept all of them, delete this file.
";

/// Returns a mask's line, for the colour `image` that is written from `mask`.
pub fn format_entry(name: &str, image: &RgbImage, mask: &Mask, classes: &Classes) -> String {
    format!("{name} {:08x} {:08x}\n", crc32fast::hash(image), hash_class_names(mask, classes))
}

/// Independent of ids and colours, which an annotation tool may assign anew.
fn hash_class_names(mask: &Mask, classes: &Classes) -> u32 {
    let background = classes.find_id(BACKGROUND).unwrap_or(UNKNOWN);
    let ids: Vec<_> = mask.iter().map(|&id| if id == background { UNKNOWN } else { id }).collect();
    let mut hasher = crc32fast::Hasher::new();
    for run in ids.chunk_by(|a, b| a == b) {
        hasher.update(classes.get(usize::from(run[0])).map_or("", |class| &class.name).as_bytes());
        hasher.update(&(run.len() as u64).to_le_bytes());
    }
    hasher.finalize()
}

pub struct UnreviewedList {
    pub path: PathBuf,
    /// The checksums of each mask's colours, and of its class names.
    checksums: HashMap<String, [u32; 2]>,
}

impl UnreviewedList {
    /// Looks in `directory` and its two parents, since a tool may save to a subdirectory.
    pub fn find(directory: &Path) -> Result<Option<Self>> {
        let mut paths =
            ["", "..", "../.."].map(|parent| directory.join(parent).join(FILE_NAME)).into_iter();
        let Some(path) = paths.find(|path| path.is_file()) else { return Ok(None) };
        let parse_checksum = |text: &str| u32::from_str_radix(text, 16).ok();
        let parse = |words: &[&str]| match words {
            [name, colours, names] => {
                Some((name.to_string(), [parse_checksum(colours)?, parse_checksum(names)?]))
            }
            _ => None,
        };
        let text = read_normalised_text(&path)?;
        let entries = parse_list(&path, &text, parse, "a name and two checksums")?;
        Ok(Some(Self { path, checksums: entries.into_iter().collect() }))
    }

    /// Compares colours too, so that renaming a class in the label map does not count as a review.
    pub fn is_unreviewed(
        &self,
        name: &str,
        classes: &Classes,
        read_mask: impl FnOnce() -> Option<Mask>,
        read_colours: impl FnOnce() -> Option<RgbImage>,
    ) -> bool {
        self.checksums.get(name).is_some_and(|&[colours, names]| {
            read_colours().is_some_and(|image| crc32fast::hash(&image) == colours)
                || read_mask().is_some_and(|mask| hash_class_names(&mask, classes) == names)
        })
    }
}
