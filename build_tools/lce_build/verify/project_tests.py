"""Prepares a project's own tests, to run against an installed wheel."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.requirements_file import requirements_among
from lce_build.config.wheel_settings import WheelSettings
from lce_build.system.errors import UsageError
from lce_build.system.scratch import scratch_folder

_USUAL_SECONDS = 3600


@dataclass(frozen=True)
class Tests:
    folder: Path
    """The working folder. It is not the project's, whose modules could stand in for the wheel's."""
    command: str
    requires: tuple[str, ...]
    extras: tuple[str, ...]
    environment: str
    """Assignments for a shell."""
    timeout_seconds: float


@contextmanager
def tests_of(settings: WheelSettings, top: Path, package: Path) -> Iterator[Tests]:
    with scratch_folder() as folder:
        command = settings.test_command or ""
        for name in (settings.test_sources or ()) if command else ():
            if not (top / name).exists():
                raise UsageError(f"the project has no {name}. Correct its test_sources.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (top / name).is_dir() else shutil.copy)(top / name, folder / name)
        yield Tests(
            folder,
            with_folders(command, top, package),
            tuple(requirements_among(settings.test_requires or (), top)) if command else (),
            (settings.test_extras or ()) if command else (),
            settings.environment or "",
            settings.test_timeout or _USUAL_SECONDS,
        )


def with_folders(command: str, top: Path, package: Path) -> str:
    """Fills in cibuildwheel's placeholders, quoted for the shell if they need to be."""
    for name, folder in {"{project}": top, "{package}": package}.items():
        text = str(folder)
        quoted = subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)
        command = command.replace(name, quoted)
    return command
