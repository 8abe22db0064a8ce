#!/usr/bin/env bash
# Builds what is needed, measures on this machine and prints the table.
# Usage: bench-host.sh [<engine> [<backend>]] [options of `pocketbench run`]
set -euo pipefail

case ${1:-} in
  -h | --help)
    echo "usage: $0 [<engine> [<backend>]] [run options, which docs/options.md lists]"
    echo "<engine> is the name of a crates/engine-* folder, such as llamacpp, or all, and <backend> is cpu by default."
    exit 0
    ;;
esac

scripts=$(dirname -- "$0")
run=(run --build "$scripts/..")
for option in --engine --backend; do
  case ${1:--} in
    -*) break ;;
    *) run+=("$option" "$1") && shift ;;
  esac
done

# With no engine named, here or by a suite, a tool or a server, compare them all.
case " ${run[*]:3} ${*:-} " in
  *" --engine "* | *" --engine="* | *" --suite "* | *" --suite="* | *" --tool"* | *" --url"*) ;;
  *) run+=(--engine all) ;;
esac

"$scripts/install-packages.sh" build "${run[@]}" ${1+"$@"}
exec "$scripts/pocketbench.sh" "${run[@]}" ${1+"$@"}
