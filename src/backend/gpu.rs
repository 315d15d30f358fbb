//! Checks whether libtorch can use this machine's NVIDIA GPU, and explains why not.

use std::{env, fs, path::Path};

use tch::{Cuda, Device, Kind, Tensor};

/// Created by the desktop driver, by a Jetson's, and by WSL.
const DRIVER_PATHS: [&str; 3] =
    ["/dev/nvidiactl", "/etc/nv_tegra_release", "/usr/lib/wsl/lib/libcuda.so"];

pub fn has_nvidia_driver() -> bool {
    DRIVER_PATHS.iter().any(|path| Path::new(path).exists())
}

/// The error is the reason why CUDA cannot be used.
pub fn check_cuda() -> Result<(), String> {
    if Cuda::is_available() {
        // A libtorch without kernels for this GPU fails only when it launches one.
        return Tensor::f_ones([1], (Kind::Float, Device::Cuda(0))).map(drop).map_err(|error| {
            let error = error.to_string();
            format!("this libtorch cannot run on the GPU: {}", error.lines().next().unwrap_or(""))
        });
    }
    if !has_nvidia_driver() {
        return Err("there is no NVIDIA GPU or driver".into());
    }
    let driver = fs::read_to_string("/sys/module/nvidia/version").unwrap_or("unknown".into());
    let cuda_version = tch::utils::has_cudart().then(tch::utils::version_cudart);
    let visible_devices = env::var("CUDA_VISIBLE_DEVICES").ok();
    Err(explain_unavailable_cuda(cuda_version, driver.trim(), visible_devices))
}

/// `cuda_version` is that of libtorch's CUDA runtime, as 1000 * major + 10 * minor.
pub fn explain_unavailable_cuda(
    cuda_version: Option<i64>,
    driver: &str,
    visible_devices: Option<String>,
) -> String {
    let Some(major) = cuda_version.map(|version| version / 1000) else {
        return "this libtorch was built without CUDA; PyTorch's CUDA 13 wheel needs NVIDIA driver 580 \
                or later (see docs/install.md)".into();
    };
    let required = if major >= 13 { 580 } else { 525 };
    let visible = visible_devices.map(|list| format!(", and CUDA_VISIBLE_DEVICES is '{list}'"));
    format!(
        "CUDA {major} finds no device: it needs NVIDIA driver {required} or later, the driver is {driver}{}",
        visible.unwrap_or_default()
    )
}
