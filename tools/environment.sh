# shellcheck shell=bash
# The set-up behind ./run, which sets `repo` and then calls enter_environment.
# Each step is skipped when it is complete, so a second run is quick and an interrupted one resumes.

: "${repo:?}"
# shellcheck source=tools/setup/steps.sh
source "$repo/tools/setup/steps.sh"
# shellcheck source=tools/setup/system.sh
source "$repo/tools/setup/system.sh"
# shellcheck source=tools/setup/packages.sh
source "$repo/tools/setup/packages.sh"
# shellcheck source=tools/setup/libtorch.sh
source "$repo/tools/setup/libtorch.sh"
# shellcheck source=tools/setup/ros.sh
source "$repo/tools/setup/ros.sh"

# The message packages that r2r makes bindings for. The list is not transitive.
export IDL_PACKAGE_FILTER='scene_labeler;std_msgs;std_srvs;rosgraph_msgs;service_msgs;sensor_msgs;geometry_msgs;vision_msgs;diagnostic_msgs;tf2_msgs'
# The video messages are optional. foxglove_msgs depends on visualization_msgs.
IDL_PACKAGE_FILTER+=';ffmpeg_image_transport_msgs;foxglove_msgs;visualization_msgs'

# Checkouts share one workspace, so that a second clone reuses the compiled dependencies.
ensure_package() {
  local workspace=$prefix/workspace sources
  export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$prefix/target}
  sources=$(find "$repo"/{Cargo.*,CMakeLists.txt,package.xml,config,launch,models,msg,src} \
    -type f -printf '%p %s %T@\n' | sort | compute_digest)
  run_step_once "$workspace/.built" "$sources $LIBTORCH" \
    "building scene_labeler (the first build takes up to 20 minutes on two cores)" build_package "$workspace"
  source_setup_file "$workspace/install/local_setup.bash"
  export PATH=$workspace/install/lib/scene_labeler:$PATH
}

build_package() {
  # cargo compares file times, and would accept a newer build of another checkout.
  if ! is_complete "$1/.checkout" "$repo"; then
    rm -rf "$1"
    [[ ! -d $CARGO_TARGET_DIR ]] ||
      cargo clean --release --locked --manifest-path "$repo/Cargo.toml" --package scene_labeler
    mkdir -p "$1"
    echo "$repo" >"$1/.checkout"
  fi
  run_colcon "$repo" "$1"
}

# enter_environment COMMAND: sets up what `./run COMMAND` needs.
enter_environment() {
  local prefix lock
  mkdir -p "$SCENE_LABELER_CACHE"
  exec {lock}>"$SCENE_LABELER_CACHE/.lock"
  flock --nonblock "$lock" || { print_message "waiting for another ./run to finish setting up"; flock "$lock"; }
  ensure_debian_packages build-essential ca-certificates clang cmake curl libavcodec-dev libavformat-dev \
    libclang-dev libopencv-dev libswscale-dev pkg-config python3-dev python3-venv
  [[ $1 != test ]] || ensure_debian_packages ffmpeg iproute2 shellcheck
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    exit_with_error "Python 3.10 or later is required, but python3 is $(python3 --version)"
  ensure_rust
  select_libtorch run_step_once
  ensure_ros
  [[ $1 != test && $1 != benchmark ]] || ensure_python_group "$prefix/$1" "$1"
  rm -rf "$DOWNLOADS"
  [[ $1 == setup ]] || ensure_package
  exec {lock}>&-
}
