//! Convolutional LSTM (Shi et al., 2015): 3x3 convolutional gates, and feature maps as state.

use tch::{Tensor, nn};

use super::conv::create_conv3x3;

pub struct ConvLstm {
    /// Computes the input, forget, output and candidate gates from the input and the hidden state.
    gates: nn::Conv2D,
    width: i64,
}

pub struct LstmState {
    pub hidden: Tensor,
    cell: Tensor,
}

impl ConvLstm {
    pub fn new(path: nn::Path, input_width: i64, width: i64) -> Self {
        Self { gates: create_conv3x3(path / "gates", input_width + width, 4 * width, 1), width }
    }

    /// Returns the state after `inputs` (at least one, oldest first), starting from a zero state.
    pub fn forward_sequence(&self, inputs: &[Tensor]) -> LstmState {
        let mut size = inputs[0].size();
        size[1] = self.width;
        let zeros = Tensor::zeros(size, (inputs[0].kind(), inputs[0].device()));
        let initial = LstmState { hidden: zeros.shallow_clone(), cell: zeros };
        inputs.iter().fold(initial, |state, input| self.forward_step(input, &state))
    }

    pub fn forward_step(&self, input: &Tensor, state: &LstmState) -> LstmState {
        let gates = Tensor::cat(&[input, &state.hidden], 1).apply(&self.gates).chunk(4, 1);
        // A forget-gate bias of 1 makes an untrained network retain its cell state.
        let retained = (&gates[1] + 1.0).sigmoid() * &state.cell;
        let cell = retained + gates[0].sigmoid() * gates[3].tanh();
        LstmState { hidden: gates[2].sigmoid() * cell.tanh(), cell }
    }
}
