//! The output type of all segmentation networks.

use tch::Tensor;

/// Class scores before the softmax.
pub struct Logits {
    pub fused: Tensor,
    /// Auxiliary logits from HHA only, on the patch grid. Their loss keeps the HHA encoder learning
    /// when the colour branch already fits the training set.
    pub depth_only: Option<Tensor>,
    /// Auxiliary logits from previous frames only. Their loss supervises ITNet's forecasts.
    pub forecast: Option<Tensor>,
    /// The decoder features from which `fused` is computed, at the same resolution.
    pub fine_features: Option<Tensor>,
}

impl From<Tensor> for Logits {
    fn from(fused: Tensor) -> Self {
        Self { fused, depth_only: None, forecast: None, fine_features: None }
    }
}
