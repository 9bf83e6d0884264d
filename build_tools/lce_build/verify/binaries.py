"""Checks the machine code in a Linux wheel against what its tags promise."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from auditwheel.architecture import Architecture
from auditwheel.error import AuditwheelError
from auditwheel.libc import Libc
from auditwheel.policy import Policy, WheelPolicies
from auditwheel.wheel_abi import analyze_wheel_abi
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from lce_build.verify.archive import platforms_of
from lce_build.verify.report import Rejected

_LINUX_TAG = re.compile(r"(?:manylinux(?:\d+|_\d+_\d+)|linux)_(?P<cpu>\w+)")
_CPUS = {
    ("EM_386", 32): "i686",
    ("EM_AARCH64", 64): "aarch64",
    ("EM_ARM", 32): "armv7l",
    ("EM_X86_64", 64): "x86_64",
}
_FOREIGN_FORMATS = {b"MZ\x90\x00": "Windows", b"MZx\x00": "Windows", b"\xcf\xfa\xed\xfe": "macOS"}


@dataclass(frozen=True)
class Binary:
    name: str
    cpu: str
    imports: tuple[tuple[str, str], ...]
    """Each versioned symbol that it needs, such as ("memcpy", "GLIBC_2.14")."""


def check_architecture(wheel: Path) -> str:
    binaries = _read_binaries(wheel)
    for tag in platforms_of(wheel):
        cpu = _cpu_of(tag)
        if wrong := [f"{it.name} is built for {it.cpu}" for it in binaries if it.cpu != cpu]:
            raise Rejected(f"the tag promises {cpu}, but {', and '.join(wrong)}")
    if not binaries:
        raise Rejected("the tag promises machine code, but the wheel holds none")
    return f"{binaries[0].cpu}: {', '.join(Path(binary.name).name for binary in binaries)}"


def check_policy(wheel: Path) -> str:
    tags = [tag for tag in platforms_of(wheel) if tag.startswith("manylinux")]
    if not tags:
        return "none applies: this tag promises only the machine that built the wheel"
    architecture = Architecture(_cpu_of(tags[0]))
    try:
        policies = WheelPolicies(libc=Libc.GLIBC, arch=architecture)
        promised = min(policies.get_policy_by_name(tag) for tag in tags)
        audit = analyze_wheel_abi(
            Libc.GLIBC,
            architecture,
            wheel,
            frozenset(),
            disable_isa_ext_check=False,
            allow_graft=False,
        )
    except (AuditwheelError, ELFError, LookupError, ValueError) as error:
        raise Rejected(f"auditwheel cannot judge it: {error}") from None

    problems = list(_symbols_too_new(_read_binaries(wheel), promised))
    external = audit.external_refs[promised.name]
    problems += [f"needs {library}, which the tag does not allow" for library in external.libs]
    for library, symbols in external.blacklist.items():
        problems.append(f"uses {', '.join(sorted(symbols))} of {library}, which the tag forbids")
    if audit.machine_policy == policies.linux:
        problems.append(f"requires more than the baseline {architecture.value} instructions")
    if problems or audit.overall_policy.priority < promised.priority:
        verdict = f"the tag promises {promised.name}; auditwheel allows {audit.overall_policy.name}"
        raise Rejected("\n".join([verdict, *problems]))
    return f"meets {promised.name}"


def _cpu_of(tag: str) -> str:
    match = _LINUX_TAG.fullmatch(tag)
    if not match or match["cpu"] not in _CPUS.values():
        cpus = ", ".join(_CPUS.values())
        raise Rejected(f"cannot verify the tag '{tag}', only glibc Linux wheels for {cpus}")
    return match["cpu"]


def _symbols_too_new(binaries: list[Binary], policy: Policy) -> Iterator[str]:
    """auditwheel names only the versions, which leaves the caller hunting for the symbols."""
    for binary in binaries:
        for symbol, version in binary.imports:
            family, _, number = version.partition("_")
            allowed = policy.symbol_versions.get(family)
            if allowed is not None and number not in allowed:
                yield f"{binary.name} needs {symbol}@{version}, which is too new"


def _read_binaries(wheel: Path) -> list[Binary]:
    binaries = []
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                magic = file.read(4)
            if magic in _FOREIGN_FORMATS:
                binaries.append(Binary(name, _FOREIGN_FORMATS[magic], ()))
            elif magic == b"\x7fELF":
                binaries.append(_read_elf(name, archive.read(name)))
    return binaries


def _read_elf(name: str, content: bytes) -> Binary:
    try:
        elf = ELFFile(io.BytesIO(content))
        machine = (elf["e_machine"], elf.elfclass)
        return Binary(name, _CPUS.get(machine, str(machine[0])), tuple(_imports(elf)))
    except ELFError as error:
        raise Rejected(f"{name} is truncated or damaged: {error}") from None


def _imports(elf: ELFFile) -> Iterator[tuple[str, str]]:
    symbols, indices, needs = map(
        elf.get_section_by_name, (".dynsym", ".gnu.version", ".gnu.version_r")
    )
    if not (
        isinstance(symbols, SymbolTableSection)
        and isinstance(indices, GNUVerSymSection)
        and isinstance(needs, GNUVerNeedSection)
    ):
        return
    versions = {need["vna_other"]: need.name for _, each in needs.iter_versions() for need in each}
    for symbol, index in zip(symbols.iter_symbols(), indices.iter_symbols(), strict=False):
        if version := versions.get(index["ndx"]):
            yield symbol.name, version
