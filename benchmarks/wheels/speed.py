"""Times `lce-build wheel` against an emulated compiler or another commit, and five Pythons."""

import os
import shlex
import shutil
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from benchmarks.wheels.packages import LCE_BUILD, listed, sdist_of
from lce_build.governor.control import write_script
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import Command, capture
from lce_build.toolchains.conda import libraries_for

_LIBRARY = ("sentencepiece", "0.2.1")
_ROOT = Path(__file__).parents[2]
_EXAMPLE = _ROOT / "examples/wheels/scikit-build-core"
_GCC = "aarch64-conda-linux-gnu"


def _seconds(command: Command, variables: Mapping[str, str] | None = None) -> float:
    started = time.monotonic()
    outcome = capture(command, env={**os.environ, **(variables or {})})
    if not outcome.succeeded:
        raise BuildError(f"a build {outcome.ending}:{outcome.tail}")
    return time.monotonic() - started


def _ours(sdist: Path, scratch: str, *options: str) -> float:
    """Each wheel is still imported, but the project's tests are left out."""
    return _seconds([*LCE_BUILD, "wheel", sdist, "-o", scratch, "--test-command=true", *options])


def against_emulation() -> None:
    """Only the peer's compiler is emulated. In cibuildwheel, its Python and pip are too."""
    if not (qemu := shutil.which("qemu-aarch64")):
        raise UsageError("qemu-aarch64 is not on PATH. Install qemu-user.")
    sdist = sdist_of("kiwisolver", listed()["kiwisolver"].version)
    prefix = libraries_for(["gxx_impl_linux-aarch64"], PLATFORMS["linux-aarch64"], (2, 28))
    emulator = [qemu, "-L", str(prefix / _GCC / "sysroot")]
    with tempfile.TemporaryDirectory() as scratch:
        # Without binfmt_misc, each program that GCC starts must be given to qemu.
        wrapped = ["-wrapper", ",".join(emulator), f"-B{scratch}/", "-fno-use-linker-plugin"]
        for name, arguments in {"g++": [*wrapped, "-g0"], "ld": []}.items():
            command = shlex.join([*emulator, f"{prefix}/bin/{_GCC}-{name}", *arguments])
            write_script(Path(scratch, name), f'#!/bin/sh\nexec {command} "$@"\n')
        with tarfile.open(sdist) as archive:
            archive.extractall(f"{scratch}/source", filter="data")
        variables = dict.fromkeys(["CC", "CXX"], f"{scratch}/g++")
        variables |= dict.fromkeys(["LDSHARED", "LDCXXSHARED"], f"{scratch}/g++ -shared")
        source = next(Path(scratch, "source").iterdir())
        options = ["--target=linux-aarch64", f"--python=3.{sys.version_info.minor}"]
        _ours(_EXAMPLE, scratch, *options)  # Installs the tools, as pulling an image would.
        ours = _ours(sdist, scratch, *options)
        peer = _seconds([sys.executable, "-m", "build", "--wheel", source], variables)
    print(f"kiwisolver for AArch64: {ours:.0f} s, and {peer:.0f} s with GCC under qemu")
    print(f"{peer / ours:.1f}x faster")


def from_an_empty_cache(revision: str) -> None:
    """Times a first wheel, with all that it downloads and sets up, here and at another commit."""
    sdist, seconds = sdist_of("kiwisolver", listed()["kiwisolver"].version), []
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "other.tar")
        _seconds(["git", "-C", _ROOT, "archive", f"--output={archive}", revision, "build_tools"])
        shutil.unpack_archive(archive, scratch)
        for number, root in enumerate((_ROOT, scratch)):
            variables = {
                "PYTHONPATH": f"{root}/build_tools",
                "LCE_BUILD_CACHE": f"{scratch}/cache-{number}",
                "PIP_NO_CACHE_DIR": "1",
            }
            options = ["-o", scratch, "--target=linux-aarch64", "--python=3.12"]
            seconds.append(_seconds([*LCE_BUILD, "wheel", sdist, *options], variables))
    ours, other = seconds
    print(f"kiwisolver for AArch64: {ours:.0f} s, and {other:.0f} s at {revision}")
    print(f"{ours / other:.2f}x the time")


def five_pythons() -> None:
    """CPU time too, since later Pythons are built side by side, and a busy machine hides that."""
    sdist, five = sdist_of(*_LIBRARY), "--python=3.10,3.11,3.12,3.13,3.14"
    wall, cpu = [], []
    with tempfile.TemporaryDirectory() as scratch:
        _ours(_EXAMPLE, scratch, five)  # Installs the tools.
        for pythons in ("--python=3.12", five):
            before = _cpu_seconds_of_children()
            wall.append(_ours(sdist, scratch, pythons))
            cpu.append(_cpu_seconds_of_children() - before)
    print(" ".join(_LIBRARY))
    for clock, (one, all_five) in {"wall": wall, "CPU": cpu}.items():
        times = f"{one:.0f} s for one Python, and {all_five:.0f} s for five"
        print(f"{all_five / one:.2f}x the {clock} time: {times}")


def _cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system
