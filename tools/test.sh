#!/usr/bin/env bash
# The checks behind `./run test`, which has entered the environment and built the package.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONDONTWRITEBYTECODE=1

step() {
  echo "== $*"
  "$@"
}

# ROS's own pytest plug-ins are not needed, and not all of them load in a current pytest.
ros_tests() {
  PYTHONPATH=$PWD/tools:${PYTHONPATH:-} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
    step python3 -m pytest -p no:cacheprovider -ra test/ros "$@"
}

if (($#)); then
  ros_tests "$@"
  exit
fi

step shellcheck --external-sources run .ci/run tools/*.sh tools/*/*.sh
step ruff check --no-cache --config tools/ruff.toml launch tools test
step ruff format --no-cache --config tools/ruff.toml --check launch tools test
step mypy --strict --ignore-missing-imports --cache-dir "$SCENE_LABELER_CACHE/mypy" tools
# From inside the directory, so that `launch` is not taken for a package of this repository.
step env --chdir launch/python mypy --strict --ignore-missing-imports --cache-dir "$SCENE_LABELER_CACHE/mypy" .
step cargo fmt --check
step cargo clippy --release --locked --all-targets --features ros,fuzz -- -D warnings

# A Rust test that needs real data or special hardware is #[ignore]d, so it is never reported as passed
# without running. Its name says what it needs, and it is run where that is available.
available=()
[[ ! -d ${SCENE_LABELER_DATA:-../shared/data} ]] || available+=(::real_data_)
! grep --quiet avx512_bf16 /proc/cpuinfo || available+=(::bf16_)
[[ ! -e $LIBTORCH/lib/libtorch_cuda.so || ! -e /dev/nvidiactl ]] || available+=(::cuda_)

# Without the feature and without ROS: everything except the ROS interface must work that way.
cargo_test=(env -u AMENT_PREFIX_PATH -u ROS_DISTRO -u LD_LIBRARY_PATH cargo test --release --locked)
step "${cargo_test[@]}" -- "${available[@]/#/--skip=}"
((${#available[@]} == 0)) || step "${cargo_test[@]}" --test suite -- --ignored "${available[@]}"
ros_tests
