"""Sets up the machine that each job gets: this one, this one under qemu, or Wine."""

import shlex
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from lce_build.config.tool_lock import Lock
from lce_build.governor.control import write_script
from lce_build.platforms.pythons import PYTHONS
from lce_build.platforms.table import PLATFORMS, QEMU, WINE
from lce_build.rehearsal import bridging
from lce_build.rehearsal.bridging import ARM, WINDOWS
from lce_build.rehearsal.servers import mirror_of
from lce_build.system.cache import cache_folder, hold
from lce_build.system.errors import UsageError
from lce_build.system.files import exclusive
from lce_build.system.process import capture
from lce_build.system.scratch import scratch_folder
from lce_build.toolchains.conda import MIRROR_VARIABLE
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.pythons import runnable_python
from lce_build.verify.wine import windows_path, wine_session
from lce_build.verify.wine_dlls import add_missing_dlls

LINUX = "linux-x86_64"

_EMULATORS = {ARM: QEMU[ARM], WINDOWS: WINE}
_AT_ONCE = 2
_SHARED_CACHES = ("ccache", "dependencies", "environments", "objects", "tools", "wine")
_SUDO = """\
#!/bin/sh
# A rehearsal installs nothing on this machine.
[ "$1" = apt-get ] || { echo "A rehearsal does not run this as root: $*" >&2; exit 1; }
echo "Not run, as this machine's packages stand in for it: $*"
"""
# Under Wine, Python does not start unless its streams are pipes.
_WINDOWS_PYTHON = """\
#!/usr/bin/env bash
set -o pipefail
{{ : | {command} "$@" 2>&1 >&3 3>&- | cat >&2; }} 3>&1 | cat
"""


def system_of(label: str) -> str | None:
    """Returns the platform of the GitHub runner with this label, or None if it has no stand-in."""
    is_arm = "-arm" in label
    if label.startswith("windows"):
        return None if is_arm else WINDOWS
    return None if label.startswith("macos") else ARM if is_arm else LINUX


@dataclass
class Runner:
    system: str
    home: Path
    description: str = "natively"
    variables: dict[str, str] = field(default_factory=dict)
    """For every step of the job."""

    @property
    def programs(self) -> Path:
        return self.home / "bin"


class Runners:
    """Starts each job's runner, with an empty home. Unless `cold`, Linux jobs share our tools."""

    def __init__(self, lock: Lock, systems: Iterable[str], *, cold: bool) -> None:
        self._emulators = {
            system: _find_emulator(system) for system in systems if system in _EMULATORS
        }
        self._lock, self._cold = lock, cold
        self._free = threading.Semaphore(1 if cold else _AT_ONCE)

    @contextmanager
    def start(self, system: str, workspace: str) -> Iterator[Runner]:
        """Waits until the machine has room for another job, and yields a runner for it."""
        with self._free, self._home() as home, ExitStack() as stack:
            stack.callback(end_processes, workspace)
            runner = Runner(system, home, variables={"HOME": str(home)})
            write_script(runner.programs / "sudo", _SUDO)
            if system == WINDOWS:
                self._start_wine(runner, stack)
            else:
                self._start_linux(runner)
            yield runner

    @contextmanager
    def _home(self) -> Iterator[Path]:
        folder = cache_folder("rehearsal")
        with scratch_folder(folder) as scratch:
            if not self._cold:
                yield scratch
                return
            # What a cache restores works only at the path where it was saved.
            with exclusive(home := folder / "home"):
                with suppress(FileNotFoundError):
                    home.rename(Path(scratch, "abandoned"))
                home.mkdir()
                try:
                    yield home
                finally:
                    home.rename(Path(scratch, "used"))

    def _python_for(self, runner: Runner) -> Installed:
        tool = runnable_python(self._lock, PYTHONS["3.11"], PLATFORMS[runner.system])
        assert tool
        return provision(tool, runner.system)

    def _start_linux(self, runner: Runner) -> None:
        python = runner.programs / "python"
        if runner.system == ARM:
            emulator = bridging.arm_emulator(self._lock, self._emulators[ARM])
            entry = self._python_for(runner).entry
            write_script(python, f'#!/bin/sh\nexec {shlex.join([*emulator, str(entry)])} "$@"\n')
            runner.description = "under qemu"
        else:
            python.symlink_to(Path(sys.executable).resolve())
        if not self._cold:
            # Not where the workflow's caches are restored, which must never reach the user's own.
            lent = runner.home / "lent"
            lent.mkdir()
            for name in _SHARED_CACHES:
                (lent / name).symlink_to(cache_folder(name))
            runner.variables["LCE_BUILD_CACHE"] = str(lent)

    def _start_wine(self, runner: Runner, stack: ExitStack) -> None:
        """Sets up a Windows runner under Wine, with a copy of zig that Wine can run."""
        python = self._python_for(runner)
        name, zig = bridging.windows_zig(self._lock)
        tools = runner.home / "AppData/Local/lce-build/tools"
        tools.mkdir(parents=True)
        (tools / name).symlink_to(zig)
        # Wine cannot download conda's packages, so it borrows the Pythons that were built for.
        for root in filter(Path.is_dir, cache_folder("tools").glob(f"cp3*-{WINDOWS}-*")):
            hold(root)
            (tools / root.name).symlink_to(root)
        wine = stack.enter_context(wine_session(self._emulators[WINDOWS]))
        # A drive gives every job's tools the same path, so zig's runtimes are compiled only once.
        Path(wine.variables["WINEPREFIX"], "dosdevices/d:").symlink_to(runner.home)
        add_missing_dlls(wine.variables, self._lock)
        search_path = map(windows_path, [python.root, bridging.windows_git(self._lock)])
        variables: Mapping[str, str] = {
            **wine.variables,
            "WINEPATH": ";".join(search_path),
            "LCE_BUILD_CACHE": r"D:\AppData\Local\lce-build",
            MIRROR_VARIABLE: stack.enter_context(mirror_of(bridging.conda_packages(self._lock))),
            "PIP_NO_CACHE_DIR": "1",  # It would be on C:, which all jobs share.
        }
        settings = (f"{name}={value}" for name, value in variables.items())
        command = shlex.join(["env", *settings, wine.program, str(python.entry)])
        write_script(runner.programs / "python", _WINDOWS_PYTHON.format(command=command))
        runner.description = "under Wine"


def python_version(runner: Runner) -> str:
    return capture([runner.programs / "python", "--version"]).stdout.strip().removeprefix("Python ")


def end_processes(workspace: str) -> None:
    """Ends what a job left running, such as Bazel's server, as found by its GITHUB_WORKSPACE."""
    act = {process.pid for process in psutil.Process().children()}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_ours = process.environ().get("GITHUB_WORKSPACE") == workspace
            if is_ours and process.ppid() not in act:  # Not the step that asks for this.
                process.kill()


def _find_emulator(system: str) -> str:
    emulator = _EMULATORS[system]
    if program := emulator.find():
        return program
    raise UsageError(
        f"the jobs for {system} need an emulator. {emulator.how_to_install} Or name the other "
        "targets with --target."
    )
