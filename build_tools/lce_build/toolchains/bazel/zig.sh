#!/bin/sh
# Runs zig for one Bazel action. zig_toolchain.bzl sets ZIG and ZIG_COMMAND.
set -eu

if [ -n "${ZIG_RUNTIME-}" ]; then
  # On a remote worker, one action compiles libc++, and each link unpacks the cache that it left.
  cache=.zig-cache-$$
  mkdir "$cache"
  trap 'rm -rf "$cache"' EXIT
  export ZIG_GLOBAL_CACHE_DIR="$cache" ZIG_LOCAL_CACHE_DIR="$cache" ZIG_LIB_DIR="${ZIG%/*}/lib"
  if [ "$ZIG_COMMAND" = runtime ]; then
    echo 'int main() {}' > "$cache/empty.cc"
    "$ZIG" c++ "$@" "$cache/empty.cc" -o "$cache/empty"
    "$ZIG" c++ "$@" -shared "$cache/empty.cc" -o "$cache/empty"
    "$ZIG" cc -target x86_64-linux-gnu.2.17 -mcpu=baseline -O3 -s "${0%/*}/adopt_cache.c" -o "$cache/adopt"
    tar -cf "$ZIG_RUNTIME" -C "$cache" .
  else
    tar -xf "$ZIG_RUNTIME" -C "$cache"
    "$cache/adopt" "$ZIG_LIB_DIR" "$cache" "$cache"/h/*
    "$ZIG" "$ZIG_COMMAND" "$@"
  fi
  exit
fi

# One cache for all actions, or each link would compile libc++ again. It is found through the
# sandbox's link to the real zig, which keeps its path out of Bazel's action keys.
installed=$(readlink -f "$ZIG")
export ZIG_GLOBAL_CACHE_DIR="${installed%/*}/cache"
export ZIG_LOCAL_CACHE_DIR="$ZIG_GLOBAL_CACHE_DIR"

# Bazel rejects absolute header paths in a compile's dependency file. A link must spell the folder
# as CMake's links do, or zig would compile the C runtime once for each spelling.
case " $* " in
  *" -c "*) export ZIG_LIB_DIR="${ZIG%/*}/lib" ;;
  *) export ZIG_LIB_DIR="${installed%/*}/lib" ;;
esac

exec "$ZIG" "$ZIG_COMMAND" "$@"
