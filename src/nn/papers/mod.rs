//! The networks of "Depth Embedded Recurrent Predictive Parsing Network for Video Scenes" (Zhou,
//! Zhang, Long, Shao and Yang, 2019). A predictor alone is RPPNet or PPNet, CIPNet alone segments
//! single images, and the two connected by AdaptNet form ITNet.

mod decoder;
pub mod mmrnn_vgg;
mod predictor;
mod resnet;
mod vgg;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

pub use self::{
    decoder::PaperDecoder,
    mmrnn_vgg::MmrnnVgg,
    predictor::{FeaturePredictor, HistoryFrame, PredictorKind, STRIDE},
};
use super::{DropoutConfig, Logits, layers::adapt_net::AdaptNet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CipnetKind {
    Vgg16,
    Resnet50,
    Resnet101,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaperNetConfig {
    pub predictor: Option<PredictorKind>,
    pub cipnet: Option<CipnetKind>,
    /// Divisor applied to the paper's channel count in every layer.
    pub slim: u8,
}

impl PaperNetConfig {
    pub fn validate(&self) -> Result<()> {
        let Self { predictor, cipnet, slim } = self;
        ensure!(predictor.is_some() || cipnet.is_some(), "paper requires a predictor or a cipnet");
        ensure!(slim.is_power_of_two() && *slim <= 64, "slim must be 1, 2, 4, 8, 16, 32 or 64");
        Ok(())
    }
}

pub struct PaperNet {
    pub predictor: Option<FeaturePredictor>,
    cipnet: Option<Cipnet>,
}

struct Cipnet {
    encoder: nn::SequentialT,
    /// `Some` in ITNet only.
    adapt: Option<AdaptNet>,
    decoder: PaperDecoder,
}

impl PaperNet {
    /// Variable-store path of CIPNet's encoder.
    pub const BACKBONE_PATH: &str = "backbone";

    pub fn new(root: &nn::Path, config: &PaperNetConfig, window: usize, class_count: i64) -> Self {
        let slim = config.slim.into();
        let predictor = (config.predictor)
            .map(|kind| FeaturePredictor::new(root / "predictor", kind, window, slim, class_count));
        let cipnet = config.cipnet.map(|kind| {
            let path = root / Self::BACKBONE_PATH;
            let resnet =
                |path, blocks| (resnet::build_dilated_resnet(path, blocks, slim), resnet::WIDTH);
            let (encoder, width) = match kind {
                CipnetKind::Vgg16 => (vgg::build_dilated_vgg16(path, slim), vgg::WIDTH),
                CipnetKind::Resnet50 => resnet(path, [3, 4, 6, 3]),
                CipnetKind::Resnet101 => resnet(path, [3, 4, 23, 3]),
            };
            let width = width / slim;
            let adapt = (predictor.as_ref())
                .map(|predictor| AdaptNet::new(root / "adapt", predictor.width, width));
            let (path, decoder_width) =
                (root / "decoder", if adapt.is_some() { 2 * width } else { width });
            let decoder = match kind {
                CipnetKind::Vgg16 => {
                    PaperDecoder::new_deconvolutions(path, decoder_width, class_count, STRIDE / 2)
                }
                _ => PaperDecoder::new_aspp(path, decoder_width, class_count),
            };
            Cipnet { encoder, adapt, decoder }
        });
        Self { predictor, cipnet }
    }

    /// Returns full-resolution logits for the left image `colour`. Only CIPNet reads `colour`, and
    /// a predictor requires `history`. `dropout` is `Some` in training mode only.
    pub fn forward(
        &self,
        colour: &Tensor,
        history: &[HistoryFrame],
        dropout: Option<DropoutConfig>,
    ) -> Logits {
        let train = dropout.is_some();
        let apply_dropout =
            |map: Tensor| map.feature_dropout(dropout.map_or(0.0, |d| d.channels), train);
        let predictor = self.predictor.as_ref();
        let predicted =
            predictor.map(|predictor| apply_dropout(predictor.predict_features(history, train)));
        let forecast = || Some(predictor?.decode(predicted.as_ref()?));
        let Some(Cipnet { encoder, adapt, decoder }) = &self.cipnet else {
            return forecast().expect("a predictor or a CIPNet").into();
        };
        let mut features = apply_dropout(colour.apply_t(encoder, train));
        if let Some((adapt, predicted)) = adapt.as_ref().zip(predicted.as_ref()) {
            features = Tensor::cat(&[adapt.forward(predicted), features], 1);
        }
        Logits { forecast: train.then(forecast).flatten(), ..decoder.forward(&features).into() }
    }
}
