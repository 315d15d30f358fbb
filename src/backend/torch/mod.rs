//! Bindings, through `shim.cpp`, to libtorch features that tch does not expose.

mod cuda_graph;
mod graph_backend;
pub mod onednn;
mod rows;

use std::ffi::{CStr, c_char};

pub use self::{cuda_graph::CudaGraph, graph_backend::CudaGraphBackend, rows::for_each_bf16_row};
use anyhow::{Result, bail};

/// # Safety
/// `error` must be the return value of this thread's most recent shim call.
unsafe fn check_error(error: *const c_char) -> Result<()> {
    if !error.is_null() {
        // SAFETY: the string is valid until this thread's next shim call.
        bail!("{}", unsafe { CStr::from_ptr(error) }.to_string_lossy());
    }
    Ok(())
}
