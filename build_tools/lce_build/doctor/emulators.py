"""Finds the programs that run another target's code on this machine."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from lce_build.cache import cache_folder
from lce_build.doctor.probe import Program, run_probe
from lce_build.doctor.result import Result, absent, excused
from lce_build.doctor.trial import TrialFailed, first_line, try_command

_WINE_SECONDS = 300  # Its first run sets up a whole Windows folder.


@dataclass(frozen=True)
class Emulator:
    name: str
    other_name: str
    package: str
    libc_package: str = ""
    libc_folder: str = ""
    """Where Debian's `libc_package` puts the target's C library."""

    @property
    def how_to_install(self) -> str:
        return f"Install {self.name} (`apt install {self.package}`)."

    def find(self) -> str | None:
        return shutil.which(self.name) or shutil.which(self.other_name)


def _qemu(cpu: str, debian_cpu: str, triple: str) -> Emulator:
    name = f"qemu-{cpu}"
    return Emulator(
        name, f"{name}-static", "qemu-user", f"libc6-{debian_cpu}-cross", f"/usr/{triple}"
    )


_WINE = Emulator("wine", "wine64", "wine wine64")
_QEMU = {
    "linux-x86_64": _qemu("x86_64", "amd64", "x86_64-linux-gnu"),
    "linux-aarch64": _qemu("aarch64", "arm64", "aarch64-linux-gnu"),
    "linux-armv7": _qemu("arm", "armhf", "arm-linux-gnueabihf"),
}


def emulators_for(host: str) -> dict[str, Emulator]:
    """The emulator for each foreign target that `host` could run."""
    if not host.startswith("linux-"):
        return {}
    found = {target: emulator for target, emulator in _QEMU.items() if target != host}
    return {**found, "windows-x86_64": _WINE} if host == "linux-x86_64" else found


def check_emulator(name: str, *, emulator: Emulator, needed: bool) -> Result:
    path = emulator.find()
    if path is None and needed:
        detail = "not on PATH, so its target's programs can be built but not run"
        return Result(name, "warning", detail, emulator.how_to_install)
    if path is None:
        return absent(name, "not on PATH", emulator.how_to_install, needed=False)
    try:
        return Result(name, "ok", f"{path}: {first_line(try_command(path, [path, '--version']))}")
    except TrialFailed as failure:
        return excused(Result(name, "failed", str(failure), emulator.how_to_install), needed=needed)


def run_emulated(program: Program, emulator: Emulator, path: str) -> str:
    if emulator is _WINE:
        variables = {
            "WINEPREFIX": str(cache_folder("wine")),  # The user's own stays untouched.
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",  # Or it offers to download them.
        }
        return run_probe(program, [path], variables=variables, seconds=_WINE_SECONDS)
    has_libc = "QEMU_LD_PREFIX" not in os.environ and Path(emulator.libc_folder).is_dir()
    return run_probe(program, [path, "-L", emulator.libc_folder] if has_libc else [path])
