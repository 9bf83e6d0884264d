"""Recognises a plain compile: a known compiler, with options whose effects are all known.

Only such a job can be restored without a trace, or in another folder.
"""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lce_build.checkpoint import compiler_options
from lce_build.checkpoint.accesses import Unsavable
from lce_build.checkpoint.evidence import file_contains
from lce_build.governor.commands import JobCommand
from lce_build.governor.wrapped import program_behind
from lce_build.system.cache import cache_folder

_DRIVER = rb"COLLECT_GCC_OPTIONS|CCC_OVERRIDE_OPTIONS|libxcselect"  # GCC, Clang, and Apple's shim.
# Each program's name, and a text that the real one holds. A wrapper may bear the same name.
_PROGRAMS = {
    "gcc": (r"(.+-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|clang-cl)(-[\d.]+)?", _DRIVER),
    "zig": ("zig", rb"ZIG_LOCAL_CACHE_DIR"),
    "cl": ("cl", rb"M\0i\0c\0r\0o\0s\0o\0f\0t\0"),
    "cache": ("ccache|buildcache", rb"(?:C|BUILD)CACHE_DIR|CCACHE_"),
    "server": ("sccache|distcc|icecc", rb"SCCACHE_DIR|DISTCC_HOSTS|ICECC_VERSION"),
}
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".m", ".mm")
# These change a command, or add an output, behind its back.
_HIDDEN_OPTIONS = re.compile(
    r"CCC_\w+|(SUNPRO_)?DEPENDENCIES\w*|CC_(PRINT|LOG)_\w+"
    r"|GCC_COMPARE_DEBUG|LD_(PRELOAD|AUDIT)|DYLD_INSERT_LIBRARIES"
)
_CCACHE_RUNS_MORE = re.compile(r"(?m)^\(.*?\) (compiler|path|prefix_command\w*) = \S")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)


@dataclass(frozen=True)
class PlainCompile:
    command: tuple[str, ...]
    """The compiler and its launchers."""
    arguments: tuple[str, ...]
    programs: tuple[str, ...]
    """The files of the compiler and its launchers."""
    options: compiler_options.Options
    is_msvc: bool
    """Whether its options are spelled as MSVC's."""
    shows_plan: bool
    """Whether -### prints the programs that it would run."""
    launchers: tuple[str, ...]
    """The kind of each: `cache`, or `server` if another process does the work."""
    header_list: str
    """The file in which CMake lists its headers, when Make runs MSVC."""


def uses_a_server(job: JobCommand) -> bool:
    names = (_name_of(word) for word in job.words[:2])
    return any(re.fullmatch(_PROGRAMS["server"][0], name) for name in names)


def plain_compile(job: JobCommand) -> PlainCompile:
    """Reads a job's command. Raises Unsavable, with the reason, unless it is a plain compile."""
    is_compile = job.output and job.only_compiles
    if not is_compile or not job.source or job.source.suffix.lower() not in _SOURCES:
        raise Unsavable("it is no compile of C or C++")
    start, header_list = 0, ""
    if job.arguments[1:3] == ("-E", "cmake_cl_compile_depends"):
        start = job.arguments.index("--") + 1
        header_list = dict(word.partition("=")[::2] for word in job.arguments[:start])["--dep-file"]
    end, environment, kinds, programs = start, dict(job.environment), list[str](), list[str]()
    while not kinds or kinds[-1] in ("cache", "server"):
        if _name_of(word := job.arguments[end]) == "cmake" and job.arguments[end + 2] == "env":
            end += 2
        elif _ASSIGNMENT.fullmatch(word):
            environment.update([word.partition("=")[::2]])
        elif word not in ("env", "/usr/bin/env", "--"):
            for kind, file in _programs_behind(word, job.cwd, environment.get("PATH", os.defpath)):
                kinds.append(kind)
                programs.append(file)
        end += 1
    if kinds[-1] == "zig":
        end += 1  # Its subcommand.
    if hidden := next(filter(_HIDDEN_OPTIONS.fullmatch, environment), None):
        raise Unsavable(f"its compiler does not report what {hidden} does")
    for file in map(os.path.realpath, programs):
        if _name_of(file) == "ccache" and (
            doubt := _doubt_about_ccache(file, job.cwd, tuple(environment.items()))
        ):
            raise Unsavable(f"ccache {doubt}, so it may run another program")
    is_msvc = kinds[-1] == "cl" or _name_of(programs[-1]) == "clang-cl"
    is_msvc |= "--driver-mode=cl" in job.words
    added = " ".join(environment.get(name, "") for name in ("CL", "_CL_") if is_msvc).split()
    source = str(job.source)
    words = [
        word for word in job.words[end:] if os.path.normpath(os.path.join(job.cwd, word)) != source
    ]
    if kinds[-1] == "cl":  # The passes of the compiler.
        programs += map(str, sorted(Path(programs[-1]).parent.glob("c[12]*.dll")))
    return PlainCompile(
        command=job.arguments[start:end],
        arguments=job.arguments[end:],
        programs=tuple(programs),
        options=compiler_options.read([*words, *added], is_msvc=is_msvc),
        is_msvc=is_msvc,
        shows_plan=kinds[-1] == "gcc",
        launchers=tuple(kinds[:-1]),
        header_list=header_list,
    )


@functools.lru_cache(maxsize=256)
def _doubt_about_ccache(file: str, cwd: Path, environment: tuple[tuple[str, str], ...]) -> str:
    """Returns why ccache may run more than the compiler that it is given, or nothing."""
    command = [file, "--show-config"]
    done = subprocess.run(command, cwd=cwd, env=dict(environment), capture_output=True, check=False)
    if done.returncode:
        return "does not show its settings"
    found = _CCACHE_RUNS_MORE.search(os.fsdecode(done.stdout))
    return f"has a {found[1]} setting" if found else ""


def _programs_behind(word: str, cwd: Path, search_path: str) -> Iterator[tuple[str, str]]:
    """Yields a word's program and its kind. If ccache poses as it, the real one follows."""
    folders = [os.path.dirname(word)] if os.path.dirname(word) else []
    for folder in [*folders, *search_path.split(os.pathsep)]:
        if file := shutil.which(os.path.basename(word), path=os.path.join(cwd, folder)):
            status = os.stat(file := program_behind(file, search_path))
            kind, is_posing = _kind_of(file, (status.st_ino, status.st_mtime_ns))
            if not kind:
                name = os.path.basename(file)
                raise Unsavable(f"it runs {name}, which is no known compiler or compiler cache")
            yield kind, file
            if not is_posing:
                return
    raise Unsavable(f"{word} is not found")


@functools.cache
def _kind_of(file: str, version: object) -> tuple[str, bool]:
    """Returns a program's kind, if it is known, and whether it is ccache under another name."""
    real = Path(file).resolve()
    is_posing = _name_of(real.name) == "ccache" != _name_of(file)
    if not os.access(real, os.R_OK):
        return "", False
    is_pinned = real.is_relative_to(cache_folder("tools"))
    with real.open("rb") as content:
        is_script = content.read(2) == b"#!" or real.suffix.lower() in (".bat", ".cmd")
    for kind, (name, mark) in _PROGRAMS.items():
        if re.fullmatch(name, "ccache" if is_posing else _name_of(file)) and (
            is_pinned or (not is_script and file_contains(real, re.compile(mark)))
        ):
            return kind, is_posing
    return "", False


def _name_of(program: str) -> str:
    return os.path.basename(program).lower().removesuffix(".exe")
