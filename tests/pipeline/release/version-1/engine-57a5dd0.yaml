# What this project releases. `lce-build plan` prints the result without building it, and
# docs/release-yaml.md describes every key.
version: 1

targets:
  linux-x86_64:
    bazel_platform: "@lce_toolchains//:linux-x86_64"
    wheel_platform: manylinux2014_x86_64.manylinux_2_17_x86_64
    program: lce_benchmark_model_x86_64
  linux-aarch64:
    bazel_platform: "@lce_toolchains//:linux-aarch64"
    wheel_platform: manylinux2014_aarch64.manylinux_2_17_aarch64
    program: lce_benchmark_model_aarch64
  linux-armv7:
    bazel_platform: "@lce_toolchains//:linux-armv7"
    wheel_platform: manylinux2014_armv7l.manylinux_2_17_armv7l
    program: lce_benchmark_model_aarch32
  musllinux-x86_64:
    bazel_platform: "@lce_toolchains//:musllinux-x86_64"
    wheel_platform: musllinux_1_2_x86_64
  musllinux-aarch64:
    bazel_platform: "@lce_toolchains//:musllinux-aarch64"
    wheel_platform: musllinux_1_2_aarch64
  windows-x86_64:
    bazel_platform: "@lce_toolchains//:windows-x86_64"
    wheel_platform: win_amd64
    program: lce_benchmark_model_x86_64.exe
  macos-arm64:
    bazel_platform: "@lce_toolchains//:macos-arm64"
    wheel_platform: macosx_13_0_arm64
  macos-x86_64:
    bazel_platform: "@lce_toolchains//:macos-x86_64"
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
  # What is linked in, for each wheel's SBOM. macOS has its own unwinder and start-up code.
  components:
    - name: FlatBuffers
      license: Apache-2.0
      purl: pkg:github/google/flatbuffers@v{version}
      version: {tool: headers, package: flatbuffers}
    - name: Highway
      license: Apache-2.0 OR BSD-3-Clause
      purl: pkg:github/google/highway@{version}
      version: {tool: headers, package: libhwy}
    - name: libc++
      license: Apache-2.0 WITH LLVM-exception
      purl: pkg:github/llvm/llvm-project@llvmorg-{version}#libcxx
      # The three come from one release of LLVM, which only this header states.
      version: &llvm
        tool: zig
        file: ziglang/lib/libcxx/include/__config
        regex: 'define _LIBCPP_VERSION (\d+)(\d\d)(\d\d)$'
    - name: libc++abi
      license: Apache-2.0 WITH LLVM-exception
      purl: pkg:github/llvm/llvm-project@llvmorg-{version}#libcxxabi
      version: *llvm
    - name: libunwind
      license: Apache-2.0 WITH LLVM-exception
      purl: pkg:github/llvm/llvm-project@llvmorg-{version}#libunwind
      version: *llvm
      targets: ["*linux-*", windows-*]
    - name: Zig runtime
      description: Zig's compiler-rt and C library routines, some of them ported from musl.
      license: MIT
      purl: pkg:pypi/ziglang@{version}
      version: {tool: zig, package: ziglang}
    - name: glibc
      description: >-
        Only the start-up code and libc_nonshared.a, whose licence permits linking without
        restriction. Zig takes their sources from several releases, so there is no one version.
      license: LGPL-2.1-or-later
      purl: pkg:generic/glibc
      targets: [linux-*]
    - name: musl
      description: Linked into the program. The library uses the system's.
      license: MIT
      purl: pkg:generic/musl@{version}
      version:
        tool: zig
        file: ziglang/lib/libc/musl/src/internal/version.h
        regex: 'VERSION "([\d.]+)"'
      targets: [musllinux-*]
    - name: MinGW-w64
      description: The start-up code and the wrappers of the C library, from Zig's snapshot.
      license: ZPL-2.1
      purl: pkg:generic/mingw-w64@{version}
      version:
        tool: zig
        file: ziglang/lib/libc/include/any-windows-any/_mingw_mac.h
        regex: '_MAJOR (\d+)\n.*_MINOR (\d+)\n.*_BUGFIX (\d+)'
      targets: [windows-*]

cmake:
  targets: [lce, lce_static, lce_benchmark_model, run_model]
  program: lce_benchmark_model

verify:
  known_answers: tests/known_answers.py
  requirements: requirements/verify.txt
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
  sdist_requirements: requirements/sdist.txt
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
