#!/usr/bin/env bash
# Makes an archive that runs from any folder, with no checkout and no compiler, and prints its path.
set -euo pipefail

usage() {
  cat <<EOF
usage: $0 [--engine LIST] [--android] [--target TRIPLE] [--backend LIST] [--native] [--out DIR]
  --engine   the runners to carry, beside llama.cpp's (default: all)
  --android  also carry them for arm64 phones, so that a tester needs only adb
  --target   the same for any target of \`pocketbench build\`
  --backend  the devices' backends (default: cpu)
  --native   use this CPU's every instruction: no second build, but for like machines only
  --out      where the archive goes (default: this folder)
EOF
}
fail() { echo "error: $*" >&2 && exit 2; }

engines=all backends=cpu targets=() native="" out=.
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage && exit ;;
    --android) targets+=(aarch64-linux-android) ;;
    --native) native=-native ;;
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    --engine | --target | --backend | --out)
      [ -n "${2:-}" ] || fail "$1 needs a value (see --help)"
      case $1 in
        --engine) engines=$(tr '[:upper:]' '[:lower:]' <<<"${2// /}") ;;
        --target) targets+=("$2") ;;
        --backend) backends=$2 ;;
        --out) out=$2 ;;
      esac
      shift
      ;;
    *) fail "unknown option '$1' (see --help)" ;;
  esac
  shift
done
mkdir -p -- "$out"
out=$(cd -- "$out" && pwd)
cd "$(dirname -- "$0")/.."

host=$(rustc -vV | sed -n 's/^host: //p')
if [ -z "$native" ]; then
  # AVX2 is in every x86 computer since about 2015. Below it mistral.rs has only scalar kernels.
  case $host in x86_64-*) RUSTFLAGS="-C target-cpu=x86-64-v3" ;; *) RUSTFLAGS="" ;; esac
  CARGO_TARGET_DIR=$(scripts/release-folder.sh)/../portable
  export RUSTFLAGS CARGO_TARGET_DIR
fi
scripts/install-packages.sh build "$engines"
for target in ${targets[@]+"${targets[@]}"}; do
  case $target in
    android | aarch64-linux-android) scripts/install-packages.sh android "$engines" "$backends" ;;
    *android) scripts/install-packages.sh android "$engines" "$backends" --target "$target" ;;
  esac
done

version=$(scripts/pocketbench.sh --version | cut -d' ' -f2)
name=pocketbench-$version-$host$native
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
folder=$scratch/$name
mkdir "$folder"
built=$(scripts/release-folder.sh)
# Devices come first, so that a missing NDK shows before the host's runners have been built.
for target in ${targets[@]+"${targets[@]}"}; do
  "$built/pocketbench" build "$engines" --target "$target" --backend "$backends" |
    while IFS= read -r runner; do
      place=$folder/runners/$(basename -- "$(dirname -- "$runner")")
      mkdir -p "$place" && cp -R "$runner" "$place"
    done
done
# On Linux they are built as for any device, so that llama.cpp chooses its kernels when it starts.
case $host$native in
  *-linux-gnu) staged=$built/runners/$host && for_any=(--target "$host") ;;
  *) staged="" && for_any=() ;;
esac
"$built/pocketbench" build "llamacpp,$engines" ${for_any[@]+"${for_any[@]}"} >/dev/null
packages=(-p pocketbench)
for crate in crates/engine-*; do
  engine=${crate#crates/engine-}
  case ,llamacpp,$engines, in *,all,* | *,"$engine",*) ;; *) continue ;; esac
  runner=$built/pocketbench-$engine
  packages+=(-p "pocketbench-$engine")
  if [ -n "$staged" ]; then
    cp "$staged/$engine"/* "$folder"
    find "$staged/$engine" -name 'lib*' -exec basename {} ';' | sort >"$folder/pocketbench-$engine.libraries"
    continue
  fi
  cp "$runner" "$folder"
  [ -f "$runner.libraries" ] || continue
  cp "$runner.libraries" "$folder"
  while IFS= read -r library; do cp "$built/$library" "$folder"; done <"$runner.libraries"
done

cp -R "$built/pocketbench" README.md LICENSE-APACHE LICENSE-MIT docs "$folder"
cargo tree --locked "${packages[@]}" --edges normal --prefix none --format '{p}: {l}' |
  sed '/^pocketbench/d; /^$/d; s/ (\*)$//' | LC_ALL=C sort -u >"$folder/CRATES.txt"

# macOS's tar would add a file of attributes beside each.
COPYFILE_DISABLE=1 tar -C "$scratch" -czf "$scratch/archive" "$name"
mv "$scratch/archive" "$out/$name.tar.gz"
echo "$out/$name.tar.gz"
