# Attaches archives to a tag's release. They carry the Android runners, so a tester needs only adb.
# A new release is a draft, so that others' licence notices can be added: see docs/getting-started.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # An archive needs a C library as new as its builder's, so the Linux is an old one.
        os: [ubuntu-22.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Update Rust
        run: rustup update --no-self-update stable && rustup default stable

      - name: Build the archive
        run: scripts/package.sh --android --out "$RUNNER_TEMP/archives"

      - name: Run it from an empty folder
        working-directory: ${{ runner.temp }}
        run: |
          mkdir unpacked
          tar -xzf archives/*.tar.gz -C unpacked --strip-components 1
          unpacked/pocketbench doctor --smoke --device host

      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.os }}
          path: ${{ runner.temp }}/archives/*.tar.gz
          if-no-files-found: error

  publish:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true

      - name: Attach the archives and their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release view "$TAG" >/dev/null 2>&1 || gh release create "$TAG" --verify-tag --draft --generate-notes
          gh release upload "$TAG" --clobber -- *.tar.gz SHA256SUMS
