"""Fills the gaps of Wine and qemu, mostly with the small programs in bridges/."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pefile

from lce_build.config.tool_lock import ANY_HOST, Lock
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import Progress
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, sha256_of
from lce_build.system.process import capture
from lce_build.toolchains import conda
from lce_build.toolchains.downloads import download_all
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.zig import cache_variables

WINDOWS, ARM = "windows-x86_64", "linux-aarch64"

_SOURCES = Path(__file__).with_name("bridges")
_NTFIX = "ntfix.dll"  # As long as "ntdll.dll", whose place it takes in zig.exe.
_BRIDGED = ("NtLockFile", "NtUnlockFile", "NtSetInformationFile", "NtQueryAttributesFile")
_GIT_IMPORTS = {
    "kernel32": """CloseHandle CreateFileW ExitProcess GetCommandLineW GetStdHandle GetTempFileNameW
        GetTempPathW LocalAlloc ReadFile WideCharToMultiByte WriteFile wine_get_unix_file_name""",
    "ntdll": "__wine_unix_spawnvp",
    "shell32": "CommandLineToArgvW",
}


def windows_git(lock: Lock) -> Path:
    """Builds a git.exe for Wine, and returns its folder."""

    def build(folder: Path) -> None:
        _link_for_windows(lock, folder / "git.exe", _GIT_IMPORTS)

    return _built_once("windows", ["git.c"], build)


def windows_zig(lock: Lock) -> tuple[str, Path]:
    """Returns the Windows zig's name in a cache of tools, and a copy that runs under Wine."""
    original = provision(lock.tool("zig"), WINDOWS)

    def build(folder: Path) -> None:
        program = folder / original.entry.relative_to(original.root)
        left_out = shutil.ignore_patterns(".complete", program.name)
        shutil.copytree(
            original.root, folder, ignore=left_out, copy_function=os.link, dirs_exist_ok=True
        )
        names = _divert_ntdll(original, program)
        exports = [f"{name}={'Bridged' if name in _BRIDGED else 'ntdll.'}{name}" for name in names]
        _link_for_windows(lock, program.with_name(_NTFIX), {"ntdll": " ".join(names)}, exports)

    return original.root.name, _built_once(original.root.name, ["ntfix.c"], build)


def conda_packages(lock: Lock) -> Path:
    """Downloads the conda packages that a Windows job installs, for a mirror to serve.

    Wine rejects a certificate whose revocation cannot be checked, even if told to allow that.
    """
    tools = [
        tool for tool in lock.tools if tool.source == "conda-headers" and ANY_HOST in tool.hosts
    ]
    packages = [package for tool in tools for package in tool.packages_for(WINDOWS)]

    def download(folder: Path) -> None:
        if packages:
            download_all(conda.mirror(), packages, folder, Progress())

    return fill_once(cache_folder("rehearsal") / f"conda-{fingerprint(*packages)}", download)


def arm_emulator(lock: Lock, qemu: str) -> list[str]:
    """Returns the command that runs an Arm program and its children on the runner's C library."""
    libraries = provision(lock.tool(f"glibc-2_39-{ARM}")).entry / "lib64"

    def command(root: Path) -> list[str]:  # qemu looks for each file in `root` first.
        return [qemu, "-cpu", "neoverse-n1", "-L", str(root), "-E", "LD_PRELOAD=/exec.so"]

    def build(root: Path) -> None:
        for name in ("lib", "lib64"):
            (root / name).symlink_to(libraries)
        words = ",".join(json.dumps(word, ensure_ascii=False) for word in command(root))
        preload = json.dumps(f"LD_PRELOAD={root / 'host.so'}", ensure_ascii=False)
        options = ["-fPIC", f"-DEMULATOR={words}", f"-DHOST_PRELOAD={preload}"]
        for name, cpu in {"exec.so": "aarch64", "host.so": "x86_64"}.items():
            _compile(lock, root, "exec", f"{cpu}-linux-gnu", options)
            _zig(lock, root, "ld.lld", "-shared", "-o", name, "exec.o")

    return command(_built_once(f"arm-{fingerprint(qemu, libraries)}", ["exec.c"], build))


def _built_once(name: str, sources: Sequence[str], build: Callable[[Path], None]) -> Path:
    key = fingerprint(*(sha256_of(_SOURCES / source) for source in sources))
    return fill_once(cache_folder("rehearsal") / f"{name}-{key}", build)


def _divert_ntdll(zig: Installed, copy: Path) -> list[str]:
    """Copies zig.exe so that it imports the bridge in place of ntdll, and lists those imports."""
    with pefile.PE(zig.entry, fast_load=True) as image:  # type: ignore[no-untyped-call]
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
        (ntdll,) = (
            entry for entry in image.DIRECTORY_ENTRY_IMPORT if entry.dll.lower() == b"ntdll.dll"
        )
        offset = image.get_offset_from_rva(ntdll.struct.Name)
    with Path(shutil.copy(zig.entry, copy)).open("r+b") as file:
        file.seek(offset)
        file.write(_NTFIX.encode())
    return [function.name.decode() for function in ntdll.imports]


def _link_for_windows(
    lock: Lock, output: Path, imports: Mapping[str, str], exports: Sequence[str] = ()
) -> None:
    """Builds a Windows program or DLL without a C library, which zig takes minutes to compile."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _compile(lock, folder, output.stem, "x86_64-windows-gnu")
        for dll, functions in imports.items():
            lines = [f"LIBRARY {dll}.dll", "EXPORTS", *functions.split()]
            (folder / "imports.def").write_text("\n".join(lines))
            _zig(
                lock, folder, "dlltool", "-m", "i386:x86-64", "-d", "imports.def", "-l", f"{dll}.a"
            )
        kind = ["-dll", "-noentry"] if exports else ["-entry:Start", "-subsystem:console"]
        inputs = [f"{output.stem}.o", *(f"{dll}.a" for dll in imports)]
        options = [
            *kind,
            *(f"-export:{name}" for name in exports),
            "-implib:own.a",
            f"-out:{output}",
        ]
        _zig(lock, folder, "lld-link", "-nodefaultlib", *options, *inputs)


def _compile(lock: Lock, folder: Path, name: str, triple: str, options: Sequence[str] = ()) -> None:
    flags = ["-target", triple, "-O2", "-g0", "-fno-stack-protector", *options]
    _zig(lock, folder, "cc", *flags, "-c", str(_SOURCES / f"{name}.c"), "-o", f"{name}.o")


def _zig(lock: Lock, folder: Path, *arguments: str) -> None:
    zig = provision(lock.tool("zig"))
    outcome = capture([zig.entry, *arguments], cwd=folder, env=os.environ | cache_variables(zig))
    if not outcome.succeeded:
        raise BuildError(f"zig cannot build a bridge for the rehearsal:{outcome.tail}")
