#!/usr/bin/env bash
# Builds what is needed, and finds the model, engine and settings that fit an app's limits.
# Usage: tune.sh [options of `pocketbench tune`]
set -euo pipefail

scripts=$(dirname -- "$0")
job=build
case " $* " in
  *" --device host "* | *" --device=host "*) ;;
  *" --device"*) job=device ;;
esac
# With no engine named, it tries them all.
all="--engine all"
case " $* " in *" --engine"*) all="" ;; esac
"$scripts/install-packages.sh" "$job" "$all" ${1+"$@"}
# The command that it prints for CI has this path.
checkout=$scripts/..
[ ! "$checkout" -ef . ] || checkout=.
exec "$scripts/pocketbench.sh" tune --build "$checkout" ${1+"$@"}
