"""The platform table, which holds every fact about a target that a project does not choose."""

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


@dataclass(frozen=True)
class Platform:
    """A target platform. A field is empty if it has no such thing, or lce-build knows of none."""

    name: str
    machine: str
    """What Python's `platform.machine()` says there."""
    tags: str
    """A regular expression for the platform tags of its wheels."""
    tool_tag: str = ""
    """The tag by which to pick the wheel of a pinned tool."""
    conda: str = ""
    """Its folder in a conda channel."""
    debian: str = ""
    """Debian's name for its architecture."""
    emulator: Emulator | None = None
    emulated_cpus: tuple[str, ...] = ()
    """qemu's models. The first is the oldest that the target serves."""
    triple: str = ""
    """Zig's name for it, without a version. Only those that have one can be built for."""
    gcc_triple: str = ""
    """The name of its manylinux GCC, if it has one."""
    multiarch: str = ""
    """What Python puts in the names of its extension modules."""
    oci: str = ""
    """The platform of a container image for it: system, architecture and perhaps a variant."""
    elf: tuple[int, int] | None = None
    """For the linux-* row of a CPU: its number in an ELF header, and its word size in bits."""
    runner: str = ""
    """The GitHub runner that runs its code without an emulator. musl needs a container there."""

    @property
    def system(self) -> str:
        return self.name.partition("-")[0].removeprefix("musl")

    @property
    def cpu(self) -> str:
        return self.name.partition("-")[2]

    @property
    def bits(self) -> int:
        return 32 if self.cpu in ("armv7", "i686") else 64

    @property
    def is_musl(self) -> bool:
        return self.name.startswith("musl")

    @property
    def oldest(self) -> tuple[int, int]:
        """Returns the oldest version of the C library, or of macOS, supported by default."""
        return (13, 0) if self.system == "macos" else (1, 2) if self.is_musl else (2, 17)

    @property
    def bazel_platform(self) -> str:
        return f"@lce_toolchains//:{self.name}"

    @property
    def program_suffix(self) -> str:
        return ".exe" if self.system == "windows" else ""

    @property
    def code(self) -> str:
        """Returns the platform as machine code identifies it, without the C library."""
        return f"{self.system}-{self.cpu}"

    @property
    def tag_family(self) -> str:
        """Returns the platform tag without a version, as cibuildwheel spells it."""
        if self.system == "windows":
            return self.tags
        family = (
            "macosx" if self.system == "macos" else "musllinux" if self.is_musl else "manylinux"
        )
        return f"{family}_{self.machine}"

    def tags_from(self, oldest: tuple[int, int]) -> list[str]:
        """Returns the tags of a wheel that needs this version of the C library, or of macOS."""
        if self.system == "windows":
            return [self.tag_family]
        tag = self.tag_family.replace("_", f"_{oldest[0]}_{oldest[1]}_", 1)
        return [f"manylinux2014_{self.machine}", tag] if "manylinux_2_17_" in tag else [tag]

    @property
    def markers(self) -> dict[str, str]:
        """Returns the values of the environment markers (PEP 508) on this platform."""
        values = (*_PYTHON_NAMES[self.system], self.machine)
        names = ("os_name", "sys_platform", "platform_system", "platform_machine")
        return dict(zip(names, values, strict=True))


_PYTHON_NAMES = {
    "linux": ("posix", "linux", "Linux"),
    "macos": ("posix", "darwin", "Darwin"),
    "windows": ("nt", "win32", "Windows"),
}


def _qemu(cpu: str, debian: str, triple: str) -> Emulator:
    name = f"qemu-{cpu}"
    return Emulator(name, f"{name}-static", "qemu-user", f"libc6-{debian}-cross", f"/usr/{triple}")


def _musl(cpu: str, oci: str, runner: str) -> Platform:
    triple, tags = f"{cpu}-linux-musl", rf"musllinux_\d+_\d+_{cpu}"
    name = f"musllinux-{cpu}"
    return Platform(name, cpu, tags, triple=triple, multiarch=triple, oci=oci, runner=runner)


def _macos(machine: str, cpu: str, conda: str, runner: str) -> Platform:
    return Platform(
        f"macos-{machine}",
        machine,
        rf"macosx_\d+_\d+_{machine}",
        tool_tag=f"macosx_13_0_{machine}",
        conda=conda,
        triple=f"{cpu}-macos",
        multiarch="darwin",
        runner=runner,
    )


WINE = Emulator("wine", "wine64", "wine wine64")
_LINUX = r"(many)?linux(\d+|_\d+_\d+)?_"
_ALL = (
    Platform(
        "linux-x86_64",
        "x86_64",
        f"{_LINUX}x86_64",
        tool_tag="manylinux2014_x86_64",
        conda="linux-64",
        debian="amd64",
        emulator=_qemu("x86_64", "amd64", "x86_64-linux-gnu"),
        emulated_cpus=("Nehalem", "Haswell"),  # Without AVX, and the oldest with AVX2.
        triple="x86_64-linux-gnu",
        gcc_triple="x86_64-conda-linux-gnu",
        multiarch="x86_64-linux-gnu",
        elf=(62, 64),
        runner="ubuntu-24.04",
        oci="linux/amd64",
    ),
    Platform(
        "linux-aarch64",
        "aarch64",
        f"{_LINUX}aarch64",
        tool_tag="manylinux2014_aarch64",
        conda="linux-aarch64",
        debian="arm64",
        emulator=_qemu("aarch64", "arm64", "aarch64-linux-gnu"),
        emulated_cpus=("cortex-a53",),  # The Raspberry Pi 3's.
        triple="aarch64-linux-gnu",
        gcc_triple="aarch64-conda-linux-gnu",
        multiarch="aarch64-linux-gnu",
        elf=(183, 64),
        runner="ubuntu-24.04-arm",
        oci="linux/arm64",
    ),
    Platform(
        "linux-armv7",
        "armv7l",
        f"{_LINUX}armv7l",
        debian="armhf",
        emulator=_qemu("arm", "armhf", "arm-linux-gnueabihf"),
        emulated_cpus=("cortex-a7",),  # The Raspberry Pi 2's.
        triple="arm-linux-gnueabihf",
        multiarch="arm-linux-gnueabihf",
        elf=(40, 32),
        oci="linux/arm/v7",
    ),
    Platform(
        "linux-i686",
        "i686",
        f"{_LINUX}i686",
        multiarch="i386-linux-gnu",
        elf=(3, 32),
        oci="linux/386",
    ),
    *(
        Platform(f"linux-{cpu}", cpu, f"{_LINUX}{cpu}", multiarch=multiarch, elf=(number, 64))
        for cpu, multiarch, number in [
            ("ppc64le", "powerpc64le-linux-gnu", 21),
            ("s390x", "s390x-linux-gnu", 22),
        ]
    ),
    _musl("x86_64", "linux/amd64", "ubuntu-24.04"),
    _musl("aarch64", "linux/arm64", "ubuntu-24.04-arm"),
    _macos("arm64", "aarch64", conda="osx-arm64", runner="macos-15"),
    _macos("x86_64", "x86_64", conda="osx-64", runner="macos-15-intel"),
    Platform("macos-universal2", "universal2", r"macosx_\d+_\d+_universal2", runner="macos-15"),
    Platform(
        "windows-x86_64",
        "AMD64",
        "win_amd64",
        tool_tag="win_amd64",
        conda="win-64",
        emulator=WINE,
        triple="x86_64-windows-gnu",
        runner="windows-2022",
    ),
    Platform("windows-i686", "x86", "win32", runner="windows-2022"),
    Platform("windows-arm64", "ARM64", "win_arm64", runner="windows-11-arm"),
)
PLATFORMS = {platform.name: platform for platform in _ALL}
BUILDABLE = {name: platform for name, platform in PLATFORMS.items() if platform.triple}
RELEASABLE = {name: row for name, row in PLATFORMS.items() if name != "linux-i686"}
"""The targets of a release. Only cibuildwheel builds for those that are not BUILDABLE."""
ELF_CPUS = {row.elf: row.cpu for row in _ALL if row.elf}
QEMU = {row.name: row.emulator for row in _ALL if row.emulator and row.emulator is not WINE}


def emulators_for(host: str) -> dict[str, Emulator]:
    """Returns the emulator for each foreign target that `host` could run."""
    if not host.startswith("linux-"):
        return {}
    found = {target: emulator for target, emulator in QEMU.items() if target != host}
    return {**found, "windows-x86_64": WINE} if host == "linux-x86_64" else found
