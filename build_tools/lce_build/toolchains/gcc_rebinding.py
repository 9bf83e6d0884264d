"""Points prebuilt C++ libraries at the libstdc++ that a wheel bundles.

conda's libraries need a newer one than manylinux allows, and must share it with the wheel's own.
"""

import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.hash import ELFHashTable

from lce_build.system.errors import BuildError
from lce_build.system.process import capture
from lce_build.toolchains.gcc import CXX_RUNTIME, CXX_VERSION

_SYSTEM_RUNTIME = "libstdc++.so.6"


def rebind_libraries(prefix: Path, patchelf: Path) -> None:
    for library in sorted(prefix.glob("lib/**/*.so*")):
        if library.is_symlink() or not library.is_file():
            continue
        content = library.read_bytes()
        if content.startswith(b"\x7fELF") and _SYSTEM_RUNTIME.encode() in content:
            _rename_versions(library)
            outcome = capture([patchelf, "--replace-needed", _SYSTEM_RUNTIME, CXX_RUNTIME, library])
            if not outcome.succeeded:
                raise BuildError(f"patchelf could not edit {library}:{outcome.tail}")


def _rename_versions(library: Path) -> None:
    """Has a library ask for our runtime's one symbol version, in place of each of libstdc++'s."""
    with library.open("r+b") as file:
        elf = ELFFile(file)
        needs, strings = map(elf.get_section_by_name, (".gnu.version_r", ".dynstr"))
        if not isinstance(needs, GNUVerNeedSection) or strings is None:
            return
        entries, start = [], needs["sh_offset"]
        for need, versions in needs.iter_versions():
            place = start + need["vn_aux"]
            for version in versions if need.name == _SYSTEM_RUNTIME else ():
                entries.append((place, version["vna_name"]))
                place += version["vna_next"]
            start += need["vn_next"]
        word = struct.Struct("<I" if elf.little_endian else ">I")
        for place, name in entries:  # An entry starts with the hash of its name.
            file.seek(place)
            file.write(word.pack(ELFHashTable.elf_hash(CXX_VERSION)))
            file.seek(strings["sh_offset"] + name)
            file.write(f"{CXX_VERSION}\0".encode())
