# `lce-build init` writes this file, and `lce-build init --check` finds any change to it.
name: Prepare
description: Readies a fresh checkout for any job of a release.

<% if not own %>
inputs:
  extras:
    description: Those of lce-build that the job needs, in brackets.
    default: ""

<% endif %>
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
        python-version: "3.11" # A rehearsal has the same.
<% if own %>
    - name: Give a test release its dev version
      if: github.event_name == 'workflow_dispatch'
      shell: bash
      run: << lce_build >> version --set-dev
<% else %>
    - name: Install lce-build
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install "lce-build$EXTRAS==<< version >>"
    - name: Keep what a release makes from counting as a change
      shell: bash
      run: printf '%s\n' /build/ /dist/ '*.egg-info/' >> .git/info/exclude
<% if has_submodules %>
    - shell: bash
      run: git submodule update --init --recursive
<% endif %>
<% endif %>
