//! CUDA graphs: captured GPU operations that one call replays on the same buffers.

use std::{
    ffi::{c_char, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
};

use anyhow::Result;

use super::check_error;

type CaptureCallback<'a> = &'a mut dyn FnMut();

unsafe extern "C" {
    fn shim_capture(
        device: i8,
        callback: extern "C" fn(&mut c_void) -> bool,
        context: *mut c_void,
        out: *mut *mut c_void,
    ) -> *const c_char;
    fn shim_replay(graph: *mut c_void) -> *const c_char;
    fn shim_delete_graph(graph: *mut c_void);
}

pub struct CudaGraph(*mut c_void);

// SAFETY: a CUDA graph is bound to its device, not to a thread.
unsafe impl Send for CudaGraph {}

impl CudaGraph {
    /// Calls `callback` twice and captures the second call. It must not synchronise or copy from
    /// the host. Its outputs are undefined until a replay.
    ///
    /// # Safety
    /// Each tensor that `callback` accesses but does not allocate must outlive the last replay.
    pub unsafe fn capture(device: usize, mut callback: impl FnMut()) -> Result<Self> {
        extern "C" fn invoke_callback(context: &mut c_void) -> bool {
            // SAFETY: `context` points to `callback` below, which outlives the capture.
            let callback = unsafe { &mut *std::ptr::from_mut(context).cast::<CaptureCallback>() };
            catch_unwind(AssertUnwindSafe(callback)).is_ok()
        }
        let mut callback: CaptureCallback = &mut callback;
        let (context, mut graph) = ((&raw mut callback).cast(), std::ptr::null_mut());
        // SAFETY: both pointers are valid for the call.
        unsafe { check_error(shim_capture(device as i8, invoke_callback, context, &mut graph)) }?;
        Ok(Self(graph))
    }

    /// Launches the graph on the current stream.
    pub fn replay(&self) -> Result<()> {
        // SAFETY: the graph pointer is valid until `self` is dropped.
        unsafe { check_error(shim_replay(self.0)) }
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: `self` is the sole owner of the graph.
        unsafe { shim_delete_graph(self.0) }
    }
}
