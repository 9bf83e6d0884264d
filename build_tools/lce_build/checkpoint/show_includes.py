"""Reads and writes the lines of MSVC's /showIncludes, in any language and encoding."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lce_build.governor import control

_ENGLISH = b"Note: including file: "  # Ninja's default.
_NINJA_PREFIX = re.compile(rb"^msvc_deps_prefix = *([^\r\n]*)", re.MULTILINE)


@dataclass(frozen=True)
class ShowIncludes:
    ninja_prefix: bytes
    """The one prefix that Ninja looks for, byte for byte. Empty if CMake gave it none."""
    language_prefixes: Sequence[str]
    encodings: Sequence[str]
    """The encodings in which a compiler here may print."""

    @classmethod
    def of_build(cls, folder: Path) -> "ShowIncludes":
        """Reads the prefixes that CMake detected when it configured `folder`."""
        rule = _NINJA_PREFIX.search(_read(folder / "CMakeFiles" / "rules.ninja"))
        detected = _read(folder / control.FOLDER_NAME / "include-prefixes")
        prefixes = [line.decode(errors="surrogateescape") for line in detected.splitlines() if line]
        return cls(rule[1] if rule else b"", prefixes, _encodings())

    @property
    def is_detected(self) -> bool:
        return bool(self.ninja_prefix or self.language_prefixes)

    def take(self, printed: bytes, cwd: Path) -> tuple[bytes, list[str]]:
        """Returns a compiler's output without those lines, and the files that they name."""
        prefixes = {_ENGLISH, self.ninja_prefix}
        for prefix in self.language_prefixes:
            for encoding in self.encodings:
                with suppress(UnicodeError, LookupError):
                    prefixes.add(prefix.encode(encoding, "surrogateescape"))
        longest_first = sorted(set(map(bytes.rstrip, prefixes)) - {b""}, key=len, reverse=True)
        choices = b"|".join(map(re.escape, longest_first))
        line = re.compile(rb"^(?:%b)[ \t]*(.*?)\r?(?:\n|\Z)" % choices, re.MULTILINE)
        names = dict.fromkeys(line.findall(printed))
        return line.sub(b"", printed), [self.file_name(name, cwd) for name in names]

    def file_name(self, printed: bytes, cwd: Path) -> str:
        """Decodes a printed name as a file that exists, since MSVC and Clang encode differently."""
        for encoding in self.encodings:
            with suppress(UnicodeError, LookupError):
                name = printed.decode(encoding)
                if printed.isascii() or os.path.isfile(cwd / name):  # noqa: PTH113
                    return name
        return printed.decode(errors="surrogateescape")

    def lines(self, names: Iterable[str]) -> bytes:
        """Formats /showIncludes lines for this build's Ninja, which reads names as UTF-8."""
        prefix = self.ninja_prefix or _ENGLISH
        return b"".join(prefix + name.encode(errors="surrogateescape") + b"\n" for name in names)


def _encodings() -> list[str]:
    if sys.platform == "win32":
        console = ctypes.WinDLL("kernel32").GetConsoleOutputCP()  # 0 without a console.
        return ["utf-8", f"cp{console}" if console else "oem", "mbcs"]
    return ["utf-8"]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
