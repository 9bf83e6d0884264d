"""Installs a build's requirements, and keeps their wheels in the cache for use offline."""

import json
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Collection
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from lce_build.system.cache import cache_entry, cache_folder, fill_once
from lce_build.system.console import say
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.environments import PIP_OPTIONS, python_of
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, write_atomically
from lce_build.system.process import Outcome, capture
from lce_build.toolchains.pip_settings import path_of_url, without_credentials
from lce_build.verify.tags import installable_tags
from lce_build.wheels.outside_inputs import note_inputs
from lce_build.wheels.workspace import Workspace

_NEEDS_RUST = re.compile(r"(?i)(maturin|setuptools[-_.]rust)\b")
_UNREACHABLE = re.compile(
    rb"Could not fetch URL \S+ (connection error|timed out)|connection broken"
)
# What NumPy keeps for other packages to compile and link against.
_NUMPY_BUILD_FILES = re.compile(r"numpy/(_?core/(include|lib)|random/lib)/.*[^/]")


def install_requirements(workspace: Workspace, requirements: Collection[str]) -> None:
    """Installs what pip resolves today. If an index is out of reach, it resolves from the cache."""
    if rust := next(filter(_NEEDS_RUST.match, requirements), None):
        raise BuildError(f"it needs Rust ({rust}), which these toolchains lack.")
    if not requirements:
        return
    key = fingerprint(workspace.toolchain.build.python.abi, *workspace.pip.sources)
    (kept := cache_entry("dependencies", f"build-{key}")).mkdir(exist_ok=True)
    install = ["install", "--no-compile", "--no-user", "--", *sorted(requirements)]
    offline = ["--no-index", f"--find-links={kept}"]
    with tempfile.TemporaryDirectory() as scratch:
        log, report = Path(scratch, "log"), Path(scratch, "report.json")
        outcome = _pip(workspace, *install, options=[f"--log={log}", f"--report={report}"])
        installed = json.loads(report.read_bytes())["install"] if outcome.succeeded else []
        is_cut_off = log.exists() and _UNREACHABLE.search(log.read_bytes())
    files = filter(None, (path_of_url(item["download_info"]["url"]) for item in installed))
    note_inputs([*workspace.pip.local_paths, *files], workspace.toolchain)
    trial = [*offline, "--dry-run", "--ignore-installed"]
    if not is_cut_off:
        _keep(workspace, installed, kept)
    elif _pip(workspace, *install, options=trial).succeeded:
        say("warning: pip cannot reach an index, so the requirements come from the cache.")
        # pip has gone on to its other indexes, where a name may belong to another package.
        if names := [item["metadata"]["name"] for item in installed]:
            _pip(workspace, "uninstall", "--yes", *names)
        outcome = _pip(workspace, *install, options=offline)
    else:
        say("warning: pip cannot reach an index, and the cache lacks some requirements.")
    if not outcome.succeeded:
        raise BuildError(
            without_credentials(
                f"installing the build requirements ({', '.join(sorted(requirements))}) failed. "
                f"Check the network, and pip's settings.{outcome.tail}"
            )
        )


def _keep(workspace: Workspace, installed: list[Any], kept: Path) -> None:
    """Adds the wheels of what pip has just installed to `kept`, unless they are there."""
    pins = [
        f"{name}=={version}"
        for item in installed
        for name, version in [(item["metadata"]["name"], item["metadata"]["version"])]
        if not item["is_direct"] and not _is_kept(name, version, kept)
    ]
    if pins:
        with tempfile.TemporaryDirectory() as scratch:
            outcome = _pip(workspace, "wheel", "--no-deps", f"--wheel-dir={scratch}", *pins)
            if not outcome.succeeded:
                say(f"warning: cannot keep {', '.join(pins)} for use offline.")
            for wheel in Path(scratch).glob("*.whl"):
                write_atomically(kept / wheel.name, wheel.read_bytes())


def _is_kept(name: str, version: str, kept: Path) -> bool:
    start = f"{re.sub(r'[-_.]+', '_', name)}-{version}-".lower()
    return any(file.name.lower().startswith(start) for file in kept.iterdir())


def _pip(workspace: Workspace, command: str, *words: str, options: Collection[str] = ()) -> Outcome:
    variables = workspace.pip.environment()
    variables.pop("PYTHONPATH", None)
    # pip applies these only to the build environments that it makes itself.
    constraints = variables.get("PIP_BUILD_CONSTRAINT", "").split()
    options = [*PIP_OPTIONS, *options, *(f"--constraint={file}" for file in constraints)]
    program = [sys.executable, "-m", "pip"]
    python = f"--python={python_of(workspace.toolchain.venv)}"
    outcome = capture([*program, python, command, *options, *words], env=variables)
    if not outcome.succeeded:
        raise_if_disk_error(outcome.stderr)
    return outcome


def swap_in_numpy(workspace: Workspace) -> None:
    """Replaces NumPy's headers and libraries with the target's, whose type sizes may differ."""
    build = workspace.toolchain.build
    site = next(workspace.toolchain.venv.glob("lib/python*/site-packages"))
    numpy = next(iter(distributions(name="numpy", path=[str(site)])), None)
    if numpy is None or build.is_native:
        return
    options = [f"--platform={tag}" for tag in installable_tags(build.platform, (2, 39))]
    options += [f"--python-version={build.python.version}", f"--abi={build.python.abi}"]
    options += ["--no-deps", "--only-binary=:all:", f"numpy=={numpy.version}"]

    def download(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            outcome = _pip(workspace, "download", f"--dest={scratch}", *options)
            if not outcome.succeeded:
                raise BuildError(
                    f"it builds against NumPy {numpy.version}, whose headers differ between "
                    f"targets, and pip found no wheel of that for {build.identifier}."
                    f"{without_credentials(outcome.tail)}"
                )
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                names = [name for name in wheel.namelist() if _NUMPY_BUILD_FILES.fullmatch(name)]
                wheel.extractall(folder, names)

    name = f"numpy-{fingerprint(*options, *workspace.pip.sources)}"
    files = fill_once(cache_folder("dependencies") / name, download)
    for folder in ("core/include", "core/lib", "_core/include", "_core/lib", "random/lib"):
        shutil.rmtree(site / "numpy" / folder, ignore_errors=True)
    shutil.copytree(files / "numpy", site / "numpy", dirs_exist_ok=True)
