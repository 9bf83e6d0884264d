"""Has a project's own backend build one wheel, through PEP 517, in an environment of its own."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path

from build import BuildBackendException, BuildException, ProjectBuilder

from lce_build.config.toml_file import read_pyproject
from lce_build.system.environments import PIP_OPTIONS, python_of
from lce_build.system.errors import BuildError
from lce_build.system.process import Command, Outcome, capture, echo
from lce_build.toolchains.pypi import pip
from lce_build.verify.project_tests import with_folders
from lce_build.verify.tags import installable_tags
from lce_build.wheels.cross_files import adapt_venv, describe_target
from lce_build.wheels.toolchain import Toolchain

_NEEDS_RUST = re.compile(r"(?i)(maturin|setuptools[-_.]rust)\b")
# What NumPy keeps for other packages to compile and link against.
_NUMPY_BUILD_FILES = re.compile(r"numpy/(_?core/(include|lib)|random/lib)/.*[^/]")


class BackendFailed(BuildError):
    """A failure of the project's build, whose cause is in the wheel's log."""


def build_with_backend(toolchain: Toolchain, top: Path, package: Path) -> Path:
    """Builds and returns the wheel of `package`, a folder within `top`, the copy of the sources."""
    settings, python = toolchain.build.settings, python_of(toolchain.venv)
    environment = _expand(settings.environment or "", toolchain.prepare(), top)
    describe_target(toolchain, top)

    def run(command: Command, cwd: str | None, more: Mapping[str, str] | None = None) -> None:
        subprocess.run(command, cwd=cwd, env={**environment, **(more or {})}, check=True)

    try:
        builder = ProjectBuilder(
            package,
            str(python),
            lambda cmd, cwd=None, extra_environ=None: run(cmd, cwd, extra_environ),
        )
        _check(
            capture(
                [toolchain.host_python.entry, "-I", "-m", "venv", "--without-pip", toolchain.venv]
            ),
            "venv",
        )
        _install(
            toolchain, builder.build_system_requires | ({"pip"} if settings.before_build else set())
        )
        if command := settings.before_build:
            echo(["sh", "-c", command := with_folders(command, top, package)])
            try:
                run(["sh", "-c", command], str(top))
            except subprocess.CalledProcessError as error:
                raise BackendFailed(f"before_build {Outcome(error.returncode).ending}") from None
        options = _config_settings(toolchain, package)
        _install(toolchain, builder.get_requires_for_build("wheel", options))
        _swap_in_numpy(toolchain)
        return Path(builder.build("wheel", toolchain.work / "built", options))
    except BuildBackendException:
        raise BackendFailed("the build backend failed") from None
    except BuildException as error:
        raise BuildError(f"{error}. Correct the project's pyproject.toml.") from None


def _expand(assignments: str, environment: dict[str, str], folder: Path) -> dict[str, str]:
    if not assignments:
        return environment
    script = f"set -ea\n{assignments}\nexec /usr/bin/env -0"
    done = subprocess.run(["sh", "-c", script], env=environment, cwd=folder, stdout=subprocess.PIPE)
    if done.returncode:
        raise BackendFailed("the `environment` setting failed in a shell")
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
    return {name: value for name, _, value in pairs}


def _install(toolchain: Toolchain, requirements: Collection[str]) -> None:
    if rust := next(filter(_NEEDS_RUST.match, requirements), None):
        raise BuildError(f"it needs Rust ({rust}), which these toolchains lack.")
    if requirements:
        program = [sys.executable, "-m", "pip", "--python", str(python_of(toolchain.venv))]
        options = [*PIP_OPTIONS, "--no-compile", "--no-user", "--", *sorted(requirements)]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        outcome = capture([*program, "install", *options], env=environment)
        _check(outcome, f"installing the build requirements ({', '.join(sorted(requirements))})")
    adapt_venv(toolchain)


def _check(outcome: Outcome, what: str) -> None:
    if not outcome.succeeded:
        raise BuildError(f"{what} failed. Check the network, and pip's settings.{outcome.tail}")


def _config_settings(toolchain: Toolchain, package: Path) -> dict[str, str | Sequence[str]]:
    options = dict(toolchain.build.settings.config_settings or {})
    backend = str(read_pyproject(package).get("build-system", {}).get("build-backend"))
    if backend.startswith("mesonpy") and not toolchain.build.is_native:
        cross = f"--cross-file={toolchain.meson_file}"
        options["setup-args"] = (*options.get("setup-args", ()), cross)
    return {key: values[0] if len(values) == 1 else list(values) for key, values in options.items()}


def _swap_in_numpy(toolchain: Toolchain) -> None:
    """Replaces NumPy's headers and libraries with the target's, whose type sizes may differ."""
    build, site = toolchain.build, next(toolchain.venv.glob("lib/python*/site-packages"))
    numpy = next(iter(distributions(name="numpy", path=[str(site)])), None)
    if numpy is None or build.is_native:
        return
    options = [f"--platform={tag}" for tag in installable_tags(build.platform, (2, 39))]
    options += [f"--python-version={build.python.version}", f"--abi={build.python.abi}"]
    with tempfile.TemporaryDirectory() as scratch:
        wanted = f"numpy=={numpy.version}"
        outcome = pip("download", "--no-deps", f"--dest={scratch}", *options, wanted)
        if not outcome.succeeded:
            raise BuildError(
                f"it builds against NumPy {numpy.version}, whose headers differ between targets, "
                f"and pip found no wheel of that for {build.identifier}.{outcome.tail}"
            )
        for folder in ("core/include", "core/lib", "_core/include", "_core/lib", "random/lib"):
            shutil.rmtree(site / "numpy" / folder, ignore_errors=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            names = [name for name in wheel.namelist() if _NUMPY_BUILD_FILES.fullmatch(name)]
            wheel.extractall(site, names)
