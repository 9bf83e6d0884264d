"""The checks on an unpacked library archive that run none of its code."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from lce_build.archives.objects import read_members, read_object
from lce_build.build.drivers.cmake_pinned import INSTALL_PREFIX
from lce_build.platforms.table import Platform
from lce_build.system.cache import cache_folder
from lce_build.toolchains.gcc import CXX_RUNTIME
from lce_build.verify import binaries, elf, macho, manylinux, pe
from lce_build.verify.binary import Binary, check_libraries
from lce_build.verify.checklist import Checks
from lce_build.verify.report import Rejected, Warned

_CXX_RUNTIME = re.compile(r"__cxa_|__gxx_personality|_Unwind_|__aeabi_unwind")
_ALLOCATORS = re.compile(r"_Z(nw|na|dl|da)")


@dataclass
class LibraryInspection:
    prefix: Path
    target: Platform
    root: Path

    @cached_property
    def files(self) -> dict[str, Path]:
        """By name. Links count, since a binary may need another by a link's name."""
        paths = (path for path in sorted(self.prefix.rglob("*")) if path.is_file())
        return {path.relative_to(self.prefix).as_posix(): path for path in paths}

    @cached_property
    def linked(self) -> list[Binary]:
        """The shared libraries and programs."""
        files = (item for item in self.files.items() if not item[0].endswith(".a"))
        return [binary for name, path in files for binary in binaries.read_binaries(name, path)]

    def check_architecture(self) -> str:
        code = self.linked.copy()
        for name, path in self.files.items():
            try:
                members = read_members(path.read_bytes()) if name.endswith(".a") else ()
                platforms = {read_object(content).platform for _, content in members}
            except ValueError as error:
                raise Rejected(f"cannot read {name} or one of its members: {error}") from None
            code += [Binary(name, path, platform, ()) for platform in sorted(platforms)]
        return binaries.check_architecture(code, self.target.code)

    def checks_for_its_system(self) -> Checks:
        if not self.linked:
            return {}
        if self.target.system == "windows":
            libraries = partial(check_libraries, self.linked, pe.comes_with_windows)
            return {"libraries": libraries, "exports": self._check_exports}
        oldest = self.target.oldest
        if self.target.system == "macos":
            own = macho.checks(self.linked, {self.target.code: oldest})
        else:
            tag = self.target.tags_from(oldest)[-1]
            own = {"libraries": partial(manylinux.check_binaries, self.linked, tag)}
        return {**own, "search paths": self._check_search_paths, "exports": self._check_exports}

    def _check_exports(self) -> str:
        """An exported part of a C++ runtime would take the place of the user's own."""
        shared = [each for each in self.linked if re.search(r"\.(so|dylib|dll)\b", each.file_name)]
        # Its symbols have a version of their own, so they replace nothing.
        shared = [each for each in shared if each.file_name != CXX_RUNTIME]
        exported = {name for library in shared for name in library.exports}
        runtime = set(filter(_CXX_RUNTIME.match, exported))
        allocators = set(filter(_ALLOCATORS.match, exported))
        if runtime or (allocators and self.target.system != "macos"):
            raise Rejected(
                f"it exports {binaries.some(runtime | allocators)} of its C++ runtime, which would "
                "replace the user's. Export only the API."
            )
        if allocators:
            raise Warned("it exports operator new or delete, which zig cannot hide on macOS")
        return f"{len(exported)} symbols, and no part of a C++ runtime"

    def _check_search_paths(self) -> str:
        read = macho.search_paths if self.target.system == "macos" else elf.search_paths
        found = [(binary.name, path) for binary in self.linked for path in read(binary)]
        relative = re.compile(r"\$ORIGIN|\$\{ORIGIN\}|@(rpath|loader_path|executable_path)")
        if wrong := [f"{name} names {path}" for name, path in found if not relative.match(path)]:
            raise Rejected(f"{', and '.join(wrong)}. An RPATH must start at the file's own folder.")
        return ", ".join(sorted({path for _, path in found})) or "none"

    def check_build_paths(self) -> str:
        """A compiled-in default, such as a folder of data, does not stop a library from working."""
        folders = (self.root.absolute(), cache_folder(""))
        problems = [
            f"{name} names {folder}"
            for folder in folders
            for name in self._naming(f"{folder.as_posix()}/")
        ]
        fixed = list(self._naming(INSTALL_PREFIX))
        problems += [f"{name} names {INSTALL_PREFIX}" for name in fixed if _is_package_file(name)]
        if problems:
            raise Rejected(f"{', and '.join(problems)}, which its users do not have")
        if fixed:
            raise Warned(f"{binaries.some(set(fixed))} has the install prefix built in")
        return f"none in {len(self.files)} files"

    def _naming(self, path: str) -> Iterator[str]:
        # Not as the end of a longer path, unless that is a flag such as -I/path.
        text = os.fsencode(path)
        pattern = re.compile(rb"(?:(?<![\w./})-])|(?<=-[IL]))" + re.escape(text))
        for name, file in self.files.items():
            if text in (content := file.read_bytes()) and pattern.search(content):
                yield name


def _is_package_file(name: str) -> bool:
    return name.endswith((".pc", ".cmake"))
