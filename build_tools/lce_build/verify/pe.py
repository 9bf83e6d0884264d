"""Reads Windows' machine code."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pefile

from lce_build.platforms.windows_dlls import SYSTEM_DLLS
from lce_build.verify.binary import Binary, check_libraries
from lce_build.verify.report import Rejected, Warned

_CPUS = {0x14C: "i686", 0x8664: "x86_64", 0xAA64: "arm64"}
_DIRECTORIES = ("EXPORT", "IMPORT", "DELAY_IMPORT")
_OF_WINDOWS = "|".join([r"api-ms-win-[\w-]+", *SYSTEM_DLLS])
_OF_VISUAL_CXX = r"(msvcp|vcomp|concrt|vcruntime|mfc)140\w*\.dll"
_OF_PYTHON = r"python3\d*t?|libpypy3[\d.]*-c|vcruntime140(_1)?"


def read(name: str, path: Path) -> Binary | None:
    content = path.read_bytes()
    if not content.startswith(b"PE\0\0", int.from_bytes(content[0x3C:0x40], "little")):
        return None  # Any file may start with MZ.
    image: Any = pefile.PE(data=content, fast_load=True)  # type: ignore[no-untyped-call]
    image.parse_data_directories(
        [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{each}"] for each in _DIRECTORIES]
    )
    exported, imported, delayed = (getattr(image, f"DIRECTORY_ENTRY_{d}", []) for d in _DIRECTORIES)
    machine = image.FILE_HEADER.Machine
    return Binary(
        name,
        path,
        platform=f"windows-{_CPUS.get(machine, hex(machine))}",
        libraries=tuple(entry.dll.decode().lower() for entry in (*imported, *delayed)),
        is_library=image.is_dll(),
        exports=tuple(
            symbol.name.decode() for symbol in getattr(exported, "symbols", []) if symbol.name
        ),
        unbound=tuple(
            symbol.name.decode()
            for entry in (*imported, *delayed)
            if entry.dll.lower().startswith(b"python3")
            for symbol in entry.imports
            if symbol.name
        ),
    ).require_bytes(max(part.PointerToRawData + part.SizeOfRawData for part in image.sections))


def comes_with_windows(library: str) -> bool:
    return bool(re.fullmatch(rf"({_OF_WINDOWS})\.dll", library))


def check_wheel_libraries(binaries: Sequence[Binary]) -> str:
    def is_common(library: str) -> bool:
        return comes_with_python(library) or bool(re.fullmatch(_OF_VISUAL_CXX, library))

    found = check_libraries(binaries, is_common)
    try:
        check_libraries(binaries, comes_with_python)
    except Rejected as lack:
        raise Warned(f"users must have the Visual C++ runtime installed: {lack}") from None
    return found


def comes_with_python(library: str) -> bool:
    return comes_with_windows(library) or bool(re.fullmatch(rf"({_OF_PYTHON})\.dll", library))
