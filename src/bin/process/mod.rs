//! Process-wide settings that affect frame latency. Every executable includes this module.

use std::ffi::{CStr, c_char, c_int};

/// By default, libtorch's idle OpenMP threads spin for milliseconds. That takes CPU time from the
/// pipeline's other stages and from other nodes, and under that contention triples frame latency.
/// PyTorch's wheel uses GNU OpenMP, and conda-forge's libtorch uses LLVM's.
const SHORT_SPIN: [&CStr; 2] = [c"GOMP_SPINCOUNT=2000", c"KMP_BLOCKTIME=200us"];
const USER_OVERRIDES: [&[u8]; 3] = [b"GOMP_SPINCOUNT=", b"KMP_BLOCKTIME=", b"OMP_WAIT_POLICY="];

type Strings = *const *const c_char;

/// OpenMP reads its settings when it is loaded, and only from the process's initial environment.
/// This runs before any library is initialised, so re-executing is cheap.
#[used]
#[unsafe(link_section = ".preinit_array")]
static BEFORE_LIBRARIES: unsafe extern "C" fn(c_int, Strings, Strings) = reexecute_with_short_spin;

unsafe extern "C" fn reexecute_with_short_spin(_: c_int, arguments: Strings, environment: Strings) {
    // SAFETY: the loader passes null-terminated arrays of C strings; AT_EXECFN is the program path.
    unsafe {
        let given = (0..).map(|index| *environment.add(index)).take_while(|entry| !entry.is_null());
        let is_override = |entry| {
            USER_OVERRIDES.iter().any(|name| CStr::from_ptr(entry).to_bytes().starts_with(name))
        };
        if !given.clone().any(is_override) {
            let extended: Vec<_> =
                given.chain(SHORT_SPIN.map(CStr::as_ptr)).chain([std::ptr::null()]).collect();
            libc::execve(libc::getauxval(libc::AT_EXECFN) as _, arguments, extended.as_ptr());
        }
    }
}

/// Every frame needs the same large buffers. By default, glibc returns them to the kernel between
/// frames, and each of their pages then costs a page fault.
pub fn keep_freed_memory() {
    // SAFETY: always safe to call.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
        // This keeps the heaps of threads other than the main thread, which have this size.
        libc::mallopt(libc::M_TOP_PAD, 64 << 20);
    }
}
