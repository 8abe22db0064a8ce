# Builds the command and runs the probes' tests on real Windows and macOS: see docs/status.md.
# This workflow has never run.
name: Windows and macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: platforms-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, windows-11-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Update Rust
        run: rustup update --no-self-update stable && rustup default stable

      - name: Test the runner crate
        run: cargo test --release --locked -p pocketbench-runner

      - name: Test what a child process is said to have used
        if: ${{ !cancelled() }}
        run: cargo test --release --locked -p pocketbench-device --lib session::usage_tests

      - name: Build the command, and read results with it
        if: ${{ !cancelled() }}
        run: cargo run --release --locked -p pocketbench -- report results/host-*.jsonl
