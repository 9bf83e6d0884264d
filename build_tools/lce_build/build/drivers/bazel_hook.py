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


def memory_options(budget: int) -> list[str]:
    """Returns the startup options that have Bazel's JVM take the budget for the machine's size."""
    flags = [f"-XX:MaxRAM={budget}", "-XX:MaxRAMPercentage=40"]
    if budget < 1792 << 20:  # Then a JVM would choose its most frugal collector and compiler.
        flags.append("-XX:+NeverActAsServerClassMachine")
    return [f"--host_jvm_args={flag}" for flag in ("-XX:+IgnoreUnrecognizedVMOptions", *flags)]


def resource_options(offered: int, *, is_before_7_1: bool = False) -> list[str]:
    """Returns the options that have Bazel offer that many actions, whatever it thinks they need."""
    resources = {"cpu": offered, "ram" if is_before_7_1 else "memory": 2**30}
    option = "--local_{}_resources={}" if is_before_7_1 else "--local_resources={}={}"
    return [f"--jobs={offered}", *(option.format(*each) for each in resources.items())]


def disk_cache_options(folder: Path) -> list[str]:
    return [
        f"--disk_cache={folder}",
        # With every output in the output base, no later build misses what leaves the cache.
        "--remote_download_outputs=all",
        # An input that is saved while its action runs must not file the result under the old key.
        "--experimental_guard_against_concurrent_changes",
    ]
