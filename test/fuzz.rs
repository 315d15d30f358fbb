//! libFuzzer entry points for `tools/fuzz.sh`. `PARSER` selects the parser, and `CORPUS` is the
//! output directory for its seed inputs.
#![no_main]

#[allow(dead_code)]
#[path = "rust/cdr.rs"]
mod cdr;
#[path = "rust/containers.rs"]
mod containers;
#[path = "rust/parsers.rs"]
mod parsers;

use std::{env, sync::LazyLock};

static PARSER: LazyLock<&parsers::FuzzTarget> = LazyLock::new(|| {
    let name = env::var("PARSER").expect("PARSER must be set");
    parsers::PARSERS
        .iter()
        .find(|parser| parser.name == name)
        .expect("PARSER must name an entry of PARSERS")
});

#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerInitialize(_: *mut i32, _: *mut u8) -> i32 {
    let corpus = env::var("CORPUS").expect("CORPUS must be set");
    for (index, seed) in (PARSER.seeds)().iter().enumerate() {
        std::fs::write(format!("{corpus}/seed{index}"), seed)
            .expect("CORPUS must be a writable directory");
    }
    0
}

/// A panic cannot unwind across `extern "C"`, so it aborts, which libFuzzer reports as a crash.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer guarantees that `data` points to `size` bytes for the duration of the call.
    (PARSER.parse)(unsafe { std::slice::from_raw_parts(data, size) });
    0
}
