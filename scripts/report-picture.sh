#!/usr/bin/env bash
# Makes docs/report.png: the top of the HTML report of results/host-smollm2-135m.jsonl. It needs Chromium.
# Usage: report-picture.sh
set -euo pipefail
cd "$(dirname -- "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
scripts/pocketbench.sh report results/host-smollm2-135m.jsonl --max-rss 250MB --min-decode 60 --max-ttft 1000 --format html >"$scratch/report.html"
scripts/chromium.sh --user-data-dir="$scratch/profile" --hide-scrollbars --disable-lcd-text \
  --window-size=1280,1010 --screenshot="$scratch/report.png" "file://$scratch/report.html"

bytes=$(wc -c <"$scratch/report.png")
if [ "$bytes" -ge 200000 ]; then
  echo "error: the picture has $bytes bytes, and must stay under 200 KB: make the window smaller" >&2
  exit 1
fi
mv "$scratch/report.png" docs/report.png
