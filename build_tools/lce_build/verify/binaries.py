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
    b"\xcf\xfa\xed\xfe": macho.read,
    b"MZ": pe.read,
}


def read_binary(name: str, path: Path) -> Binary | None:
    """None if the file holds no machine code."""
    with path.open("rb") as file:
        start = file.read(4)
    for magic, read in _READERS.items():
        if start.startswith(magic):
            try:
                return read(name, path)
            except Exception as error:  # The parsers fail in many ways on a damaged file.
                raise Rejected(f"{name} is truncated or damaged: {error}") from None
    return None


def unpack_binaries(wheel: Path, folder: Path) -> list[Binary]:
    folder.mkdir()
    binaries = []
    with zipfile.ZipFile(wheel) as archive:
        for number, name in enumerate(archive.namelist()):
            with archive.open(name) as member:
                if not member.read(4).startswith(tuple(_READERS)):
                    continue
                member.seek(0)
                with (folder / str(number)).open("wb") as copy:
                    shutil.copyfileobj(member, copy)
            binaries.append(read_binary(name, folder / str(number)))
    return [binary for binary in binaries if binary]


def check_architecture(binaries: Sequence[Binary], platform: str) -> str:
    if not binaries:
        raise Rejected(f"its name promises machine code for {platform}, but it holds none")
    wrong = [f"{it.name} is built for {it.platform}" for it in binaries if it.platform != platform]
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
    if problems := [f"{how} {_some(names)}" for how, names in differences.items() if names]:
        raise Rejected("\n".join(problems))
    return f"exactly the {len(actual)} that the script lists"


def _some(names: set[str], most: int = 10) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(sorted(names)[:most]) + rest
