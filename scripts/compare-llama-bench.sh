#!/usr/bin/env bash
# Times pocketbench against an upstream llama-bench in pairs of runs.
# Usage: compare-llama-bench.sh PATH/TO/llama-bench [options; see --help]
set -euo pipefail

scripts=$(dirname -- "$0")
"$scripts/install-packages.sh" build
(
  cd "$scripts/.."
  cargo build --release --locked -p pocketbench-llamacpp
  cargo build --release --locked --bins --example compare
)
exec "$("$scripts/release-folder.sh")/examples/compare" ${1+"$@"}
