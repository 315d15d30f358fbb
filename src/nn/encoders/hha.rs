//! A small convolutional encoder for HHA, trained with the head.

use tch::{Tensor, nn};

use crate::nn::layers::conv::ConvNorm;

pub struct HhaFeatures {
    /// At 1/2 of the input resolution.
    pub fine: Tensor,
    /// At 1/8 of the input resolution. The second level has the larger receptive field.
    pub levels: [Tensor; 2],
}

pub struct HhaEncoder {
    downsample_convs: [ConvNorm; 3],
    /// One block at 1/4 of the input resolution, then one per output level.
    blocks: [ResidualBlock; 3],
}

impl HhaEncoder {
    pub const FINE_WIDTH: i64 = 24;
    pub const WIDTH: i64 = 96;

    pub fn new(path: nn::Path) -> Self {
        let widths = [4, Self::FINE_WIDTH, 40, Self::WIDTH];
        let conv =
            |i: usize| ConvNorm::downsample_conv(&path / "halving" / i, widths[i], widths[i + 1]);
        let blocks = [(0, widths[2], [1, 1]), (1, Self::WIDTH, [1, 1]), (2, Self::WIDTH, [2, 4])];
        let block =
            |(i, width, dilations)| ResidualBlock::new(&path / "block" / i, width, dilations);
        Self { downsample_convs: [0, 1, 2].map(conv), blocks: blocks.map(block) }
    }

    /// `hha` values range from 0 to 255, where 0 means missing.
    pub fn forward_t(&self, hha: &Tensor, train: bool) -> HhaFeatures {
        // Missing values map to 0, the centre of the normalised range. Channel 4 is a valid mask.
        let hha = hha.permute([0, 2, 3, 1]);
        let valid = hha.sign();
        let x = Tensor::cat(&[(hha / 64.0 - 2.0) * &valid, valid.narrow(3, 0, 1)], 3);

        let downsample = |x: &Tensor, i: usize| x.apply_t(&self.downsample_convs[i], train).relu_();
        let fine = downsample(&x.permute([0, 3, 1, 2]), 0);
        let quarter = self.blocks[0].forward_t(&downsample(&fine, 1), train);
        let level0 = self.blocks[1].forward_t(&downsample(&quarter, 2), train);
        let level1 = self.blocks[2].forward_t(&level0, train);
        HhaFeatures { fine, levels: [level0, level1] }
    }
}

struct ResidualBlock([ConvNorm; 2]);

impl ResidualBlock {
    fn new(path: nn::Path, width: i64, dilations: [i64; 2]) -> Self {
        Self([0, 1].map(|i| ConvNorm::conv3x3(&path / i, width, width, dilations[i])))
    }

    fn forward_t(&self, x: &Tensor, train: bool) -> Tensor {
        (x.apply_t(&self.0[0], train).relu_().apply_t(&self.0[1], train) + x).relu_()
    }
}
