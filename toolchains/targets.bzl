"""The targets that the zig toolchain builds for, under the names that release.yaml uses.

lce-build reads this too, so it must stay a plain literal.
"""

TARGETS = {
    "linux-x86_64": {
        "os": "linux",
        "cpu": "x86_64",
        # The suffix is the oldest glibc that can load the result: manylinux2014.
        "triple": "x86_64-linux-gnu.2.17",
        # Folders of zig's lib/libc/include. Naming only these keeps each sandbox small.
        "libc_headers": ["x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"],
    },
}
