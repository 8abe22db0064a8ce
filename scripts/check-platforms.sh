#!/usr/bin/env bash
# Type-checks the pocketbench command and the runner crate for Windows and macOS. Nothing is linked.
# Usage: check-platforms.sh [cargo check options]
# With POCKETBENCH_NO_INSTALL=1 it installs nothing.
set -euo pipefail

cd "$(dirname -- "$0")/.."
readonly CONDA_VERSION=1.93.1
conda=${XDG_CACHE_HOME:-$HOME/.cache}/pocketbench-rust-$CONDA_VERSION-platforms
triples=(aarch64-pc-windows-msvc aarch64-apple-darwin)

has_targets() {
  for triple in "${triples[@]}"; do
    [ -d "$("$1" --print target-libdir --target "$triple" 2>/dev/null)" ] || return 1
  done
}
may_use() { [ -z "${POCKETBENCH_NO_INSTALL:-}" ] && command -v "$1" >/dev/null; }

if ! has_targets "${RUSTC:-rustc}" &&
  { [ -x "$conda/bin/rustc" ] || ! may_use rustup || ! rustup target add "${triples[@]}" >&2; }; then
  missing="error: Rust's targets are missing: run rustup target add ${triples[*]}"
  # conda-forge has no standard library of this version for Windows on Arm.
  triples[0]=x86_64-pc-windows-msvc
  has_targets "$conda/bin/rustc" ||
    { may_use micromamba && micromamba create --yes --quiet --prefix "$conda" --override-channels \
      --channel conda-forge "rust=$CONDA_VERSION" "${triples[@]/#/rust-std-}"; } >&2 ||
    { echo "$missing" >&2 && exit 2; }
  export PATH=$conda/bin:$PATH CARGO=$conda/bin/cargo RUSTC=$conda/bin/rustc
fi

# ring's build script wants a C compiler for each target, and a check needs nothing that it makes.
ring=$(grep -A1 '^name = "ring"$' Cargo.lock | sed -n 's/^version = "\(.*\)"/\1/p' | tr . _)
options=(--target-dir "$(scripts/release-folder.sh)/../platforms")
for triple in "${triples[@]}"; do
  options+=(--target "$triple" --config "target.$triple.ring_core_${ring}_.rustc-link-lib=[]")
done
echo "Checking for ${triples[*]}" >&2
# The empty flags replace target-cpu=native.
RUSTFLAGS='' CARGO_PROFILE_DEV_DEBUG=0 "${CARGO:-cargo}" check --locked "${options[@]}" \
  -p pocketbench -p pocketbench-runner ${1+"$@"}
