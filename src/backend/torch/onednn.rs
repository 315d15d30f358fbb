//! oneDNN's linear layer, with weights prepacked for this CPU's kernels. It has no gradients and,
//! like tch's layers, panics on errors.

use std::ffi::c_char;

use tch::{Device, Kind, Tensor};
use torch_sys::C_tensor;

type TensorIn = *const C_tensor;
type TensorOut = *mut *mut C_tensor;
type ErrorPtr = *const c_char;

unsafe extern "C" {
    fn shim_allows_bf16(out: &mut bool) -> ErrorPtr;
    fn shim_pack_linear(weight: TensorIn, out: TensorOut) -> ErrorPtr;
    fn shim_linear(
        x: TensorIn,
        weight: TensorIn,
        bias: TensorIn,
        gelu: bool,
        out: TensorOut,
    ) -> ErrorPtr;
    fn shim_linear_plus(
        x: TensorIn,
        weight: TensorIn,
        bias: TensorIn,
        residual: TensorIn,
        out: TensorOut,
    ) -> ErrorPtr;
}

/// Whether oneDNN has native kernels for dtype `kind` on `device`.
pub fn is_supported(device: Device, kind: Kind) -> bool {
    let is_available = cfg!(target_arch = "x86_64") && tch::utils::has_mkldnn();
    is_available
        && device == Device::Cpu
        && (kind == Kind::Float || (kind == Kind::BFloat16 && has_bf16()))
}

/// Native bf16 only, as emulation is slower than `f32`. `ONEDNN_MAX_CPU_ISA=AVX2` disables it.
fn has_bf16() -> bool {
    let mut is_allowed = false;
    // SAFETY: the pointer is valid for the call.
    unsafe { super::check_error(shim_allows_bf16(&mut is_allowed)) }.expect("oneDNN failed");
    #[cfg(target_arch = "x86_64")]
    let is_allowed = is_allowed && is_x86_feature_detected!("avx512bf16");
    is_allowed
}

/// Calls a shim function and takes ownership of its output tensor.
fn call_shim(function: impl FnOnce(TensorOut) -> ErrorPtr) -> Tensor {
    let mut out = std::ptr::null_mut();
    // SAFETY: on success, `out` points to a newly allocated tensor with no other owner.
    unsafe {
        super::check_error(function(&mut out)).expect("oneDNN failed");
        Tensor::from_ptr(out)
    }
}

// SAFETY (all calls below): the tensors outlive the call, and libtorch checks dtypes and shapes.

pub fn pack_linear(weight: &Tensor) -> Tensor {
    call_shim(|out| unsafe { shim_pack_linear(weight.as_ptr(), out) })
}

pub fn apply_linear(x: &Tensor, packed: &Tensor, bias: &Tensor, gelu: bool) -> Tensor {
    call_shim(|out| unsafe { shim_linear(x.as_ptr(), packed.as_ptr(), bias.as_ptr(), gelu, out) })
}

pub fn apply_linear_add(x: &Tensor, packed: &Tensor, bias: &Tensor, residual: &Tensor) -> Tensor {
    let (x, residual) = (x.as_ptr(), residual.as_ptr());
    call_shim(|out| unsafe { shim_linear_plus(x, packed.as_ptr(), bias.as_ptr(), residual, out) })
}
