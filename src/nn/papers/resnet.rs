//! DeepLab's ResNet (Chen et al., 2017): the last two stages are atrous, giving an output stride
//! of 8. Weights use the tensor names of torchvision and timm.

use tch::{
    Tensor,
    nn::{self, ModuleT},
};

use crate::nn::layers::conv::ConvNorm;

pub const WIDTH: i64 = 2048;

/// `[bottleneck channels, stride, dilation]` per stage.
const STAGES: [[i64; 3]; 4] = [[64, 1, 1], [128, 2, 1], [256, 1, 2], [512, 1, 4]];

/// `blocks` is the number of bottlenecks per stage. `slim` divides all channel counts.
pub fn build_dilated_resnet(path: nn::Path, blocks: [usize; 4], slim: i64) -> nn::SequentialT {
    let mut in_width = 64 / slim;
    let stem = ConvNorm::with_paths([&path / "conv1", &path / "bn1"], 3, in_width, [7, 2, 1]);
    let mut layers = nn::seq_t().add(stem).add_fn(|x| x.relu().max_pool2d(3, 2, 1, 1, false));
    for (stage, ([inner, stride, dilation], count)) in (1..).zip(STAGES.into_iter().zip(blocks)) {
        for block in 0..count {
            let (path, inner) = (&path / format!("layer{stage}") / block, inner / slim);
            let stride = if block == 0 { stride } else { 1 };
            layers = layers.add(Bottleneck::new(path, in_width, inner, stride, dilation));
            in_width = 4 * inner;
        }
    }
    layers
}

#[derive(Debug)]
struct Bottleneck {
    layers: [ConvNorm; 3],
    shortcut: Option<ConvNorm>,
}

impl Bottleneck {
    fn new(path: nn::Path, in_width: i64, inner: i64, stride: i64, dilation: i64) -> Self {
        let paths = |i: u8| ["conv", "bn"].map(|part| &path / format!("{part}{i}"));
        let (shortcut_paths, out_width) = ([0, 1].map(|i| &path / "downsample" / i), 4 * inner);
        Self {
            layers: [
                ConvNorm::with_paths(paths(1), in_width, inner, [1, 1, 1]),
                ConvNorm::with_paths(paths(2), inner, inner, [3, stride, dilation]),
                ConvNorm::with_paths(paths(3), inner, out_width, [1, 1, 1]),
            ],
            shortcut: (in_width != out_width)
                .then(|| ConvNorm::with_paths(shortcut_paths, in_width, out_width, [1, stride, 1])),
        }
    }
}

impl ModuleT for Bottleneck {
    fn forward_t(&self, x: &Tensor, train: bool) -> Tensor {
        let [reduce, spatial, expand] = &self.layers;
        let inner = x.apply_t(reduce, train).relu_().apply_t(spatial, train).relu_();
        (inner.apply_t(expand, train) + x.apply_opt_t(&self.shortcut, train)).relu_()
    }
}
