# shellcheck shell=bash
# Installs the lock files of tools/requirements exactly as written. Nothing is resolved here.
# An attempt starts from an empty destination, and reuses the downloads of an interrupted one.

: "${repo:?}"
readonly REQUIREMENTS=$repo/tools/requirements DOWNLOADS=$SCENE_LABELER_CACHE/downloads

# get_lock_key FILE...: changes with the files, and with the Python version that they are installed for.
get_lock_key() { echo "$(compute_digest "$@") $(python3 --version)"; }

# install_python_lock PYTHON NAME [PIP_OPTION...]
# empy has no wheel. Build isolation would fetch the newest setuptools for it, so setuptools.txt is used.
install_python_lock() {
  "$1" -m pip install --disable-pip-version-check --cache-dir "$DOWNLOADS/pip" \
    --no-deps --require-hashes --only-binary :all: --no-binary empy --no-build-isolation \
    --requirement "$REQUIREMENTS/$2.txt" "${@:3}"
}

# create_python_environment DIRECTORY NAME...
create_python_environment() {
  local name
  python3 -m venv --clear "$1"
  for name in "${@:2}"; do install_python_lock "$1/bin/python" "$name"; done
}

# ensure_python_group DIRECTORY NAME: adds the packages of NAME.txt to the python3 on PATH.
ensure_python_group() {
  run_step_once "$1/.installed" "$(get_lock_key "$REQUIREMENTS/$2.txt") $(command -v python3)" \
    "installing the Python packages of tools/requirements/$2.txt" install_python_group "$@"
  export PATH=$1/bin:$PATH PYTHONPATH=$1${PYTHONPATH:+:$PYTHONPATH}
}

install_python_group() {
  rm -rf "$1"
  install_python_lock python3 "$2" --target "$1"
}

# install_conda_lock DIRECTORY NAME: installs NAME.lock with py-rattler, so conda is not needed.
install_conda_lock() {
  rm -rf "$1"
  create_python_environment "$DOWNLOADS/rattler" rattler
  "$DOWNLOADS/rattler/bin/python" "$repo/tools/setup/conda_lock.py" \
    install "$REQUIREMENTS/$2.lock" "$1" "$DOWNLOADS/conda"
}
