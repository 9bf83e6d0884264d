"""A build that another lce-build has started, and that must not wait for that one to end."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from lce_build.build.drivers.jobserver import COMMANDS_VARIABLE
from lce_build.build.options import BuildOptions
from lce_build.governor import control, launcher
from lce_build.system.console import say
from lce_build.system.errors import BuildError
from lce_build.system.files import LOCK_SUFFIX, beside, exclusive, try_lock
from lce_build.system.process import Command, Outcome, call, echo


def outer_commands() -> int | None:
    """Returns how many commands an enclosing `lce-build run` offers, or None if there is none."""
    commands, socket = os.getenv(COMMANDS_VARIABLE), os.getenv(launcher.GOVERNOR_VARIABLE)
    # A shell or a daemon may have kept the variables of a build that is over.
    return int(commands) if commands and socket and Path(socket).parent.is_dir() else None


def warn_of_outer_governor(options: BuildOptions) -> None:
    say("lce-build: the `lce-build run` that started this build schedules its jobs")
    given = {
        "--memory": options.memory,
        "--history": options.history,
        "--remeasure": options.remeasure,
        "--time-limit": options.time_limit,
        "--checkpoint": options.checkpoint,
    }
    for flag in filter(given.get, given):
        say(f"warning: {flag} has no effect here. Give it to the outer `lce-build run`.")


@contextmanager
def asking_outer_governor(folder: Path) -> Iterator[None]:
    """Locks a build folder, and has its launch script ask the enclosing run's governor."""
    ours = folder / control.FOLDER_NAME
    with exclusive(ours / "build"):
        control.write_launch_script(ours, Path(os.environ[launcher.GOVERNOR_VARIABLE]))
        address = Path(control.launch_command(ours)[-1])
        if sys.platform == "win32":
            shutil.copyfile(os.environ["LCE_BUILD_LAUNCH"], address)
        try:
            yield
        finally:
            if sys.platform == "win32":
                address.unlink()


def run_nested(name: str, command: Command, environment: Mapping[str, str]) -> None:
    """Runs a build tool with no governor or log of its own. Raises BuildError if it fails."""
    echo(command)
    if code := call(command, env=environment):
        raise BuildError(f"{name} {Outcome(code).ending}. Its output is above.")


def is_held_by_an_ancestor(folder: Path) -> bool:
    """Whether a process above this one builds in `folder`, so that its lock will never be free."""
    lock = beside(folder / control.FOLDER_NAME / "build", LOCK_SUFFIX)
    if not lock.exists():
        return False
    if free := try_lock(lock):
        free.close()
        return False
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if any(Path(file.path) == lock.resolve() for file in ancestor.open_files()):
                return True
    return False
