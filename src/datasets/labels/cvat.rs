//! CVAT's "Segmentation mask 1.1" layout: `labelmap.txt`, and colour masks in `SegmentationClass`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{review, scheme::BACKGROUND};
use crate::{
    types::{Class, Classes, Mask, RgbImage},
    util::files,
};

pub const LABEL_MAP_FILE: &str = "labelmap.txt";
pub const MASK_DIRECTORY: &str = "SegmentationClass";
const IMAGE_LIST_FILE: &str = "ImageSets/Segmentation/default.txt";
/// The labels that a task must have before CVAT accepts the masks, for its "Raw" label editor.
const TASK_LABELS_FILE: &str = "cvat_labels.json";

/// Parses a label map line, `name:red,green,blue:parts:actions`.
pub(super) fn parse_line(line: &str) -> Option<Class> {
    let mut fields = line.split(':');
    let (name, colour) = (fields.next()?.trim(), fields.next()?);
    let channels: Option<Vec<u8>> =
        colour.split(',').map(|channel| channel.trim().parse().ok()).collect();
    let colour = channels?.try_into().ok()?;
    (!name.is_empty()).then(|| Class { name: name.into(), colour })
}

/// Writes masks that CVAT can import as pre-annotations, and lists them as unreviewed.
pub struct CvatWriter<'a> {
    directory: &'a Path,
    classes: &'a Classes,
    image_list: String,
    unreviewed_list: String,
}

impl<'a> CvatWriter<'a> {
    pub fn new(directory: &'a Path, classes: &'a Classes) -> Self {
        let unreviewed_list = review::FILE_HEADER.into();
        Self { directory, classes, image_list: String::new(), unreviewed_list }
    }

    /// Pixels without a valid class id are written as background.
    pub fn write_mask(&mut self, name: &str, mask: &Mask) -> Result<()> {
        let background =
            self.classes.find_id(BACKGROUND).map(|id| self.classes[id as usize].colour);
        let colour =
            |x, y| self.classes.get(usize::from(mask[(x, y)][0])).map(|class| class.colour);
        let image = RgbImage::from_fn(mask.width(), mask.height(), |x, y| {
            colour(x, y).or(background).unwrap_or_default().into()
        });
        self.image_list += &format!("{name}\n");
        self.unreviewed_list += &review::format_entry(name, &image, mask, self.classes);
        files::write_png(&self.directory.join(MASK_DIRECTORY).join(format!("{name}.png")), &image)
    }

    pub fn write_lists(&self) -> Result<()> {
        let background = Class { name: BACKGROUND.into(), colour: [0; 3] };
        let background = self.classes.find_id(BACKGROUND).is_none().then_some(&background);
        let (mut map, mut labels) = (String::from("# label:color_rgb:parts:actions\n"), Vec::new());
        for Class { name, colour: [red, green, blue] } in
            background.into_iter().chain(self.classes.iter())
        {
            map += &format!("{name}:{red},{green},{blue}::\n");
            let colour = format!("#{red:02x}{green:02x}{blue:02x}");
            labels.push(json!({ "name": name, "color": colour, "type": "any", "attributes": [] }));
        }
        let write =
            |name, text: &str| files::write_atomically(&self.directory.join(name), text.as_bytes());
        write(LABEL_MAP_FILE, &map)?;
        write(IMAGE_LIST_FILE, &self.image_list)?;
        write(TASK_LABELS_FILE, &serde_json::to_string_pretty(&labels)?)?;
        write(review::FILE_NAME, &self.unreviewed_list)
    }
}
