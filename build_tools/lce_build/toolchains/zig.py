"""Zig compiles libc++ during a target's first link. That is slow, so it is started early."""

import ast
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lce_build.console import say
from lce_build.errors import UsageError
from lce_build.process import Command, background
from lce_build.toolchains.lock import Lock
from lce_build.toolchains.provision import Installed, provision

_TARGETS_FILE = "toolchains/targets.bzl"
# Zig keeps a runtime for each mix of these, so they follow toolchains/zig_toolchain.bzl.
RUNTIME_FLAGS = ("-mcpu=baseline", "-O3", "-s")


def zig_cache(zig: Installed) -> Path:
    """Where toolchains/zig.sh keeps the cache. It exists on return."""
    folder = zig.entry.with_name("cache")
    folder.mkdir(exist_ok=True)
    return folder


def runtime_marker(zig: Installed, triple: str) -> Path:
    """Exists once the target's runtime is in the cache."""
    return zig_cache(zig) / f"{triple}.finished"


@contextmanager
def compiling_runtime(project: Path, target: str, lock: Lock) -> Iterator[None]:
    """Links an empty program while the block downloads and compiles.

    This is only a head start. A real link waits for it, or else does the same work and reports
    any failure.
    """
    triple = triple_of(project, target)
    zig = provision(lock.tool("zig"))
    cache = zig_cache(zig)
    finished = runtime_marker(zig, triple)
    if finished.exists():
        yield
        return

    say(f"==> Compiling libc++ for {target} in the background (once; about two minutes)")
    caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(cache))
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "empty.cc")
        source.write_text("int main() {}\n")
        options = ["c++", "-target", triple, *RUNTIME_FLAGS]
        command: Command = [zig.entry, *options, source, "-o", source.with_suffix("")]
        with background(command, env={**os.environ, **caches}) as link:
            yield
            if link.poll() == 0:
                finished.touch()


def triple_of(project: Path, target: str) -> str:
    try:
        text = (project / _TARGETS_FILE).read_text(encoding="utf-8-sig")
        return str(ast.literal_eval(text.partition("TARGETS =")[2].strip())[target]["triple"])
    except (OSError, SyntaxError, ValueError, KeyError, TypeError):
        raise UsageError(
            f"{_TARGETS_FILE} gives no triple for {target}. Add it to TARGETS, as a plain literal."
        ) from None
