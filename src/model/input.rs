//! Network inputs: resized frames, and their conversion to tensors.

use tch::{Device, Kind, Tensor};

use crate::{
    geometry::HhaImage,
    nn::Normalisation,
    types::{RgbImage, Size},
};

/// The images of one frame that the model uses, resized for the network.
pub struct NetworkInput {
    pub colour: RgbImage,
    pub right: Option<RgbImage>,
    pub hha: Option<HhaImage>,
}

/// Equally sized inputs, stacked as `[batch, height, width, 3]`.
pub struct InputBatch {
    colour: Tensor,
    right: Option<Tensor>,
    hha: Option<Tensor>,
    /// For predictor training: previous frames, oldest first, each with the seconds to the next.
    pub history: Vec<(InputBatch, Tensor)>,
}

impl InputBatch {
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a NetworkInput>) -> Self {
        let inputs: Vec<&NetworkInput> = inputs.into_iter().collect();
        let shape = |size: Size| [i64::from(size.height), i64::from(size.width), 3];
        let image =
            |image: &RgbImage| Tensor::from_slice(image).view(shape(Size::from_image(image)));
        let hha =
            |hha: &HhaImage| Tensor::from_slice(hha.pixels.as_flattened()).view(shape(hha.size));
        let stack = |select: &dyn Fn(&NetworkInput) -> Option<Tensor>| {
            let tensors: Option<Vec<Tensor>> = inputs.iter().map(|input| select(input)).collect();
            Some(Tensor::stack(&tensors?, 0))
        };
        let colour = stack(&|input| Some(image(&input.colour)));
        Self {
            colour: colour.expect("every input has a colour image"),
            right: stack(&|input| input.right.as_ref().map(image)),
            hha: stack(&|input| input.hha.as_ref().map(hha)),
            history: Vec::new(),
        }
    }

    /// Returns the normalised images. All three getters return `[batch, 3, height, width]`.
    pub fn get_colour(&self, normalisation: &Normalisation, device: Device) -> Tensor {
        normalise_images(&self.colour, normalisation, device)
    }

    pub fn get_right(&self, normalisation: &Normalisation, device: Device) -> Option<Tensor> {
        self.right.as_ref().map(|right| normalise_images(right, normalisation, device))
    }

    pub fn get_hha(&self, device: Device) -> Option<Tensor> {
        self.hha.as_ref().map(|hha| hha.to_device(device).permute([0, 3, 1, 2]))
    }
}

fn normalise_images(images: &Tensor, normalisation: &Normalisation, device: Device) -> Tensor {
    // Tile the statistics along a row, because broadcasting over an inner axis of 3 is slow.
    let statistics =
        (Tensor::from_slice2(normalisation) * 255.0).repeat([1, images.size()[2]]).to(device);
    let rows = images.to_device(device).flatten(2, 3).to_kind(Kind::Float);
    ((rows - statistics.get(0)) / statistics.get(1)).view_as(images).permute([0, 3, 1, 2])
}
