//! Runs a tensor function on a GPU, through one cached CUDA graph per set of input shapes.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use tch::Tensor;

use super::CudaGraph;
use crate::backend::{InferenceBackend, TensorFunction};

/// Each graph retains the memory of a whole forward pass. Further shapes run without a graph.
const MAX_GRAPHS: usize = 8;

pub struct CudaGraphBackend {
    device_index: usize,
    /// By input shapes. An entry is `None` if its capture failed.
    graphs: HashMap<Vec<Vec<i64>>, Option<CapturedGraph>>,
    /// Owns the weights that `graphs` read, so it is dropped after them.
    function: TensorFunction,
}

struct CapturedGraph {
    graph: CudaGraph,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

impl CudaGraphBackend {
    /// `function` must not synchronise or copy from the host, or it runs without a graph. A graph
    /// reads the tensors that `function` held during capture, so it must not replace any of them.
    pub fn new(device_index: usize, function: TensorFunction) -> Self {
        Self { device_index, graphs: HashMap::new(), function }
    }

    /// Number of successfully captured graphs.
    pub fn graph_count(&self) -> usize {
        self.graphs.values().flatten().count()
    }

    /// Captures the function, then verifies that a replay matches a direct call on other inputs.
    fn capture_graph(&self, inputs: &[Tensor]) -> Result<CapturedGraph> {
        let test_inputs: Vec<_> = inputs.iter().map(|input| input + 1.0).collect();
        let (expected, mut outputs) = ((self.function)(&test_inputs), Vec::new());
        let inputs: Vec<_> = inputs.iter().map(Tensor::copy).collect();
        let callback = || outputs = (self.function)(&inputs);
        // SAFETY: `CapturedGraph` owns the inputs and outputs, and `self.function` the weights.
        let graph = unsafe { CudaGraph::capture(self.device_index, callback) }?;
        let mut captured = CapturedGraph { graph, inputs, outputs };
        for (actual, expected) in captured.replay(&test_inputs)?.iter().zip(&expected) {
            let is_close = actual.allclose(expected, 1e-2, 1e-2, false);
            ensure!(is_close, "replay differs from a direct call");
        }
        Ok(captured)
    }
}

impl InferenceBackend for CudaGraphBackend {
    fn run(&mut self, inputs: &[Tensor]) -> Vec<Tensor> {
        let shapes: Vec<_> = inputs.iter().map(Tensor::size).collect();
        if self.graphs.len() < MAX_GRAPHS && !self.graphs.contains_key(&shapes) {
            let warn = |error: &_| log::warn!("running inference without a CUDA graph: {error:#}");
            self.graphs.insert(shapes.clone(), self.capture_graph(inputs).inspect_err(warn).ok());
        }
        match self.graphs.get_mut(&shapes) {
            Some(Some(graph)) => graph.replay(inputs).expect("CUDA graph replay failed"),
            _ => (self.function)(inputs),
        }
    }
}

impl CapturedGraph {
    fn replay(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.inputs.iter_mut().zip(inputs).for_each(|(buffer, input)| buffer.copy_(input));
        self.graph.replay()?;
        // Copy the outputs, because the next replay overwrites them.
        Ok(self.outputs.iter().map(Tensor::copy).collect())
    }
}
