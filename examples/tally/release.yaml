version: 2

project:
  name: tally
  version_file: VERSION

targets: [linux-x86_64, linux-aarch64, windows-x86_64, macos-arm64]

program:
  cmake_target: tally
  test_arguments: [--version]

image: {}
