# shellcheck shell=bash
# Selects a libtorch that fits this machine's GPU and driver, and checks its version.

: "${repo:?}"
read_build_constant() { sed -n "s/^const $1: &str = \"\(.*\)\";/\1/p" "$repo/src/build.rs"; }
TORCH_VERSION=$(read_build_constant TORCH_VERSION)
CPU_TORCH_VERSION=$(read_build_constant CPU_TORCH_VERSION)
# PyTorch's wheel is built for CUDA 13.
readonly MIN_DRIVER_VERSION=580 MIN_COMPUTE_CAPABILITY=7.5
readonly CPU_LIBTORCH=$SCENE_LABELER_CACHE/libtorch-cpu CUDA_ENVIRONMENT=$SCENE_LABELER_CACHE/torch

is_version_at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

has_nvidia_pci_device() {
  # Vendor 10DE, class 03 (display controller).
  grep --quiet --no-messages '^pci:v000010DE.*bc03' /sys/bus/pci/devices/*/modalias
}

is_jetson() { [[ -f /etc/nv_tegra_release ]]; }

# Prints "usable", "absent", or the reason why PyTorch's wheel cannot use the first NVIDIA GPU.
get_gpu_status() {
  local gpus driver capability
  if is_jetson; then
    echo "PyTorch's wheel is not built for a Jetson"
  elif gpus=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null); then
    read -r driver <<<"$gpus"
    if ! is_version_at_least "$driver" "$MIN_DRIVER_VERSION"; then
      echo "it needs NVIDIA driver $MIN_DRIVER_VERSION or later, but the driver is $driver"
      return
    fi
    read -r capability < <(nvidia-smi --query-gpu=compute_cap --format=csv,noheader)
    if is_version_at_least "$capability" "$MIN_COMPUTE_CAPABILITY"; then
      echo usable
    else
      echo "it needs compute capability $MIN_COMPUTE_CAPABILITY or later, but the GPU has $capability"
    fi
  elif has_nvidia_pci_device; then
    echo "it needs NVIDIA driver $MIN_DRIVER_VERSION or later, but nvidia-smi finds no driver"
  else
    echo absent
  fi
}

# Prints the directory of the `torch` package in python3, if there is one.
find_python_libtorch() {
  python3 -c 'from importlib import metadata; print(metadata.distribution("torch").locate_file("torch"))' \
    2>/dev/null || true
}

# read_libtorch_version DIRECTORY: from the headers, because wheels have no build-version file.
read_libtorch_version() {
  cat "$1"/include/torch/{headeronly,csrc/api/include/torch}/version.h 2>/dev/null |
    sed -n 's/^#define TORCH_VERSION_\(MAJOR\|MINOR\|PATCH\) //p' | paste --serial --delimiters=. || true
}

# src/build.rs applies the same rule, but only after tch has compiled against the headers.
is_supported_libtorch() {
  local version
  version=$(read_libtorch_version "$1")
  [[ $version == "$TORCH_VERSION" || ($version == "$CPU_TORCH_VERSION" && ! -e $1/lib/libtorch_cuda.so) ]]
}

check_libtorch_version() {
  if is_supported_libtorch "$1"; then return; fi
  local version
  version=$(read_libtorch_version "$1")
  [[ -n $version ]] || exit_with_error "$1 has no libtorch headers: set LIBTORCH to libtorch $TORCH_VERSION"
  exit_with_error "libtorch $TORCH_VERSION is required, but $1 is $version: unset LIBTORCH and run '$repo/run setup'"
}

# select_libtorch PROVIDER: exports LIBTORCH. It is the user's, python3's, or else a private one, which
# `PROVIDER MARKER KEY DESCRIPTION COMMAND...` installs or verifies.
select_libtorch() {
  if [[ -z ${LIBTORCH:-} ]]; then
    LIBTORCH=$(find_python_libtorch)
    is_supported_libtorch "$LIBTORCH" || select_private_libtorch "$1"
  fi
  check_libtorch_version "$LIBTORCH"
  export LIBTORCH
}

select_private_libtorch() {
  local gpu_status
  gpu_status=$(get_gpu_status)
  if [[ $gpu_status == usable ]]; then
    "$1" "$CUDA_ENVIRONMENT/.installed" "$(compute_digest "$REQUIREMENTS/torch.txt")" \
      "installing PyTorch $TORCH_VERSION with CUDA (5 GB)" create_python_environment "$CUDA_ENVIRONMENT" torch
    LIBTORCH=$(echo "$CUDA_ENVIRONMENT"/lib/python3*/site-packages/torch)
    return
  fi
  [[ $gpu_status == absent ]] || print_message "the GPU will not be used: $gpu_status (see docs/install.md)"
  [[ $(uname --machine) == x86_64 ]] ||
    exit_with_error "no libtorch is locked for $(uname --machine): set LIBTORCH to a build of $TORCH_VERSION"
  "$1" "$CPU_LIBTORCH/.installed" "$(compute_digest "$REQUIREMENTS/libtorch_cpu.lock")" \
    "installing libtorch $CPU_TORCH_VERSION for the CPU (1 GB)" install_cpu_libtorch
  LIBTORCH=$CPU_LIBTORCH
}

install_cpu_libtorch() {
  install_conda_lock "$CPU_LIBTORCH" libtorch_cpu
  # libtorch links MKL's 32-bit-index interface and GNU threading layer only. The other variants, and the
  # symbol tables, take 350 MB.
  cd "$CPU_LIBTORCH/lib" || return
  rm -f libmkl_{*ilp64,blacs,gf,intel_thread,scalapack,sequential,tbb_thread}* libicu* libarcher* libompd*
  strip --strip-unneeded libtorch_cpu.so libdnnl.so libstdc++.so
}
