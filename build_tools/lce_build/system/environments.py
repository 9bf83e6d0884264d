"""Python environments made from hashed requirements, with nothing but the standard library."""

import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path

from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import step
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.system.process import Command, capture

PIP_OPTIONS = ("--disable-pip-version-check", "--no-input")
# Not `python FOLDER/pip`: on Windows, a program named pip refuses to install pip.
_RUN_PIP = (
    "import runpy, sys; sys.path[0] = sys.argv.pop(1); "
    "runpy.run_module('pip', run_name='__main__', alter_sys=True)"
)


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def create_empty(environment: Path) -> Path:
    """Makes a virtual environment that holds no package, and returns its interpreter."""
    # It would link to the path that this Python was started by, which may be a short-lived link.
    command = [os.path.realpath(sys.executable), "-Im", "venv", "--without-pip", str(environment)]
    if not (outcome := capture(command)).succeeded:
        raise_if_disk_error(outcome.stderr, environment)
        raise BuildError(f"{sys.executable} cannot make a virtual environment:{outcome.tail}")
    return python_of(environment)


def pinned_python(requirements: Path) -> Path:
    """The interpreter of a cached environment that holds exactly `requirements`."""
    key = fingerprint(requirements.read_text(encoding="utf-8-sig"), sys.base_prefix, sys.version)
    environment = cache_folder("environments") / f"{requirements.stem}-{key}"

    def install(folder: Path) -> None:
        with (
            step(f"Installing the Python packages of {requirements.name}") as progress,
            tempfile.TemporaryDirectory() as scratch,
        ):
            progress.detail = "pip is downloading and installing"
            pip = _borrow_pip(create_empty(folder), Path(scratch))
            options = ["--require-hashes", "--no-deps", "--no-compile", "--ignore-installed"]
            # PIP_USER is common where the system's Python is locked, and fails in an environment.
            outcome = capture(
                [*pip, "install", *PIP_OPTIONS, "--no-user", *options, "-r", requirements]
            )
        if not outcome.succeeded:
            raise_if_disk_error(outcome.stderr)
            raise BuildError(
                f"pip could not install {requirements}:{outcome.tail}\n"
                "Check the network and pip's index settings, then run the command again."
            )

    return python_of(fill_once(environment, install, proof=python_of(environment)))


def _borrow_pip(python: Path, scratch: Path) -> Command:
    """A command that runs some pip under `python`, whose environment has none yet."""
    return [python, "-c", _RUN_PIP, _find_pip(scratch)]


def _find_pip(scratch: Path) -> Path:
    """A wheel or folder that holds pip, and nothing else."""
    if (ensurepip := importlib.util.find_spec("ensurepip")) and ensurepip.origin:
        for wheel in Path(ensurepip.origin).parent.glob("_bundled/pip-*.whl"):
            return wheel
    if (pip := importlib.util.find_spec("pip")) and pip.origin:
        # A copy, so that the packages installed beside it stay out of sight.
        shutil.copytree(Path(pip.origin).parent, scratch / "pip")
        return scratch
    if wheel_path := _distribution_pip_wheel(scratch):
        return wheel_path
    raise BuildError(
        f"{sys.executable} has neither pip nor ensurepip, and no copy could be fetched. Install "
        "one of them (on Debian and Ubuntu: apt-get install python3-venv), then try again."
    )


def _distribution_pip_wheel(scratch: Path) -> Path | None:
    """Finds pip's wheel on Debian or Ubuntu, or unpacks it from their package without root."""
    pattern = "usr/share/python-wheels/pip-*.whl"
    if installed := next(Path("/").glob(pattern), None):
        return installed
    if shutil.which("apt-get"):
        # With lists of its own, since a fresh system's are missing or stale.
        (scratch / "partial").mkdir()
        apt = ["apt-get", f"-oDir::State::Lists={scratch}", f"-oDir::Cache={scratch}"]
        capture([*apt, "update"])
        capture([*apt, "download", "python3-pip-whl"], cwd=scratch)
        for package in scratch.glob("*.deb"):
            capture(["dpkg-deb", "--extract", package, scratch])
    return next(scratch.glob(pattern), None)
