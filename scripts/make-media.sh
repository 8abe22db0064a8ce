#!/usr/bin/env bash
# Remakes the built-in image and recording, and the tests' media, from prompts/image.svg and prompts/speech.txt.
# Needs Debian's librsvg2-bin, imagemagick, espeak-ng, sox and libsox-fmt-mp3.
# Other versions of them can give other bytes, and results name their media by hash.
set -euo pipefail
cd "$(dirname "$0")/.."

image=prompts/image.png
speech=prompts/speech.flac
tests=crates/testkit/media
mkdir -p "$tests"

rsvg-convert --output "$image" prompts/image.svg
# -R makes the dither repeatable.
espeak-ng -v en-gb -f prompts/speech.txt --stdout | sox -R -t wav - -r 16000 -c 1 -b 16 --comment "" "$speech" gain -3

convert "$image" -resize '333x251!' -strip -interlace JPEG -quality 80 "$tests/progressive.jpg"
convert "$image" -resize 96x96 -alpha set -channel A -evaluate set 80% +channel -strip "PNG64:$tests/alpha-16-bit.png"
sox -R "$speech" -r 44100 -c 2 -C 96 --comment "Title=Speech" "$tests/tagged-stereo.mp3" trim 0 1
sox -R "$speech" -r 48000 -c 2 -b 24 "$tests/stereo-24-bit.flac" trim 0 0.3
sox -R "$speech" -r 8000 "$tests/8-khz.wav" trim 0 1
