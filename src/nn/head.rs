//! The trainable single-frame head of a DINOv2 model: MM-RNNs over two levels of colour and HHA
//! features, a skip connection that bypasses them, and an edge-aware decoder.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::{
    EncoderFeatures, ImageEncoder, Logits, Mmrnn, MmrnnShape, Recurrence,
    encoders::hha::{HhaEncoder, HhaFeatures},
    layers::{
        conv::{ConvNorm, create_batch_norm, create_conv1x1},
        guided_upsampler::{GuidedUpsampler, SCALE},
    },
    temporal::warp::resize_map,
};

/// HHA pixels per patch side.
pub const HHA_PER_PATCH: u32 = 2 * SCORES_PER_PATCH;
/// Output logits per patch side.
pub const SCORES_PER_PATCH: u32 = SCALE as u32;
/// Channel count of [`Logits::fine_features`].
pub const FINE_WIDTH: i64 = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeadConfig {
    /// The encoder blocks (1-based) that feed the skip connection.
    pub blocks: Vec<usize>,
    /// The two entries of `blocks` that feed the MM-RNNs.
    pub levels: [usize; 2],
    pub recurrence: Recurrence,
    /// Hidden units per MM-RNN direction.
    pub hidden: u16,
    /// Channels of the fused features.
    pub width: u16,
    /// Adds a sub-pixel convolution from each patch, for objects thinner than a patch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub thin_things: bool,
}

impl HeadConfig {
    pub fn validate(&self, encoder_depth: usize) -> Result<()> {
        let Self { blocks, levels, .. } = self;
        ensure!(
            blocks.is_sorted_by(|a, b| a < b)
                && blocks.iter().all(|b| (1..=encoder_depth).contains(b)),
            "blocks must be strictly ascending within 1 to {encoder_depth}, but are {blocks:?}"
        );
        ensure!(
            levels.iter().all(|level| blocks.contains(level)),
            "levels {levels:?} must be among blocks {blocks:?}"
        );
        ensure!(self.hidden > 0 && self.width > 0, "hidden and width must be greater than 0");
        Ok(())
    }
}

/// Training-time feature dropout, which reduces overfitting on small datasets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DropoutConfig {
    /// The fraction of colour and HHA feature channels dropped per sample.
    pub channels: f64,
    /// The maximum fraction of a sample's area in which colour features are zeroed. This forces
    /// the head to learn to use depth.
    pub colour_regions: f64,
}

impl DropoutConfig {
    /// Returns a random keep mask per sample of `map`: 1, with smooth blobs of 0.
    fn sample_region_mask(&self, map: &Tensor) -> Tensor {
        let (size, options) = (map.size(), (map.kind(), map.device()));
        let noise = resize_map(&Tensor::rand([size[0], 1, 6, 8], options), [size[2], size[3]]);
        noise.gt_tensor(&(Tensor::rand([size[0], 1, 1, 1], options) * self.colour_regions))
    }
}

pub struct SegmentationHead {
    /// Indices of the two MM-RNN levels in [`EncoderFeatures::maps`].
    level_indices: [usize; 2],
    /// The HHA encoder, and the auxiliary classifier that computes [`Logits::depth_only`].
    hha_encoder: Option<(HhaEncoder, nn::Conv2D)>,
    mmrnn: Mmrnn,
    context_norm: nn::BatchNorm,
    skip: ConvNorm,
    class_token_conv: nn::Conv2D,
    fuse: ConvNorm,
    /// Outputs patch-resolution logits, and the features used to refine them. The final logits
    /// are these plus `correction`, so both layers have one row per class.
    coarse: nn::Conv2D,
    colour_stem: ConvNorm,
    guide: ConvNorm,
    upsampler: GuidedUpsampler,
    subpixel_conv: Option<nn::Conv2D>,
    refine: ConvNorm,
    correction: nn::Conv2D,
}

impl SegmentationHead {
    pub fn new(
        path: nn::Path,
        config: &HeadConfig,
        encoder: &dyn ImageEncoder,
        class_count: i64,
        has_hha: bool,
    ) -> Self {
        let HeadConfig { blocks, levels, recurrence, .. } = config;
        let encoder_widths = encoder.feature_widths();
        let block_width = |number: &usize| encoder_widths[number - 1];
        let token_width = block_width(&blocks[blocks.len() - 1]);
        let width = i64::from(config.width);
        let hha_width = has_hha.then_some(HhaEncoder::WIDTH);
        let stem_width = HhaEncoder::FINE_WIDTH;
        let stems_width = stem_width * if has_hha { 2 } else { 1 };
        let shape = MmrnnShape {
            level_count: 2,
            input_widths: std::iter::once(block_width(&levels[0])).chain(hha_width).collect(),
            hidden_width: config.hidden.into(),
            output_width: width,
        };
        let skip_width = blocks.iter().map(block_width).sum::<i64>() + hha_width.unwrap_or(0);
        Self {
            level_indices: levels.map(|level| blocks.partition_point(|&block| block < level)),
            hha_encoder: hha_width.map(|width| {
                let encoder = HhaEncoder::new(&path / "hha_encoder");
                (encoder, create_conv1x1(&path / "depth_classifier", width, class_count))
            }),
            mmrnn: Mmrnn::new(&path / "mmrnn", &shape, *recurrence),
            context_norm: create_batch_norm(&path / "context_norm", width),
            skip: ConvNorm::pointwise(&path / "skip", skip_width, width),
            class_token_conv: create_conv1x1(&path / "summary", token_width, width),
            fuse: ConvNorm::conv3x3(&path / "fuse", width, width, 1),
            coarse: create_conv1x1(&path / "coarse", width, class_count + FINE_WIDTH),
            colour_stem: ConvNorm::downsample_conv(&path / "colour_stem", 3, stem_width),
            guide: ConvNorm::conv3x3(&path / "guide", stems_width, FINE_WIDTH, 1),
            upsampler: GuidedUpsampler::new(&path / "upsampler", width, FINE_WIDTH),
            subpixel_conv: (config.thin_things)
                .then(|| create_conv1x1(&path / "parts", width, SCALE * SCALE * FINE_WIDTH)),
            refine: ConvNorm::conv3x3(&path / "refine", FINE_WIDTH, FINE_WIDTH, 1),
            correction: create_conv1x1(&path / "correction", FINE_WIDTH, class_count),
        }
    }

    /// `colour` is the image encoded in `features`. `dropout` is `Some` in training mode only.
    pub fn forward(
        &self,
        features: &EncoderFeatures,
        colour: &Tensor,
        hha: Option<&Tensor>,
        dropout: Option<DropoutConfig>,
    ) -> Logits {
        let train = dropout.is_some();
        let apply_dropout =
            |map: &Tensor| map.feature_dropout(dropout.map_or(0.0, |d| d.channels), train);
        let mut maps: Vec<Tensor> = features.maps.iter().map(apply_dropout).collect();
        if let Some(dropout) = dropout {
            let keep_mask = dropout.sample_region_mask(&maps[0]);
            maps.iter_mut().for_each(|map| *map = &*map * &keep_mask);
        }
        let depth = self.hha_encoder.as_ref().zip(hha).map(|((encoder, _), hha)| {
            let HhaFeatures { fine, levels } = encoder.forward_t(hha, train);
            HhaFeatures { fine, levels: levels.each_ref().map(apply_dropout) }
        });
        let deepest = depth.as_ref().map(|depth| &depth.levels[1]);

        let stack_levels =
            |maps: [&Tensor; 2]| Tensor::stack(&maps.map(|x| x.permute([0, 2, 3, 1])), 0);
        let mut modalities = vec![stack_levels(self.level_indices.map(|i| &maps[i]))];
        modalities.extend(depth.iter().map(|depth| stack_levels(depth.levels.each_ref())));
        let context = self.mmrnn.forward(&modalities, Tensor::relu);
        let context = (context.get(0) + context.get(1)).permute([0, 3, 1, 2]);

        let skip_input = Tensor::cat(&maps.iter().chain(deepest).collect::<Vec<_>>(), 1);
        let cells = skip_input.apply_t(&self.skip, train)
            + context.apply_t(&self.context_norm, train)
            + apply_dropout(&features.class_token).apply(&self.class_token_conv) * 0.25;
        let cells = cells.relu();
        let cells = (cells.apply_t(&self.fuse, train) + cells).relu_();

        let stem_size = [2, 3].map(|axis| cells.size()[axis] * i64::from(HHA_PER_PATCH));
        let colour = resize_map(colour, stem_size).apply_t(&self.colour_stem, train).relu_();
        let stems: Vec<_> = [&colour].into_iter().chain(depth.as_ref().map(|d| &d.fine)).collect();
        let guide = Tensor::cat(&stems, 1).apply_t(&self.guide, train);
        let fine = self.upsampler.forward(&cells.apply(&self.coarse), &cells, &guide.relu());
        let class_count = fine.size()[1] - FINE_WIDTH;
        let mut refined = guide + fine.narrow(1, class_count, FINE_WIDTH);
        if let Some(subpixel_conv) = &self.subpixel_conv {
            refined += cells.apply(subpixel_conv).pixel_shuffle(SCALE);
        }
        let refined = refined.relu_().apply_t(&self.refine, train).relu_();
        Logits {
            fused: refined.apply(&self.correction) + fine.narrow(1, 0, class_count),
            depth_only: (self.hha_encoder.as_ref().zip(deepest))
                .map(|((_, classifier), features)| features.apply(classifier)),
            forecast: None,
            fine_features: Some(refined),
        }
    }
}
