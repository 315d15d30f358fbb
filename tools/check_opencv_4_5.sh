#!/usr/bin/env bash
# Type-checks the package against OpenCV 4.5's headers, as on Ubuntu 22.04, Humble's platform.
#
#   ./run tools/check_opencv_4_5.sh
#
# The next build regenerates the bindings for the system's OpenCV, which takes some minutes.
set -euo pipefail
repo=$(dirname "$(readlink -f "$0")")/..
# shellcheck source=tools/environment.sh
source "$repo/tools/environment.sh"

opencv=$SCENE_LABELER_CACHE/opencv-4.5
run_step_once "$opencv/.installed" "$(compute_digest "$REQUIREMENTS/opencv_4_5.lock")" \
  "installing OpenCV 4.5" install_conda_lock "$opencv" opencv_4_5
grep 'define CV_VERSION_M' "$opencv/include/opencv4/opencv2/core/version.hpp"
OPENCV_INCLUDE_PATHS=$opencv/include/opencv4 OPENCV_LINK_PATHS=$opencv/lib OPENCV_LINK_LIBS=opencv_core \
  cargo check --release --locked --all-targets --features ros --manifest-path "$repo/Cargo.toml"
