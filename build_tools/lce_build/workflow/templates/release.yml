# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
# A tag publishes a release. A pull request, or a run by hand, builds and verifies the same files
# with read-only rights, and publishes nothing. The targets are in release.yaml.
<% macro stage_jobs() %><% for chain in chains %><% for number in range(1, stages + 1) %>, stage-<< number >><< chain.suffix >><% endfor %><% endfor %><% endmacro %>
<% set builds = "plan, build" ~ (", cibuildwheel" if has_backend else "") ~ stage_jobs() %>
name: Release

on:
  push:
    tags: ["<< tags >>"]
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
<% include "checkout.yml" %>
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
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
<% include "checkout.yml" %>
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
        run: << lce_build >> release --target "$TARGET" --only "$ONLY" --cibuildwheel skip
      - uses: actions/upload-artifact@v7
        with:
          name: built-${{ matrix.target }}-${{ matrix.only }}
          path: dist
          if-no-files-found: error
          overwrite: true
      - name: Summarize
        if: ${{ !cancelled() }}
        run: << lce_build >> summary >> "$GITHUB_STEP_SUMMARY"

<% if has_backend %>
  cibuildwheel:
    name: Build wheels for ${{ matrix.target }} with cibuildwheel
    needs: plan
    if: fromJSON(needs.plan.outputs.plan).matrix.cibuildwheel[0]
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.cibuildwheel }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
<% include "checkout.yml" %>
      - name: Let containers run another CPU's code
        if: matrix.emulated
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user-static
      - name: Build, test and verify
        env:
          TARGET: ${{ matrix.target }}
        run: << lce_build >> release --target "$TARGET" --cibuildwheel only
      - uses: actions/upload-artifact@v7
        with:
          name: built-${{ matrix.target }}-cibuildwheel
          path: dist
          if-no-files-found: ignore # Another job's abi3 wheel may serve these Pythons.
          overwrite: true

<% endif %>
<% for chain in chains %>
<% for number in range(1, stages + 1) %>
  stage-<< number >><< chain.suffix >>:
    name: Stage << number >><< chain.suffix | replace("-", " of ", 1) >>
<% if number == 1 %>
    needs: plan
    if: fromJSON(needs.plan.outputs.plan).matrix.<< chain.key >>
<% else %>
    needs: [plan, stage-<< number - 1 >><< chain.suffix >>]
    if: needs.stage-<< number - 1 >><< chain.suffix >>.outputs.finished == 'false'
<% endif %>
    uses: ./.github/workflows/stage.yml
    permissions:
      contents: read
    with:
      plan: ${{ needs.plan.outputs.plan }}
      chain: << chain.key >>
      number: << number >>
      of: << stages >>
<% if number > 1 %>
      resume: checkpoint-<< chain.key >>-<< number - 1 >>
<% endif %>

<% endfor %>
<% endfor %>
<% for job in ["verify", "musl"] if job == "verify" or has_wheels %>
  << job >>:
    name: Verify ${{ matrix.target }} on ${{ matrix.runner }}<< " in a container" if job == "musl" else "" >>
    needs: [<< builds >>]
    if: >-
      !cancelled() && needs.plan.result == 'success' && !contains(needs.*.result, 'failure')
      && fromJSON(needs.plan.outputs.plan).matrix.<< job >>[0]
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.plan).matrix.<< job >> }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
<% include "checkout.yml" %>
      - uses: actions/download-artifact@v8
        with:
          pattern: built-${{ matrix.target }}-*
          merge-multiple: true
          path: dist
      - name: Verify on the real thing
        env:
          TARGET: ${{ matrix.target }}
        run: << lce_build >> << "verify-musl" if job == "musl" else "verify --record" >> --target "$TARGET"<< ' --benchmark "$GITHUB_STEP_SUMMARY"' if has_benchmark and job != "musl" else "" >>
      - uses: actions/upload-artifact@v7
        with:
          name: verified-${{ matrix.target }}<< "-in-a-container" if job == "musl" else "" >>
          path: |
            dist/records
            !dist/records/*.built.json
          if-no-files-found: error
          overwrite: true

<% endfor %>
  manifest:
    name: Assemble
    needs: [<< builds >>, verify<< ", musl" if has_wheels else "" >>]
    # Spare stages are skipped, which by default would skip every job after them too.
    if: >-
      !cancelled() && needs.plan.result == 'success'
      && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
<% include "checkout.yml" %>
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
<% include "checkout.yml" %>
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
