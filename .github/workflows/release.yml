# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
# A tag publishes a release. A pull request, or a run by hand, builds and verifies the same files
# with read-only rights, and publishes nothing. The targets are in release.yaml.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  pull_request:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-24.04
    timeout-minutes: 60 # Some backends build a wheel to tell its version.
    permissions:
      contents: read
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
      - name: Check the tag before anything is built
        if: github.event_name == 'push'
        run: python build_tools/lce_build/pinned.py version --expect-tag "$GITHUB_REF_NAME"
      - id: plan
        run: python build_tools/lce_build/pinned.py plan --json --github-output

  build:
    name: Build ${{ matrix.only }} for ${{ matrix.target }}
    needs: plan
    if: fromJSON(needs.plan.outputs.plan).matrix.build[0] # An empty matrix is an error.
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.build }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
      - uses: ./.github/actions/cache
        with:
          machine: ${{ matrix.runner }}-python-${{ steps.prepare.outputs.python }}
          target: ${{ matrix.target }}
          job: build
      - name: Install the emulators
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user wine wine64
      - name: Build and verify
        env:
          TARGET: ${{ matrix.target }}
          ONLY: ${{ matrix.only }}
        run: python build_tools/lce_build/pinned.py release --target "$TARGET" --only "$ONLY" --cibuildwheel skip
      - uses: actions/upload-artifact@v7
        with:
          name: built-${{ matrix.target }}-${{ matrix.only }}
          path: dist
          if-no-files-found: error
          overwrite: true
      - name: Summarize
        if: ${{ !cancelled() }}
        run: python build_tools/lce_build/pinned.py summary >> "$GITHUB_STEP_SUMMARY"

  stage-1:
    name: Stage 1
    needs: plan
    if: fromJSON(needs.plan.outputs.plan).matrix.staged
    uses: ./.github/workflows/stage.yml
    permissions:
      contents: read
    with:
      plan: ${{ needs.plan.outputs.plan }}
      chain: staged
      number: 1
      of: 3

  stage-2:
    name: Stage 2
    needs: [plan, stage-1]
    if: needs.stage-1.outputs.finished == 'false'
    uses: ./.github/workflows/stage.yml
    permissions:
      contents: read
    with:
      plan: ${{ needs.plan.outputs.plan }}
      chain: staged
      number: 2
      of: 3
      resume: checkpoint-staged-1

  stage-3:
    name: Stage 3
    needs: [plan, stage-2]
    if: needs.stage-2.outputs.finished == 'false'
    uses: ./.github/workflows/stage.yml
    permissions:
      contents: read
    with:
      plan: ${{ needs.plan.outputs.plan }}
      chain: staged
      number: 3
      of: 3
      resume: checkpoint-staged-2

  verify:
    name: Verify ${{ matrix.target }} on ${{ matrix.runner }}
    needs: [plan, build, stage-1, stage-2, stage-3]
    if: >-
      !cancelled() && needs.plan.result == 'success' && !contains(needs.*.result, 'failure')
      && fromJSON(needs.plan.outputs.plan).matrix.verify[0]
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.verify }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
      - uses: actions/download-artifact@v8
        with:
          pattern: built-${{ matrix.target }}-*
          merge-multiple: true
          path: dist
      - name: Verify on the real thing
        env:
          TARGET: ${{ matrix.target }}
        run: python build_tools/lce_build/pinned.py verify --record --target "$TARGET" --benchmark "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: verified-${{ matrix.target }}
          path: |
            dist/records
            !dist/records/*.built.json
          if-no-files-found: error
          overwrite: true

  musl:
    name: Verify ${{ matrix.target }} on ${{ matrix.runner }} in a container
    needs: [plan, build, stage-1, stage-2, stage-3]
    if: >-
      !cancelled() && needs.plan.result == 'success' && !contains(needs.*.result, 'failure')
      && fromJSON(needs.plan.outputs.plan).matrix.musl[0]
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.musl }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
      - uses: actions/download-artifact@v8
        with:
          pattern: built-${{ matrix.target }}-*
          merge-multiple: true
          path: dist
      - name: Verify on the real thing
        env:
          TARGET: ${{ matrix.target }}
        run: python build_tools/lce_build/pinned.py verify-musl --target "$TARGET"
      - uses: actions/upload-artifact@v7
        with:
          name: verified-${{ matrix.target }}-in-a-container
          path: |
            dist/records
            !dist/records/*.built.json
          if-no-files-found: error
          overwrite: true

  manifest:
    name: Assemble
    needs: [plan, build, stage-1, stage-2, stage-3, verify, musl]
    # Spare stages are skipped, which by default would skip every job after them too.
    if: >-
      !cancelled() && needs.plan.result == 'success'
      && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
      - uses: actions/download-artifact@v8
        with:
          pattern: built-*
          merge-multiple: true
          path: dist
      - uses: actions/download-artifact@v8
        with:
          pattern: verified-*
          merge-multiple: true
          path: dist/records
      - run: python build_tools/lce_build/pinned.py manifest
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: dist
          if-no-files-found: error
          overwrite: true
      - name: Summarize
        run: python build_tools/lce_build/pinned.py summary >> "$GITHUB_STEP_SUMMARY"

  publish:
    name: Publish
    needs: manifest
    if: ${{ !cancelled() && needs.manifest.result == 'success' && github.event_name == 'push' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120 # A rate limit can last an hour.
    environment: release
    permissions:
      contents: write # To make the release.
      id-token: write # For trusted publishing to the package index, and for signing.
      attestations: write # To store the build provenance.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: dist
      - name: Pass the gate before anything is signed
        run: python build_tools/lce_build/pinned.py publish --dry-run
      # GitHub offers a private repository this only on its Enterprise plan.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v4
        with:
          subject-checksums: dist/SHA256SUMS
      - name: Publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: python build_tools/lce_build/pinned.py publish
