# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
# A tag publishes a release. A run by hand, on any branch, builds the same files and publishes
# nothing. The targets and runners are in release.yaml.
<% macro stage_jobs() %><% for leg in legs %><% for number in range(1, stages + 1) %>, stage-<< number >><< leg.suffix >><% endfor %><% endfor %><% endmacro %>
name: Release

on:
  push:
    tags: ["<< tags >>"]
  workflow_dispatch:

permissions: {}

concurrency:
  group: release-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
<% if not own %>
          fetch-depth: 0 # The version may come from a tag.
<% endif %>
      - uses: ./.github/actions/prepare
      - name: Check the tag before anything is built
        if: github.event_name == 'push'
        run: << lce_build >> version --expect-tag "$GITHUB_REF_NAME"
      - id: plan
        run: << lce_build >> plan --json --github-output

  build:
    name: Build ${{ matrix.only }} for ${{ matrix.target }}
    needs: plan
    if: fromJSON(needs.plan.outputs.plan).matrix.build[0] # An empty matrix is an error.
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.build }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: << 60 if own else 360 >>
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
<% if not own %>
          fetch-depth: 0 # The version may come from a tag.
<% endif %>
      - id: prepare
        uses: ./.github/actions/prepare
      - uses: ./.github/actions/cache
        with:
          machine: ${{ matrix.runner }}-python-${{ steps.prepare.outputs.python }}
          target: ${{ matrix.target }}
          job: ${{ matrix.only }}
      - name: Install the emulators
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user wine wine64
      - name: Build and verify
        env:
          TARGET: ${{ matrix.target }}
<% if own %>
          ONLY: ${{ matrix.only }}
        run: python bootstrap.py -s release -- --target "$TARGET" --only "$ONLY"
<% else %>
        run: << lce_build >> wheel --target "$TARGET"
<% endif %>
      - uses: actions/upload-artifact@v7
        with:
          name: built-${{ matrix.target }}-${{ matrix.only }}
          path: dist
          if-no-files-found: error
          overwrite: true
      - name: Summarize
        if: ${{ !cancelled() }}
        run: << lce_build >> summary >> "$GITHUB_STEP_SUMMARY"

<% for leg in legs %>
<% for number in range(1, stages + 1) %>
  stage-<< number >><< leg.suffix >>:
    name: Stage << number >><< leg.suffix | replace("-", " of ", 1) >>
<% if number == 1 %>
    needs: plan
    if: fromJSON(needs.plan.outputs.plan).matrix.<< leg.key >>
<% else %>
    needs: [plan, stage-<< number - 1 >><< leg.suffix >>]
    if: needs.stage-<< number - 1 >><< leg.suffix >>.outputs.finished == 'false'
<% endif %>
    uses: ./.github/workflows/stage.yml
    permissions:
      contents: read
    with:
      plan: ${{ needs.plan.outputs.plan }}
      leg: << leg.key >>
      number: << number >>
      of: << stages >>
<% if number > 1 %>
      resume: checkpoint-<< leg.key >>-<< number - 1 >>
<% endif %>

<% endfor %>
<% endfor %>
  verify:
    name: Verify ${{ matrix.only }} on ${{ matrix.runner }}
<% if own or not legs %>
    needs: [plan, build]
    if: fromJSON(needs.plan.outputs.plan).matrix.verify[0]
<% else %>
    needs: [plan, build<< stage_jobs() >>]
    if: >-
      !cancelled() && needs.plan.result == 'success' && !contains(needs.*.result, 'failure')
      && fromJSON(needs.plan.outputs.plan).matrix.verify[0]
<% endif %>
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.verify }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: << 30 if own else 360 >>
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
<% if not own %>
          fetch-depth: 0 # The version may come from a tag.
<% endif %>
      - uses: ./.github/actions/prepare
      - uses: actions/download-artifact@v8
        with:
          name: built-${{ matrix.target }}-${{ matrix.only }}
          path: dist
      - name: Verify on the real thing
        env:
<% if own %>
          FILE: ${{ matrix.file }}
        run: << lce_build >> verify --record "dist/$FILE"
<% else %>
          TARGET: ${{ matrix.target }}
        run: << lce_build >> verify --record --target "$TARGET"
<% endif %>
      - uses: actions/upload-artifact@v7
        with:
          name: verified-${{ matrix.target }}-${{ matrix.only }}
          path: |
            dist/records
            !dist/records/*.built.json
          if-no-files-found: error
          overwrite: true

  manifest:
    name: Assemble
    needs: [plan, build, verify<< stage_jobs() >>]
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
<% if not own %>
          fetch-depth: 0 # The version may come from a tag.
<% endif %>
      - uses: ./.github/actions/prepare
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
      - run: << lce_build >> manifest
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: dist
          if-no-files-found: error
          overwrite: true
      - name: Summarize
        run: << lce_build >> summary >> "$GITHUB_STEP_SUMMARY"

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
          fetch-depth: 0 # The notes list the commits since the last tag.
      - uses: ./.github/actions/prepare
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: dist
      - name: Pass the gate before anything is signed
        run: << lce_build >> publish --dry-run
      # GitHub offers a private repository this only on its Enterprise plan.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v4
        with:
          subject-checksums: dist/SHA256SUMS
      - name: Publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: << lce_build >> publish
