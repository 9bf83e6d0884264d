"""Fills a Bazel repository with a target's Python headers: `PROGRAM WORKSPACE PINS TARGET PYTHON`.

PYTHON is a version such as 3.13t, or one such as 3.11-abi3 for the stable ABI.
"""

import shlex
import sys
from pathlib import Path

from lce_build.config.tool_lock import Lock, lock_with_defaults
from lce_build.platforms.pythons import PYTHONS
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.errors import UsageError, exit_code_of, suggest
from lce_build.system.files import fingerprint, sha256_of
from lce_build.system.process import module_command
from lce_build.toolchains.pythons import copy_headers

STABLE_ABI = "-abi3"

_BUILD_FILE = """\
load("@lce_toolchains//:python.bzl", "python_targets")

python_targets(system = {!r}, library = {!r}, defines = {!r})
"""


def python_command(workspace: Path, lock: Lock) -> str:
    """Returns the shell command that, given a target and a Python, fills the current folder."""
    pins = [tool for tool in lock.tools if tool.name.startswith("cp3")]
    module, key = "lce_build.toolchains.python_repository", sha256_of(Path(__file__))
    return shlex.join([*module_command(module), str(workspace), fingerprint(pins, key)])


def _fill_repository(workspace: Path, target: Platform, request: str, folder: Path) -> None:
    if (python := PYTHONS.get(name := request.removesuffix(STABLE_ABI))) is None:
        raise UsageError(f"LCE_PYTHON names the unknown Python {name}. {suggest(name, PYTHONS)}")
    copy_headers(lock_with_defaults(workspace), python, target, folder)
    is_stable = request.endswith(STABLE_ABI)
    defines = [f"Py_LIMITED_API=0x03{python.minor:02X}0000"] if is_stable else []
    if target.system == "windows":  # Its pyconfig.h leaves these to MSVC and to setuptools.
        defines += ["MS_WIN64=", *(["Py_GIL_DISABLED=1"] if python.is_free_threaded else [])]
    library = "python3" if is_stable else python.abi.replace("cp", "python")
    (folder / "BUILD.bazel").write_text(_BUILD_FILE.format(target.system, library, defines))


if __name__ == "__main__":
    project, _, platform, version = sys.argv[1:]
    request = (Path(project), PLATFORMS[platform], version, Path())
    sys.exit(exit_code_of(lambda: _fill_repository(*request)))
