//! The interface through which a model runs its network for inference.

use tch::{Device, Tensor};

use super::{Hardware, torch::CudaGraphBackend};

/// A network's forward pass. It owns the weights that it reads.
pub type TensorFunction = Box<dyn Fn(&[Tensor]) -> Vec<Tensor> + Send>;

/// Runs one fixed function from input tensors to output tensors.
pub trait InferenceBackend: Send {
    /// Later calls do not modify the returned tensors.
    fn run(&mut self, inputs: &[Tensor]) -> Vec<Tensor>;
}

/// Dispatches each operation to libtorch on every call.
struct EagerBackend(TensorFunction);

impl InferenceBackend for EagerBackend {
    fn run(&mut self, inputs: &[Tensor]) -> Vec<Tensor> {
        self.0(inputs)
    }
}

/// Uses CUDA graphs on a GPU, where kernel launch overhead dominates. `function` must meet the
/// requirements of [`CudaGraphBackend::new`].
pub fn create_backend(hardware: Hardware, function: TensorFunction) -> Box<dyn InferenceBackend> {
    match hardware.device {
        Device::Cuda(index) => Box::new(CudaGraphBackend::new(index, function)),
        _ => Box::new(EagerBackend(function)),
    }
}
