# Builds a wheel and a plain archive for each system, and tries the wheel there. A tag such as
# v0.1.0 also drafts a release with them. See CONTRIBUTING.md.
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

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      # So that the archive needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --strip --out wheels
          # In the wheel's container, so that the archive needs no newer C library than the wheel.
          before-script-linux: cargo build --release --locked -p renderonce --target ${{ matrix.target }}
      - if: runner.os != 'Linux'
        run: cargo build --release --locked -p renderonce --target "$TARGET"
      - name: Try the wheel
        run: checks/install.sh wheels/*.whl
      - name: Pack the command as an archive
        run: |
          name=renderonce-$TARGET
          mkdir archives "$name"
          command=target/$TARGET/release/renderonce
          [ "$RUNNER_OS" != Windows ] || command=$command.exe
          cp "$command" README.md LICENSE "$name"
          chmod +x "$name"/renderonce*
          "$name/renderonce" --version
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "archives/$name.zip" "$name"
          else
            tar -czf "archives/$name.tar.gz" "$name"
          fi
      - name: Hold the tag to the version
        if: github.ref_type == 'tag'
        run: test "$("renderonce-$TARGET/renderonce" --version)" = "renderonce ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            wheels
            archives
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir files && cd files
          mv ../wheels/* ../archives/* .
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./* ../SHA256SUMS

  pypi:
    if: github.ref_type == 'tag' && vars.PUBLISH_TO_PYPI == 'true'
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
