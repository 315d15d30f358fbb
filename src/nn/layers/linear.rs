//! A frozen linear layer. With oneDNN, a following GELU or addition is fused into its kernel.

use tch::Tensor;

use crate::backend::torch::onednn;

pub struct Linear {
    weight: Tensor,
    bias: Tensor,
    is_packed: bool,
}

impl Linear {
    /// Prepacks `weight` (`[outputs, inputs]`) for oneDNN if that supports its dtype and device.
    pub fn new(weight: Tensor, bias: Tensor) -> Self {
        match onednn::is_supported(weight.device(), weight.kind()) {
            true => Self { weight: onednn::pack_linear(&weight), bias, is_packed: true },
            false => Self::new_unpacked(weight, bias),
        }
    }

    pub fn new_unpacked(weight: Tensor, bias: Tensor) -> Self {
        Self { weight, bias, is_packed: false }
    }

    pub fn forward(&self, x: &Tensor) -> Tensor {
        match self.is_packed {
            true => onednn::apply_linear(x, &self.weight, &self.bias, false),
            false => x.linear(&self.weight, Some(&self.bias)),
        }
    }

    pub fn forward_gelu(&self, x: &Tensor) -> Tensor {
        match self.is_packed {
            true => onednn::apply_linear(x, &self.weight, &self.bias, true),
            false => self.forward(x).gelu_("none"),
        }
    }

    /// Returns `forward(x) + residual`. `residual` must have the shape of the output.
    pub fn forward_add(&self, x: &Tensor, residual: &Tensor) -> Tensor {
        match self.is_packed {
            true => onednn::apply_linear_add(x, &self.weight, &self.bias, residual),
            false => self.forward(x) + residual,
        }
    }
}
