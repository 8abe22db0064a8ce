#!/usr/bin/env bash
# Formatting, lints, the tests and a short real run. --full adds the slow tests.
# Usage: test.sh [--full]
set -euo pipefail

case "${*:-}" in
  "") slow="" ;;
  --full) slow=--include-ignored ;;
  *) echo "usage: $0 [--full]" >&2 && exit 2 ;;
esac
cd "$(dirname -- "$0")/.."
step() { echo "== $*" >&2 && "$@"; }

scripts/install-packages.sh test ${slow:+--full}
if [ -n "$slow" ] && [ "$(uname -sm)" = "Linux x86_64" ]; then scripts/arm-rust.sh true; fi
step cargo fmt --all --check
step shellcheck scripts/*.sh .ci/run
python_bin=$(scripts/release-folder.sh)/python-packages/bin
examples=(examples/{pocketbench-example,bare-genai,bare-litertlm,text/pocketbench-mistralrs-wheel})
python=(--config examples/ruff.toml "${examples[@]}" crates/testkit/bundle/train.py crates/cli/tests/{cli/conformance,cli/external/server,snapshots/runner}.py)
step "$python_bin/ruff" format --no-cache --check "${python[@]}"
step "$python_bin/ruff" check --no-cache "${python[@]}"
step "$python_bin/mypy" --strict --scripts-are-modules --cache-dir "$python_bin/../cache" "${examples[@]}"

step scripts/pocketbench.sh build all
if [ -n "$slow" ] && [ "$(uname)" = Linux ]; then
  step scripts/pocketbench.sh build llamacpp --backend vulkan
fi
# One engine a command, as they are built: any other selection compiles them again. They are linted
# while their tests compile, because `cargo clippy` would go through all their dependencies again.
for crate in crates/engine-*; do
  RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/clippy-as-rustc.sh \
    step cargo test --release --locked -p "pocketbench-${crate#crates/engine-}"
done
step cargo clippy --release --locked --all-targets -- -D warnings
step cargo test --release --locked --no-fail-fast -- ${slow:+"$slow"}
[ -z "$slow" ] || step scripts/check-platforms.sh
[ "$(uname)" = Linux ] || echo "The virtual phone needs Linux, so nothing was tested over adb." >&2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
step scripts/bench-host.sh --rounds 2 --prompt-tokens 64 --gen-tokens 16 --out "$scratch/host.jsonl"
if [ "$(uname)" = Linux ]; then
  step scripts/virtual-phone.sh scripts/bench-device.sh llamacpp cpu \
    --rounds 1 --prompt-tokens 64 --gen-tokens 16 --out "$scratch/adb.jsonl"
fi
if [ -n "$slow" ] && [ "$(uname)" = Linux ]; then
  step scripts/compare-bare-loop.sh candle --in-turns --pairs 2 --prompt-tokens 8 --decode-steps 4 --at-least 0
fi
archive=$(step scripts/package.sh --native --engine ort --out "$scratch")
tar -C "$scratch" -xzf "$archive"
(cd "$scratch" && step "${archive%.tar.gz}/pocketbench" run --engine llamacpp,ort \
  --rounds 1 --prompt-tokens 16 --gen-tokens 4)
for document in README.md results/README.md; do
  step scripts/pocketbench.sh report results/{host,gpu}-*.jsonl --update "$document" --check
done
for folder in results/{litertlm,workloads}; do
  step scripts/pocketbench.sh report "$folder" --update "$folder/README.md" --check
done
