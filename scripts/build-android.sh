#!/usr/bin/env bash
# Builds runners for Android phones, with no phone attached, and prints their folders.
# Usage: build-android.sh [engine] [options of `pocketbench build`]
set -euo pipefail

engine=all
case ${1:--} in
  -h | --help) echo "usage: $0 [engine] [--backend NAME] [--target TRIPLE] [other options of pocketbench build]; all engines by default" && exit ;;
  -*) ;;
  *) engine=$1 && shift ;;
esac

scripts=$(dirname -- "$0")
"$scripts/install-packages.sh" android "$engine" ${1+"$@"}
# A --target among the options replaces this one.
exec "$scripts/pocketbench.sh" build "$engine" --checkout "$scripts/.." --target android ${1+"$@"}
