"""Puts the launcher before each of Bazel's actions, without changing any action's key.

Bazel starts every local action through one of two helpers in its install base. So it is given an
install base of links, in which those two are scripts.
"""

import os
import shlex
import shutil
import time
from contextlib import suppress
from pathlib import Path

from lce_build.governor import control
from lce_build.governor.actions import WRAPPERS

YEAR_SECONDS = 365 * 24 * 3600

# Bazel would not find these helpers if they were links.
_NO_LINKS = ("build-runfiles", "xcode-locator")
# With -p, Bash takes no functions or start-up files from the action's environment. Dash would drop
# the variables whose names it cannot spell.
_SCRIPT = '#!{bash} -p\nexec {command} "$@"\n'


def hooked_install_base(real: Path, folder: Path, socket: Path) -> Path:
    """Makes in `folder` a stand-in for the install base `real`, whose actions ask at `socket`."""
    (base := folder / real.name).mkdir(parents=True, exist_ok=True)
    for entry in real.glob("*"):
        if entry.name in (*WRAPPERS, *_NO_LINKS):
            asking = [*control.launcher_command(), str(socket)] if entry.name in WRAPPERS else []
            command = shlex.join([*asking, str(entry)])
            bash = shutil.which("bash", path=os.defpath) or shutil.which("bash")
            control.write_script(base / entry.name, _SCRIPT.format(bash=bash, command=command))
            # Bazel calls a file of its own corrupt unless it is dated over nine years ahead.
            os.utime(base / entry.name, (time.time(), time.time() + 10 * YEAR_SECONDS))
        else:
            with suppress(FileExistsError):
                (base / entry.name).symlink_to(entry)
    return base
