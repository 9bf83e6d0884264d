version: 2
targets: [linux-x86_64, linux-aarch64]
wheels:
  bazel:
    sources: [pair/*.py]
    libraries:
      - {label: "//:libfront.so", folder: pair}
      - {label: "//:libcore.so", folder: pair/inner}
    scripts: ["//:pair_example"]
  test_command: python -c "import pair; assert pair.report() == b'1.5 caught 1 3 7'"
library: {example: example.c}
