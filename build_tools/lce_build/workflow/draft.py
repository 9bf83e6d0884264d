"""Looks at a Python project, and drafts its release.yaml."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from email.message import Message
from pathlib import Path
from subprocess import CalledProcessError

from build import BuildBackendException, BuildException
from build.util import project_wheel_metadata
from pyproject_hooks import quiet_subprocess_runner

from lce_build.config.cibuildwheel import Cibuildwheel
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.pythons import DEFAULT_PYTHONS
from lce_build.platforms.table import BUILDABLE, PLATFORMS
from lce_build.system.console import step
from lce_build.system.errors import BuildError, UsageError
from lce_build.wheels.matrix import WheelBuild, choose_builds, read_pyproject
from lce_build.wheels.sources import open_source

_BUILDER = "ubuntu-24.04"
_VERIFIERS = {
    "linux-aarch64": "ubuntu-24.04-arm",
    "windows-x86_64": "windows-2022",
    "macos-arm64": "macos-15",
    "macos-x86_64": "macos-15-intel",
}
# Few packages have wheels for it, so most projects could not be built or tested there.
_LEFT_OUT = "linux-armv7"
_DRAFT = """\
# What this project releases. `lce-build init` makes the workflow from it.
version: 1

project:
  name: {name}

wheels:
  targets: [{targets}]
  python: [{pythons}]
{tests}
publish:
  assets: ["*.whl"]
  # The release stops unless each of these can install one of the wheels.
  wheels_for:
{wheels_for}
  sdists: [.]
  index: pypi

workflow:
  builder: {builder}
{verifiers}\
  # If a target could outlast a job's six hours, build it in stages:
  # staged: {{target: {first}, runner: {builder}, time_limit: 5h30m}}
"""
_TESTS = """\
  # Every extension module is imported. To run your own tests too:
  # test_requires: [pytest]
  # test_command: pytest {project}/tests
"""


def backend_metadata(root: Path) -> Message:
    """From a copy, since a backend leaves files behind."""
    with (
        step("Asking the build backend about the project"),
        tempfile.TemporaryDirectory() as scratch,
    ):
        copy = open_source(root, Path(scratch), ()).copy_to(Path(scratch, "source"))
        try:
            found = project_wheel_metadata(copy, runner=quiet_subprocess_runner)
        except (BuildException, BuildBackendException, CalledProcessError) as error:
            raise BuildError(
                f"the backend gave no metadata ({error}). `python -m build` will show why."
            ) from None
    message = Message()
    for field in ("Name", "Version", "Requires-Python"):
        message[field] = found[field] if field in found else ""  # noqa: SIM401
    return message


def draft_release_file(root: Path, flags: WheelSettings) -> str:
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError(
            f"{root} has no pyproject.toml or setup.py. Run this in a Python project, or write "
            "release.yaml yourself."
        )
    pyproject = read_pyproject(root)
    stated = pyproject.get("project", {})
    name, required = stated.get("name"), stated.get("requires-python", "")
    if not name:
        metadata = backend_metadata(root)
        name, required = metadata["Name"], metadata["Requires-Python"]
    if not re.fullmatch(r"[\w.-]+", str(name), re.ASCII):
        raise UsageError(f"'{name}' cannot name a package. Correct the project's name.")
    is_native = open_source(root, root, ()).has_native_code()
    usual = [it for it in BUILDABLE.values() if it.name != _LEFT_OUT]
    targets = (flags.targets or usual) if is_native else [PLATFORMS["linux-x86_64"]]
    pythons = tuple(it for it in flags.python or DEFAULT_PYTHONS if it.meets(str(required)))
    builds = choose_builds(root, replace(flags, targets=tuple(targets), python=pythons))
    names = list(dict.fromkeys(build.platform.name for build in builds))
    has_tests = Cibuildwheel(pyproject).settings_for(builds[0].identifier, "linux").test_command
    verifiers = [f"    {it}: {_VERIFIERS[it]}\n" for it in names if it in _VERIFIERS]
    return _DRAFT.format(
        name=json.dumps(name),
        targets=", ".join(names),
        pythons=", ".join(json.dumps(it.name) for it in sorted({it.python for it in builds})),
        tests="" if has_tests else _TESTS,
        wheels_for="\n".join(
            f"    - {it}" for it in (_in_braces(builds) if is_native else ["any"])
        ),
        builder=_BUILDER,
        verifiers="  # Real machines that verify the wheels again.\n  verifiers:\n"
        * bool(verifiers)
        + "".join(verifiers),
        first=names[0],
    )


def _in_braces(builds: Sequence[WheelBuild]) -> list[str]:
    versions = defaultdict(list)
    for build in builds:
        versions[build.platform.tag_family].append(build.python.abi.removeprefix("cp"))
    return [
        f"cp{{{','.join(own)}}}-{platform}" if own[1:] else f"cp{own[0]}-{platform}"
        for platform, own in versions.items()
    ]
