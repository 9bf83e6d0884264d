# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
# Only a test release uses caches. A tag's run would also read the default branch's, and nothing
# proves who wrote those: any workflow that ever ran a pull request's code there could have.
#
# An entry is never rewritten, so each key names all that its content depends on.
name: Cache
description: Keeps the tools, zig's runtimes and Bazel's objects from one test release to the next.

inputs:
  machine:
    description: The runner and its Python.
    required: true
  target:
    description: The target that the job builds.
    required: true
  job:
    description: What tells this job from the target's others.
    required: true
  folder:
    description: Where lce-build has its cache on this runner.
    default: ~/.cache/lce-build

runs:
  using: composite
  steps:
<% if own %>
    - name: The tools that all targets share
      if: github.event_name == 'workflow_dispatch'
      uses: actions/cache@v6
      with:
        path: |
          ${{ inputs.folder }}/environments
          ${{ inputs.folder }}/tools/*
          !${{ inputs.folder }}/tools/python-*
          !${{ inputs.folder }}/tools/zig-*
        key: tools-${{ inputs.machine }}-${{ inputs.job }}-${{ hashFiles('toolchains/lock.json', 'requirements/*.txt') }}
    - name: Zig with the target's runtimes, and what verifies the target
      if: github.event_name == 'workflow_dispatch'
      uses: actions/cache@v6
      with:
        path: |
          ${{ inputs.folder }}/dependencies
          ${{ inputs.folder }}/tools/python-*
          ${{ inputs.folder }}/tools/zig-*
        key: target-${{ inputs.machine }}-${{ inputs.target }}-${{ inputs.job }}-${{ hashFiles('toolchains/*', 'build_tools/lce_build/toolchains/*.py', 'build_tools/lce_build/toolchains/bazel/*', 'cmake/*', 'requirements/*.txt') }}
    - name: Bazel's objects
      if: github.event_name == 'workflow_dispatch' && inputs.job == 'wheels'
      uses: actions/cache@v6
      with:
        path: ${{ inputs.folder }}/objects
        key: objects-${{ inputs.target }}-${{ hashFiles('toolchains/*', 'build_tools/lce_build/toolchains/bazel/*') }}-${{ github.sha }}
        restore-keys: objects-${{ inputs.target }}-${{ hashFiles('toolchains/*', 'build_tools/lce_build/toolchains/bazel/*') }}-
<% else %>
    - name: The tools, with the target's runtimes
      if: github.event_name == 'workflow_dispatch'
      uses: actions/cache@v6
      with:
        path: ${{ inputs.folder }}/tools
        key: tools-<< version >>-${{ inputs.machine }}-${{ inputs.target }}-${{ inputs.job }}-${{ hashFiles('release.yaml', 'toolchains/lock.json') }}
<% endif %>
