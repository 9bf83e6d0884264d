"""The driver for any command, whose compilers are wrapped through PATH and the usual variables."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from lce_build.build.drivers.cmake import in_english
from lce_build.build.drivers.jobserver import Jobserver
from lce_build.build.drivers.wrappers import wrap, wrap_programs
from lce_build.governor import control
from lce_build.governor.commands import JobCommand, read_command
from lce_build.governor.driver import Root
from lce_build.system.cache import cache_folder
from lce_build.system.files import fingerprint
from lce_build.system.process import Command
from lce_build.system.scratch import scratch_folder

_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CUDACXX", "RUSTC")
_CMAKE_LANGUAGES = ("C", "CXX", "CUDA", "HIP", "Fortran", "OBJC", "OBJCXX")
_PARALLEL_VARIABLES = ("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "NPY_NUM_BUILD_JOBS")
# How CMake, Meson and Autoconf try the compiler out.
_TRIAL = re.compile(r"CMakeTmp|CMakeScratch|CompilerId|meson-private|\bconftest\b")
_WRITES_NO_FILE = {"-", "-E", "-M", "-MM", "--version", "-###", "/dev/null", "/dev/stdout"}
_WRITES_NO_FILE |= {"/E", "/EP", "-EP"}


class AnyCommand:
    sandboxed = False
    hooked = True

    def __init__(self, words: Sequence[str], project: Path, scratch: Path) -> None:
        self.name, self.project = Path(words[0]).name, project
        self.folder = cache_folder("runs") / fingerprint(project)
        self.work_folders = [project, scratch]
        self._words, self._scratch, self.cwd = words, scratch, Path.cwd()
        self._jobserver = Jobserver(scratch / "jobserver")
        self._offered = 1
        inherited = os.environ.get("PATH", os.defpath)
        self._wrappers = wrap_programs(inherited)
        self._search_path = os.pathsep.join([str(self._wrappers), inherited])
        # pip, build and meson-python work in folders with random names.
        parents = map(re.escape, [f"{scratch.as_posix()}/", f"{project.as_posix()}/.mesonpy-"])
        self._random = re.compile(rf"(?:{'|'.join(parents)})[\w.-]+")

    def environment(self, jobs: int) -> dict[str, str]:
        launch = control.launch_command(self.folder / control.FOLDER_NAME)
        environment = in_english()
        for variable in _COMPILER_VARIABLES:
            # One that is given by name is found on the PATH, and CMake's has a launcher.
            value = environment.get(variable, "")
            first, *rest = [value] if shutil.which(value) else value.split() or [""]
            if Path(first).is_absolute() and (program := shutil.which(first)):
                environment[variable] = " ".join([str(wrap(Path(program))), *rest])
        # These too must outlast this run, in CMake's cache.
        for language in _CMAKE_LANGUAGES:
            for name in (f"CMAKE_{language}_{kind}_LAUNCHER" for kind in ("COMPILER", "LINKER")):
                environment[name] = ";".join(filter(None, [*launch, environment.get(name)]))
        return {
            **environment,
            **dict.fromkeys(_PARALLEL_VARIABLES, str(self._offered)),
            **self._jobserver.serve(self._offered, environment.get("MAKEFLAGS", "")),
            "PATH": self._search_path,
            **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(self._scratch)),
            "LCE_BUILD_LAUNCH": launch[-1],
            "LCE_BUILD_WRAPPERS": str(self._wrappers),
        }

    def server(self) -> None:
        return None

    def use_disk_cache(self) -> None:
        return None

    def command(self, offered: int) -> Command:
        self._offered = offered
        first, *rest = self._words
        if sys.platform == "win32":  # It would search our own PATH, and only for an .exe.
            first = shutil.which(first, path=self._search_path) or first
        return [first, *rest]

    def job(self, arguments: list[str], cwd: Path) -> JobCommand | None:
        job = read_command(arguments, cwd, self.project, self.project)
        if _WRITES_NO_FILE & {*job.words} or _TRIAL.search(" ".join([str(cwd), *job.words])):
            return None
        values = dict(pairwise(job.words))
        if "--crate-name" in values and "--out-dir" in values:
            kind = values.get("--crate-type", "")
            name = f"{values['--crate-name']} ({kind})" if kind else values["--crate-name"]
            suffix = next((word for word in job.words if word.startswith("extra-filename=")), "")
            return replace(job, key=f"{name} {suffix}", name=name)
        if job.output is None and job.source and {"-c", "/c"} & {*job.words}:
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
            Root(f"temporary-{number}", Path(folder), takes_outputs=True, is_random=True)
            for number, folder in enumerate(dict.fromkeys(self._random.findall(text)))
        ]
        if not any(job.cwd.is_relative_to(root.path) for root in roots):
            roots.append(Root("work", job.cwd, takes_outputs=True))
        return [*roots, Root("scratch", self._scratch, is_random=True)]

    def pending_jobs(self, keys: list[str]) -> Iterator[JobCommand]:
        return iter(())

    def should_have_asked(self, folder: str) -> bool:
        return False  # The compiler's trials do not ask.

    def close(self) -> None:
        self._jobserver.close()


@contextmanager
def any_command(words: Sequence[str], project: Path) -> Iterator[AnyCommand]:
    with ExitStack() as stack:
        driver = AnyCommand(words, project, stack.enter_context(scratch_folder()))
        stack.callback(driver.close)
        yield driver
