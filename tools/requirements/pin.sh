#!/usr/bin/env bash
# Resolves every *.in beside this script into *.txt, and the conda-forge packages into *.lock, all with
# hashes. This is the only place where versions are resolved. Needs uv.
set -euo pipefail
cd "$(dirname "$0")"
# The others take ros.txt and test.txt as constraints.
for name in ros test benchmark rattler setuptools torch; do
  uv pip compile --quiet --system-certs --universal --python-version 3.10 --generate-hashes \
    --no-header --no-annotate "$name.in" --output-file "$name.txt"
done

pin=(uv run --quiet --system-certs --no-project --with-requirements rattler.txt ../setup/conda_lock.py pin)
"${pin[@]}" libtorch_cpu.lock 'libtorch ==2.12.1 cpu_mkl*'
"${pin[@]}" opencv_4_5.lock --no-deps 'libopencv ==4.5.3'
