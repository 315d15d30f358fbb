//! Multimodal RNNs over a feature grid: eq. 9 of "RGB-D Scene Labeling with Multimodal Recurrent
//! Neural Networks" (Fan, Mei, Prokhorov and Ling, 2017). For modality m and direction d:
//!
//! ```text
//! h[m,d] = relu(U[m,d] x[m] + W[d] (sum of the predecessors' h[m,d]) + b[m,d])
//! y[m]   = sigma(sum over d of V[d] h[m,d] + c[m])
//! o      = sum over m of w[m] y[m]
//! ```
//!
//! A cell's predecessors are its two neighbours opposite to the sweep direction: for south-east,
//! the cells above and to the left.

use std::{cell::RefCell, collections::HashMap};

use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::{
    conv::kaiming_uniform,
    wavefront::{GridBatchShape, Wavefront},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recurrence {
    /// All modalities share W and V (eq. 9).
    Shared,
    /// Each modality has its own W and V (eq. 3).
    Separate,
    /// The modalities are concatenated into one input (eq. 2).
    Concatenated,
    /// Like `Shared` but without W, so cells are independent.
    None,
}

pub struct MmrnnShape {
    /// Number of independent layers, one per encoder level, computed in one batched sweep.
    pub level_count: i64,
    /// Input channels of each modality.
    pub input_widths: Vec<i64>,
    pub hidden_width: i64,
    pub output_width: i64,
}

/// In the shapes below, `streams` is the number of modalities, or 1 if they are concatenated.
/// `weight_sets` is `streams` for [`Recurrence::Separate`], and otherwise 1.
pub struct Mmrnn {
    recurrence: Recurrence,
    /// U and b of each stream: `[levels, channels, 4 * hidden]` and `[levels, 1, 4 * hidden]`.
    input_params: Vec<(Tensor, Tensor)>,
    /// W: `[4, levels, weight_sets, hidden, hidden]`.
    recurrent_weight: Option<Tensor>,
    /// V: `[levels, weight_sets, 4 * hidden, output]`.
    output_weight: Tensor,
    /// c: `[levels, streams, 1, output]`.
    output_bias: Tensor,
    /// w before a softmax: `[levels, streams, 1, 1]`.
    mixture_logits: Tensor,
    wavefronts: RefCell<HashMap<GridBatchShape, Wavefront>>,
}

impl Mmrnn {
    pub fn new(path: nn::Path, shape: &MmrnnShape, recurrence: Recurrence) -> Self {
        let &MmrnnShape { level_count: levels, hidden_width: hidden, output_width: output, .. } =
            shape;
        let channels = match recurrence {
            Recurrence::Concatenated => vec![shape.input_widths.iter().sum()],
            _ => shape.input_widths.clone(),
        };
        let streams = channels.len() as i64;
        let weight_sets = if recurrence == Recurrence::Separate { streams } else { 1 };
        let input = |(stream, &channels): (usize, &i64)| {
            let path = &path / "input" / stream;
            let weight =
                path.var("weight", &[levels, channels, 4 * hidden], kaiming_uniform(channels));
            (weight, path.zeros("bias", &[levels, 1, 4 * hidden]))
        };
        // With two predecessors, W = I / 4 halves a signal at each step.
        let decay = Tensor::eye(hidden, (tch::Kind::Float, path.device())) * 0.25;
        let decay = decay.repeat([4, levels, weight_sets, 1, 1]);
        let output_shape = [levels, weight_sets, 4 * hidden, output];
        Self {
            recurrence,
            input_params: channels.iter().enumerate().map(input).collect(),
            recurrent_weight: (recurrence != Recurrence::None)
                .then(|| path.var_copy("recurrent", &decay)),
            output_weight: path.var("output", &output_shape, kaiming_uniform(4 * hidden)),
            output_bias: path.zeros("output_bias", &[levels, streams, 1, output]),
            mixture_logits: path.zeros("mixture", &[levels, streams, 1, 1]),
            wavefronts: RefCell::default(),
        }
    }

    /// Each modality and the result are `[levels, batch, rows, columns, channels]`. `sigma` is the
    /// output activation, applied to channels-last tensors. The paper uses a softmax.
    pub fn forward(&self, modalities: &[Tensor], sigma: impl Fn(&Tensor) -> Tensor) -> Tensor {
        let size = modalities[0].size();
        let (levels, batch, rows, columns) = (size[0], size[1], size[2], size[3]);
        let streams = match self.recurrence {
            Recurrence::Concatenated => &[Tensor::cat(modalities, -1)],
            _ => modalities,
        };
        let projected: Vec<Tensor> = (streams.iter().zip(&self.input_params))
            .map(|(x, (weight, bias))| bias.baddbmm(&x.flatten(1, 3), weight, 1, 1))
            .collect();
        let projected = Tensor::stack(&projected, 1);
        let hidden = match &self.recurrent_weight {
            None => projected.relu(),
            Some(recurrent) => {
                let grids =
                    GridBatchShape { count: levels * streams.len() as i64 * batch, rows, columns };
                let mut cache = self.wavefronts.borrow_mut();
                let wavefront =
                    cache.entry(grids).or_insert_with(|| Wavefront::new(grids, projected.device()));
                wavefront.forward(&projected, recurrent)
            }
        };
        let outputs = sigma(&(hidden.matmul(&self.output_weight) + &self.output_bias));
        let mixed =
            (outputs * self.mixture_logits.softmax(1, None)).sum_dim_intlist(1, false, None);
        mixed.view([levels, batch, rows, columns, -1])
    }
}
