//! VGG-16 as modified in section IV-E: stride 8, atrous conv5, and 1024 channels in fc6 and fc7.

use tch::nn;

use crate::nn::layers::conv::ConvNorm;

pub const WIDTH: i64 = 1024;

/// `[layer count, channels, dilation, pooling stride]` per stage.
const STAGES: [[i64; 4]; 5] =
    [[2, 64, 1, 2], [2, 128, 1, 2], [3, 256, 1, 2], [3, 512, 1, 1], [3, 512, 2, 1]];

pub fn build_dilated_vgg16(path: nn::Path, slim: i64) -> nn::SequentialT {
    let (mut layers, mut in_width) = (nn::seq_t(), 3);
    for (stage, [count, channels, dilation, stride]) in (1..).zip(STAGES) {
        for layer in 1..=count {
            let path = &path / format!("conv{stage}_{layer}");
            layers = layers.add(ConvNorm::conv3x3(path, in_width, channels / slim, dilation));
            (layers, in_width) = (layers.add_fn(|x| x.relu()), channels / slim);
        }
        layers = layers.add_fn(move |x| x.max_pool2d(3, stride, 1, 1, false));
    }
    let width = WIDTH / slim;
    (layers.add(ConvNorm::conv3x3(&path / "fc6", in_width, width, 12)).add_fn(|x| x.relu()))
        .add(ConvNorm::pointwise(&path / "fc7", width, width))
        .add_fn(|x| x.relu())
}
