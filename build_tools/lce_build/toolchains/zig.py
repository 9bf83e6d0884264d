"""Zig compiles libc++ during a target's first link. That is slow, so it is started early."""

import ast
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lce_build.platforms.table import Platform
from lce_build.system.background import BackgroundCommands
from lce_build.system.console import say, step
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.files import write_atomically
from lce_build.system.process import Command, capture
from lce_build.toolchains.provision import Installed

BAZEL_MODULE = Path(__file__).with_name("bazel")
CMAKE_TOOLCHAIN = Path(__file__).with_name("cmake") / "zig.cmake"
# Each keeps only about one CPU busy.
_AT_ONCE = 3


@dataclass(frozen=True)
class Runtime:
    """Zig compiles libc++ and the C library once for each of these."""

    triple: str
    flags: tuple[str, ...]

    def driver(self, zig: Installed) -> Command:
        return [zig.entry, "c++", "-target", self.triple, *self.flags]


def zig_cache(zig: Installed) -> Path:
    """Where bazel/zig.sh and cmake/zig.cmake keep the cache. It exists on return."""
    folder = zig.entry.with_name("cache")
    folder.mkdir(exist_ok=True)
    return folder


def cache_variables(zig: Installed) -> dict[str, str]:
    return dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(zig_cache(zig)))


def triple_of(platform: Platform, oldest: tuple[int, int]) -> str:
    """`oldest` is the version of glibc or macOS."""
    has_version = platform.system != "windows" and not platform.is_musl
    return f"{platform.triple}.{oldest[0]}.{oldest[1]}" if has_version else platform.triple


def link_flags() -> tuple[str, ...]:
    """CMake links with the compiler's flags too, and -fPIC selects another musl."""
    facts = _facts()
    return (*facts["CPU_FLAGS"], *facts["COMPILE_FLAGS"], *facts["RELEASE_LINK_FLAGS"])


def _facts() -> dict[str, Any]:
    file = BAZEL_MODULE / "targets.bzl"
    return {
        ast.unparse(statement.targets[0]): ast.literal_eval(statement.value)
        for statement in ast.parse(file.read_text(encoding="utf-8-sig")).body
        if isinstance(statement, ast.Assign)
    }


@dataclass(frozen=True)
class ClangOptions:
    """What `zig clang` must be told of a target, to compile as `zig cc` would."""

    common: list[str]
    for_cxx: list[str]
    for_c: list[str]
    """These come last, and C++ needs them too."""


def clang_options(zig: Installed, triple: str) -> ClangOptions:
    folder = zig.entry.parent  # From here, zig names its headers by paths without spaces.
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "empty.cc")
        source.touch()
        variables = {**cache_variables(zig), "ZIG_LOCAL_CACHE_DIR": scratch, "ZIG_VERBOSE_CC": "1"}
        command: Command = [zig.entry, "c++", "-target", triple, "-O2", "-c", source]
        outcome = capture(
            [*command, "-o", f"{source}.o"], cwd=folder, env={**os.environ, **variables}
        )
    said = outcome.stderr + outcome.stdout
    if not outcome.succeeded or not (target := re.search(r" -target (\S+)", said)):
        raise BuildError(f"zig cannot compile for {triple}:{outcome.tail}")
    options = ClangOptions(["--no-default-config", "-target", target[1], "-nostdinc"], [], [])
    for word in re.findall(r" (-D(?!NDEBUG)\S+|-m(?:abi|float-abi|macos-version-min)=\S+)", said):
        (
            options.for_cxx
            if "_LIBC" in word.partition("=")[0] and "__GLIBC" not in word
            else options.common
        ).append(word)
    for name in re.findall(r" -isystem (\S+)", said):
        (options.for_cxx if "libcxx" in name else options.for_c).extend(
            ["-isystem", str(folder / name)]
        )
    return options


def any_case_overlay(zig: Installed) -> Path:
    """Lets Clang find <Windows.h>, which MinGW spells in lower case."""
    overlay = zig_cache(zig) / "any-case.json"
    if not overlay.exists():
        folder = zig.entry.parent / "lib/libc/include/any-windows-any"
        files = [
            {"type": "file", "name": path.name, "external-contents": str(path)}
            for path in sorted(folder.glob("*.h"))
        ]
        root = {"type": "directory", "name": str(folder), "contents": files}
        document = {"version": 0, "case-sensitive": "false", "roots": [root]}
        write_atomically(overlay, json.dumps(document, ensure_ascii=False).encode())
    return overlay


def musl_symbols(zig: Installed) -> set[str]:
    stubs = (zig.entry.parent / "lib/libc/musl/libc.S").read_text()
    return set(re.findall(r"(?m)^(?:\.globl|\.weak|WEAK\w+) (\w+)", stubs))


def runtime_marker(zig: Installed, runtime: Runtime) -> Path:
    """Exists once a link has put `runtime` in the cache."""
    return zig_cache(zig) / f"{runtime.triple}.finished"


@contextmanager
def compiling_runtimes(zig: Installed, runtimes: Sequence[Runtime]) -> Iterator[Callable[[], None]]:
    """Links an empty program for each runtime during the block. Yields a way to wait for them.

    This is only a head start. A real link waits for it, or else does the same work and reports
    any failure.
    """
    missing = [
        runtime for runtime in dict.fromkeys(runtimes) if not runtime_marker(zig, runtime).exists()
    ]
    if missing:
        triples = ", ".join(runtime.triple for runtime in missing)
        say(f"==> Compiling libc++ in the background (once; minutes for each): {triples}")
    with tempfile.TemporaryDirectory() as scratch, BackgroundCommands(_AT_ONCE) as jobs:
        source = Path(scratch, "empty.cc")
        source.write_text("int main() {}\n")
        environment = {**os.environ, **cache_variables(zig)}
        links = {
            jobs.start(
                [*runtime.driver(zig), source, "-o", Path(scratch, runtime.triple)], environment
            ): runtime
            for runtime in missing
        }

        def finish() -> None:
            if not all(link.done() for link in links):
                with step("Waiting for libc++"):
                    wait(links)
            for link, runtime in links.items():
                if link.result().succeeded:
                    runtime_marker(zig, runtime).touch()

        yield finish


def runtime_of(target_name: str, *, for_program: bool = False) -> Runtime:
    """Returns the runtime that a target's libraries link, or that its released program does."""
    targets = _facts()["TARGETS"]
    if target_name not in targets:
        raise UsageError(f"zig has no toolchain for {target_name}. {suggest(target_name, targets)}")
    entry = targets[target_name]
    return Runtime((for_program and entry.get("static_triple")) or entry["triple"], link_flags())
