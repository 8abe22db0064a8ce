#!/usr/bin/env bash
# Runs Chromium headless, on pages that this checkout wrote. CHROMIUM names another program.
# Usage: chromium.sh [Chromium's arguments]
set -euo pipefail

for program in "${CHROMIUM:-}" chromium-headless-shell chromium chromium-browser google-chrome \
  "/Applications/Chromium.app/Contents/MacOS/Chromium" \
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
  if command -v "$program" >/dev/null; then break; fi
  program=""
done
if [ -z "$program" ]; then
  echo "error: Chromium is missing: run scripts/install-packages.sh test --full, or set CHROMIUM" >&2
  exit 2
fi
# Its sandbox refuses to start as root, which is how containers run.
[ "$(id -u)" != 0 ] || set -- --no-sandbox "$@"
exec "$program" --headless --disable-gpu --disable-background-networking --no-first-run \
  --log-level=3 "$@"
