name: Prepare
description: Readies a fresh checkout for any job of a release.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.12"
    - name: Give a test release its dev version
      if: github.event_name == 'workflow_dispatch'
      shell: bash
      run: python bootstrap.py -s lce-build -- version --set-dev
