version: 1

targets:
  linux-x86_64:
    bazel_platform: "@lce_toolchains//:linux-x86_64"
    wheel_platform: manylinux_2_17_x86_64
  musllinux-x86_64:
    bazel_platform: "@lce_toolchains//:musllinux-x86_64"
    wheel_platform: musllinux_1_2_x86_64

wheel:
  sources: [adder/*.py]
  libraries:
    - label: //:sum
      folder: adder/lib

wheels:
  test_command: python -c "import adder; assert adder.add(2, 3) == 5"
