# What this project releases. `lce-build plan` prints the result without building it, and
# docs/release-yaml.md describes every key.
version: 1

targets:
  linux-x86_64:
    bazel_platform: //toolchains:linux-x86_64
    wheel_platform: manylinux2014_x86_64.manylinux_2_17_x86_64
    program: lce_benchmark_model_x86_64
  linux-aarch64:
    bazel_platform: //toolchains:linux-aarch64
    wheel_platform: manylinux2014_aarch64.manylinux_2_17_aarch64
    program: lce_benchmark_model_aarch64
  linux-armv7:
    bazel_platform: //toolchains:linux-armv7
    wheel_platform: manylinux2014_armv7l.manylinux_2_17_armv7l
    program: lce_benchmark_model_aarch32
  windows-x86_64:
    bazel_platform: //toolchains:windows-x86_64
    wheel_platform: win_amd64
    program: lce_benchmark_model_x86_64.exe
  macos-arm64:
    bazel_platform: //toolchains:macos-arm64
    wheel_platform: macosx_13_0_arm64
  macos-x86_64:
    bazel_platform: //toolchains:macos-x86_64
    wheel_platform: macosx_13_0_x86_64

wheel:
  sources:
    - larq_compute_engine/**/*.py
    - larq_compute_engine/py.typed
  libraries:
    - label: //larq_compute_engine/native:lce
      folder: larq_compute_engine/lib
  scripts:
    - //larq_compute_engine/native:lce_benchmark_model

cmake:
  targets: [lce, lce_static, lce_benchmark_model, run_model]
  program: lce_benchmark_model

verify:
  known_answers: tests/known_answers.py
  threads: [1, 3]
  timeout: 2m
  commands:
    - - lce_benchmark_model
      - --graph=tests/models/residual.tflite
      - --num_runs=1
      - --min_secs=0
      - --warmup_min_secs=0

# The repository is the one that the workflow runs in, or else --repository.
publish:
  sdists: [., build_tools]
  index: pypi

# The runners of .github/workflows/release.yml.
workflow:
  builder: ubuntu-24.04
  verifiers:
    linux-aarch64: ubuntu-24.04-arm
    windows-x86_64: windows-2022
    macos-arm64: macos-15
    macos-x86_64: macos-15-intel
  staged:
    target: windows-x86_64
    runner: windows-2022
    time_limit: 5h30m
