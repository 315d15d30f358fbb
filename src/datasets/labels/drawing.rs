//! The annotated shapes of one image, and their rasterisation to a mask.

use anyhow::{Result, ensure};

use super::scheme::BACKGROUND;
use crate::{
    types::{Classes, Mask, Size, UNKNOWN},
    util::files,
};

/// Sets the pixels of one shape to a class id.
type Rasteriser = dyn Fn(&mut Mask, u8) -> Result<()> + Send + Sync;

pub struct Shape {
    pub class_name: String,
    rasterise: Box<Rasteriser>,
}

impl Shape {
    pub fn new(
        class_name: &str,
        rasterise: impl Fn(&mut Mask, u8) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { class_name: class_name.into(), rasterise: Box::new(rasterise) }
    }

    /// `vertices` are (x, y) in pixels, with the origin at the top left corner of the image.
    pub fn from_polygon(class_name: &str, vertices: Vec<[f64; 2]>) -> Self {
        Self::new(class_name, move |mask, id| {
            fill_polygon(mask, &vertices, id);
            Ok(())
        })
    }

    pub fn from_corners(class_name: &str, [x0, y0]: [f64; 2], [x1, y1]: [f64; 2]) -> Self {
        Self::from_polygon(class_name, vec![[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    }
}

pub struct Drawing {
    /// The image's file name, or its path or URL in the annotation tool.
    pub image_path: String,
    pub size: Size,
    /// A later shape covers an earlier one.
    pub shapes: Vec<Shape>,
}

impl Drawing {
    /// Uncovered pixels are `background`. A class that is not in `classes` is unlabelled.
    pub fn rasterise(&self, classes: &Classes) -> Result<Mask> {
        let Size { width, height } = self.size;
        files::check_image_size(width, height)?;
        ensure!(self.size.area() > 0, "the image size is {}", self.size);
        let get_id = |name| classes.find_id(name).unwrap_or(UNKNOWN);
        let mut mask = Mask::from_pixel(width, height, [get_id(BACKGROUND)].into());
        for shape in &self.shapes {
            (shape.rasterise)(&mut mask, get_id(&shape.class_name))?;
        }
        Ok(mask)
    }
}

/// Fills the pixels whose centres are inside, by the even-odd rule, as COCO's tools do. OpenCV's
/// `fillPoly` also fills the outline, which would enlarge thin objects.
fn fill_polygon(mask: &mut Mask, vertices: &[[f64; 2]], id: u8) {
    let width = mask.width() as usize;
    for (row_index, row) in mask.chunks_exact_mut(width).enumerate() {
        let y = row_index as f64 + 0.5;
        let edges = vertices.iter().zip(vertices.iter().cycle().skip(1));
        let mut crossings: Vec<_> = edges
            .filter(|([_, y0], [_, y1])| (*y0 <= y) != (*y1 <= y))
            .map(|([x0, y0], [x1, y1])| x0 + (y - y0) / (y1 - y0) * (x1 - x0))
            .map(|x| ((x - 0.5).ceil() as usize).min(width))
            .collect();
        crossings.sort_unstable();
        crossings.chunks_exact(2).for_each(|span| row[span[0]..span[1]].fill(id));
    }
}
