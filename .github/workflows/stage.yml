# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
# One job of a build that may outlast a job's six hours. release.yml calls it in a chain.
name: Stage

on:
  workflow_call:
    inputs:
      plan:
        description: The output of `lce-build plan --json`.
        type: string
        required: true
      chain:
        description: The key in the plan's matrix of what this chain builds.
        type: string
        required: true
      number:
        description: This stage's place in the chain, from 1.
        type: number
        required: true
      of:
        description: The chain's length.
        type: number
        required: true
      resume:
        description: The artifact that holds the last stage's checkpoint.
        type: string
        default: ""
    outputs:
      finished:
        description: Is "false" if another stage must carry on.
        value: ${{ jobs.stage.outputs.finished }}

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  stage:
    name: Build
    runs-on: ${{ fromJSON(inputs.plan).matrix[inputs.chain].runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    outputs:
      finished: ${{ steps.build.outputs.finished }}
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
          machine: ${{ fromJSON(inputs.plan).matrix[inputs.chain].runner }}-python-${{ steps.prepare.outputs.python }}
          target: ${{ fromJSON(inputs.plan).matrix[inputs.chain].target }}
          job: stage-${{ inputs.number }} # A later stage has compiled more of zig's runtimes.
          folder: ${{ startsWith(fromJSON(inputs.plan).matrix[inputs.chain].runner, 'windows') && '~/AppData/Local' || startsWith(fromJSON(inputs.plan).matrix[inputs.chain].runner, 'macos') && '~/Library/Caches' || '~/.cache' }}/lce-build
      - name: Install the emulators
        if: startsWith(fromJSON(inputs.plan).matrix[inputs.chain].runner, 'ubuntu')
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user wine wine64
      - if: inputs.resume != ''
        uses: actions/download-artifact@v8
        with:
          name: ${{ inputs.resume }}
          path: build/checkpoint
      - name: Build until done or out of time
        id: build
        env:
          NUMBER: ${{ inputs.number }}
          OF: ${{ inputs.of }}
          TARGET: ${{ fromJSON(inputs.plan).matrix[inputs.chain].target }}
          ONLY: ${{ fromJSON(inputs.plan).matrix[inputs.chain].only }}
          TIME_LIMIT: ${{ fromJSON(inputs.plan).matrix[inputs.chain].time_limit }}
          CIBUILDWHEEL_PART: ${{ fromJSON(inputs.plan).matrix[inputs.chain].cibuildwheel }}
        run: >-
          python build_tools/lce_build/pinned.py
          stage --number "$NUMBER" --of "$OF" --checkpoint build/checkpoint --
          python build_tools/lce_build/pinned.py release --target "$TARGET" --only "$ONLY"
          --cibuildwheel "$CIBUILDWHEEL_PART"
          --time-limit "$TIME_LIMIT" --checkpoint build/checkpoint
      - if: steps.build.outputs.finished == 'false'
        uses: actions/upload-artifact@v7
        with:
          name: checkpoint-${{ inputs.chain }}-${{ inputs.number }}
          path: build/checkpoint
          if-no-files-found: error
          overwrite: true
          retention-days: 7
      - if: steps.build.outputs.finished != 'false'
        uses: actions/upload-artifact@v7
        with:
          name: built-${{ fromJSON(inputs.plan).matrix[inputs.chain].target }}-${{ fromJSON(inputs.plan).matrix[inputs.chain].only }}
          path: dist
          if-no-files-found: error
          overwrite: true
      - name: Summarize
        if: ${{ !cancelled() }}
        run: python build_tools/lce_build/pinned.py summary >> "$GITHUB_STEP_SUMMARY"
