//! Reads label images, and maps a dataset's label ids or colours to class ids.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use image::{Rgba, RgbaImage, imageops};

use super::{
    class_list::LABELME_IGNORE,
    label_png::{
        IdImage,
        LabelPng::{self, Colours, Ids, Palette},
    },
};
use crate::{
    types::{Class, Classes, Mask, UNKNOWN},
    util::files,
};

/// Class list entries with these names mark pixels to exclude from training and evaluation.
const UNLABELLED_NAMES: [&str; 3] = ["unlabelled", "unlabeled", LABELME_IGNORE];
/// The class of the pixels that no annotated shape covers.
pub(super) const BACKGROUND: &str = "background";

pub(super) fn is_unlabelled_name(name: &str) -> bool {
    UNLABELLED_NAMES.contains(&name.to_lowercase().as_str())
}

/// Maps the ids or colours in a dataset's label images to classes.
#[derive(Clone)]
pub struct LabelScheme {
    pub classes: Classes,
    /// Class id for each label id in a file. `None` for an invalid label id.
    ids: [Option<u8>; 256],
    /// Class id for each colour. Empty if the class list has no colours.
    colours: HashMap<[u8; 3], u8>,
    /// The label ids in a user's class list, in ascending order.
    listed_ids: Vec<u8>,
}

impl LabelScheme {
    /// `class_ids` gives the label id in the files for each of `classes`, in order.
    pub fn new(
        classes: Classes,
        class_ids: impl IntoIterator<Item = u8>,
        unlabelled: impl IntoIterator<Item = u8>,
    ) -> Self {
        let mut ids = [None; 256];
        for id in unlabelled {
            ids[usize::from(id)] = Some(UNKNOWN);
        }
        for (class, id) in (0..classes.len() as u8).zip(class_ids) {
            ids[usize::from(id)] = Some(class);
        }
        Self { classes, ids, colours: HashMap::new(), listed_ids: Vec::new() }
    }

    /// For files whose label ids equal the class ids.
    pub fn identity(classes: Classes) -> Self {
        Self::new(classes, 0..UNKNOWN, [UNKNOWN])
    }

    /// For a user's class list of (label id, class) pairs.
    pub fn from_list(list: &[(u8, Class)], has_colours: bool) -> Result<Self> {
        let classes = list.iter().map(|(_, class)| class.clone());
        let classes: Vec<_> = classes.filter(|class| !is_unlabelled_name(&class.name)).collect();
        let mut scheme = Self::new(classes.try_into()?, [], [UNKNOWN]);
        for (label_id, Class { name, colour }) in list {
            let id = scheme.classes.find_id(name).unwrap_or(UNKNOWN);
            scheme.ids[usize::from(*label_id)] = Some(id);
            scheme.listed_ids.push(*label_id);
            let is_new = !has_colours || scheme.colours.insert(*colour, id).is_none();
            ensure!(is_new, "'{name}' has the colour of another class, {colour:?}");
        }
        Ok(scheme)
    }

    pub(super) fn has_unlabelled_entry(&self) -> bool {
        self.listed_ids.len() > self.classes.len()
    }

    /// Whether 255 is the id of a class, and so does not mean unlabelled.
    pub fn has_class_255(&self) -> bool {
        self.ids[255] != Some(UNKNOWN)
    }

    /// Reads 255 as id 1 if the list has two entries, and `masks` contain only 0 and 255. This is
    /// decided for all masks together, since any one mask may lack a class.
    pub fn detect_binary_masks(&mut self, masks: impl Iterator<Item = Mask>) -> Result<()> {
        if !matches!(self.listed_ids[..], [0] | [0, 1]) {
            return Ok(());
        }
        let mut has_255 = false;
        for mask in masks {
            if mask.iter().any(|id| !matches!(id, 0 | 255)) {
                return Ok(());
            }
            has_255 |= mask.contains(&255);
        }
        if has_255 {
            let name = &self.classes[self.classes.len() - 1].name;
            ensure!(
                self.listed_ids.len() == 2,
                "the masks contain 0 and 255, but only '{name}' is listed: list both values, as \
                 in the lines `0 background` and `255 {name}`"
            );
            log::info!("the masks contain only 0 and 255: reading 255 as the second listed class");
            self.ids[255] = self.ids[1];
        }
        Ok(())
    }

    /// The label ids of a PNG, limited to 255. `None` if it is invalid, or is read by colour.
    pub(super) fn read_label_ids(&self, path: &Path) -> Option<Mask> {
        let ids = match LabelPng::decode(&files::read(path).ok()?).ok()? {
            Palette(..) | Colours(_) if !self.colours.is_empty() => return None,
            Palette(ids, _) | Ids(ids) => ids,
            Colours(image) => return Some(imageops::grayscale(&image)),
        };
        let values = ids.iter().map(|&id| id.min(255) as u8).collect();
        Mask::from_raw(ids.width(), ids.height(), values)
    }

    /// Returns (label id, class name) pairs, with the ids as stored in the files, before mapping.
    pub fn get_source_names(&self) -> Vec<(u16, String)> {
        let name = |(id, class): (u16, &Option<u8>)| {
            Some((id, self.classes.get(usize::from((*class)?))?.name.clone()))
        };
        (0..).zip(&self.ids).filter_map(name).collect()
    }

    /// Grey values are ids. Palettes map by colour if possible, since editors reorder them.
    pub fn read(&self, path: &Path) -> Result<Mask> {
        let mask = files::read(path).and_then(|bytes| self.decode(&bytes));
        mask.with_context(|| format!("cannot read the labels in {}", path.display()))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Mask> {
        match LabelPng::decode(bytes).context("invalid, truncated or oversized PNG")? {
            Palette(ids, _) if self.colours.is_empty() => self.map_ids(&ids),
            Palette(_, colours) | Colours(colours) => self.map_colours(&colours),
            Ids(ids) => self.map_ids(&ids),
        }
    }

    /// Maps the label ids of a mask from a topic to class ids. An unlisted id is unlabelled.
    pub fn map_mask(&self, mut mask: Mask) -> Mask {
        mask.iter_mut().for_each(|id| *id = self.ids[usize::from(*id)].unwrap_or(UNKNOWN));
        mask
    }

    fn map_ids(&self, ids: &IdImage) -> Result<Mask> {
        collect_mask(ids.width(), ids.height(), ids.iter().map(|&id| self.get_class_id(id)))
    }

    fn get_class_id(&self, id: u16) -> Result<u8> {
        let index = if id == u16::MAX { UNKNOWN.into() } else { id };
        let class = self.ids.get(usize::from(index)).copied().flatten();
        let count = self.classes.len();
        class.with_context(|| format!("label id {id} is not one of the {count} classes"))
    }

    /// Fully transparent pixels are unlabelled. If the list has no colours, grey values are ids.
    fn map_colours(&self, image: &RgbaImage) -> Result<Mask> {
        let class = |(x, y, &Rgba([red, green, blue, alpha])): (u32, u32, &Rgba<u8>)| {
            let colour = [red, green, blue];
            match self.colours.get(&colour) {
                _ if alpha == 0 => Ok(UNKNOWN),
                Some(&id) => Ok(id),
                None if !self.colours.is_empty() => bail!(
                    "the colour {colour:?} at ({x}, {y}) matches no class: draw and resize masks without smoothing"
                ),
                None if colour == [red; 3] => self.get_class_id(red.into()),
                None => {
                    bail!("the mask is in colour: the class list needs lines like road:128,64,128")
                }
            }
        };
        collect_mask(image.width(), image.height(), image.enumerate_pixels().map(class))
    }
}

fn collect_mask(width: u32, height: u32, ids: impl Iterator<Item = Result<u8>>) -> Result<Mask> {
    Ok(Mask::from_raw(width, height, ids.collect::<Result<_>>()?).expect("one id per pixel"))
}
