# What this project releases. `lce-build plan` prints the result without building it, and
# docs/release-yaml.md describes every key.
version: 1

targets:
  linux-x86_64:
    bazel_platform: //toolchains:linux-x86_64
    wheel_platform: manylinux2014_x86_64.manylinux_2_17_x86_64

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
