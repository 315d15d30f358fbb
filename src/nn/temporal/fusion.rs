//! Temporal fusion, as ITNet with explicit geometry: an LSTM reads the previous frames, warped to
//! the current one, and AdaptNet combines its prediction with the current frame's features.

use std::ops::Range;

use tch::{Kind, Tensor, nn};

use super::{
    FrameFeatures,
    warp::{Interpolation, get_map_size, resize_map, sample_map},
};
use crate::nn::{
    ConvLstm, FINE_WIDTH,
    layers::{
        adapt_net::AdaptNet,
        conv::{create_conv1x1, create_conv3x3, zero_initialise},
    },
};

/// Channel count of [`AlignedWindow::cues`].
const CUE_COUNT: i64 = 5;
/// Time constant of the age cue, in seconds.
const AGE_TIME_CONSTANT: f64 = 0.3;
/// Number of newest (highest-weighted) frames that are resampled bicubically, at 6x the cost.
const BICUBIC_FRAMES: usize = 4;

pub struct TemporalFusion {
    embed: nn::Conv2D,
    lstm: ConvLstm,
    adapt: AdaptNet,
    /// Computes the attention logit of each previous frame.
    frame_attention: [nn::Conv2D; 2],
    /// Computes the blend weight of the previous frames. It does not output class logits, because
    /// those overfit the few training sequences.
    decoder: [nn::Conv2D; 2],
    /// Per-class blend bias: `[0]` where the history has the higher probability, otherwise `[1]`.
    class_bias: Tensor,
}

pub struct FusionOutput {
    pub probabilities: Tensor,
    /// The LSTM's hidden state after the current frame.
    pub(super) hidden: Tensor,
}

/// The window's frames as a batch, oldest first, each warped to the current frame.
struct AlignedWindow {
    /// Previous frames only; the other fields also include the current frame.
    probabilities: Tensor,
    features: Tensor,
    /// Per pixel: age (0 to 1), visibility, photometric difference from the current frame,
    /// agreement with the current probabilities, and confidence.
    cues: Tensor,
}

impl TemporalFusion {
    pub fn new(path: nn::Path, class_count: i64, width: i64) -> Self {
        let decoder_width = width + FINE_WIDTH + 2 * class_count + CUE_COUNT;
        let feature_width = FrameFeatures::feature_width(class_count);
        Self {
            embed: create_conv1x1(&path / "embed", feature_width, width),
            lstm: ConvLstm::new(&path / "lstm", width + CUE_COUNT - 1, width),
            adapt: AdaptNet::new(&path / "adapt", width, width),
            frame_attention: [
                create_conv1x1(&path / "trust" / 0, CUE_COUNT, 8),
                zero_initialise(create_conv1x1(&path / "trust" / 1, 8, 1)),
            ],
            decoder: [
                create_conv1x1(&path / "decoder" / 0, decoder_width, width),
                zero_initialise(create_conv3x3(&path / "decoder" / 1, width, 1, 1)),
            ],
            class_bias: path.zeros("leaning", &[2, class_count, 1, 1]),
        }
    }

    /// `window` is two or more frames, oldest first. `dropout` is 0 except in training.
    pub fn forward(&self, window: &[&FrameFeatures], dropout: f64) -> FusionOutput {
        let current = window[window.len() - 1];
        let apply_dropout = |map: &Tensor| map.feature_dropout(dropout, dropout > 0.0);
        let AlignedWindow { probabilities, features, cues } = align_window(window);
        let embedded = apply_dropout(&features).apply(&self.embed).relu();
        // The age cue is excluded from the LSTM input to make forecasts independent of frame rate.
        let lstm_cues = resize_map(&cues.slice(1, 1, None, 1), get_map_size(&embedded));
        let inputs = Tensor::cat(&[embedded, lstm_cues], 1).split(1, 0);
        let (current_input, previous) = inputs.split_last().expect("two or more frames");
        let predicted = self.lstm.forward_sequence(previous);

        let cues = cues.narrow(0, 0, previous.len() as i64);
        let (age, visible) = (cues.narrow(1, 0, 1), cues.narrow(1, 1, 1));
        let attention = cues.apply(&self.frame_attention[0]).relu().apply(&self.frame_attention[1]);
        let attention = (attention - age * 3.0 + (visible - 1.0) * 10.0).softmax(0, None);
        let weighted_sum = |maps: Tensor| (maps * &attention).sum_dim_intlist(0, true, None);
        // Blend square roots, so that one confident frame does not outweigh all the others.
        let current_sqrt = current.probabilities.sqrt();
        let history_sqrt = weighted_sum(probabilities.sqrt());
        let cues = weighted_sum(cues);

        let adapted = self.adapt.forward(&predicted.hidden);
        let decoder_inputs =
            [&adapted, &apply_dropout(&current.fine_features), &current_sqrt, &history_sqrt, &cues];
        let decoded =
            Tensor::cat(&decoder_inputs, 1).apply(&self.decoder[0]).relu().apply(&self.decoder[1]);
        let delta = &history_sqrt - &current_sqrt;
        let bias = self.class_bias.get(0).where_self(&delta.gt(0.0), &self.class_bias.get(1));
        let blend_weight = (decoded.tanh() * 2.0 + bias * 3.0 - cues.narrow(1, 0, 1)).sigmoid()
            * cues.narrow(1, 1, 1);
        let blended = (delta * blend_weight + current_sqrt).square();
        FusionOutput {
            probabilities: &blended / blended.sum_dim_intlist(1, true, None),
            hidden: self.lstm.forward_step(current_input, &predicted).hidden,
        }
    }
}

/// Chains the backward flow through `window`, so that each frame is resampled only once. Frames
/// are resampled as one batch, because libtorch uses a single thread per image.
fn align_window(window: &[&FrameFeatures]) -> AlignedWindow {
    let (current, previous) = window.split_last().expect("two or more frames");
    let mut tracks = vec![(current.grid.shallow_clone(), 0.0)];
    for frame in window[1..].iter().rev() {
        let (grid, age) = &tracks[0];
        let previous_grid = sample_map(&frame.flow, grid, Interpolation::Linear) + grid;
        tracks.insert(0, (previous_grid, age + f64::from(frame.seconds)));
    }
    let age_cue = |age: f64| current.grey.full_like(1.0 - (-age / AGE_TIME_CONSTANT).exp());
    let ages = Tensor::cat(&tracks.iter().map(|(_, age)| age_cue(*age)).collect::<Vec<_>>(), 0);
    let grid = Tensor::cat(&tracks.iter().map(|(grid, _)| grid).collect::<Vec<_>>(), 0);

    let warp = |select: fn(&FrameFeatures) -> &Tensor, frames: Range<usize>, interpolation| {
        let grid = grid.narrow(0, frames.start as i64, frames.len() as i64);
        let maps: Vec<_> = previous[frames].iter().map(|frame| select(frame)).collect();
        let maps = Tensor::cat(&maps, 0);
        sample_map(&maps, &resize_map(&grid, get_map_size(&maps)), interpolation)
    };
    let (count, bicubic_start) = (previous.len(), previous.len().saturating_sub(BICUBIC_FRAMES));
    let ranges =
        [(0..bicubic_start, Interpolation::Linear), (bicubic_start..count, Interpolation::Cubic)];
    let probabilities: Vec<_> = (ranges.into_iter().filter(|(frames, _)| !frames.is_empty()))
        .map(|(frames, method)| warp(|frame| &frame.probabilities, frames, method))
        .collect();
    let probabilities = Tensor::cat(&probabilities, 0).clamp_min_(0.0);
    let features = warp(|frame| &frame.features, 0..count, Interpolation::Linear);
    let grey = warp(|frame| &frame.grey, 0..count, Interpolation::Linear);
    let grey = Tensor::cat(&[&grey, &current.grey], 0);
    let all = Tensor::cat(&[&probabilities, &current.probabilities], 0);
    let dot_product = |other: &Tensor| (&all * other).sum_dim_intlist(1, true, None);
    let cues = [
        ages,
        grid.abs().amax(1, true).le(1.0).to_kind(Kind::Float),
        ((grey - &current.grey).abs() * 8.0).tanh(),
        dot_product(&current.probabilities),
        dot_product(&all),
    ];
    AlignedWindow {
        probabilities,
        features: Tensor::cat(&[&features, &current.features], 0),
        cues: Tensor::cat(&cues, 1),
    }
}
