//! Selects the device and the floating-point precision for inference and training.

use std::{fmt, str::FromStr};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use tch::{Device, Kind};

use super::{gpu, torch::onednn};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub enum DeviceChoice {
    /// CUDA if there is a GPU, and otherwise the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda,
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let matches = |choice: &Self| choice.to_string().eq_ignore_ascii_case(text);
        let choice = [Self::Auto, Self::Cpu, Self::Cuda].into_iter().find(matches);
        choice.ok_or_else(|| format!("expected auto, cpu or cuda, but found '{text}'"))
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    pub device: Device,
    /// The dtype of the frozen encoder, which dominates the run time. The head always uses `f32`.
    pub precision: Kind,
}

impl Hardware {
    pub fn select(choice: DeviceChoice) -> Result<Self> {
        match (choice != DeviceChoice::Cpu).then(gpu::check_cuda) {
            Some(Ok(())) => return Ok(Self { device: Device::Cuda(0), precision: Kind::Half }),
            Some(Err(reason)) if choice == DeviceChoice::Cuda => {
                bail!("device is cuda, but CUDA is not available: {reason}")
            }
            Some(Err(reason)) if gpu::has_nvidia_driver() => {
                log::warn!("running on the CPU, although there is an NVIDIA GPU: {reason}");
            }
            _ => {}
        }
        let has_bf16 = onednn::is_supported(Device::Cpu, Kind::BFloat16);
        let precision = if has_bf16 { Kind::BFloat16 } else { Kind::Float };
        Ok(Self { device: Device::Cpu, precision })
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = if self.device.is_cuda() { "cuda" } else { "cpu" };
        let precision = match self.precision {
            Kind::Half => "fp16",
            Kind::BFloat16 => "bf16",
            _ => "f32",
        };
        write!(f, "{device} ({precision})")
    }
}
