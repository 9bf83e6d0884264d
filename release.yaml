# What this project releases. `lce-build plan` prints the result without building it, and
# docs/release-yaml.md describes every key.
version: 2

# The workflow runs the lce-build of this very checkout.
lce_build: {folder: build_tools}

targets:
  - linux-x86_64
  - linux-aarch64
  - linux-armv7
  - musllinux-x86_64
  - musllinux-aarch64
  - windows-x86_64
  - macos-arm64
  - macos-x86_64

# docs/building.md says why.
compiler: clang

wheels:
  bazel:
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

program:
  cmake_target: lce_benchmark_model
  files: # Upstream's names, which scripts download.
    linux-x86_64: lce_benchmark_model_x86_64
    linux-aarch64: lce_benchmark_model_aarch64
    linux-armv7: lce_benchmark_model_aarch32
    windows-x86_64: lce_benchmark_model_x86_64.exe
  test_arguments:
    - --graph=tests/models/residual.tflite
    - --num_runs=1
    - --min_secs=0
    - --warmup_min_secs=0

image:
  name: lce_benchmark_model

library:
  name: lce
  example: examples/c/run_model.c
  test_arguments: [tests/models/residual.tflite]

# What `nox -s build_cmake` builds.
cmake:
  targets: [lce, lce_static, lce_benchmark_model, run_model]

verify:
  known_answers: tests/known_answers.py
  benchmark: tests/time_quicknet.py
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

workflow:
  dev_versions: true
  staged:
    - {target: windows-x86_64, only: programs, runner: windows-2022, time_limit: 5h30m}
