#!/bin/sh
# Runs GCC for one Bazel action. gcc_toolchain.bzl sets GCC_TRIPLE and GCC_PROGRAM.
set -eu

# Bazel rejects absolute header paths in a compile's dependency file. A link needs the real folder,
# or ld would not see that libc.so is in the sysroot, and would take this machine's glibc.
root=${0%/*}
case " $* " in
  *" -c "*) ;;
  *) root=$(readlink -f "$root/binutils/ld") && root=${root%/binutils/ld} ;;
esac

program=$root/bin/$GCC_TRIPLE-$GCC_PROGRAM
[ "$GCC_PROGRAM" != gcc-ar ] || exec "$program" "-B$root/binutils/" "$@"
# Parallel LTO puts GCC's path in a makefile without quotes. With no Make, it runs serially.
case $root in *[!A-Za-z0-9_/.~+-]*) export MAKE=false ;; esac
export LCE_GCC_RUNTIMES="$root/runtimes"
[ -z "${GCC_RELEASE-}" ] || set -- "-specs=$root/release.specs" "$@"
exec "$program" "--sysroot=$root/$GCC_TRIPLE/sysroot" "-B$root/runtimes/" "-B$root/binutils/" \
  "-specs=$root/always.specs" "$@"
