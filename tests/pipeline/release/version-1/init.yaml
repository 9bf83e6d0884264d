# What this project releases. `lce-build init` makes the workflow from it.
version: 1

project:
  name: "adder"

wheels:
  targets: [linux-x86_64, linux-aarch64, musllinux-x86_64, musllinux-aarch64, macos-arm64, macos-x86_64, windows-x86_64]
  python: ["3.12", "3.13"]

publish:
  assets: ["*.whl"]
  # The release stops unless each of these can install one of the wheels.
  wheels_for:
    - cp{312,313}-manylinux_x86_64
    - cp{312,313}-manylinux_aarch64
    - cp{312,313}-musllinux_x86_64
    - cp{312,313}-musllinux_aarch64
    - cp{312,313}-macosx_arm64
    - cp{312,313}-macosx_x86_64
    - cp{312,313}-win_amd64
  sdists: [.]
  index: pypi

workflow:
  builder: ubuntu-24.04
  # Real machines that verify the wheels again.
  verifiers:
    linux-aarch64: ubuntu-24.04-arm
    macos-arm64: macos-15
    macos-x86_64: macos-15-intel
    windows-x86_64: windows-2022
  # If a target could outlast a job's six hours, build it in stages:
  # staged: {target: linux-x86_64, runner: ubuntu-24.04, time_limit: 5h30m}
