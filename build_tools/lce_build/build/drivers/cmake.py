"""The governor's driver for any CMake project."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from lce_build.build.failures import run_logged
from lce_build.governor import control
from lce_build.governor.commands import JobCommand, read_command
from lce_build.governor.driver import Root
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import Command, capture

_OLDEST = (3, 24)  # The first with CMAKE_PROJECT_TOP_LEVEL_INCLUDES.
_LOCALE_CATEGORIES = ("LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")
_CHOOSES_GENERATOR = ("-G", "--preset", "-DCMAKE_GENERATOR")


@dataclass(frozen=True)
class CMakeBuild:
    cmake: Path
    project: Path
    folder: Path
    targets: Sequence[str] = ()
    configuration: str | None = None
    keeps_going: bool = False
    is_verbose: bool = False
    tool_arguments: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """For the environment of the build."""

    name = "CMake"
    sandboxed = False
    server = None

    @property
    def cwd(self) -> Path:
        return Path.cwd()

    @property
    def work_folders(self) -> list[Path]:
        return [self.folder]

    @property
    def hooked(self) -> bool:
        has_run = (self.folder / control.FOLDER_NAME / "hooked").exists()
        return has_run and control.FOLDER_NAME in self._cached("CMAKE_PROJECT_TOP_LEVEL_INCLUDES")

    def environment(self, jobs: int) -> dict[str, str]:
        # Nested builds, as ExternalProject makes, take their job count from here.
        return {**in_english(), **self.variables, "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs)}

    def configure(self, arguments: Sequence[str]) -> None:
        hooks = self.folder / control.FOLDER_NAME
        for name in ("add_hook.cmake", "hook.cmake"):
            # Rewriting an unchanged one would have every later `cmake --build` configure again.
            control.write_if_changed(hooks / name, Path(__file__).with_name(name).read_bytes())
        if self.configuration:  # A generator with one configuration is told it now.
            arguments = [
                "--no-warn-unused-cli",
                f"-DCMAKE_BUILD_TYPE={self.configuration}",
                *arguments,
            ]
        options = [*self._generator(arguments), *arguments, "-C", str(hooks / "add_hook.cmake")]
        command: Command = [self.cmake, "-S", self.project, "-B", self.folder, *options]
        (hooks / "hooked").unlink(missing_ok=True)
        # On a change of compiler, CMake empties its cache and so loses the hook for one run.
        for _ in range(2):
            if not self.hooked:
                run_logged(self.name, command, in_english(), hooks / "configure.log")
        if not self._cached("CMAKE_GENERATOR"):
            raise BuildError(f"cmake exited 0, but configured nothing in {self.folder}.")

    def use_disk_cache(self) -> None:
        return None

    def command(self, offered: int) -> Command:
        generator, verbose = self._cached("CMAKE_GENERATOR"), ["-v"] if self.is_verbose else []
        keep_going = ["-k0"] if "Ninja" in generator else ["-k"] if "Make" in generator else []
        native = [*(keep_going if self.keeps_going else []), *self.tool_arguments]
        if generator == "Ninja":  # `cmake --build` would only idle beside it.
            ninja = self._cached("CMAKE_MAKE_PROGRAM")
            return [ninja, "-C", self.folder, "-j", str(offered), *verbose, *native, *self.targets]
        return [*self._build(), "-j", str(offered), *verbose, *(["--", *native] if native else [])]

    def job(self, arguments: list[str], cwd: Path) -> JobCommand:
        return read_command(arguments, cwd, self.folder, self.project)

    def roots(self, job: JobCommand) -> list[Root]:
        return [Root("build", self.folder, takes_outputs=True), Root("source", self.project)]

    def pending_jobs(self, keys: list[str]) -> Iterator[JobCommand]:
        is_ninja = "Ninja" in self._cached("CMAKE_GENERATOR")
        # Ninja's dry run stops at a glob check. Make's fails at the first missing library.
        listing = ["-t", "commands"] if is_ninja else ["-n", "-k"]
        commands = capture([*self._build(), "--", *listing], env=in_english()).stdout
        names = {Path(key).name for key in keys}
        for line in commands.splitlines():
            if any(name in line for name in names):
                yield from (job for job in self._jobs_in(line) if job.key in keys and job.is_due())

    def should_have_asked(self, folder: str) -> bool:
        return True

    def _build(self) -> Command:
        targets = ["--target", *self.targets] if self.targets else []
        configuration = ["--config", self.configuration] if self.configuration else []
        return [self.cmake, "--build", self.folder, *configuration, *targets]

    def _jobs_in(self, shell_line: str) -> Iterator[JobCommand]:
        cwd = self.folder
        for part in shell_line.split(" && "):
            with suppress(ValueError):
                match shlex.split(part):
                    case ["cd", folder]:
                        cwd = Path(folder)
                    case words:
                        yield self.job(words, cwd)

    def _generator(self, arguments: Sequence[str]) -> list[str]:
        """Returns the -G option. The default is Ninja, which offers many targets' jobs at once."""
        if any(argument.startswith(_CHOOSES_GENERATOR) for argument in arguments):
            return []
        earlier = self._cached("CMAKE_GENERATOR") or os.environ.get("CMAKE_GENERATOR")
        return ["-G", earlier or "Ninja"] if earlier or shutil.which("ninja") else []

    def _cached(self, variable: str) -> str:
        cache = self.folder / "CMakeCache.txt"
        text = cache.read_text(encoding="utf-8", errors="replace") if cache.is_file() else ""
        match = re.search(rf"^{variable}:\w+=(.*)$", text, re.MULTILINE)
        return match[1] if match else ""


def in_english() -> dict[str, str]:
    """Returns the environment with English messages. LC_ALL=C would break accented names."""
    environment = {**os.environ, "LC_MESSAGES": "C", "LANGUAGE": "C"}
    if chosen := environment.pop("LC_ALL", None):
        environment |= dict.fromkeys(["LANG", "LC_CTYPE"], chosen)
        for name in _LOCALE_CATEGORIES:  # LC_ALL had overridden these.
            environment.pop(name, None)
    else:  # In the C locale Python sets this for itself, which changes what `sed` and `wc` do.
        environment.pop("LC_CTYPE", None)
        if given := psutil.Process().environ().get("LC_CTYPE"):
            environment["LC_CTYPE"] = given
    return environment


def cmake_project_name(source: Path) -> str:
    """Reads the project's name from the top CMakeLists.txt, without configuring."""
    text = (source / "CMakeLists.txt").read_text(encoding="utf-8-sig", errors="replace")
    named = re.search(r'(?im)^\s*project\s*\(\s*("[^"]*"|[^\s)]+)', re.sub(r"#.*", "", text))
    return named[1].strip('"') if named else "Project"


def cmake_on_path() -> Path:
    remedy = "Install a current one, for example with `pip install cmake ninja`."
    cmake = shutil.which("cmake")
    if cmake is None:
        raise UsageError(f"cmake is not on the PATH. {remedy}")
    version = re.search(r"(\d+)\.(\d+)", capture([cmake, "--version"], timeout=60).stdout)
    if not version or (int(version[1]), int(version[2])) < _OLDEST:
        raise UsageError(f"{cmake} is broken or older than 3.24. {remedy}")
    return Path(cmake)
