"""Finds the programs that run another target's code on this machine."""

import shutil
from dataclasses import dataclass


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


WINE = Emulator("wine", "wine64", "wine wine64")
QEMU = {
    "linux-x86_64": _qemu("x86_64", "amd64", "x86_64-linux-gnu"),
    "linux-aarch64": _qemu("aarch64", "arm64", "aarch64-linux-gnu"),
    "linux-armv7": _qemu("arm", "armhf", "arm-linux-gnueabihf"),
}


def emulators_for(host: str) -> dict[str, Emulator]:
    """The emulator for each foreign target that `host` could run."""
    if not host.startswith("linux-"):
        return {}
    found = {target: emulator for target, emulator in QEMU.items() if target != host}
    return {**found, "windows-x86_64": WINE} if host == "linux-x86_64" else found
