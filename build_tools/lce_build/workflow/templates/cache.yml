# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
# Only a run that publishes nothing uses caches. A tag's run would also read the default branch's,
# and nothing proves who wrote those: any workflow that ran a pull request's code there could have.
#
# An entry is never rewritten, so each key names all that its content depends on.
name: Cache
description: Keeps the tools, zig's runtimes and the compiled objects from one run to the next.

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
    - name: The tools that all targets share
      if: github.event_name != 'push'
      uses: actions/cache@v6
      with:
        path: |
          ${{ inputs.folder }}/environments
          ${{ inputs.folder }}/tools/*
          !${{ inputs.folder }}/tools/cp3*
          !${{ inputs.folder }}/tools/glibc-*
          !${{ inputs.folder }}/tools/zig-*
        key: tools-${{ inputs.machine }}-${{ inputs.job }}-<< pins >>
    - name: Zig with the target's runtimes, and what verifies the target
      if: github.event_name != 'push'
      uses: actions/cache@v6
      with:
        path: |
          ${{ inputs.folder }}/dependencies
          ${{ inputs.folder }}/tools/cp3*
          ${{ inputs.folder }}/tools/glibc-*
          ${{ inputs.folder }}/tools/zig-*
        key: target-${{ inputs.machine }}-${{ inputs.target }}-${{ inputs.job }}-<< pins >>
    - name: The objects that Bazel and CMake compiled
      if: github.event_name != 'push' && inputs.job == 'build'
      uses: actions/cache@v6
      with:
        path: |
          ${{ inputs.folder }}/ccache
          ${{ inputs.folder }}/objects
        key: objects-${{ inputs.target }}-<< pins >>-${{ github.sha }}
        restore-keys: objects-${{ inputs.target }}-<< pins >>-
