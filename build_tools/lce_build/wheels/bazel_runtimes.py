"""Completes the binaries that Bazel built with GCC: search paths, runtimes and their licences."""

import os
import posixpath
import re
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.archives.search_paths import reaching
from lce_build.config.plan import BazelPlan, VersionFile
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import capture
from lce_build.toolchains.gcc import CXX_RUNTIME, Gcc, gcc_for
from lce_build.toolchains.gcc_notices import gcc_components, gcc_notices
from lce_build.toolchains.provision import provision
from lce_build.verify import elf
from lce_build.verify.binaries import read_binaries
from lce_build.verify.binary import Binary
from lce_build.wheels.packing import Member, binary_files, wheel_file, zip_wheel

# GCC's start-up code leaves this in every binary. A .bazelrc or a platform may choose a compiler.
_GCC_COMMENT = b"GCC: (conda-forge gcc "
CXX_MARK = b"N10__cxxabiv1"
"""What a binary holds if it uses the C++ runtime, even a static one."""
_ZIGS_PURL = re.compile(r"ziglang|llvm-project\b.*#(libcxx|libunwind|compiler-rt)")


def refuse_zig_components(plan: BazelPlan, target: Platform) -> None:
    """Refuses to name zig's runtimes in the SBOM of a wheel that GCC builds."""
    for each in plan.components:
        is_in_zig = isinstance(each.version, VersionFile) and each.version.tool == "zig"
        if target.name in each.targets and (is_in_zig or _ZIGS_PURL.search(each.purl)):
            raise UsageError(
                f"release.yaml lists {each.name} among the `components` for {target.name}, but "
                "that comes with zig, and GCC builds this target. Add `compiler: clang`, or take "
                "the target out of that component's `targets`. GCC's runtimes are listed for you."
            )


def with_gcc_runtimes(
    plan: BazelPlan, target: Platform, built: Mapping[str, Path], lock: Lock
) -> tuple[BazelPlan, list[Member] | None]:
    """Returns the plan with GCC's components, and what replaces `built` if the pinned GCC did."""
    files = binary_files(plan, target, built)
    if not target.gcc_triple or not any(_GCC_COMMENT in file.read_bytes() for _, file in files):
        return plan, None
    refuse_zig_components(plan, target)
    gcc = gcc_for(lock, target, target.oldest)
    binaries = {name: each for name, file in files for each in read_binaries(name, file)}
    members = [
        Member(name, _linked(binaries[name], [*binaries.values()], plan, lock), True)
        if name in binaries
        else Member(name, file.read_bytes(), True)
        for name, file in files
    ]
    needed = {library for binary in binaries.values() for library in binary.libraries}
    runtimes = needed & {file.name for file in gcc.runtimes.iterdir()}
    if runtimes:
        members = _bundled(members, plan, target, gcc, lock)
        folders = ((each.name.partition("/")[0], each.name) for each in members)
        runtimes = {posixpath.basename(name) for top, name in folders if top.endswith(".libs")}
    if any(CXX_MARK in member.content for member in members):
        runtimes.add(CXX_RUNTIME)
    folder = f"{plan.distribution.stem}.dist-info/licenses/toolchain"
    notices = gcc_notices(runtimes).items()
    members += [Member(f"{folder}/{name}", path.read_bytes()) for name, path in notices]
    own = {each.name for each in plan.components if target.name in each.targets}
    added = (each for each in gcc_components(gcc, target, runtimes) if each.name not in own)
    return replace(plan, components=(*plan.components, *added)), members


def _linked(binary: Binary, others: Sequence[Binary], plan: BazelPlan, lock: Lock) -> bytes:
    """Has a binary find the wheel's other libraries, and not search Bazel's folders."""
    needed = [other for other in others if other.file_name in binary.libraries]
    if needed and binary.name.startswith(f"{plan.distribution.stem}.data/"):
        raise BuildError(
            f"the script {binary.file_name} needs {needed[0].file_name}, and could not find it "
            "once it is installed. Link that statically."
        )
    kept = [path for path in elf.search_paths(binary) if "/_solib_" not in path]
    return reaching(binary, (posixpath.dirname(other.name) or "." for other in needed), kept, lock)


def _bundled(
    members: Sequence[Member], plan: BazelPlan, target: Platform, gcc: Gcc, lock: Lock
) -> list[Member]:
    """Has auditwheel add the runtimes, under names that no other wheel's can clash with."""
    info = f"{plan.distribution.stem}.dist-info"
    metadata = [
        Member(f"{info}/METADATA", plan.distribution.metadata),
        Member(f"{info}/WHEEL", wheel_file(plan, target).encode()),
    ]
    variables = {**os.environ, "PATH": str(provision(lock.tool("wheel-tools")).entry)}
    variables.pop("LD_LIBRARY_PATH", None)
    with tempfile.TemporaryDirectory() as scratch:
        wheel, folder = Path(scratch, plan.file_name(target)), Path(scratch, "repaired")
        wheel.write_bytes(zip_wheel([*members, *metadata], info))
        options = [f"--ldpaths={gcc.runtimes}", f"--wheel-dir={folder}", str(wheel)]
        outcome = capture([sys.executable, "-m", "auditwheel", "repair", *options], env=variables)
        if not outcome.succeeded:
            raise BuildError(
                "auditwheel could not bundle GCC's runtimes. If it misses a library of the "
                f"project, list that in `libraries`.{outcome.tail}"
            )
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
            names = (name for name in archive.namelist() if not name.startswith(f"{info}/"))
            return [
                Member(name, archive.read(name), True)
                for name in sorted(names)
                if not name.endswith("/")
            ]
