//! Preprocessing: resizes a frame to the network's input size and computes its HHA encoding.

use crate::{
    geometry::{GroundPlane, HhaImage, HhaSettings, Surface, render_surface},
    model::{ModelConfig, NetworkInput},
    types::{Frame, RgbImage, Size, is_blank, resize_colour},
};

/// `ground` is `None` for a frame without depth. `grid` is the [`ModelConfig`]'s patch grid.
pub fn preprocess_frame(
    frame: &Frame,
    ground: Option<&GroundPlane>,
    grid: Size,
    config: &ModelConfig,
) -> NetworkInput {
    let resize = |image| resize_colour(image, grid.scaled_by(config.cell_size()));
    let right = frame.right.as_ref().map_or(&frame.colour, |right| &right.image);
    let hha_size = grid.scaled_by(config.hha_per_cell());
    let encode = |settings| compute_hha(frame, ground, hha_size, settings);
    let (colour, (right, hha)) = rayon::join(
        || render_fallback(frame, ground, grid, config).unwrap_or_else(|| resize(&frame.colour)),
        || (config.uses_right_image().then(|| resize(right)), config.hha.as_ref().map(encode)),
    );
    NetworkInput { colour, right, hha }
}

/// The encoder's input for a model with `depth_fallback`, if the colour image is blank.
fn render_fallback(
    frame: &Frame,
    ground: Option<&GroundPlane>,
    grid: Size,
    config: &ModelConfig,
) -> Option<RgbImage> {
    let ground = ground.filter(|_| config.depth_fallback && is_blank(&frame.colour))?;
    let surface =
        Surface::new(frame.depth.as_ref()?, &frame.camera, grid.scaled_by(config.cell_size()));
    Some(render_surface(&surface, ground, config.hha.as_ref()?))
}

pub(super) fn compute_hha(
    frame: &Frame,
    ground: Option<&GroundPlane>,
    size: Size,
    settings: &HhaSettings,
) -> HhaImage {
    let Some((depth, ground)) = frame.depth.as_ref().zip(ground) else {
        return HhaImage::missing(size);
    };
    HhaImage::new(&Surface::new(depth, &frame.camera, size), ground, settings)
}
