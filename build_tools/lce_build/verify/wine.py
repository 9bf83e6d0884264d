"""Runs Windows programs under Wine, apart from the user's own prefix and from other runs."""

import os
import select
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from lce_build.platforms.table import WINE
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import step
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.system.process import Outcome, capture
from lce_build.system.process_tree import ProcessTree
from lce_build.system.scratch import scratch_folder

_FORMAT_VERSION = 1
_SETUP_SECONDS = 300
# Starts the server and its services, says so, and waits. They end with this shell.
_BOOT = '{ "$0" -p && "$1" cmd /c exit; } </dev/null >/dev/null && echo && read -r _'
_OVERRIDES = (
    # Or Wine offers to download the first two, and the third edits the user's desktop menus.
    "mscoree,mshtml,winemenubuilder.exe=",
    # Windows Python brings Microsoft's C library, and NumPy needs functions that Wine's lacks.
    "ucrtbase=native,builtin",
)


@dataclass(frozen=True)
class Wine:
    """A running Wine. `program` starts a Windows program, with `variables` in its environment."""

    program: str
    variables: Mapping[str, str]


def windows_path(path: Path) -> str:
    """How a program under Wine names one of this machine's files."""
    return str(PureWindowsPath("Z:", path.absolute()))


@contextmanager
def wine_session(program: str) -> Iterator[Wine]:
    """Starts a Wine server of its own, and ends it and all its programs with the block.

    Wine has one server for each prefix, so each session gets a prefix. That costs little, since
    it shares the cached prefix's C: drive.
    """
    template = _cached_prefix(program)
    with scratch_folder() as prefix:
        for file in (*template.glob("*.reg"), template / ".update-timestamp"):
            shutil.copy(file, prefix)
        shutil.copytree(template / "dosdevices", prefix / "dosdevices", symlinks=True)
        (prefix / "drive_c").symlink_to(template / "drive_c")
        with _booted(program, prefix) as wine:
            yield wine


def _cached_prefix(program: str) -> Path:
    def create(prefix: Path) -> None:
        with step("Setting up Wine (once)"), _booted(program, prefix) as wine:
            command = [wine.program, "winecfg", "-v", "win10"]
            outcome = capture(command, env=wine.variables, timeout=_SETUP_SECONDS, tied=True)
            if not outcome.succeeded:
                raise _broken(f"winecfg {outcome.ending}")

    version = capture([program, "--version"], timeout=_SETUP_SECONDS).stdout
    # Wine would update a prefix that is older than its own files.
    installed = Path(program).stat().st_ctime_ns
    prefix = cache_folder("wine") / fingerprint(_FORMAT_VERSION, program, version, installed)
    return fill_once(prefix, create, proof=prefix / "system.reg")


@contextmanager
def _booted(program: str, prefix: Path) -> Iterator[Wine]:
    variables = {
        "PATH": os.environ.get("PATH", os.defpath),
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join(_OVERRIDES),
        "HOME": str(prefix),  # Or C: gets links to the user's own folders.
        "TMPDIR": str(prefix),  # Debian's server keeps its socket here.
        "LC_ALL": "C.UTF-8",  # The encoding of file names.
        "DISPLAY": "",  # So that a crash opens no dialog.
        "WAYLAND_DISPLAY": "",
    }
    wine = Wine(_with_fixed_addresses(program, prefix), variables)
    server = _server_of(program)
    command = ["/bin/sh", "-c", _BOOT, server, wine.program]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with ProcessTree(command, tied=True, env=variables, **streams) as session:
        assert session.stdout
        if not select.select([session.stdout], [], [], _SETUP_SECONDS)[0]:
            raise _broken("it ran out of time")
        if not session.stdout.readline():
            raise _broken(f"it {Outcome(session.wait()).ending}")
        try:
            yield wine
        finally:
            for option in ("--kill", "--wait"):  # Unlike a signal, this saves the registry.
                capture([server, option], env=variables, timeout=_SETUP_SECONDS)


def _with_fixed_addresses(program: str, prefix: Path) -> str:
    """Wraps Wine in a script that turns off address randomization, where that is allowed.

    Without its preloader, which Debian omits, Wine fails about one start in 2,000: Linux has put
    the heap where Windows has a fixed page. Docker forbids this remedy.
    """
    setarch = shutil.which("setarch")
    if not setarch or not capture([setarch, "-R", "true"]).succeeded:
        return program
    script = prefix / "wine"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([setarch, "-R", program])} "$@"\n')
    script.chmod(0o755)
    return str(script) if os.access(script, os.X_OK) else program


def _broken(problem: str) -> BuildError:
    return BuildError(
        f"Wine does not start: {problem}. It may lack its 64-bit half. {WINE.how_to_install}"
    )


def _server_of(program: str) -> str:
    folders = [str(Path(program).resolve().parent), os.environ.get("PATH", os.defpath)]
    if server := shutil.which("wineserver", path=os.pathsep.join(folders)):
        return server
    raise BuildError(f"{program} has no wineserver. {WINE.how_to_install}")
