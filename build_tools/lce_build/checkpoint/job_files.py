"""Works out from its command which files a finished compile or link read and wrote."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from lce_build.governor.commands import JobCommand, expand_response_files

# Compilers and linkers write these beside the output without being told their names.
_COMPANIONS = (".dwo", ".gcno", ".su", ".pdb")
_FORTRAN = re.compile(r"\.f(\d\d)?", re.IGNORECASE)
_MSVC_FILE_OPTION = re.compile(r"[/-](?:F[oIpd]|Y[cu]|(?:out|implib|pdb|def|map):)", re.IGNORECASE)


class Unsavable(Exception):
    """A job's result cannot be trusted on another machine. The message says why."""


@dataclass(frozen=True)
class JobFiles:
    read: list[str]
    """The files that it read, or looked for in vain."""
    written: list[Path]
    depfile: Path | None
    programs: set[str] = field(default_factory=set)
    """The programs that it looked for on the PATH."""


def shows_includes(job: JobCommand) -> bool:
    return any(word[1:] == "showIncludes" for word in job.words)


def filter_option(job: JobCommand, name: str) -> str | None:
    """Returns an option of the filter through which CMake runs MSVC under Make, if it does."""
    if "cmake_cl_compile_depends" not in job.words:
        return None
    values = (word.partition("=")[2] for word in job.words if word.startswith(f"{name}="))
    return next(values, "")


def declared_files(job: JobCommand, started: float) -> JobFiles:
    """Sorts the files that the command names: those changed since `started` are outputs."""
    if job.output is None or not job.output.is_file():
        raise Unsavable("its command names no output")
    if job.source and _FORTRAN.fullmatch(job.source.suffix):
        raise Unsavable("Fortran does not say which modules it writes")
    if job.source and shows_includes(job) and any(w[1:] in ("Zi", "ZI") for w in job.words):
        raise Unsavable("/Zi writes to a PDB that other jobs share; use /Z7")
    depfile = depfile_of(job)
    if job.source and not depfile and not shows_includes(job):
        raise Unsavable("its compiler does not list the headers that it reads")

    read, written = [], {job.output}
    for name in dict.fromkeys(_possible_files(job)):
        path = Path(os.path.normpath(job.cwd / name))
        if os.path.isfile(path) and path not in (job.output, depfile):  # noqa: PTH113
            if changed_since(path, started) and path != job.source:
                written.add(path)
            else:
                read.append(name)
    companions = map(job.output.with_suffix, _COMPANIONS)
    written |= {path for path in companions if path.is_file() and changed_since(path, started)}
    return JobFiles(read, [*sorted(written), *filter(None, [depfile])], depfile)


def changed_since(path: Path, started: float) -> bool:
    """Whether the file was written since `started`. A date in the future does not count."""
    return started <= path.stat().st_mtime <= time.time() + 1


def depfile_of(job: JobCommand) -> Path | None:
    if (header_list := filter_option(job, "--dep-file")) is not None:
        path = Path(os.path.normpath(job.cwd / header_list))
        if not path.is_file():
            raise Unsavable("CMake wrote no list of its headers")
        return path
    for before, word in pairwise(job.words):
        linkers = re.search(r"--dependency-file[=,]([^,]+)", word)
        if name := word if before == "-MF" else linkers and linkers[1]:
            path = Path(os.path.normpath(job.cwd / name))
            return path if path.is_file() else None
    return None


def _possible_files(job: JobCommand) -> Iterator[str]:
    folders = [word[2:] for word in job.words if word.startswith("-L")]
    for word in job.words:
        if word.startswith("-D"):
            continue
        prefix = _MSVC_FILE_OPTION.match(word)
        for name in (word, *re.split("[,=]", word), word[prefix.end() :] if prefix else ""):
            yield from (name, f"{name}.gch", f"{name}.pch") if name else ()
        if word.startswith("-l"):
            library = word[2:]
            names = [library[1:]] if library.startswith(":") else _library_names(library)
            yield from (f"{folder}/{name}" for folder in folders for name in names)
        if word.startswith("-fmodule-mapper="):  # It lists the modules that GCC reads and writes.
            with suppress(OSError):
                yield from expand_response_files([f"@{word.partition('=')[2]}"], job.cwd)


def _library_names(library: str) -> list[str]:
    return [f"lib{library}{suffix}" for suffix in (".so", ".a", ".dylib", ".dll.a")]
