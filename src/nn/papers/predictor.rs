//! RPPNet (section III-B) and its baseline PPNet, which predict a frame's features from the
//! preceding frames.

use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::PaperDecoder;
use crate::nn::{ConvLstm, layers::conv::ConvNorm};

pub const STRIDE: u32 = 16;

/// `[channels, stride, dilation]` of each 3x3 convolution in the encoder.
#[rustfmt::skip]
const LAYERS: [[i64; 3]; 16] = [
    [64, 1, 1], [64, 2, 1],
    [128, 1, 1], [128, 2, 1],
    [256, 1, 1], [256, 1, 1], [256, 2, 1],
    [512, 1, 1], [512, 1, 1], [512, 2, 1],
    [1024, 1, 2], [1024, 1, 2], [1024, 1, 2], [1024, 1, 4], [1024, 1, 4], [1024, 1, 4],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PredictorKind {
    /// An LSTM over stereo pairs.
    Rppnet,
    /// An LSTM over left images only.
    RppnetLeft,
    /// Left images stacked into one input, with no LSTM.
    Ppnet,
}

/// An encoded previous frame, and the interval to the next frame in seconds, as `[batch]`.
pub struct HistoryFrame {
    pub features: Tensor,
    pub seconds: Tensor,
}

pub struct FeaturePredictor {
    kind: PredictorKind,
    window_length: usize,
    encoder: Vec<ConvNorm>,
    lstm: Option<ConvLstm>,
    decoder: PaperDecoder,
    pub(super) width: i64,
}

impl FeaturePredictor {
    pub fn new(
        path: nn::Path,
        kind: PredictorKind,
        window: usize,
        slim: i64,
        class_count: i64,
    ) -> Self {
        let mut width = match kind {
            PredictorKind::Rppnet => 6,
            PredictorKind::RppnetLeft => 3,
            PredictorKind::Ppnet => 4 * window as i64,
        };
        let layer = |(i, &[channels, stride, dilation]): (usize, &[i64; 3])| {
            let in_width = std::mem::replace(&mut width, channels / slim);
            ConvNorm::strided(&path / "encoder" / i, in_width, width, [3, stride, dilation])
        };
        let encoder = LAYERS.iter().enumerate().map(layer).collect();
        let has_lstm = kind != PredictorKind::Ppnet;
        let lstm = has_lstm.then(|| ConvLstm::new(&path / "lstm", width + 1, width));
        let decoder =
            PaperDecoder::new_deconvolutions(&path / "decoder", width, class_count, STRIDE);
        Self { kind, window_length: window, encoder, lstm, decoder, width }
    }

    /// Encodes a frame for the history. If `right` is `None`, `left` is used for both views.
    pub fn encode(&self, left: &Tensor, right: Option<&Tensor>, train: bool) -> Tensor {
        match self.kind {
            PredictorKind::Rppnet => {
                self.run_encoder(Tensor::cat(&[left, right.unwrap_or(left)], 1), train)
            }
            PredictorKind::RppnetLeft => self.run_encoder(left.shallow_clone(), train),
            PredictorKind::Ppnet => left.shallow_clone(),
        }
    }

    /// Predicts the features of the frame after `history` (at least one frame, oldest first).
    /// The window is padded by repeating the oldest frame with an interval of zero.
    pub fn predict_features(&self, history: &[HistoryFrame], train: bool) -> Tensor {
        let append_time = |features: &Tensor, seconds: &Tensor| {
            let time = (seconds * 5.0).view([-1, 1, 1, 1]).expand_as(&features.narrow(1, 0, 1));
            Tensor::cat(&[features, &time], 1)
        };
        let padding = (history.len()..self.window_length)
            .map(|_| append_time(&history[0].features, &history[0].seconds.zeros_like()));
        let inputs: Vec<Tensor> = padding
            .chain(history.iter().map(|frame| append_time(&frame.features, &frame.seconds)))
            .collect();
        match &self.lstm {
            Some(lstm) => lstm.forward_sequence(&inputs).hidden,
            None => self.run_encoder(Tensor::cat(&inputs, 1), train),
        }
    }

    /// Computes logits from predicted features.
    pub fn decode(&self, features: &Tensor) -> Tensor {
        self.decoder.forward(features)
    }

    fn run_encoder(&self, images: Tensor, train: bool) -> Tensor {
        self.encoder.iter().fold(images, |x, layer| x.apply_t(layer, train).relu_())
    }
}
