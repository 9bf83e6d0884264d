"""A file of machine code, described alike for every format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lce_build.verify.report import Rejected


@dataclass(frozen=True)
class Binary:
    name: str
    """Its path within a wheel, or the program's name."""
    path: Path
    platform: str
    libraries: tuple[str, ...]
    is_library: bool = False
    """Whether it is a library. It is read only for Windows and macOS."""
    exports: tuple[str, ...] = ()
    unbound: tuple[str, ...] = ()
    """The symbols that it expects of the program that loads it, such as Python's."""

    @property
    def file_name(self) -> str:
        return self.name.rpartition("/")[2]

    def require_bytes(self, end: int) -> "Binary":
        if (size := self.path.stat().st_size) < end:
            raise ValueError(f"its headers describe {end:,} bytes, but it has {size:,}")
        return self


def check_libraries(binaries: Sequence[Binary], is_standard: Callable[[str], bool]) -> str:
    """Checks that every library that is needed comes with the system or with the artifact."""
    shipped = {binary.file_name.lower() for binary in binaries}
    problems = [
        f"{binary.name} needs {library}, which neither the system nor this file provides"
        for binary in binaries
        for library in binary.libraries
        if not is_standard(library) and library.rpartition("/")[2].lower() not in shipped
    ]
    if problems:
        raise Rejected("\n".join(problems))
    needed = {library for binary in binaries for library in binary.libraries}
    return f"needs {', '.join(sorted(needed)) or 'none'}"
