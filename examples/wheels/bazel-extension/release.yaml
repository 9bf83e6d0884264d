version: 2

targets: [linux-x86_64, linux-aarch64, windows-x86_64]

wheels:
  python: ["3.11", "3.13"]
  bazel:
    sources: [spread/*.py]
    extensions:
      - label: //:module
        module: spread._core
  test_command: python {project}/tests/check.py
