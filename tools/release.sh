#!/usr/bin/env bash
# tools/release.sh [DIR]: writes the committed sources and models as DIR/scene_labeler-VERSION.tar.gz.
set -euo pipefail
repo=$(dirname "$(readlink -f "$0")")/..
name=scene_labeler-$(sed -n 's/^version = "\(.*\)"/\1/p' "$repo/Cargo.toml")
mkdir -p "${1:-.}"
archive=$(readlink -f "${1:-.}")/$name.tar.gz
git -C "$repo" archive --prefix "$name/" --output "$archive" HEAD
echo "$archive"
