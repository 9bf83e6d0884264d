"""Copies the shared libraries that a wheel needs into it, with auditwheel or delvewheel."""

import os
import re
import shlex
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

from lce_build.config.wheel_builds import WheelBuild
from lce_build.governor.control import write_script
from lce_build.system.errors import BuildError
from lce_build.system.process import capture
from lce_build.verify import manylinux, pe
from lce_build.verify.binary import Binary
from lce_build.wheels.outside_inputs import observed
from lce_build.wheels.workspace import Workspace

_TOOL = """\
#!/bin/sh
[ "$1" = repair ] && shift && set -- repair {options} "$@"
unset LD_LIBRARY_PATH PYTHONPATH
PATH={path} SOURCE_DATE_EPOCH=315532800 exec {python} -m {tool} "$@"
"""
# These only check a wheel, as verification does.
_CHECK = re.compile(r"(pipx run |uvx |python3? -m )?(abi3audit|delocate-listdeps) [^;|&<>]*")
_USUAL_REPAIR = re.compile(
    r"(auditwheel repair|delvewheel repair|delocate-wheel)"
    r"( +(-v+|--require-archs[ =]\S+|(-w|--wheel-dir)[ =]\"?\{dest_dir\}\"?|\"?\{wheel\}\"?))+"
)


def own_repair_command(build: WheelBuild) -> str | None:
    """Returns the project's repair command, or None if it asks only for what is done anyway."""
    if not (command := build.settings.repair_wheel_command):
        return command
    steps = [step.strip() for step in command.split("&&")]
    steps = [step for step in steps if not _CHECK.fullmatch(step)]
    if len(steps) == 1 and _USUAL_REPAIR.fullmatch(steps[0]):
        return None
    if any("delocate" in step for step in steps):
        raise BuildError(
            "repair-wheel-command needs delocate, which needs Apple's tools. Set "
            '`wheels.repair_wheel_command` in release.yaml to another command, or to "".'
        )
    return type(command)(" && ".join(steps))


def run_repair_command(wheel: Path, command: str, workspace: Workspace) -> Path:
    (folder := workspace.toolchain.work / "repaired").mkdir()
    programs = [_write_tools(workspace, wheel)]
    workspace.run("repair_wheel_command", command, programs, wheel=wheel, dest_dir=folder)
    if len(wheels := list(folder.glob("*.whl"))) != 1:
        raise BuildError(
            f"repair-wheel-command left {len(wheels)} wheels in {{dest_dir}}. It must leave one."
        )
    return wheels[0]


def bundle(
    wheel: Path, code: Sequence[Binary], workspace: Workspace, *, only_runtimes: bool
) -> Path:
    """Bundles the libraries that the wheel lacks, or only those that are the toolchain's."""
    toolchain, folder = workspace.toolchain, workspace.toolchain.work / "bundled"
    missing, left_out = _missing_libraries(code, toolchain.build), []
    if only_runtimes:
        folders = toolchain.tools.runtime_folders
        ours = {file.name.lower() for folder in folders for file in folder.glob("*")}
        left_out = [name for name in missing if name.lower() not in ours]
    if missing == left_out:
        return wheel
    tool = "delvewheel" if toolchain.build.platform.system == "windows" else "auditwheel"
    options = [*(f"--exclude={name}" for name in left_out), f"--wheel-dir={folder}"]
    command = [str(_write_tools(workspace, wheel) / tool), "repair", *options, str(wheel)]
    outcome = capture(observed(command, toolchain))
    if not outcome.succeeded:
        raise BuildError(
            f"it needs {', '.join(missing)}, which {tool} could not bundle. Supply that for the "
            f"target with `libraries`, or raise --glibc if it is too new.{outcome.tail}"
        )
    return next(folder.glob("*.whl"))


def search_folders(workspace: Workspace) -> list[Path]:
    """Lists the folders in which the libraries to bundle are looked for."""
    own = workspace.pip.assigned.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders = [
        *(workspace.top / name for name in own if name),
        *workspace.toolchain.library_folders,
    ]
    return list(filter(Path.is_dir, folders))


def _folders_linked_from(workspace: Workspace, wheel: Path) -> list[Path]:
    """Lists the build's own folders that hold a shared library which was linked, but not packed."""
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.rpartition("/")[2] for name in archive.namelist()}
    return [
        file.parent
        for file in workspace.toolchain.link_inputs()
        if file.is_relative_to(workspace.toolchain.work)
        and ".so" in file.suffixes
        and file.name not in packed
    ]


def _write_tools(workspace: Workspace, wheel: Path) -> Path:
    """Writes an auditwheel and a delvewheel that find the target's libraries."""
    toolchain, folder = workspace.toolchain, workspace.toolchain.work / "repair-tools"
    folder.mkdir(exist_ok=True)
    folders = dict.fromkeys([*_folders_linked_from(workspace, wheel), *search_folders(workspace)])
    search = shlex.quote(os.pathsep.join(map(str, filter(Path.is_dir, folders))))
    # A command may set the variable for the tool alone.
    own = '"${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}"'
    tools = {
        "auditwheel": f"--ldpaths={own}{search} {shlex.quote(f'--exclude={manylinux.MUSL}')}",
        "delvewheel": f"--add-path={search} --ignore-existing --analyze-existing",
    }
    # With this machine's programs, auditwheel would ask its package managers for a second SBOM.
    path = f"{toolchain.helpers}:{toolchain.work / 'bin'}"
    paths = {"path": shlex.quote(path), "python": shlex.quote(sys.executable)}
    for tool, options in tools.items():
        write_script(folder / tool, _TOOL.format(tool=tool, options=options, **paths))
    return folder


def _missing_libraries(code: Sequence[Binary], build: WheelBuild) -> list[str]:
    needed = {library for binary in code for library in binary.libraries}
    shipped = {binary.file_name.lower() for binary in code}
    others = sorted(name for name in needed if name.rpartition("/")[2].lower() not in shipped)
    if build.platform.system == "linux":
        return [name for name in others if not manylinux.allows(build.tags[-1], name)]
    # On macOS, verification refuses them by name: delocate needs Apple's own tools.
    return [
        name
        for name in others
        if build.platform.system == "windows" and not pe.comes_with_python(name)
    ]
