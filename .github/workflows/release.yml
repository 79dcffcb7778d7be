# A tag such as v1.2.3 builds the archives, tests each client on its own system, and drafts a release.
# Started by hand, it stops short of the release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  CARGO_INCREMENTAL: 0

jobs:
  build:
    runs-on: ubuntu-24.04
    # The full program and the package need the glibc that built them, or a later one.
    container: rust:1.95.0-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check the tag against the version
        if: github.event_name == 'push'
        run: |
          id=$(cargo pkgid --locked sad-pt)
          [ "$GITHUB_REF_NAME" = "v${id##*[#@]}" ] || { echo "the tag must be v${id##*[#@]}"; exit 1; }
      - name: Install the tools
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update && apt-get install -y --no-install-recommends python3-venv zip
          python3 -m venv /opt/zig
          /opt/zig/bin/pip install --only-binary :all: -r packaging/release-tools.txt
          rustup target add {x86_64,aarch64}-{unknown-linux-musl,apple-darwin} x86_64-pc-windows-gnu
      - name: Build the archives and the package
        run: |
          PATH=/opt/zig/bin:$PATH scripts/build-release
          SAD_PT=target/x86_64-unknown-linux-gnu/release/sad-pt scripts/build-deb
          mv target/*.deb target/dist/
          cd target/dist && sha256sum -- *.deb >>SHA256SUMS
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dist
          path: target/dist
          if-no-files-found: error

  # Every test: with real tor, ONNX Runtime and the lab. Some need root for their namespaces.
  test-everything:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95.0-bookworm
      options: --init --privileged
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install -y --no-install-recommends iproute2
      - run: scripts/test

  test-on-each-system:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { archive: linux-x86_64, runner: ubuntu-24.04 }
          - { archive: linux-arm64, runner: ubuntu-24.04-arm }
          - { archive: windows-x86_64, runner: windows-2025 }
          - { archive: macos-arm64, runner: macos-15 }
          - { archive: macos-x86_64, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist
          path: dist
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Test the engine and the client
        run: cargo test --locked --no-default-features --package sad-pt --package sad-proto --lib
      - name: Carry bytes between the archive's client and a bridge
        env:
          ARCHIVE: ${{ matrix.archive }}
        run: |
          if [ "$RUNNER_OS" = Windows ]; then
            7z x dist/sad-pt-client-*-"$ARCHIVE".zip
          else
            tar -xf dist/sad-pt-client-*-"$ARCHIVE".tar.gz
          fi
          client=(sad-pt-client-*/sad-pt*)
          SAD_PT_CLIENT=$GITHUB_WORKSPACE/${client[0]} \
            cargo test --locked --no-default-features --features bridge --test portable

  # The only job that may write. It runs nothing of the repository's or its dependencies'.
  draft:
    if: github.event_name == 'push'
    needs: [build, test-everything, test-on-each-system]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          (cd dist && sha256sum --check --strict SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --title "$GITHUB_REF_NAME" \
            --notes "CHANGELOG.md in each archive lists the changes."
