"""Prepares a project's own tests, to run against an installed wheel."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.config.assignments import evaluate
from lce_build.config.placeholders import in_command, with_values
from lce_build.config.requirements_file import pip_variables_among, requirements_among
from lce_build.config.wheel_settings import CibuildwheelCommand, WheelSettings
from lce_build.system.errors import UsageError
from lce_build.system.package_managers import PACKAGE_MANAGERS, write_refusals
from lce_build.system.scratch import scratch_folder
from lce_build.toolchains.pip_settings import PipSettings

_USUAL_SECONDS = 3600
_PIP_INSTALL = re.compile(
    r"""(?:python3? -m |uv )?pip3? install ((?:"[^"$`]*"|'[^']*'|[^"'$`;|&<>\n])+)"""
)


@dataclass(frozen=True)
class Tests:
    settings: WheelSettings = field(repr=False)
    top: Path
    package: Path
    folder: Path
    """The working folder. It is not the project's, whose modules could stand in for the wheel's."""
    requires: tuple[str, ...]
    refusals: tuple[Path, ...]
    """Folders of programs that stand in front of this machine's package managers."""

    @property
    def command(self) -> str:
        return self.settings.test_command or ""

    @property
    def extras(self) -> tuple[str, ...]:
        return (self.settings.test_extras or ()) if self.command else ()

    @property
    def timeout_seconds(self) -> float:
        return self.settings.test_timeout or _USUAL_SECONDS

    def steps(self, wheel: Path) -> list[tuple[str, Path]]:
        """Lists the commands for this system's shell, each with the folder to run it in."""
        values = {"project": self.top, "package": self.package, "wheel": wheel}
        steps = [(_split_before_test(self.settings)[1], self.top), (self.command, self.folder)]
        return [(in_command(command, **values), folder) for command, folder in steps if command]

    def variables(self, base: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that the settings add to those of the tests' Python, `base`."""
        settings = self.settings
        passed = {
            name: os.environ[name] for name in settings.environment_pass or () if name in os.environ
        }
        assignments = f"{settings.environment or ''}\n{settings.test_environment or ''}"
        known = {**os.environ, **base}
        return passed | evaluate(assignments, known, self.top, self.package, strict=False)

    def pip_settings(self) -> PipSettings:
        """Returns what pip needs to install the wheel's dependencies and the tests'."""
        assigned = self.variables({})
        for name, text in pip_variables_among(_pip_arguments(self.settings)).items():
            earlier = (
                "" if name == "PIP_INDEX_URL" else assigned.get(name, os.environ.get(name, ""))
            )
            assigned[name] = (
                f"{earlier} {with_values(text, project='.', package=self.package)}".strip()
            )
        return PipSettings(assigned, self.top)


@contextmanager
def tests_of(settings: WheelSettings, top: Path, package: Path) -> Iterator[Tests]:
    with scratch_folder() as scratch:
        (folder := scratch / "tests").mkdir()
        for name in (settings.test_sources or ()) if settings.test_command else ():
            if not (top / name).exists():
                raise UsageError(f"the project has no {name}. Correct its test_sources.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (top / name).is_dir() else shutil.copy)(top / name, folder / name)
        commands = (settings.before_test, settings.test_command)
        is_borrowed = any(isinstance(command, CibuildwheelCommand) for command in commands)
        # The tests' Python has no pip, so that name would lead to the user's own.
        programs = (*PACKAGE_MANAGERS, "pip", "pip3")
        refusals = (write_refusals(scratch / "refusals", programs),) if is_borrowed else ()
        requires = tuple(requirements_among(_pip_arguments(settings), top))
        yield Tests(settings, top, package, folder, requires, refusals)


def _pip_arguments(settings: WheelSettings) -> list[str]:
    words = [*_split_before_test(settings)[0], *(settings.test_requires or ())]
    return words if settings.test_command else []


def _split_before_test(settings: WheelSettings) -> tuple[list[str], str]:
    """Returns the arguments of its `pip install` steps, and its other steps.

    The target's Python may run in an emulator, so this machine's pip installs for it.
    """
    arguments, others = list[str](), list[str]()
    for step in (settings.before_test or "").split("&&"):
        if install := _PIP_INSTALL.fullmatch(step.strip()):
            arguments += shlex.split(install[1])
        else:
            others.append(step)
    return arguments, "&&".join(others).strip()
