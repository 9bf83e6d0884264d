"""Saves each finished job, and later gives it back in place of running its command.

Ninja and Make go by dates, which a new checkout does not keep. So they build from nothing, and each
job is looked up by its command. It is restored only on evidence that it would give the same again:
what it was seen to read and look for, or else what it declared and the whole source tree.
"""

import json
import os
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path

from lce_build.checkpoint import depfile
from lce_build.checkpoint.accesses import Accesses, observed_files
from lce_build.checkpoint.evidence import Evidence, counted_variables, digest_of, file_contains
from lce_build.checkpoint.job_files import (
    JobFiles,
    Unsavable,
    changed_since,
    declared_files,
    filter_option,
    shows_includes,
)
from lce_build.checkpoint.paths import PortablePaths
from lce_build.checkpoint.show_includes import ShowIncludes
from lce_build.checkpoint.store import Checkpoint, Member, Result
from lce_build.governor.commands import JobCommand
from lce_build.governor.driver import Driver, Root
from lce_build.governor.governor import Printed
from lce_build.platforms.host import cpu_features
from lce_build.system.cache import cache_folder
from lce_build.system.files import fingerprint, write_atomically

_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "GCC_EXEC_PREFIX"),
    *("COMPILER_PATH", "SOURCE_DATE_EPOCH", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET"),
    *("INCLUDE", "LIB", "CL", "_CL_", "LINK", "_LINK_", "LD_PRELOAD", "LD_RUN_PATH"),
)
_PROGRAM = re.compile(r"(?i).*\.(exe|bat|cmd)" if os.name == "nt" else r"(?!.*\.[aho]$).*")
# A path in one of these becomes part of what the program does.
_EMBEDS_PATHS = re.compile(r"[-/]D|.*(rpath|install_name)")
# With these, an output may hold a path in a form that cannot be searched for.
_HIDES_PATHS = re.compile(r"-g(?!0|no-|en|cc)|[-/]Z7|-flto|.*compress-debug")
_MAPS_PATHS = re.compile(r"-f(file|debug)-prefix-map=")
_DATED = re.compile(rb"\ACPCH")  # Clang checks the dates that it has put in such a file.


@dataclass(frozen=True)
class _Details:
    """What a saved job depended on and printed, with portable paths."""

    inputs: list[str]
    programs: list[str]
    """The programs that it looked for on the PATH."""
    content: str
    """One digest of the inputs and the programs."""
    variables: dict[str, str]
    """A digest of each environment variable, if the job was traced."""
    source_tree: str
    """The digest of the whole source tree, if the job was not traced."""
    held_roots: dict[str, str]
    """The folders whose paths are in the outputs."""
    printed: list[str]
    listed: list[str]
    """The inputs that the job itself reported. With /showIncludes, its source if it named none."""
    depfile: str
    """The name of the depfile among the outputs, if there is one."""
    depfile_targets: str


class JobResults:
    """Saves jobs in a checkpoint and restores them. It is thread-safe."""

    def __init__(self, checkpoint: Checkpoint, tool: Driver, added: Callable[[], None]) -> None:
        self._checkpoint, self._tool, self._added = checkpoint, tool, added
        self._includes = ShowIncludes.of_build(tool.folder)
        self._tools = Root("tools", cache_folder("tools"), is_pinned=True)
        self.evidence = Evidence(tool.project, [tool.folder, checkpoint.folder])
        self.refused: Counter[str] = Counter()
        """How many saved jobs could not be restored, for each reason."""

    def restore(self, job: JobCommand) -> Printed | None:
        """Puts the job's outputs in place, if they are saved and it would make them again."""
        paths = self._paths(job)
        result = self._checkpoint.results.get(self._key(job, paths))
        if result is None:
            return None
        stored = zlib.decompress(self._checkpoint.path_of(result.details).read_bytes())
        details = _Details(**json.loads(stored))
        places = {name: path for name in result.outputs if (path := paths.output_path(name))}
        if len(places) < len(result.outputs):
            return None
        if reason := self._why_stale(job, details, paths):
            self.refused[reason] += 1
            return None

        listed = [paths.local(name) for name in details.listed]
        # The main output goes last, since Make takes it to mean that the others are there.
        for name in sorted(result.outputs, key=lambda name: places[name] == job.output):
            if name == details.depfile:
                text = (
                    "".join(f"{Path(header).as_posix()}\n" for header in listed)
                    if _is_filtered(job)
                    else depfile.format_depfile(paths.local(details.depfile_targets), listed)
                )
                write_atomically(places[name], os.fsencode(text))
            else:
                self._checkpoint.extract(result.outputs[name], places[name])
        stdout, stderr = (_encode(paths.local(text)) for text in details.printed)
        return stdout + (b"" if details.depfile else self._includes.lines(listed)), stderr

    def save(
        self, job: JobCommand, started: float, printed: Printed, accesses: Accesses | None = None
    ) -> None:
        """Adds a finished job. Raises Unsavable if it could not be checked or restored later."""
        paths = self._paths(job)
        files = observed_files(job, accesses, paths) if accesses else declared_files(job, started)
        outputs = self._outputs(job, files, paths)
        targets, listed = "", list[str]()
        if files.depfile and not _is_filtered(job):
            try:
                targets, listed = depfile.parse_depfile(os.fsdecode(files.depfile.read_bytes()))
            except ValueError:
                raise Unsavable(f"{files.depfile.name} is no list of dependencies") from None
        elif files.depfile or shows_includes(job):
            printed, listed = self._take_headers(job, printed, files.depfile)

        in_key = self._programs(job)
        named = files.read if accesses else [*listed, *files.read]
        inputs = [name for name in dict.fromkeys(named) if name not in in_key]
        programs = sorted(files.programs)
        content = self._content(job, inputs, programs)
        for path in [] if accesses else [job.cwd / name for name in inputs]:
            # A link may list temporary files, and a compile may not.
            if changed_since(path, started) if path.exists() else job.source:
                raise Unsavable(f"{path} changed as it ran")
        details = _Details(
            inputs=[paths.portable(name) for name in inputs],
            programs=programs,
            content=content,
            variables=_variables(job, paths) if accesses else {},
            source_tree="" if accesses else self.evidence.source_tree(),
            held_roots=_held_roots(job, outputs.keys() - {files.depfile}, paths),
            printed=[paths.portable(text.decode(errors="surrogateescape")) for text in printed],
            listed=[paths.portable(name) for name in listed],
            depfile=outputs.get(files.depfile, "") if files.depfile else "",
            depfile_targets=paths.portable(targets),
        )
        members = {
            name: Member(self._checkpoint.add_file(path), _is_executable(path))
            for path, name in outputs.items()
        }
        stored = self._checkpoint.add(zlib.compress(json.dumps(asdict(details)).encode()))
        self._checkpoint.results[self._key(job, paths)] = Result(members, stored)
        self._added()

    def _paths(self, job: JobCommand) -> PortablePaths:
        return PortablePaths([*self._tool.roots(job), self._tools])

    def _outputs(self, job: JobCommand, files: JobFiles, paths: PortablePaths) -> dict[Path, str]:
        outputs = {}
        for path in files.written:
            if (name := paths.output_name(path)) is None:
                raise Unsavable(f"{path} is outside the build folder, and changed as it ran")
            with path.open("rb") as file:
                if _DATED.match(file.read(4)) and not pch_timestamp_flags(job):
                    raise Unsavable(f"Clang has put the dates of its sources in {path.name}")
            outputs[path] = name
        if not outputs or not {job.output, files.depfile} <= {*outputs, None}:
            raise Unsavable("it was not seen to write its output")
        return outputs

    def _why_stale(self, job: JobCommand, details: _Details, paths: PortablePaths) -> str | None:
        """Returns why the saved result may be out of date, or None if it holds."""
        inputs = [paths.local(name) for name in details.inputs]
        if details.content != self._content(job, inputs, details.programs):
            return "a file that they read, or looked for, has changed"
        if details.held_roots.items() - {(root.name, str(root.path)) for root in paths.roots}:
            return "they hold the path of a folder that has moved; -ffile-prefix-map avoids that"
        if details.source_tree:
            has_changed = details.source_tree != self.evidence.source_tree()
            return (
                "what they read was not seen, and the sources have changed" if has_changed else None
            )
        changed = {name for name, _ in details.variables.items() ^ _variables(job, paths).items()}
        files = [*inputs, *self._programs(job).values(), *_on_path(job, details.programs)]
        asked = (name for name in sorted(changed) if self.evidence.could_read(files, name))
        return next((f"the variable {name} has changed" for name in asked), None)

    def _take_headers(
        self, job: JobCommand, printed: Printed, header_list: Path | None
    ) -> tuple[Printed, list[str]]:
        """Splits what the job printed into its messages and the headers from /showIncludes."""
        if header_list:
            is_known = bool(filter_option(job, "--filter-prefix"))
            lines = header_list.read_bytes().splitlines() if is_known else []
            headers = [self._includes.file_name(line, job.cwd) for line in lines]
        else:
            is_known = self._includes.is_detected
            (stdout, first), (stderr, second) = (
                self._includes.take(text, job.cwd) for text in printed
            )
            printed, headers = (stdout, stderr), first + second
        if headers:
            return printed, headers
        # The compiler may not speak as it did to CMake, so any line could be naming a header.
        # MSVC always prints the name of the source.
        others = {line.strip() for text in printed for line in text.splitlines()} - {b""}
        if is_known and (source := job.source):
            names = {self._includes.file_name(line, source.parent) for line in others}
            if names <= {source.name}:
                return printed, [str(source)]
        raise Unsavable("its /showIncludes prefix is unknown, or not the one that CMake detected")

    def _key(self, job: JobCommand, paths: PortablePaths) -> str:
        """Returns the digest of a command. Programs count by content, as their paths may differ."""
        programs = self._programs(job)
        words = []
        for word in job.words:
            if word in programs:
                words.append(f"{Path(word).name} {self.evidence.state(programs[word])}")
            elif word.endswith("=native"):
                words.append(f"{word} {cpu_features()}")
            elif not word.startswith("--filter-prefix="):  # It differs with the machine's language.
                words.append(word if _EMBEDS_PATHS.match(word) else paths.portable(word))
        variables = [paths.portable(job.environment.get(name, "")) for name in _VARIABLES]
        # In a folder of its own, a command such as `cc -c main.c` says nothing of which that is.
        is_apart = any(root.name == "work" for root in paths.roots)
        folder = job.cwd.as_posix() if is_apart else paths.portable(job.cwd.as_posix())
        return digest_of([folder, *words, *variables])

    def _programs(self, job: JobCommand) -> dict[str, str]:
        """Maps the command's words for the compiler and its launchers to their files."""
        leading = takewhile(lambda word: not word.startswith("-"), job.words)
        absolute = (word for word in job.words if Path(word).is_absolute())
        search_path = job.environment.get("PATH")
        found = {word: shutil.which(word, path=search_path) for word in (*leading, *absolute)}
        return {
            word: file
            for word, file in found.items()
            # Windows calls every file executable, and so do some shared folders.
            if file and Path(file) not in (job.source, job.output) and Path(file).is_absolute()
            if _PROGRAM.fullmatch(Path(file).name)
            and not Path(file).is_relative_to(self._tool.folder)
        }

    def _content(self, job: JobCommand, inputs: Iterable[str], programs: Iterable[str]) -> str:
        files = (os.path.join(job.cwd, name) for name in inputs)  # noqa: PTH118
        return digest_of(map(self.evidence.state, [*files, *_on_path(job, programs)]))


def pch_timestamp_flags(job: JobCommand) -> list[str]:
    """Returns the flags that keep timestamps out of a header that Clang precompiles."""
    return ["-Xclang", "-fno-pch-timestamp"] if "-emit-pch" in job.words else []


def _on_path(job: JobCommand, programs: Iterable[str]) -> Iterator[str]:
    return (shutil.which(name, path=job.environment.get("PATH")) or "" for name in programs)


def _variables(job: JobCommand, paths: PortablePaths) -> dict[str, str]:
    return {
        name: fingerprint(paths.portable(value))
        for name, value in counted_variables(job.environment)
    }


def _held_roots(job: JobCommand, outputs: set[Path], paths: PortablePaths) -> dict[str, str]:
    """Returns the roots whose paths the outputs may contain, except randomly named ones."""
    may_hide = any(map(_HIDES_PATHS.match, job.words)) and not any(
        map(_MAPS_PATHS.match, job.words)
    )
    held = {}
    for root in (candidate for candidate in paths.roots if not candidate.is_random):
        spellings = {os.fsencode(root.path), os.fsencode(root.path.as_posix())}
        pattern = re.compile(b"|".join(map(re.escape, spellings)))
        is_assumed = may_hide and not root.is_pinned
        if is_assumed or any(file_contains(path, pattern) for path in outputs):
            held[root.name] = str(root.path)
    return held


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _is_filtered(job: JobCommand) -> bool:
    return filter_option(job, "--dep-file") is not None


def _is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)
