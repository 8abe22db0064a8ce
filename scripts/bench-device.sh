#!/usr/bin/env bash
# Builds for the attached device, pushes, measures there and prints the table.
# Usage: bench-device.sh <engine> <backend> [options of `pocketbench run`]
#        bench-device.sh --suite <suite> [options of `pocketbench run`]
set -euo pipefail

route=()
case "${1:--} ${2:--}" in
  "--suite "* | --suite=*) ;;
  -* | *" -"*)
    echo "usage: $0 <engine> <backend> [run options], for example: $0 llamacpp cpu" >&2
    case ${1:-} in -h | --help) exit 0 ;; *) exit 2 ;; esac
    ;;
  *) route=(--engine "$1" --backend "$2") && shift 2 ;;
esac
set -- ${route[@]+"${route[@]}"} ${1+"$@"}

scripts=$(dirname -- "$0")
"$scripts/install-packages.sh" device "$@"
# A --device among the options replaces this one.
exec "$scripts/pocketbench.sh" run --build "$scripts/.." --device adb "$@"
