//! Scores how upright an image is, with a linear probe on the frozen encoder's features. The head's
//! confidence cannot replace it: in an unfamiliar scene, that is often highest for a sideways image.

use std::{collections::BTreeMap, sync::LazyLock};

use tch::{Kind, Tensor};

use super::{InputBatch, Model, NetworkInput, lock, network::Network};
use crate::types::{RgbImage, Size};

/// Images are stretched to a square, so that all four rotations have the same shape.
pub const UPRIGHT_INPUT_SIZE: Size = Size::new(224, 224);

/// A weight vector for each encoder's SHA-256, as written by test/fit_upright.rs.
static PROBES: LazyLock<BTreeMap<String, Vec<f32>>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/upright.json")).expect("the file is valid")
});

impl Model {
    /// The mean of the last encoder block's patch features. `None` without a frozen encoder.
    pub fn compute_pooled_features(&self, colour: RgbImage) -> Option<Tensor> {
        let Network::FrozenEncoder(network, _) = &self.network else { return None };
        let input = NetworkInput { colour, right: None, hha: None };
        let colour = self.get_colour(&InputBatch::new([&input]));
        let encoder = &lock(network).encoder;
        let features = tch::no_grad(|| encoder.forward(&colour, &[encoder.feature_widths().len()]));
        Some(features.maps[0].mean_dim([0, 2, 3].as_slice(), false, Kind::Float))
    }

    /// About 1 higher for an upright image than for the same image rotated. `colour` has
    /// [`UPRIGHT_INPUT_SIZE`]. Returns `None` if the model's encoder has no probe.
    pub fn score_upright(&self, colour: RgbImage) -> Option<f64> {
        let weights = PROBES.get(&self.metadata.design.encoder.as_ref()?.sha256)?;
        let features = self.compute_pooled_features(colour)?;
        Some(features.dot(&Tensor::from_slice(weights).to(features.device())).double_value(&[]))
    }
}
