"""Finds an artifact's machine code, and checks what is common to every system."""

import shutil
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from lce_build.verify import elf, macho, pe
from lce_build.verify.binary import Binary
from lce_build.verify.report import NotRun, Rejected

_READERS: dict[bytes, Callable[[str, Path], Binary | None]] = {
    b"\x7fELF": elf.read,
    **dict.fromkeys([b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"], macho.read),
    **dict.fromkeys([b"\xfe\xed\xfa\xcf", b"\xfe\xed\xfa\xce"], macho.read),
    b"MZ": pe.read,
}
_UNIVERSAL = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")


def read_binaries(name: str, path: Path) -> list[Binary]:
    """Reads a file as one Binary for each architecture that it has code for."""
    with path.open("rb") as file:
        start = file.read(4)
    try:
        if start in _UNIVERSAL and not name.endswith(".a"):
            return [macho.read(name, part) for part in macho.slices_of(path)]
        found = (read(name, path) for magic, read in _READERS.items() if start.startswith(magic))
        return [binary for binary in found if binary]
    except Exception as error:  # The parsers fail in many ways on a damaged file.
        raise Rejected(f"{name} is truncated or damaged: {error}") from None


def unpack_binaries(wheel: Path, folder: Path) -> list[Binary]:
    folder.mkdir(exist_ok=True)
    binaries = []
    with zipfile.ZipFile(wheel) as archive:
        for number, name in enumerate(archive.namelist()):
            with archive.open(name) as member:
                if not member.read(4).startswith((*_READERS, *_UNIVERSAL)):
                    continue
                member.seek(0)
                with (folder / str(number)).open("wb") as copy:
                    shutil.copyfileobj(member, copy)
            binaries += read_binaries(name, folder / str(number))
    return binaries


def check_architecture(binaries: Sequence[Binary], platform: str) -> str:
    if not binaries:
        raise Rejected(f"its name promises machine code for {platform}, but it holds none")
    wrong = [
        f"{each.name} is built for {each.platform}"
        for each in binaries
        if each.platform != platform
    ]
    if wrong:
        raise Rejected(f"its name promises {platform}, but {', and '.join(wrong)}")
    return f"{platform}: {', '.join(binary.file_name for binary in binaries)}"


def check_exports(binaries: Sequence[Binary], expected: Callable[[], set[str] | None]) -> str:
    libraries = [binary for binary in binaries if binary.is_library]
    if empty := [library.name for library in libraries if not library.exports]:
        raise Rejected(f"{' and '.join(empty)} exports nothing, so nothing can call it")
    actual = {name for library in libraries for name in library.exports}
    if (wanted := expected()) is None:
        raise NotRun(f"it has {len(actual)}, but the script lists none to compare them with")
    differences = {"lacks": wanted - actual, "also exports": actual - wanted}
    if problems := [f"{how} {some(names)}" for how, names in differences.items() if names]:
        raise Rejected("\n".join(problems))
    return f"exactly the {len(actual)} that the script lists"


def some(names: set[str], most: int = 10) -> str:
    """Lists the first few names, and counts the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(sorted(names)[:most]) + rest
