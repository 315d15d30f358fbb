# shellcheck shell=bash
# The dependencies that live outside the cache: Debian packages and Rust.

: "${repo:?}"
readonly PINNED_RUST_VERSION=1.95.0 # installed where there is no Rust

ensure_debian_packages() {
  if ! command -v dpkg-query >/dev/null; then
    print_message "not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
    return
  fi
  local installed package missing=()
  installed=$(dpkg-query --show --showformat '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package; do
    [[ $'\n'$installed == *$'\n'"$package installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  run_step "installing with apt: ${missing[*]}" install_debian_packages "${missing[@]}"
}

install_debian_packages() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" dpkg --configure --pending # completes an interrupted installation
  "${as_root[@]}" apt-get update
  "${as_root[@]}" apt-get install --yes --no-install-recommends "$@"
}

ensure_rust() {
  local required found
  required=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$repo/Cargo.toml")
  PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  found=$(cargo --version 2>/dev/null | cut -d' ' -f2 || true)
  if printf '%s\n' "$required" "${found:-0}" | sort --version-sort --check=quiet; then return; fi
  if [[ -n $found ]] && command -v rustup >/dev/null; then
    exit_with_error "Rust $required or later is required, but cargo is $found: run 'rustup update'"
  fi
  run_step "installing Rust $PINNED_RUST_VERSION with rustup into ${CARGO_HOME:-$HOME/.cargo}" install_rust
}

install_rust() {
  curl --proto '=https' --silent --show-error --fail --retry 3 https://sh.rustup.rs |
    RUSTUP_INIT_SKIP_PATH_CHECK=yes sh -s -- -y --no-modify-path --profile minimal \
      --component clippy,rustfmt --default-toolchain "$PINNED_RUST_VERSION"
}
