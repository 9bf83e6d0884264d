"""Tries the pinned zig for one target."""

import re

from lce_build.build.preflight.result import Result, absent, excused
from lce_build.config.tool_lock import LOCK_FILE
from lce_build.doctor.emulators import emulators_for, run_emulated
from lce_build.doctor.probe import CXX_PROBE, Program, Toolchain, built, compile_only, run_probe
from lce_build.doctor.project import Project
from lce_build.doctor.trial import TrialFailed
from lce_build.platforms.host import host_name
from lce_build.system.console import step
from lce_build.system.errors import BuildError
from lce_build.toolchains.provision import provision
from lce_build.toolchains.zig import cache_variables, runtime_marker, runtime_of

_FIRST_LINK_SECONDS = 1200  # It compiles libc++.
_MISSING_LOADER = r"Could not open '[^']*/ld-|/ld-\S+: No such file"


def check_zig(name: str, *, project: Project, target: str) -> Result:
    if project.lock is None or all(tool.name != "zig" for tool in project.lock.tools):
        fix = "Add it to toolchains/tools.toml, and run `lce-build lock`."
        return absent(name, f"{LOCK_FILE} pins no zig", fix, needed=project.needs_bazel)
    try:
        runtime = runtime_of(target)
        zig = provision(project.lock.tool("zig"))
    except BuildError as error:
        result = Result(name, "failed", str(error), "Correct that, and run this again.")
        return excused(result, needed=project.needs_bazel)

    # The cache and flags of a real build, so that each reuses the other's libc++.
    finished = runtime_marker(zig, runtime)
    toolchain = Toolchain(
        runtime.driver(zig),
        program_suffix=".exe" if target.startswith("windows-") else "",
        variables=cache_variables(zig),
        seconds=_FIRST_LINK_SECONDS,
    )
    try:
        if finished.exists() or target == host_name():
            note = "" if finished.exists() else " (it compiles libc++ once; a minute or two)"
            with step(f"Trying zig for {target}{note}"), built(CXX_PROBE, toolchain) as program:
                finished.touch()
                result = run_for_target(name, program, target)
        else:
            compile_only(CXX_PROBE, toolchain)
            detail = "compiled, but not linked or run until a build has made this target's libc++"
            result = Result(name, "skipped", detail)
    except TrialFailed as failure:
        fix = (
            f"Check the triple {runtime.triple} in targets.bzl, and the free space. "
            f"If both are right, delete {zig.root} to have zig installed again."
        )
        result = Result(name, "failed", str(failure), fix)
    return excused(result, needed=project.needs_bazel)


def run_for_target(name: str, program: Program, target: str) -> Result:
    """Runs a probe natively or under an emulator. One that was not run is never ok."""
    host = host_name()
    emulator = emulators_for(host).get(target)
    not_run = "compiled and linked, but not run"
    passed = f"built and ran a program with {CXX_PROBE.features}"
    if target == host:
        return Result(name, "ok", f"{run_probe(program)} {passed}")
    if emulator is None:
        return Result(name, "skipped", f"{not_run}: no emulator runs {target} code on {host}")
    if (path := emulator.find()) is None:
        detail = f"{not_run}: {emulator.name} is not on PATH"
        return Result(name, "warning", detail, emulator.how_to_install)
    try:
        compiler = run_emulated(program, emulator, path)
    except TrialFailed as failure:
        if re.search(_MISSING_LOADER, str(failure)):
            fix = (
                f"Install it (`apt install {emulator.libc_package}`), or set QEMU_LD_PREFIX to a "
                "root folder that has it."
            )
            return Result(name, "warning", f"{not_run}: the target's C library is missing", fix)
        fix = f"Upgrade {emulator.name}, and check the target's triple in targets.bzl."
        return Result(name, "failed", f"under {emulator.name}, {failure}", fix)
    return Result(name, "ok", f"{compiler} {passed}, under {emulator.name}")
