//! The network of the MM-RNNs paper (figure 2): one VGG-16 each for colour and HHA, and an MM-RNN
//! on each of two feature levels. VGG-16 weights use torchvision's tensor names.

use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::nn::{
    DropoutConfig, EncoderFeatures, Logits, Mmrnn, MmrnnShape, Recurrence,
    layers::conv::create_conv3x3,
};

/// Input pixels (`STRIDE`) and output logits (`UPSAMPLING`) per side of a feature cell.
pub const STRIDE: u32 = 16;
pub const UPSAMPLING: u32 = 2;

/// `[layer count, channels]` per stage, with max pooling between stages.
const STAGES: [[i64; 2]; 5] = [[2, 64], [2, 128], [3, 256], [3, 512], [3, 512]];
const WIDTH: i64 = 512;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MmrnnVggConfig {
    pub recurrence: Recurrence,
    /// Hidden units per MM-RNN direction.
    pub hidden: u16,
    /// Whether the pretrained weights of both VGG-16s are excluded from training.
    pub frozen: bool,
}

pub struct MmrnnVgg {
    /// The colour and HHA convolutions, grouped by stage.
    streams: [Vec<Vec<nn::Conv2D>>; 2],
    mmrnn: Mmrnn,
    pub is_frozen: bool,
}

impl MmrnnVgg {
    /// Variable-store paths of the two VGG-16s and of the classifier.
    pub const STREAM_PATHS: [&str; 2] = ["colour_vgg", "hha_vgg"];
    pub const CLASSIFIER_PATH: &str = "levels.output";

    pub fn new(root: &nn::Path, config: &MmrnnVggConfig, class_count: i64) -> Self {
        let &MmrnnVggConfig { recurrence, hidden, frozen } = config;
        let stream = |name: &str| {
            // torchvision's layer indices also count the activation and pooling layers.
            let (path, mut index, mut in_width) = (root / name / "features", 0, 3);
            let stage = |[count, channels]: [i64; 2]| {
                let layer = |_| {
                    let layer = create_conv3x3(&path / index, in_width, channels, 1);
                    let tensors = layer.bs.iter().chain([&layer.ws]);
                    tensors.for_each(|x| drop(x.set_requires_grad(!frozen)));
                    (index, in_width) = (index + 2, channels);
                    layer
                };
                let layers = (0..count).map(layer).collect();
                index += 1;
                layers
            };
            STAGES.map(stage).into()
        };
        let shape = MmrnnShape {
            level_count: 2,
            input_widths: vec![WIDTH; 2],
            hidden_width: hidden.into(),
            output_width: class_count,
        };
        let mmrnn = Mmrnn::new(root / "levels", &shape, recurrence);
        Self { streams: Self::STREAM_PATHS.map(stream), mmrnn, is_frozen: frozen }
    }

    /// Returns pool4 and conv5_3 for `colour`, then for `hha`, whose values range from 0 to 255.
    pub fn encode(&self, colour: &Tensor, hha: &Tensor) -> EncoderFeatures {
        let hha = (hha / 64.0 - 2.0) * hha.sign();
        let mut maps = Vec::new();
        for (stages, image) in self.streams.iter().zip([colour, &hha]) {
            let run_stage = |x: Tensor, layers: &Vec<nn::Conv2D>| {
                layers.iter().fold(x, |x, layer| x.apply(layer).relu_())
            };
            let pool4 = (stages[..4].iter()).fold(image.shallow_clone(), |x, layers| {
                run_stage(x, layers).max_pool2d_default(2)
            });
            maps.extend([pool4.shallow_clone(), run_stage(pool4, &stages[4])]);
        }
        // RMS-normalise: the two levels differ tenfold in scale, but share one learning rate.
        let normalise = |map: &Tensor| map * (map.square().mean_dim(1, true, None) + 1e-3).rsqrt();
        EncoderFeatures { class_token: Tensor::new(), maps: maps.iter().map(normalise).collect() }
    }

    /// `dropout` is `Some` in training mode only.
    pub fn forward(&self, features: &EncoderFeatures, dropout: Option<DropoutConfig>) -> Logits {
        let apply_dropout = |map: &Tensor| {
            map.feature_dropout(dropout.map_or(0.0, |d| d.channels), dropout.is_some())
        };
        let stack_levels = |maps: &[Tensor]| {
            Tensor::stack(&[apply_dropout(&maps[0]), apply_dropout(&maps[1])], 0)
                .permute([0, 1, 3, 4, 2])
        };
        let modalities: Vec<_> = features.maps.chunks(2).map(stack_levels).collect();
        let levels = self.mmrnn.forward(&modalities, |scores| scores.softmax(-1, None));
        let probabilities = ((levels.get(0) + levels.get(1)) / 2.0).permute([0, 3, 1, 2]);
        let size = [2, 3].map(|axis| probabilities.size()[axis] * i64::from(UPSAMPLING));
        (probabilities.upsample_bilinear2d(size, false, None, None) + 1e-8).log().into()
    }
}
