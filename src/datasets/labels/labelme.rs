//! LabelMe's JSON file for one image.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use super::{
    drawing::{Drawing, Shape},
    json_export::JsonExport,
};
use crate::{types::Size, util::files};

/// Half the width at which LabelMe's own converters draw lines and points, in pixels.
const STROKE_RADIUS: f64 = 5.0;
const CIRCLE_VERTEX_COUNT: u32 = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LabelMeFile {
    image_path: String,
    image_width: u32,
    image_height: u32,
    shapes: Vec<LabelMeShape>,
}

#[derive(Deserialize)]
struct LabelMeShape {
    label: String,
    points: Vec<[f64; 2]>,
    shape_type: Option<String>,
    /// A base64 PNG, whose top left pixel is at the first point.
    mask: Option<String>,
}

pub fn parse_export(text: &str) -> Result<JsonExport> {
    let file: LabelMeFile = serde_json::from_str(text)?;
    let size = Size::new(file.image_width, file.image_height);
    let mut drawing = Drawing { image_path: file.image_path, size, shapes: Vec::new() };
    for shape in &file.shapes {
        drawing.shapes.extend(shape.to_shapes().with_context(|| format!("'{}'", shape.label))?);
    }
    Ok(JsonExport { class_names: Vec::new(), drawings: vec![drawing] })
}

impl LabelMeShape {
    fn to_shapes(&self) -> Result<Vec<Shape>> {
        let name = &self.label;
        Ok(match (self.shape_type.as_deref().unwrap_or("polygon"), &self.points[..]) {
            ("polygon" | "oriented_rectangle", points) | ("rectangle", points @ [_, _, _, _]) => {
                vec![Shape::from_polygon(name, points.to_vec())]
            }
            ("rectangle", &[first, second]) => vec![Shape::from_corners(name, first, second)],
            ("circle", &[[x, y], [edge_x, edge_y]]) => {
                vec![create_circle(name, [x, y], (edge_x - x).hypot(edge_y - y))]
            }
            ("point", &[centre]) => vec![create_circle(name, centre, STROKE_RADIUS)],
            ("line" | "linestrip", points) => {
                points.windows(2).map(|ends| create_line(name, ends[0], ends[1])).collect()
            }
            ("mask", &[corner, _]) => {
                let png = BASE64_STANDARD.decode(self.mask.as_ref().context("it has no mask")?)?;
                vec![create_bitmap(name, corner.map(|value| value as i32), png)]
            }
            (kind, points) => bail!("a {kind} with {} points is not supported", points.len()),
        })
    }
}

fn create_circle(name: &str, [x, y]: [f64; 2], radius: f64) -> Shape {
    let angles =
        (0..CIRCLE_VERTEX_COUNT).map(|i| TAU * f64::from(i) / f64::from(CIRCLE_VERTEX_COUNT));
    Shape::from_polygon(
        name,
        angles.map(|a| [x + radius * a.cos(), y + radius * a.sin()]).collect(),
    )
}

fn create_line(name: &str, [x0, y0]: [f64; 2], [x1, y1]: [f64; 2]) -> Shape {
    let angle = (y1 - y0).atan2(x1 - x0);
    let (dx, dy) = (-STROKE_RADIUS * angle.sin(), STROKE_RADIUS * angle.cos());
    let vertices =
        vec![[x0 + dx, y0 + dy], [x1 + dx, y1 + dy], [x1 - dx, y1 - dy], [x0 - dx, y0 - dy]];
    Shape::from_polygon(name, vertices)
}

fn create_bitmap(name: &str, [left, top]: [i32; 2], png: Vec<u8>) -> Shape {
    Shape::new(name, move |mask, id| {
        let bitmap = files::decode_image(&png)?.into_luma8();
        for (x, y, _) in bitmap.enumerate_pixels().filter(|(_, _, value)| value[0] > 0) {
            let position = x.checked_add_signed(left).zip(y.checked_add_signed(top));
            if let Some(pixel) = position.and_then(|(x, y)| mask.get_pixel_mut_checked(x, y)) {
                pixel[0] = id;
            }
        }
        Ok(())
    })
}
