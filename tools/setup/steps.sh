# shellcheck shell=bash
# Runs set-up steps: one line of output for each, and the full log only on failure.

export SCENE_LABELER_CACHE=${SCENE_LABELER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/scene_labeler}
SCENE_LABELER_CACHE=$(realpath --canonicalize-missing --no-symlinks "$SCENE_LABELER_CACHE")

print_message() { echo "[run] $*" >&2; }
exit_with_error() { print_message "$*"; exit 1; }

compute_digest() { cat "$@" | sha256sum | cut -c1-16; }

# run_step DESCRIPTION COMMAND...: runs COMMAND in a subshell, and exits if it fails.
run_step() {
  local description=$1 log=$SCENE_LABELER_CACHE/setup.log status
  shift
  print_message "$description"
  # As the operand of `if` or `||`, the subshell would ignore errexit and continue after a failure.
  set +e
  (set -e; "$@") >"$log" 2>&1
  status=$?
  set -e
  ((status)) || return 0
  cat "$log" >&2
  exit_with_error "failed: $description. Run the same command again to resume."
}

# is_complete MARKER KEY: whether a step has succeeded with the inputs that KEY identifies.
is_complete() { [[ -f $1 && $(<"$1") == "$2" ]]; }

# run_step_once MARKER KEY DESCRIPTION COMMAND...: skips the step if it is complete. MARKER is
# written last, so COMMAND must tolerate whatever an interrupted attempt left behind.
run_step_once() {
  local marker=$1 key=$2
  shift 2
  if is_complete "$marker" "$key"; then return; fi
  rm -f "$marker"
  run_step "$@"
  echo "$key" >"$marker"
}
