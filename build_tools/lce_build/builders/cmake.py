"""Builds a standalone program, or an archive of the installed libraries, with CMake."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lce_build.archives.library import pack_library
from lce_build.build.drivers.cmake_pinned import build_program, install_project
from lce_build.builders import Context
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.platforms.table import Platform
from lce_build.system.files import remove_tree


def artifacts(plan: Plan) -> Iterator[Artifact]:
    for target in plan.targets:
        if plan.program and (file := plan.program.files.get(target.name)):
            yield Artifact(Kind.PROGRAM, __name__, f"program-{target.name}", file, (target,))
        if plan.library and target.name not in plan.library.skip:
            suffix = ".zip" if target.system == "windows" else ".tar.gz"
            file = f"{plan.library.name}-{plan.project.version}-{target.name}{suffix}"
            yield Artifact(Kind.LIBRARY, __name__, f"library-{target.name}", file, (target,))


def build(artifacts: Sequence[Artifact], context: Context) -> None:
    plan = context.plan

    def make(artifact: Artifact) -> Path:
        if artifact.kind is Kind.PROGRAM:
            return program_for(artifact.target, context)
        archive, target = context.folder / artifact.file, artifact.target
        with _folders(artifact.identifier, context) as (source, build):
            settings = (context.lock, context.options, plan.cmake_options)
            prefix = install_project(source, build, target, *settings, plan.compiler)
            pack_library(prefix, target, archive, plan.license_files, context.lock, plan.compiler)
        return archive

    context.build_each(artifacts, make)


def program_for(target: Platform, context: Context) -> Path:
    """Builds the program for a target, unless this run has done so already."""
    program = context.plan.program
    assert program
    file = context.folder / program.files[target.name]
    if not file.exists():
        with _folders(f"program-{target.name}", context) as (source, build):
            settings = (context.lock, context.options, context.plan.cmake_options)
            shutil.copy(build_program(source, build, program.cmake_target, target, *settings), file)
        file.chmod(0o755)
    return file


@contextmanager
def _folders(name: str, context: Context) -> Iterator[tuple[Path, Path]]:
    """Yields a copy of the sources and a build folder. A failed build's stay, with its log."""
    folder = context.folder / name
    if folder.exists():
        remove_tree(folder)
    yield context.snapshot.copy_to(folder / "source"), folder / "build"
    remove_tree(folder)
