//! Label Studio's JSON export: brush masks, as in its SDK's `converter/brush.py`, and polygons.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    drawing::{Drawing, Shape},
    json_export::JsonExport,
};
use crate::types::Size;

/// A task's `predictions` are a model's output, and are not read.
#[derive(Deserialize)]
struct Task {
    data: Map<String, Value>,
    #[serde(default)]
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
struct Annotation {
    #[serde(default)]
    was_cancelled: bool,
    result: Vec<Region>,
}

#[derive(Deserialize)]
struct Region {
    #[serde(rename = "type")]
    kind: String,
    original_width: Option<u32>,
    original_height: Option<u32>,
    #[serde(default)]
    value: RegionValue,
}

#[derive(Default, Deserialize)]
struct RegionValue {
    #[serde(default, alias = "brushlabels", alias = "polygonlabels")]
    labels: Vec<String>,
    rle: Option<Vec<u8>>,
    /// In percent of the image's width and height.
    points: Option<Vec<[f64; 2]>>,
}

/// Reads each task's last submitted annotation. Omits tasks without a brush mask or a polygon.
pub fn parse_export(text: &str) -> Result<JsonExport> {
    let mut drawings = Vec::new();
    for Task { data, annotations } in serde_json::from_str::<Vec<Task>>(text)? {
        let annotation = annotations.into_iter().rfind(|annotation| !annotation.was_cancelled);
        let (mut size, mut shapes) = (Size::default(), Vec::new());
        for region in annotation.into_iter().flat_map(|annotation| annotation.result) {
            let Some((width, height)) = region.original_width.zip(region.original_height) else {
                continue;
            };
            size = Size::new(width, height);
            shapes.extend(region.into_shape(size)?);
        }
        if !shapes.is_empty() {
            let image_path = data.values().filter_map(Value::as_str).find_map(parse_image_url);
            let image_path = image_path.context("a task's `data` names no PNG or JPEG file")?;
            drawings.push(Drawing { image_path, size, shapes });
        }
    }
    Ok(JsonExport { class_names: Vec::new(), drawings })
}

/// Accepts `/data/upload/1/NAME.png`, `/data/local-files/?d=NAME.png` and `URL/NAME.png?QUERY`.
fn parse_image_url(url: &str) -> Option<String> {
    let path = url.split_once("?d=").map_or(url, |(_, path)| path).split('?').next()?;
    let is_image = [".png", ".jpg", ".jpeg"].iter().any(|end| path.to_lowercase().ends_with(end));
    is_image.then(|| path.replace("%5C", "/").replace("%2F", "/").replace("%20", " "))
}

/// Removes the `0a1b2c3d-` prefix of an upload, or the `0a1b2c3d__` prefix of an exported image.
pub fn strip_hash_prefix(name: &str) -> Option<&str> {
    let (hash, rest) = name.split_at_checked(8)?;
    let rest = rest.strip_prefix('-').or(rest.strip_prefix("__"))?;
    hash.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
}

/// Whether `name` is from the "Brush labels to PNG" export, which does not name the images.
pub fn is_brush_layer_name(name: &str) -> bool {
    name.starts_with("task-") && name.contains("-annotation-")
}

impl Region {
    /// Key points and rectangles are prompts for automatic segmentation, and give no shape.
    fn into_shape(self, size: Size) -> Result<Option<Shape>> {
        let RegionValue { labels, rle, points } = self.value;
        Ok(match (labels.first(), rle, points) {
            (Some(name), Some(rle), _) => Some(create_brush(name, rle)),
            (Some(name), _, Some(points)) => {
                let (width, height) = (f64::from(size.width), f64::from(size.height));
                let to_pixels = |[x, y]: [f64; 2]| [x * width / 100.0, y * height / 100.0];
                Some(Shape::from_polygon(name, points.into_iter().map(to_pixels).collect()))
            }
            _ if ["ellipse", "bitmask", "vector"]
                .iter()
                .any(|kind| self.kind.starts_with(kind)) =>
            {
                bail!("a region has the type {}: expected a brush or a polygon", self.kind)
            }
            _ => None,
        })
    }
}

/// A pixel is inside if its alpha is over half the maximum, since strokes are antialiased.
fn create_brush(name: &str, rle: Vec<u8>) -> Shape {
    Shape::new(name, move |mask, id| {
        let rgba = decode_rle(&rle, 4 * mask.len()).context("cannot decode a brush mask")?;
        let alphas = || rgba.iter().skip(3).step_by(4);
        let threshold = alphas().max().map_or(0, |maximum| maximum / 2);
        let inside = mask.iter_mut().zip(alphas()).filter(|(_, alpha)| **alpha > threshold);
        inside.for_each(|(pixel, _)| *pixel = id);
        Ok(())
    })
}

/// Decodes a bit stream, most significant bit first: the value count, the value width, four
/// widths for run lengths, and then runs, each either of one repeated value or of literal values.
fn decode_rle(rle: &[u8], expected_count: usize) -> Result<Vec<u8>> {
    let mut bits = rle.iter().flat_map(|byte| (0..8).rev().map(move |bit| (byte >> bit) & 1));
    let mut read = |width: usize| {
        let value = (0..width).try_fold(0, |value, _| Some(value << 1 | usize::from(bits.next()?)));
        value.context("its `rle` is truncated")
    };
    let (count, value_width) = (read(32)?, read(5)? + 1);
    ensure!(count == expected_count, "it has {count} values, but the image needs {expected_count}");
    let length_widths = [read(4)? + 1, read(4)? + 1, read(4)? + 1, read(4)? + 1];
    let mut values = Vec::with_capacity(count);
    while values.len() < count {
        let (is_repeated, width_index) = (read(1)? == 1, read(2)?);
        let end = (values.len() + read(length_widths[width_index])? + 1).min(count);
        while values.len() < end {
            let length = if is_repeated { end } else { values.len() + 1 };
            values.resize(length, read(value_width)? as u8);
        }
    }
    Ok(values)
}
