"""One wheel's copy of the sources, and the environment in which the project's commands run."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.config.assignments import evaluate
from lce_build.config.placeholders import in_command
from lce_build.config.wheel_settings import CibuildwheelCommand
from lce_build.system.cache import cache_folder
from lce_build.system.confinement import confinement
from lce_build.system.console import say
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.errors import BuildError
from lce_build.system.package_managers import attempted_in, write_refusals
from lce_build.system.process import Outcome, capture
from lce_build.toolchains.pip_settings import PipSettings, without_credentials
from lce_build.wheels import shell_variables
from lce_build.wheels.cross_files import adapt_venv, describe_target
from lce_build.wheels.outside_inputs import observed
from lce_build.wheels.toolchain import Toolchain

_NOT_FOUND = 127
_DENIED = re.compile(r"Permission denied|Invalid cross-device link")


class BackendFailed(BuildError):
    """A failure of the project's build, whose cause is in the wheel's log."""


@dataclass(frozen=True)
class Workspace:
    toolchain: Toolchain
    top: Path
    package: Path
    """The project's folder within `top`."""
    environment: Mapping[str, str] = field(repr=False)
    pip: PipSettings
    prebuilt: set[Path] = field(default_factory=set)
    """The libraries that were among the sources before the backend started."""

    @classmethod
    def prepare(cls, toolchain: Toolchain, top: Path, package: Path) -> "Workspace":
        """Sets up the toolchain and an empty virtual environment, for sources that are in `top`."""
        build, base = toolchain.build, toolchain.prepare()
        describe_target(toolchain, top)
        python, options = toolchain.host_python.entry, ["-I", "-m", "venv", "--without-pip"]
        if not (outcome := capture([python, *options, toolchain.venv])).succeeded:
            raise_if_disk_error(outcome.stderr, toolchain.venv)
            raise BuildError(f"cannot make a virtual environment:{outcome.tail}")
        adapt_venv(toolchain)
        base |= shell_variables.overriding(build.settings.environment_pass or ())
        base["CIBUILDWHEEL_BUILD_IDENTIFIER"] = build.identifier
        assigned = evaluate(build.settings.environment or "", base, top, package)
        environment = base | assigned
        if runtimes := toolchain.tools.variables.get("LD_LIBRARY_PATH"):  # Or no probe could run.
            folders = f"{environment['LD_LIBRARY_PATH']}:{runtimes}".split(":")
            environment["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(filter(None, folders)))
        return cls(toolchain, top, package, environment, PipSettings(assigned, top))

    def run(
        self, key: str, command: str, programs: Sequence[Path] = (), **placeholders: object
    ) -> None:
        """Runs the shell command of a setting, with the folders `programs` at the front of PATH.

        A command that was written for cibuildwheel expects a machine that is thrown away. It gets
        no package manager, and its before-all can change no file outside the build.
        """
        is_borrowed = isinstance(command, CibuildwheelCommand)
        name = f"cibuildwheel's {key.replace('_', '-')}" if is_borrowed else key
        remedy = (
            f"In release.yaml, set `wheels.{key}` to a command that suits this machine, or list "
            f"{key.replace('_', '-')} under `wheels.ignore_cibuildwheel`. Name the packages that "
            "the wheel needs in `wheels.libraries`."
        )
        refusals = self.toolchain.work / "refusals"
        folders = [*programs, *([write_refusals(refusals)] if is_borrowed else [])]
        path = os.pathsep.join([*map(str, folders), self.environment["PATH"]])
        command = in_command(command, project=self.top, package=self.package, **placeholders)
        say(f"$ {without_credentials(command)}")
        is_confined = is_borrowed and key == "before_all"
        with ExitStack() as stack:
            try:
                confine = (
                    stack.enter_context(confinement(*self._writable())) if is_confined else None
                )
            except OSError as error:
                raise BuildError(
                    f"{name} could change this machine, whose kernel cannot confine it (Landlock: "
                    f"{error.strerror}). {remedy}"
                ) from None
            with subprocess.Popen(
                observed(["/bin/sh", "-c", command], self.toolchain),
                cwd=self.top,
                env={**self.environment, "PATH": path},
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE if is_confined else None,
                preexec_fn=confine,
            ) as child:
                denied = [line for line in map(_logged, child.stderr or ()) if _DENIED.search(line)]
        # Even if it went on, since the wheel could then lack an optional library.
        if program := attempted_in(refusals):
            raise BuildError(f"{name} runs {program}, which would change this machine. {remedy}")
        if denied:
            raise BuildError(
                f"{name} may change only the sources and LCE_BUILD_PREFIX ({denied[0]}). {remedy}"
            )
        if is_borrowed and child.returncode == _NOT_FOUND:
            raise BuildError(f"{name} needs a program or script that is not here. {remedy}")
        if child.returncode:
            raise BackendFailed(f"{name} {Outcome(child.returncode).ending}")

    def _writable(self) -> tuple[list[Path], list[Path]]:
        # Compilers keep their caches in these.
        return [self.toolchain.work.parent, cache_folder("tools").parent], [Path("/tmp")]


def _logged(line: bytes) -> str:
    say(text := without_credentials(line.decode(errors="replace").rstrip()))
    return text
