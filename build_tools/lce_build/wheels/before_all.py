"""Runs `before_all` once for a target, and gives each of its wheels a copy of what that made."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from lce_build.sources.snapshot import Snapshot
from lce_build.system.cache import fill_once
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.wheels.compilers.common import LINK_INPUTS, LINKED_LIST, REFUSED
from lce_build.wheels.outside_inputs import TRACES
from lce_build.wheels.requirements import install_requirements
from lce_build.wheels.toolchain import Toolchain
from lce_build.wheels.workspace import Workspace


def workspace_for(toolchain: Toolchain, snapshot: Snapshot) -> Workspace:
    """Sets up a wheel's folder, with the sources and the prefix as `before_all` has left them."""
    top = toolchain.work / "source"
    if not (command := toolchain.build.settings.before_all):
        return Workspace.prepare(toolchain, top, snapshot.copy_to(top))
    shared = _run_once(command, toolchain, snapshot)
    for name in ("source", "prefix", LINK_INPUTS, LINKED_LIST, REFUSED, TRACES):
        _copy(name, shared, toolchain.work)
    return Workspace.prepare(toolchain, top, top / snapshot.project.relative_to(snapshot.top))


def _run_once(command: str, toolchain: Toolchain, snapshot: Snapshot) -> Path:
    """Returns the folder in which the command has run, with the settings of the first wheel."""
    build = toolchain.build
    key = fingerprint(command, build.oldest_system, build.settings.libraries)
    folder = toolchain.work.with_name(f"before-all-{build.platform.name}-{key}")
    failed = folder.with_name(f"{folder.name}.failed")

    def run(work: Path) -> None:
        if failed.exists():
            raise BuildError(f"before_all has failed. See the failure of {failed.read_text()}.")
        own, top = replace(toolchain, work=work), work / "source"
        try:
            workspace = Workspace.prepare(own, top, snapshot.copy_to(top))
            install_requirements(workspace, ["pip"])
            workspace.run("before_all", command)
            if own.ran_foreign.exists():
                toolchain.work.mkdir(exist_ok=True)
                shutil.copy(own.ran_foreign, toolchain.ran_foreign)
                raise BuildError("before_all ran a program that is for another machine.")
        except BuildError:
            failed.write_text(build.identifier)
            raise

    return fill_once(folder, run, prunable=False)


def _copy(name: str, shared: Path, work: Path) -> None:
    """Copies a part of `shared`. Text that names that folder, such as a .pc file, names `work`."""
    old, new = os.fsencode(shared), os.fsencode(work)

    def copy(source: str | Path, destination: str | Path) -> None:
        content = Path(source).read_bytes()
        Path(destination).write_bytes(content if b"\0" in content else content.replace(old, new))
        shutil.copystat(source, destination)

    if (shared / name).is_dir():
        shutil.copytree(shared / name, work / name, symlinks=True, copy_function=copy)
    elif (shared / name).exists():
        copy(shared / name, work / name)
