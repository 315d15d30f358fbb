//! Encoders from images to feature maps.

pub mod dinov2;
pub mod hha;

use tch::Tensor;

/// The RGB mean, then the standard deviation, of pixel values from 0 to 1.
pub type Normalisation = [[f32; 3]; 2];

pub const IMAGENET_NORMALISATION: Normalisation = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]];

/// The outputs of the selected encoder blocks, in `f32`.
pub struct EncoderFeatures {
    /// One `[batch, width, rows, columns]` map for each block.
    pub maps: Vec<Tensor>,
    /// The class token of the last selected block, `[batch, width, 1, 1]`.
    pub class_token: Tensor,
}

/// A frozen, pretrained encoder of colour images.
pub trait ImageEncoder: Send {
    /// Input pixels per side of a feature cell.
    fn patch_size(&self) -> u32;

    fn normalisation(&self) -> Normalisation;

    /// The channel count of each block's output.
    fn feature_widths(&self) -> Vec<i64>;

    /// `images` are normalised, with sides that are multiples of the patch size. `output_blocks`
    /// are 1-based block numbers in ascending order; blocks after the last one are not run.
    fn forward(&self, images: &Tensor, output_blocks: &[usize]) -> EncoderFeatures;
}
