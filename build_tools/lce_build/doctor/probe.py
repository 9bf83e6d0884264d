"""Compiles, links and runs a small program that needs a working runtime."""

import random
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.doctor.trial import TrialFailed, first_line, try_command
from lce_build.system.cache import cache_folder
from lce_build.system.errors import UsageError
from lce_build.system.process import Command


@dataclass(frozen=True)
class Probe:
    """A test program, which prints twice PROBE_SEED and then the name of its compiler."""

    file_name: str
    features: str
    source: str


_COMPILER_NAME = r"""
#define QUOTED(x) #x
#define TEXT_OF(x) QUOTED(x)
#if defined(__clang__)
#define COMPILER "Clang " TEXT_OF(__clang_major__) "." TEXT_OF(__clang_minor__)
#elif defined(__GNUC__)
#define COMPILER "GCC " TEXT_OF(__GNUC__) "." TEXT_OF(__GNUC_MINOR__)
#elif defined(_MSC_VER)
#define COMPILER "MSVC " TEXT_OF(_MSC_VER)
#else
#define COMPILER "an unknown compiler"
#endif
"""

C_PROBE = Probe(
    "probe.c",
    "threads",
    r"""
#include <stdio.h>
static long answer = PROBE_SEED;
#ifdef _WIN32
#include <windows.h>
static DWORD WINAPI twice(void *value) { *(long *)value *= 2; return 0; }
static int run_thread(void) {
  HANDLE thread = CreateThread(NULL, 0, twice, &answer, 0, NULL);
  return !thread || WaitForSingleObject(thread, INFINITE);
}
#else
#include <pthread.h>
static void *twice(void *value) { *(long *)value *= 2; return NULL; }
static int run_thread(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, twice, &answer) || pthread_join(thread, NULL);
}
#endif
int main(void) {
  if (run_thread()) {
    fputs("cannot start a thread\n", stderr);
    return 1;
  }
  printf("%ld %s\n", answer, COMPILER);
  return 0;
}
""",
)

CXX_PROBE = Probe(
    "probe.cc",
    "threads and exceptions",
    r"""
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
int main() {
  long answer = 0;
  std::thread thread([&answer] {
    try {
      throw std::runtime_error(std::to_string(PROBE_SEED));
    } catch (const std::exception& error) {
      answer = 2 * std::stol(error.what());
    }
  });
  thread.join();
  std::printf("%ld %s\n", answer, COMPILER);
}
""",
)


@dataclass(frozen=True)
class Toolchain:
    driver: Command
    """The compiler, with the arguments that every call takes."""
    has_msvc_flags: bool = False
    program_suffix: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None


@dataclass(frozen=True)
class Program:
    path: Path
    answer: int


@contextmanager
def built(probe: Probe, toolchain: Toolchain) -> Iterator[Program]:
    """Builds the probe, and keeps its program for the block. Raises TrialFailed."""
    # New every time, so that ccache cannot answer for a compiler that has since broken.
    seed = random.randrange(1, 10**9)
    with _scratch_folder() as scratch:
        source = _write_source(probe, scratch, seed)
        program = source.with_suffix(toolchain.program_suffix)
        if toolchain.has_msvc_flags:
            compiled = source.with_suffix(".obj")
            compiling: Command = ["/nologo", "/EHsc", "/c", source, f"/Fo{compiled}"]
            linking: Command = ["/nologo", compiled, f"/Fe{program}"]
        else:
            compiled = source.with_suffix(".o")
            compiling = ["-c", source, "-o", compiled]
            linking = [compiled, "-o", program]
        _make("compiling", toolchain, compiling, compiled)
        _make("linking", toolchain, linking, program)
        yield Program(program, 2 * seed)


def compile_only(probe: Probe, toolchain: Toolchain) -> None:
    """Compiles the probe without linking it. Raises TrialFailed."""
    with _scratch_folder() as scratch:
        source = _write_source(probe, scratch, 1)
        compiled = source.with_suffix(".o")
        _make("compiling", toolchain, ["-c", source, "-o", compiled], compiled)


def run_probe(
    program: Program,
    launcher: Command = (),
    *,
    variables: Mapping[str, str] | None = None,
    seconds: float | None = None,
) -> str:
    """Runs the probe, and returns the name of the compiler that made it. Raises TrialFailed."""
    command = [*launcher, program.path]
    output = try_command("the program", command, variables=variables, seconds=seconds)
    for line in output.splitlines():
        answer, _, compiler = line.partition(" ")
        if answer == str(program.answer):
            return compiler.strip()
    raise TrialFailed(f"the program printed '{first_line(output)}' instead of its answer")


def _write_source(probe: Probe, folder: str, seed: int) -> Path:
    source = Path(folder, probe.file_name)
    source.write_text(f"#define PROBE_SEED {seed}L{_COMPILER_NAME}{probe.source}")
    return source


def _make(stage: str, toolchain: Toolchain, arguments: Command, output: Path) -> None:
    command = [*toolchain.driver, *arguments]
    try_command(stage, command, seconds=toolchain.seconds, variables=toolchain.variables)
    if not output.is_file() or not output.stat().st_size:
        raise TrialFailed(f"{stage} exited with code 0, but wrote no {output.name}")


def _scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """Makes a temporary folder, in the cache if possible, since /tmp may forbid programs."""
    try:
        return tempfile.TemporaryDirectory(dir=cache_folder("doctor"), ignore_cleanup_errors=True)
    except (UsageError, OSError):
        return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
