"""Zig compiles libc++ during a target's first link. That is slow, so it is started early."""

import ast
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lce_build.console import say
from lce_build.errors import UsageError
from lce_build.process import Command, background
from lce_build.toolchains.lock import Lock
from lce_build.toolchains.provision import Installed, provision

_TARGETS_FILE = "toolchains/targets.bzl"


@dataclass(frozen=True)
class ZigTarget:
    triple: str
    static_triple: str | None
    link_flags: tuple[str, ...]
    """Zig keeps a runtime for each mix of these and a triple."""


def zig_cache(zig: Installed) -> Path:
    """Where toolchains/zig.sh and cmake/LceZig.cmake keep the cache. It exists on return."""
    folder = zig.entry.with_name("cache")
    folder.mkdir(exist_ok=True)
    return folder


def cache_variables(zig: Installed) -> dict[str, str]:
    return dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(zig_cache(zig)))


def runtime_marker(zig: Installed, triple: str) -> Path:
    """Exists once the target's runtime is in the cache."""
    return zig_cache(zig) / f"{triple}.finished"


@contextmanager
def compiling_runtime(project: Path, target: str, lock: Lock) -> Iterator[None]:
    """Links an empty program while the block downloads and compiles.

    This is only a head start. A real link waits for it, or else does the same work and reports
    any failure.
    """
    facts = read_zig_target(project, target)
    zig = provision(lock.tool("zig"))
    finished = runtime_marker(zig, facts.triple)
    if finished.exists():
        yield
        return

    say(f"==> Compiling libc++ for {target} in the background (once; a minute or two)")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "empty.cc")
        source.write_text("int main() {}\n")
        options = ["c++", "-target", facts.triple, *facts.link_flags]
        command: Command = [zig.entry, *options, source, "-o", source.with_suffix("")]
        with background(command, env={**os.environ, **cache_variables(zig)}) as link:
            yield
            if link.poll() == 0:
                finished.touch()


def read_zig_target(project: Path, target: str) -> ZigTarget:
    try:
        module = ast.parse((project / _TARGETS_FILE).read_text(encoding="utf-8-sig"))
        facts = {
            ast.unparse(statement.targets[0]): ast.literal_eval(statement.value)
            for statement in module.body
            if isinstance(statement, ast.Assign)
        }
        flags = (*facts["CPU_FLAGS"], *facts["RELEASE_LINK_FLAGS"])
        entry = facts["TARGETS"][target]
        return ZigTarget(entry["triple"], entry.get("static_triple"), flags)
    except (OSError, SyntaxError, ValueError, KeyError, TypeError):
        raise UsageError(
            f"{_TARGETS_FILE} gives no triple and flags for {target}. Add it to TARGETS, and keep "
            "every value in that file a plain literal."
        ) from None
