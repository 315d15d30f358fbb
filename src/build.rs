//! Checks libtorch's version, compiles the shim, and links libtorch with its CUDA library and an rpath.

use std::{env, fs, path::Path};

const SHIM: &str = "src/backend/torch/shim.cpp";
/// The version that tch binds, and whose `CUDAGraph` the shim declares.
const TORCH_VERSION: &str = "2.11.0";
/// Also accepted without CUDA, because conda-forge has no CPU build of `TORCH_VERSION`.
const CPU_TORCH_VERSION: &str = "2.12.1";

fn main() {
    println!("cargo:rerun-if-changed=src/build.rs");
    println!("cargo:rerun-if-changed={SHIM}");
    let libraries = env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names libtorch's directory");
    let headers = Path::new(&libraries).with_file_name("include");

    let version = read_version(&headers);
    let has_cuda = Path::new(&libraries).join("libtorch_cuda.so").exists();
    if version != TORCH_VERSION && (version != CPU_TORCH_VERSION || has_cuda) {
        println!("cargo::error=libtorch {TORCH_VERSION} is required, but {libraries} is {version}");
        return;
    }

    let mut shim = cc::Build::new();
    shim.cpp(true).std("c++17").flag("-isystem").flag(headers).file(SHIM).compile("shim");
    // Linked before OpenCV, so that libtorch's BLAS is loaded before the system's. The first to
    // define sgemm serves both, and Debian's reference BLAS is many times slower.
    println!("cargo:rustc-link-lib=torch_cpu");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{libraries}");
    // No symbol of libtorch_cuda is needed, so the linker would drop it and CUDA would be absent.
    println!("cargo:rustc-link-arg=-Wl,--push-state,--no-as-needed,-ltorch,--pop-state");
}

/// torch-sys checks only a `build-version` file, which wheels lack.
fn read_version(headers: &Path) -> String {
    let files = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
    let text =
        files.map(|file| fs::read_to_string(headers.join(file)).unwrap_or_default()).concat();
    let parts = ["MAJOR", "MINOR", "PATCH"].map(|part| {
        let prefix = format!("#define TORCH_VERSION_{part} ");
        text.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or("?")
    });
    parts.join(".")
}
