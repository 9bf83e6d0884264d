version: 2

targets: [linux-x86_64, musllinux-x86_64]

wheels:
  bazel:
    sources: [adder/*.py]
    libraries:
      - label: //:sum
        folder: adder/lib
  test_command: python -c "import adder; assert adder.add(2, 3) == 5"
