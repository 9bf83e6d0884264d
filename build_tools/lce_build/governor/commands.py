"""Reads a compiler's or linker's command line: what it makes, and from what."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile
from pathlib import Path

from lce_build.system.files import fingerprint, sha256_of

_SOURCE = re.compile(r"[^-].*\.(c|cc|cpp|cxx|c\+\+|cppm|ixx|cu|hip|m|mm|rs|s|asm|f|f\d\d)", re.I)
_MSVC_OUTPUT = re.compile(r"[/-](?:F[oe]:?|(?i:out):)(.+)")
_STREAM = re.compile(r"-|/dev/(std\w+|fd/\d+)|/proc/.*")
_CACHE = re.compile(r"(ccache|buildcache|clcache|zig)(\.exe|\.sh)?$")
_AFFECTS_MEMORY = ("-O", "-g", "-f", "-m", "-D", "-U", "-std", "--param", "-Wl,", "-X")


@dataclass(frozen=True)
class JobCommand:
    key: str
    """The job's name in the history: its output, relative to the build folder."""
    name: str
    output: Path | None
    source: Path | None
    compiler: str
    flags: tuple[str, ...]
    words: tuple[str, ...]
    """The whole command, with its response files expanded."""
    cwd: Path
    arguments: tuple[str, ...] = ()
    """The command as it was given."""
    variables: tuple[bytes, ...] = ()
    """Its environment, as NAME=VALUE."""
    sandbox: tuple[str, ...] = ()
    """For an action of Bazel's, the words that come before `arguments`."""
    is_compiler: bool = True
    """Only a compiler or linker is known to do no harm if it runs over its own leftovers."""
    timeout: float = 0
    """The seconds that the build tool allows it, in which it counts any wait."""

    @property
    def environment(self) -> Mapping[str, str]:
        return _parsed(self.variables)

    @property
    def configuration(self) -> str:
        """A digest of the compiler and flags, which tells configurations and targets apart."""
        flags = (flag for flag in self.flags if not flag.startswith(("-D", "-U")))
        targets = (word for before, word in pairwise(self.words) if before in ("-target", "-arch"))
        return fingerprint(self.compiler, *flags, *targets)

    @property
    def uses_a_cache(self) -> bool:
        """Whether it runs a compiler cache, as a launcher or through a link."""
        programs = takewhile(lambda word: not word.startswith("-"), self.words)
        return any(
            _CACHE.search(os.path.realpath(word) if os.sep in word else word) for word in programs
        )

    @property
    def kind(self) -> str:
        return "compile" if self.source else "link" if self.is_compiler else "action"

    @property
    def only_compiles(self) -> bool:
        return "-c" in self.words or "/c" in self.words

    @property
    def depfile(self) -> Path | None:
        """The file in which the command lists what it read, for Make."""
        for before, word in pairwise(self.words):
            joined = re.search(r"(?:--dependency-file[=,]|^-Wp,-MM?D,|^-MF)([^,]+)", word)
            if name := word if before == "-MF" else joined and joined[1]:
                return _absolute(self.cwd, name)
        if self.output and self.output.name and {"-MD", "-MMD"} & {*self.words}:
            return self.output.with_suffix(".d")
        return None

    def is_due(self) -> bool:
        """Whether the output is missing or older than the source, so the job is sure to run."""
        if self.output is None or not self.output.exists():
            return True
        source = self.source
        return bool(source and source.exists() and _modified(source) > _modified(self.output))

    def signature(self) -> str:
        """Returns a digest of the compiler, flags and source, for which a measurement holds."""
        if not self.is_compiler:
            return ""
        content = ""
        with suppress(OSError):
            content = sha256_of(self.source) if self.source else ""
        return fingerprint(content, self.compiler, *self.flags)


def read_command(arguments: Sequence[str], cwd: Path, build: Path, project: Path) -> JobCommand:
    words = list(expand_response_files(arguments, cwd))
    output = source = None
    for before, word in pairwise(words):
        if before == "-o":
            output = None if _STREAM.fullmatch(word) else _absolute(cwd, word)
        elif sys.platform == "win32" and (named := _MSVC_OUTPUT.fullmatch(word)):
            if not named[1].endswith(("/", "\\")):  # A folder leaves the name to the compiler.
                output = _absolute(cwd, named[1])
        elif _SOURCE.fullmatch(word) and before not in ("-MF", "-MT", "-MQ", "-include"):
            source = _absolute(cwd, word)
    key = _relative(output or source, build) or " ".join(words[:3])
    programs = list(takewhile(lambda word: not word.startswith(("-", "@")), arguments))
    compiler = Path(programs[-1]).name if programs else ""
    # Not those with paths, which differ between build folders.
    flags = [w for w in words if (w.startswith(_AFFECTS_MEMORY) or "=" in w) and "/" not in w]
    name = _relative(source, project, build) or key
    return JobCommand(
        key, name, output, source, compiler, tuple(flags), tuple(words), cwd, tuple(arguments)
    )


def expand_response_files(arguments: Sequence[str], cwd: Path) -> Iterator[str]:
    for argument in arguments:
        words = [argument]
        if argument.startswith("@"):
            with suppress(OSError, ValueError):
                text = os.fsdecode((cwd / argument[1:]).read_bytes()).removeprefix("\ufeff")
                if sys.platform == "win32":  # A backslash there escapes only a quote.
                    text = re.sub(r'\\(?!")', r"\\\\", text).replace("'", r"\'")
                # shlex takes seconds over the list of objects in a large link.
                words = shlex.split(text) if re.search(r"""["'\\]""", text) else text.split()
        yield from words


@lru_cache(maxsize=16)  # Most jobs of a build have the same.
def _parsed(variables: tuple[bytes, ...]) -> dict[str, str]:
    pairs = (os.fsdecode(entry).partition("=") for entry in variables)
    return {name: value for name, _, value in pairs}


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns


def _absolute(cwd: Path, word: str) -> Path:
    return Path(os.path.normpath(cwd / word))


def _relative(path: Path | None, *folders: Path) -> str:
    if path is None:
        return ""
    inside = (path.relative_to(folder) for folder in folders if path.is_relative_to(folder))
    return next(inside, path).as_posix()
