"""Chooses the C compiler that stands for a user of a library archive."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.config import plan
from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_name
from lce_build.platforms.table import Platform
from lce_build.system.process import Outcome, capture
from lce_build.toolchains.gcc_projects import project_gcc
from lce_build.toolchains.provision import provision
from lce_build.toolchains.zig import cache_variables, runtime_of
from lce_build.verify.report import NotRun

_CROSS_HOST = "linux-x86_64"
_SYSTEMS = {"linux": "linux", "macos": "darwin", "windows": "mingw|windows-gnu"}
_CPUS = {"aarch64": "aarch64|arm64", "arm": r"arm(v[67]\w*)?(?=-.*hf$)"}
# With these, this machine's files could stand in for what the archive lacks.
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH")


@dataclass(frozen=True)
class Compiler:
    description: str
    command: tuple[str, ...]
    is_zig: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(self, *arguments: str | Path, cwd: Path | None = None) -> Outcome:
        kept = {name: value for name, value in os.environ.items() if name not in _SEARCH_PATHS}
        return capture([*self.command, *arguments], cwd=cwd, env={**kept, **self.variables})

    def folder_of(self, library: str) -> Path:
        """Returns where it finds one of the target's own libraries."""
        return Path(self.run(f"-print-file-name={library}").stdout.strip()).resolve().parent


def compiler_for(target: Platform, lock: Lock, scratch: Path, built_by: plan.Compiler) -> Compiler:
    """Returns a compiler for `target` from PATH, or else the pinned one that built the archive."""
    names = ["gcc", "cc"]
    if host_name() == _CROSS_HOST:
        mingw = (f"{target.cpu}-w64-mingw32{kind}-gcc" for kind in ("ucrt", ""))
        names += mingw if target.system == "windows" else [f"{target.triple}-gcc"]
    for program in filter(None, map(shutil.which, names)):
        if _compiles_for(program, target, scratch):
            version = capture([program, "--version"]).stdout.partition("\n")[0]
            return Compiler(version.strip(), (program,))
    if host_name() != _CROSS_HOST:
        raise NotRun(f"this machine has no gcc or cc for {target.name}")
    if gcc := project_gcc(lock, target, built_by):
        return Compiler(
            f"the pinned GCC without its C++ runtime, since PATH has none for {target.name}",
            (str(gcc.program("gcc")), *gcc.flags),
        )
    zig, runtime = provision(lock.tool("zig")), runtime_of(target.name)
    return Compiler(
        f"zig cc without its C++ runtime, since PATH has no GCC for {target.name}",
        (str(zig.entry), "cc", "-target", runtime.triple, *runtime.flags),
        is_zig=True,
        variables={**cache_variables(zig), "ZIG_LOCAL_CACHE_DIR": str(scratch / "zig")},
    )


def _compiles_for(program: str, target: Platform, scratch: Path) -> bool:
    machine = capture([program, "-dumpmachine"]).stdout.strip()
    cpu = target.triple.partition("-")[0]
    if not re.match(rf"({_CPUS.get(cpu, cpu)})-.*({_SYSTEMS[target.system]})", machine):
        return False
    if target.system != "windows":
        return ("musl" in machine) == target.is_musl
    # One for the old msvcrt.dll has another C library than the objects were compiled for.
    probe = scratch / "ucrt.c"
    probe.write_text("#include <stdio.h>\n#ifndef _UCRT\n#error\n#endif\n")
    return capture([program, "-fsyntax-only", probe]).succeeded
