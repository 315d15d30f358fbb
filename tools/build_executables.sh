#!/usr/bin/env bash
# build_executables.sh INSTALL_PREFIX TARGET_DIR: the cargo half of the colcon build.
set -euo pipefail
prefix=$1
cd "$(dirname "$0")/.."

repo=$PWD
# shellcheck source=tools/environment.sh
source tools/environment.sh

# A colcon build installs nothing outside its workspace, so a missing libtorch is an error.
require_completed_step() {
  if is_complete "$1" "$2"; then return; fi
  local python_libtorch
  python_libtorch=$(find_python_libtorch)
  [[ -z $python_libtorch ]] || check_libtorch_version "$python_libtorch"
  exit_with_error "libtorch $TORCH_VERSION was not found: run '$repo/run setup', or set LIBTORCH"
}

check_ros_distribution
select_libtorch require_completed_step
PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
command -v cargo >/dev/null || exit_with_error "cargo was not found: run '$repo/run setup'"

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$2}
# The same search paths as after sourcing the workspace: r2r rebuilds whenever they change.
for variable in AMENT_PREFIX_PATH CMAKE_PREFIX_PATH; do
  [[ :${!variable:-}: == *":$prefix:"* ]] || export "$variable=$prefix${!variable:+:${!variable}}"
done
export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# r2r caches its bindings by environment, not by what the messages hold.
messages=$(cat msg/*.msg | sha256sum)
marker=$CARGO_TARGET_DIR/messages.sha256
if [[ -f $marker && $(<"$marker") != "$messages" ]]; then
  cargo clean --release --locked --package r2r_msg_gen
fi
mkdir -p "$CARGO_TARGET_DIR"
echo "$messages" >"$marker"

cargo build --release --locked --features ros
executables=("$CARGO_TARGET_DIR"/release/{scene_labeler,rgbd_node,stereo_node,train_node,replay_node})
mkdir -p "$prefix/lib/scene_labeler"
# Hard links save 200 MB, but cannot cross file systems.
cp --link --remove-destination "${executables[@]}" "$prefix/lib/scene_labeler" 2>/dev/null ||
  install "${executables[@]}" "$prefix/lib/scene_labeler"
