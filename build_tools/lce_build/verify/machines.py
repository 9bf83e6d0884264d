"""The real and emulated machines that run an artifact's code."""

import ctypes
import os
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS, QEMU, WINE, Emulator, emulators_for
from lce_build.system.process import Outcome, capture
from lce_build.verify.report import Method, NotRun, Rejected
from lce_build.verify.wine import wine_session

USUAL_SECONDS = 300
OLDER_CPUS = {name: row.emulated_cpus for name, row in PLATFORMS.items() if row.emulated_cpus[1:]}
_KERNEL_CPU = Path("/proc/sys/kernel/arch")

# Anything else, such as PYTHONPATH or LCE_LIBRARY, could stand in for what the artifact lacks.
# LD_LIBRARY_PATH could too, but some Pythons do not start without it.
_INHERITED = {"HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR"}
_INHERITED |= {"SYSTEMROOT", "TEMP", "TMP", "USERPROFILE"}


@dataclass(frozen=True)
class Invocation:
    command: tuple[str, ...]
    cwd: Path
    timeout_seconds: float
    variables: Mapping[str, str] = field(default_factory=dict)

    def then(self, *arguments: str) -> "Invocation":
        return replace(self, command=(*self.command, *arguments))


@dataclass(frozen=True)
class Machine:
    description: str
    """The emulator, if there is one, and the CPU."""
    emulator: Emulator | None = None
    launcher: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    library_folders: tuple[Path, ...] = ()

    @property
    def method(self) -> Method:
        return Method.EMULATED if self.emulator or _own_emulator() else Method.NATIVE

    def run(self, job: Invocation) -> Outcome:
        command, variables = [*self.launcher, *job.command], self.environment(job)
        return capture(command, cwd=job.cwd, env=variables, timeout=job.timeout_seconds, tied=True)

    def environment(self, job: Invocation) -> dict[str, str]:
        return {**clean_variables(), **job.variables, **self.variables}

    def with_sysroot(self, sysroot: Path, *more: Path) -> "Machine":
        """A copy whose qemu finds the loader and libraries in `sysroot`, and then in `more`."""
        # Debian links to the last two only when it installs them.
        patterns = ("lib64", "lib", "lib/*-linux-*", "usr/lib/*/blas", "usr/lib/*/lapack")
        folders = tuple(path for each in patterns for path in sysroot.glob(each) if path.is_dir())
        folders += more
        options = ("-L", str(sysroot), "-E", f"LD_LIBRARY_PATH={':'.join(map(str, folders))}")
        return replace(self, launcher=(*self.launcher, *options), library_folders=folders)


def clean_variables() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in _INHERITED}
    return {**kept, "PATH": os.defpath}


def this_machine() -> Machine:
    return Machine(" on ".join(filter(None, [_own_emulator(), f"this machine's {_cpu_name()}"])))


@contextmanager
def machine_for(wanted: str, *, required: bool = True) -> Iterator[Machine]:
    """This machine or an emulator, whichever runs code for the `wanted` platform.

    If there is neither, that is a failure only if one is `required` and could be had.
    """
    host = host_name()
    if wanted == host:
        yield this_machine()
        return
    emulator = emulators_for(host).get(wanted)
    if emulator is None and (not required or wanted.startswith(("macos-", "musllinux-"))):
        raise NotRun(f"nothing runs {wanted} code on {host}, so it was only inspected")
    if emulator is None:
        raise Rejected(f"nothing runs {wanted} code on {host}. Verify it on a machine that can.")
    if (program := emulator.find()) is None:
        verdict = Rejected if required else NotRun
        raise verdict(f"{emulator.name} is not on PATH, so nothing ran. {emulator.how_to_install}")
    if emulator is WINE:
        with wine_session(program) as wine:
            description = f"{_version(emulator, program)} on {this_machine().description}"
            yield Machine(description, emulator, (wine.program,), wine.variables)
    else:
        yield _qemu(emulator, program, PLATFORMS[wanted].emulated_cpus[-1])


def older_machine(cpu: str) -> Machine:
    """This machine with an older CPU. It may be left out, since the code has run natively."""
    emulator = QEMU[host_name()]
    if (program := emulator.find()) is None:
        raise NotRun(f"{emulator.name} is not on PATH. {emulator.how_to_install}")
    return _qemu(emulator, program, cpu)


def _qemu(emulator: Emulator, program: str, cpu: str) -> Machine:
    # Or qemu warns of each feature that only an operating system would use.
    model = f"{cpu},check=off" if emulator is QEMU["linux-x86_64"] else cpu
    return Machine(f"{_version(emulator, program)} as {cpu}", emulator, (program, "-cpu", model))


def _version(emulator: Emulator, program: str) -> str:
    outcome = capture([program, "--version"], timeout=60)
    if not outcome.succeeded or not (number := re.search(r"\d+(\.\d+)+", outcome.stdout)):
        raise Rejected(f"{program} does not work. {emulator.how_to_install}{outcome.tail}")
    return f"{emulator.name} {number[0]}"


def _own_emulator() -> str | None:
    """The emulator that lce-build itself runs under, which must not pass for the real thing."""
    if sys.platform == "win32":
        return "wine" if hasattr(ctypes.CDLL("ntdll"), "wine_get_version") else None
    with suppress(OSError):  # Linux has this file from 6.1 on, and qemu leaves it as it is.
        kernel = _KERNEL_CPU.read_text()
        if kernel.startswith(("aarch", "arm")) != platform.machine().startswith(("aarch", "arm")):
            return "qemu"
    return None


def _cpu_name() -> str:
    with suppress(OSError):
        if name := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return name[1].strip()
    return platform.processor() or platform.machine()
