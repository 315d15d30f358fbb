#!/usr/bin/env bash
# Fuzzes each parser of test/rust/parsers.rs with libFuzzer, and stops at the first fault.
#
#   ./run tools/fuzz.sh OUT [SECONDS [PARSER...]]
#
# It needs clang's runtime, which on Debian is libclang-rt-dev.
set -euo pipefail

# cargo runs this script in place of rustc for this package alone, so that nothing else is rebuilt.
if [[ ${1:-} == *rustc ]]; then
  [[ $* != *build_script* ]] || exec "$@"
  exec "$@" -Coverflow-checks -Cdebug-assertions -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares} \
    "-Clink-arg=$(clang --print-file-name "libclang_rt.fuzzer-$(uname -m).a")" -Clink-arg=-lstdc++
fi

mkdir -p "${1:?usage: $0 OUT [SECONDS [PARSER...]]}"
out=$(readlink -f "$1") seconds=${2:-60} script=$(readlink -f "$0")
cd "$(dirname "$script")/.."
parsers=("${@:3}")
((${#parsers[@]})) || read -ra parsers <<<"$(grep -oP '\bname: "\K\w+' test/rust/parsers.rs | xargs)"

RUSTC_WORKSPACE_WRAPPER=$script cargo rustc --release --locked --features fuzz --example fuzz
for parser in "${parsers[@]}"; do
  mkdir -p "$out/$parser"
  PARSER=$parser CORPUS=$out/$parser "${CARGO_TARGET_DIR:-target}/release/examples/fuzz" "$out/$parser" \
    "-max_total_time=$seconds" -timeout=20 -rss_limit_mb=4096 "-artifact_prefix=$out/$parser-" \
    2>"$out/$parser.log" || { tail -n 30 "$out/$parser.log"; exit 1; }
  echo "$parser: $(tail -n 1 "$out/$parser.log")"
done
