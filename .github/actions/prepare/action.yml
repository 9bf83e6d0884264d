# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
name: Prepare
description: Readies a fresh checkout for any job of a release.

outputs:
  python:
    description: The full version of the job's Python.
    value: ${{ steps.python.outputs.python-version }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        # A rehearsal has 3.11 too. PyYAML has no wheel for it on Windows on Arm.
        python-version: ${{ runner.os == 'Windows' && runner.arch == 'ARM64' && '3.13' || '3.11' }}
    - name: Keep what a release makes from counting as a change
      shell: bash
      run: printf '%s\n' /build/ /dist/ /.github/lce-build/ __pycache__/ >> .git/info/exclude
    # No package is installed by a bare name: pinned.py takes lce-build's own by their hashes.
    - name: Give a test release its dev version
      if: github.event_name == 'workflow_dispatch'
      shell: bash
      run: python build_tools/lce_build/pinned.py version --set-dev
