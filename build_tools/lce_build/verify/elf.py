"""Reads Linux's machine code."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from elftools.elf.constants import E_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_E_MACHINE
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection
from elftools.elf.segments import InterpSegment

from lce_build.platforms.table import ELF_CPUS
from lce_build.verify.binary import Binary
from lce_build.verify.report import Rejected


def read(name: str, path: Path) -> Binary:
    with path.open("rb") as file:
        elf = ELFFile(file)
        number = ENUM_E_MACHINE.get(elf["e_machine"], 0)
        cpu = ELF_CPUS.get((number, elf.elfclass), str(elf["e_machine"]))
        if cpu == "armv7" and not elf["e_flags"] & E_FLAGS.EF_ARM_ABI_FLOAT_HARD:
            cpu += " with the soft-float ABI"
        ends = [segment["p_offset"] + segment["p_filesz"] for segment in elf.iter_segments()]
        ends.append(elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"])
        binary = Binary(name, path, f"linux-{cpu}", tuple(_needs(elf))).require_bytes(max(ends))
        table = elf.get_section_by_name(".dynsym")
        symbols = list(table.iter_symbols()) if isinstance(table, SymbolTableSection) else []
    exports = [symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"]
    strong = {symbol.name for symbol in symbols if symbol["st_info"]["bind"] == "STB_GLOBAL"}
    unbound = strong - {*exports} - {symbol for symbol, _ in versioned_imports(binary)}
    return replace(binary, exports=tuple(exports), unbound=tuple(sorted(unbound)))


def _needs(elf: ELFFile) -> Iterator[str]:
    for segment in elf.iter_segments():
        if isinstance(segment, InterpSegment):
            yield segment.get_interp_name()
        elif isinstance(segment, DynamicSegment):
            yield from (vars(tag)["needed"] for tag in segment.iter_tags("DT_NEEDED"))


def search_paths(binary: Binary) -> list[str]:
    """Returns the folders of its RPATH and RUNPATH."""
    with binary.path.open("rb") as file:
        segments = [
            each for each in ELFFile(file).iter_segments() if isinstance(each, DynamicSegment)
        ]
        tags = [vars(tag) for segment in segments for tag in segment.iter_tags()]
    paths = [tag[name] for tag in tags for name in ("rpath", "runpath") if name in tag]
    return [folder for path in paths for folder in path.split(":")]


def check_static(program: Binary) -> str:
    if program.libraries:
        raise Rejected(f"it needs {', '.join(program.libraries)}. Link it statically.")
    return "needs no loader and no library"


def versioned_imports(binary: Binary) -> Iterator[tuple[str, str]]:
    """Each versioned symbol that it needs, such as ("memcpy", "GLIBC_2.14")."""
    with binary.path.open("rb") as file:
        symbols, indices, needs = map(
            ELFFile(file).get_section_by_name, (".dynsym", ".gnu.version", ".gnu.version_r")
        )
        if not (
            isinstance(symbols, SymbolTableSection)
            and isinstance(indices, GNUVerSymSection)
            and isinstance(needs, GNUVerNeedSection)
        ):
            return
        versions = {
            need["vna_other"]: need.name for _, each in needs.iter_versions() for need in each
        }
        for symbol, index in zip(symbols.iter_symbols(), indices.iter_symbols(), strict=False):
            if version := versions.get(index["ndx"]):
                yield symbol.name, version
