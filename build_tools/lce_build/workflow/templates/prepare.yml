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
      run: printf '%s\n' /build/ /dist/ /<< unpacked >>/ __pycache__/ >> .git/info/exclude
    # No package is installed by a bare name: pinned.py takes lce-build's own by their hashes.
<% if source.wheel %>
    - name: Unpack the lce-build that release.yaml pins
      shell: bash
      run: |
        sha256=$(python -Ic "import hashlib; print(hashlib.sha256(open('<< source.wheel >>', 'rb').read()).hexdigest(), end='')")
        [ "$sha256" = << source.sha256 >> ] || { echo "The wheel of lce-build is not the pinned one."; exit 1; }
        python -Im zipfile --extract << source.wheel >> << unpacked >>
<% elif source.git %>
    - name: Fetch the lce-build that release.yaml pins
      shell: bash
      run: |
        git init --quiet << unpacked >>
        git -C << unpacked >> fetch --quiet --depth=1 << source.git >> << source.commit >>
        git -C << unpacked >> checkout --quiet << source.commit >>
<% endif %>
<% if dev_versions %>
    - name: Give a test release its dev version
      if: github.event_name == 'workflow_dispatch'
      shell: bash
      run: << lce_build >> version --set-dev
<% endif %>
