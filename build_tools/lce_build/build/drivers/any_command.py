"""The driver for any command, whose compilers are wrapped through PATH and the usual variables."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from lce_build.build.drivers.cmake import in_english
from lce_build.build.drivers.jobserver import Jobserver, parallel_variables
from lce_build.build.drivers.wrappers import with_wrappers
from lce_build.build.nesting import is_held_by_an_ancestor
from lce_build.governor import control, launcher
from lce_build.governor.commands import JobCommand, read_command
from lce_build.governor.driver import Root
from lce_build.system.cache import cache_folder
from lce_build.system.files import fingerprint
from lce_build.system.process import Command
from lce_build.system.scratch import scratch_folder

_CMAKE_LANGUAGES = ("C", "CXX", "CUDA", "HIP", "Fortran", "OBJC", "OBJCXX")
# Elsewhere, TEMP and TMP are names that a Makefile may use for its own ends.
_TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR",)
# How CMake, Meson and Autoconf try the compiler out.
_TRIAL = re.compile(r"CMakeTmp|CMakeScratch|CompilerId|meson-private|\bconftest\b")
_WRITES_NO_FILE = {"-", "-E", "-M", "-MM", "--version", "-###", "/dev/null", "/dev/stdout"}
_WRITES_NO_FILE |= {"/E", "/EP", "-EP"}
_NAMES_THE_OUTPUT = {"-o", "-MT", "-MQ", "--crate-name", "-Xlinker", "-install_name", "-soname"}


class AnyCommand:
    sandboxed = False
    server = None
    hooked = True

    def __init__(
        self, words: Sequence[str], project: Path, scratch: Path, *, parallel: bool | None = True
    ) -> None:
        """`parallel` makes the build parallel or serial. With None, it stays as it asks to be."""
        self.name, self.project = Path(words[0]).name, project
        self.folder = cache_folder("runs") / fingerprint(project)
        while is_held_by_an_ancestor(self.folder):
            self.folder /= "nested"
        self.work_folders = [project, scratch]
        self._words, self._scratch, self.cwd = words, scratch, Path.cwd()
        self._jobserver = Jobserver(scratch / "jobserver")
        self._offered, self._parallel = 1, parallel
        # pip, build and meson-python work in folders with random names.
        parents = map(re.escape, [f"{scratch.as_posix()}/", f"{project.as_posix()}/.mesonpy-"])
        self._random = re.compile(rf"(?:{'|'.join(parents)})[\w.-]+")

    @cached_property
    def _inherited(self) -> dict[str, str]:
        return with_wrappers(in_english())

    def environment(self, jobs: int) -> dict[str, str]:
        launch = control.launch_command(self.folder / control.FOLDER_NAME)
        environment = {**self._inherited, **self._jobserver.serve(self._offered)}
        # Like the wrappers, these must outlast this run, in CMake's cache.
        for language in _CMAKE_LANGUAGES:
            for name in (f"CMAKE_{language}_{kind}_LAUNCHER" for kind in ("COMPILER", "LINKER")):
                environment[name] = ";".join(filter(None, [*launch, environment.get(name)]))
        return {
            **environment,
            **parallel_variables(environment, self._parallel),
            **dict.fromkeys(_TEMPORARY_VARIABLES, str(self._scratch)),
            "LCE_BUILD_LAUNCH": launch[-1],
        }

    def use_disk_cache(self) -> Path | None:
        return None

    def command(self, offered: int) -> Command:
        self._offered = offered
        return found_in(self._inherited, self._words)

    def job(self, arguments: list[str], cwd: Path) -> JobCommand | None:
        job = read_command(arguments, cwd, self.project, self.project)
        if _WRITES_NO_FILE & {*job.words} or _TRIAL.search(" ".join([str(cwd), *job.words])):
            return None
        if not _is_repeatable(job):
            return None
        values = dict(pairwise(job.words))
        if "--crate-name" in values and "--out-dir" in values:
            kind = values.get("--crate-type", "")
            name = f"{values['--crate-name']} ({kind})" if kind else values["--crate-name"]
            suffix = next((word for word in job.words if word.startswith("extra-filename=")), "")
            return replace(job, key=f"{name} {suffix}", name=name)
        if job.output is None and job.source and job.only_compiles:
            default = job.source.stem + (".obj" if job.compiler.endswith("cl.exe") else ".o")
            job = read_command([*arguments, "-o", default], cwd, self.project, self.project)
            job = replace(job, arguments=tuple(arguments))
        if job.output is None:
            return None
        key = self._random.sub("(temporary)", job.output.as_posix())
        name = self._random.sub("", job.source.as_posix() if job.source else key).lstrip("/")
        is_random = key != job.output.as_posix()
        has_random_source = job.source and self._random.match(job.source.as_posix())
        return replace(
            job,
            key=key if is_random else job.key,
            name=name if has_random_source or (is_random and not job.source) else job.name,
        )

    def roots(self, job: JobCommand) -> list[Root]:
        text = " ".join([str(job.cwd), *job.words]).replace(os.sep, "/")
        roots = [Root("source", self.project, takes_outputs=True)]
        roots += [
            Root(f"temporary-{number}", Path(folder), takes_outputs=True, is_arbitrary=True)
            for number, folder in enumerate(dict.fromkeys(self._random.findall(text)))
        ]
        if not any(job.cwd.is_relative_to(root.path) for root in roots):
            roots.append(Root("work", job.cwd, takes_outputs=True))
        return [*roots, Root("scratch", self._scratch, is_arbitrary=True)]

    def pending_jobs(self, keys: list[str]) -> Iterator[JobCommand]:
        return iter(())

    def should_have_asked(self, folder: str) -> bool:
        return False  # The compiler's trials do not ask.

    def close(self) -> None:
        self._jobserver.close()


def found_in(environment: Mapping[str, str], words: Sequence[str]) -> Command:
    """Returns the command in a form that starts the program on the environment's PATH."""
    first, *rest = words
    if sys.platform == "win32":  # It would search our own PATH, and only for an .exe.
        first = shutil.which(first, path=environment["PATH"]) or first
    return [first, *rest]


def _is_repeatable(job: JobCommand) -> bool:
    """Looks for what the launcher cannot see: a stream in a response file, or an edit in place."""
    if any(launcher.names_a_stream(word, str(job.cwd)) for word in {*job.words} - {*job.arguments}):
        return False
    return not job.output or not any(
        word.endswith(job.output.name)
        and before not in _NAMES_THE_OUTPUT
        and Path(os.path.normpath(job.cwd / word)) == job.output
        for before, word in pairwise(job.words)
    )


@contextmanager
def any_command(
    words: Sequence[str], project: Path, *, parallel: bool | None
) -> Iterator[AnyCommand]:
    with (
        scratch_folder() as scratch,
        closing(AnyCommand(words, project, scratch, parallel=parallel)) as driver,
    ):
        yield driver
