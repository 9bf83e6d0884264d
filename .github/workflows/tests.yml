name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  tests:
    name: Lint and test
    runs-on: ubuntu-24.04
    container:
      # The tests need packages that Debian has and Ubuntu lacks. This job holds no secret, so the
      # image may follow its tag, and get Debian's fixes.
      image: python:3.11-bookworm # zizmor: ignore[unpinned-images]
      options: --init # Reaps the processes that tests kill.
    env:
      # In a container, the checkout belongs to another user.
      GIT_CONFIG_COUNT: 1
      GIT_CONFIG_KEY_0: safe.directory
      GIT_CONFIG_VALUE_0: "*"
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install the tests' packages, and run the README's test command
        run: .ci/run
