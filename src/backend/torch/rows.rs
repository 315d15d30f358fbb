//! Runs Rust callbacks on libtorch's thread pool, whose threads spin-wait between operations.

use std::ffi::{c_char, c_void};

use tch::{Device, Kind, Tensor};
use torch_sys::C_tensor;

type RowCallback = fn(&mut [u16]);
type Trampoline = unsafe extern "C" fn(*const c_void, *mut u16, usize);

unsafe extern "C" {
    fn shim_for_each_row(
        rows: *const C_tensor,
        call: Trampoline,
        context: *const c_void,
    ) -> *const c_char;
}

/// Calls `callback` on the bit patterns of each row (last axis), which it modifies in place.
/// Panics if another tensor, such as a view or a shallow clone, shares the storage of `rows`.
pub fn for_each_bf16_row(rows: &mut Tensor, callback: RowCallback) {
    unsafe extern "C" fn invoke_callback(context: *const c_void, data: *mut u16, length: usize) {
        // SAFETY: `context` points to `callback`. The shim passes each row once, rows of a
        // contiguous tensor do not overlap, and it has checked that the storage is not shared.
        unsafe { (*context.cast::<RowCallback>())(std::slice::from_raw_parts_mut(data, length)) }
    }
    assert!(rows.device() == Device::Cpu && rows.kind() == Kind::BFloat16 && rows.is_contiguous());
    let context = (&raw const callback).cast();
    // SAFETY: the tensor and `callback` outlive the call.
    unsafe { super::check_error(shim_for_each_row(rows.as_ptr(), invoke_callback, context)) }
        .expect("libtorch failed");
}
