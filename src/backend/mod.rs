//! The devices and runtimes that execute networks.

mod device;
pub mod gpu;
mod inference;
pub mod torch;

pub use self::{
    device::{DeviceChoice, Hardware},
    inference::{InferenceBackend, TensorFunction, create_backend},
};
