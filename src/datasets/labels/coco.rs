//! COCO instance segmentation JSON: polygons, and run lengths as in cocoapi's `maskApi.c`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    drawing::{Drawing, Shape},
    json_export::JsonExport,
};
use crate::types::{Mask, Size};

#[derive(Deserialize)]
struct CocoFile {
    categories: Vec<Category>,
    images: Vec<ImageEntry>,
    annotations: Vec<Annotation>,
}

#[derive(Debug, Deserialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(untagged, expecting = "expected an integer or a string as an id")]
enum EntryId {
    Number(i64),
    Text(String),
}

#[derive(Deserialize)]
struct Category {
    id: EntryId,
    name: String,
    supercategory: Option<String>,
}

#[derive(Deserialize)]
struct ImageEntry {
    id: EntryId,
    file_name: String,
    width: Option<u32>,
    height: Option<u32>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: EntryId,
    category_id: EntryId,
    segmentation: Option<Segmentation>,
    bbox: Option<Vec<f64>>,
    area: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of polygons, or `counts` and `size`")]
enum Segmentation {
    Polygons(Vec<Vec<f64>>),
    Runs { counts: Vec<u32>, size: [u32; 2] },
    CompressedRuns { counts: String, size: [u32; 2] },
}

/// Omits images without annotations: tools also list the images that nobody has opened.
pub fn parse_export(text: &str) -> Result<JsonExport> {
    let CocoFile { mut categories, images, mut annotations } = serde_json::from_str(text)?;
    // Roboflow lists the project as a category that is the parent of all others.
    let parents: Vec<_> = categories.iter().filter_map(|c| c.supercategory.clone()).collect();
    categories.retain(|Category { id, name, supercategory }| {
        let is_project = supercategory.as_deref() == Some("none") && parents.contains(name);
        !is_project || annotations.iter().any(|annotation| annotation.category_id == *id)
    });
    let names: HashMap<_, _> = categories.iter().map(|c| (&c.id, c.name.as_str())).collect();
    let images: HashMap<_, _> = images.iter().map(|image| (&image.id, image)).collect();

    let box_count = annotations.iter().filter(|annotation| annotation.is_box()).count();
    ensure!(
        box_count < annotations.len(),
        "it has no segmentation, and {box_count} bounding boxes"
    );
    if box_count > 0 {
        log::warn!("{box_count} annotations have only a bounding box: its pixels are unlabelled");
    }
    // COCO has no stacking order, so smaller objects are drawn over larger ones.
    let get_area = |annotation: &Annotation| annotation.area.unwrap_or_default();
    annotations
        .sort_by(|a, b| b.is_box().cmp(&a.is_box()).then(get_area(b).total_cmp(&get_area(a))));

    let mut drawings = BTreeMap::new();
    for annotation in annotations {
        let Annotation { image_id, category_id, .. } = &annotation;
        let image =
            images.get(image_id).with_context(|| format!("no image has the id {image_id:?}"))?;
        let name = names
            .get(category_id)
            .with_context(|| format!("no category has the id {category_id:?}"))?;
        let size = Size::new(image.width.unwrap_or_default(), image.height.unwrap_or_default());
        let shapes = annotation.into_shapes(name, size);
        let create = || Drawing { image_path: image.file_name.clone(), size, shapes: Vec::new() };
        let drawing = drawings.entry(&image.id).or_insert_with(create);
        drawing.shapes.extend(shapes.with_context(|| format!("'{name}' in {}", image.file_name))?);
    }
    let class_names = categories.iter().map(|category| category.name.clone()).collect();
    Ok(JsonExport { class_names, drawings: drawings.into_values().collect() })
}

impl Annotation {
    fn is_box(&self) -> bool {
        match &self.segmentation {
            Some(Segmentation::Polygons(polygons)) => polygons.iter().all(Vec::is_empty),
            other => other.is_none(),
        }
    }

    fn into_shapes(self, name: &str, image_size: Size) -> Result<Vec<Shape>> {
        let is_box = self.is_box();
        let (runs, [height, width]) = match (self.segmentation, self.bbox.as_deref()) {
            (_, Some(&[x, y, width, height])) if is_box => {
                return Ok(vec![Shape::from_corners(
                    "unlabelled",
                    [x, y],
                    [x + width, y + height],
                )]);
            }
            (None, _) => return Ok(Vec::new()),
            (Some(Segmentation::Polygons(polygons)), _) => {
                let to_shape = |coordinates: &Vec<f64>| {
                    let (vertices, remainder) = coordinates.as_chunks();
                    ensure!(remainder.is_empty(), "a polygon has an odd number of coordinates");
                    Ok(Shape::from_polygon(name, vertices.to_vec()))
                };
                return polygons.iter().map(to_shape).collect();
            }
            (Some(Segmentation::Runs { counts, size }), _) => (counts, size),
            (Some(Segmentation::CompressedRuns { counts, size }), _) => {
                (decompress_runs(&counts).context("its `counts` string is corrupt")?, size)
            }
        };
        let (size, pixel_count) =
            (Size::new(width, height), runs.iter().map(|&n| n as usize).sum::<usize>());
        ensure!(
            size == image_size && pixel_count == size.area(),
            "its mask is {size} with {pixel_count} pixels, but the image is {image_size}"
        );
        Ok(vec![Shape::new(name, move |mask, id| {
            fill_runs(mask, &runs, id);
            Ok(())
        })])
    }
}

/// `runs` alternate between outside and inside, in column-major order.
fn fill_runs(mask: &mut Mask, runs: &[u32], id: u8) {
    let (mut start, height) = (0, mask.height());
    for (index, length) in runs.iter().enumerate() {
        if index % 2 == 1 {
            (start..start + length).for_each(|i| mask[(i / height, i % height)][0] = id);
        }
        start += length;
    }
}

/// Each run is a signed number in 5-bit groups, least significant first, offset by ASCII `0`.
/// From the fourth on, it is the difference from the run two before.
fn decompress_runs(text: &str) -> Option<Vec<u32>> {
    let (mut runs, mut value, mut shift) = (Vec::<u32>::new(), 0i64, 0);
    for byte in text.bytes() {
        let group = byte.checked_sub(b'0').filter(|group| *group < 64 && shift <= 35)?;
        value |= i64::from(group & 0x1f) << shift;
        shift += 5;
        if group & 0x20 == 0 {
            let sign = if group & 0x10 == 0 { 0 } else { -1 << shift };
            let base = if runs.len() > 2 { runs[runs.len() - 2] } else { 0 };
            runs.push(((value | sign) + i64::from(base)).try_into().ok()?);
            (value, shift) = (0, 0);
        }
    }
    (shift == 0).then_some(runs)
}
