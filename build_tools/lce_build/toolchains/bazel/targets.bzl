"""What Bazel and CMake build for, under the names that release.yaml uses, and with which flags.

CMake and lce-build read this too, so every value must stay a plain literal.
"""

# os, cpu        Bazel's names for them.
# triple         Its suffix is the oldest glibc or macOS that loads the result, as the wheel's tag
#                in release.yaml promises.
# static_triple  For the program that CMake builds, since glibc cannot be linked statically.
# gcc            The toolchain that is used unless a project chooses Clang.
# libc_headers   Folders of zig's lib/libc/include. Naming only these keeps each sandbox small.
TARGETS = {
    "linux-x86_64": {
        "os": "linux",
        "cpu": "x86_64",
        "triple": "x86_64-linux-gnu.2.17",
        "static_triple": "x86_64-linux-musl",
        "gcc": "@gcc-linux-x86_64//:gcc",
        "libc_headers": ["x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"],
    },
    "linux-aarch64": {
        "os": "linux",
        "cpu": "aarch64",
        "triple": "aarch64-linux-gnu.2.17",
        "static_triple": "aarch64-linux-musl",
        "gcc": "@gcc-linux-aarch64//:gcc",
        "libc_headers": ["aarch64-linux-gnu", "generic-glibc", "aarch64-linux-any", "any-linux-any"],
    },
    "linux-armv7": {
        "os": "linux",
        "cpu": "armv7",
        "triple": "arm-linux-gnueabihf.2.17",
        "static_triple": "arm-linux-musleabihf",
        "libc_headers": ["arm-linux-gnu", "generic-glibc", "arm-linux-any", "any-linux-any"],
    },
    "musllinux-x86_64": {
        "os": "linux",
        "cpu": "x86_64",
        "triple": "x86_64-linux-musl",
        "libc_headers": ["x86_64-linux-musl", "generic-musl", "x86-linux-any", "any-linux-any"],
    },
    "musllinux-aarch64": {
        "os": "linux",
        "cpu": "aarch64",
        "triple": "aarch64-linux-musl",
        "libc_headers": ["aarch64-linux-musl", "generic-musl", "aarch64-linux-any", "any-linux-any"],
    },
    "windows-x86_64": {
        "os": "windows",
        "cpu": "x86_64",
        "triple": "x86_64-windows-gnu",
        "libc_headers": ["any-windows-any"],
    },
    "macos-arm64": {
        "os": "macos",
        "cpu": "aarch64",
        "triple": "aarch64-macos.13.0",
        "libc_headers": ["any-darwin-any"],
    },
    "macos-x86_64": {
        "os": "macos",
        "cpu": "x86_64",
        "triple": "x86_64-macos.13.0",
        "libc_headers": ["any-darwin-any"],
    },
}

# For zig's compiles and links alike. Faster instructions are chosen at run time.
CPU_FLAGS = ["-mcpu=baseline"]

COMPILE_FLAGS = [
    "-fno-sanitize=undefined",
    # Always, so that libraries and programs share their objects.
    "-fPIC",
    "-ffunction-sections",
    "-fdata-sections",
    "-Werror=date-time",
]

# Debug information, which zig adds unasked, would record the checkout's path.
RELEASE_COMPILE_FLAGS = ["-O3", "-DNDEBUG", "-g0"]

# Zig compiles libc++ once for each mix of a triple, CPU_FLAGS and these, which takes minutes.
RELEASE_LINK_FLAGS = ["-O3", "-s"]
