"""Gives a library archive that GCC built the shared runtimes that it needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.archives.search_paths import reaching
from lce_build.archives.tar import Member
from lce_build.config.tool_lock import Lock
from lce_build.system.errors import BuildError
from lce_build.toolchains.gcc import CXX_RUNTIME, Gcc
from lce_build.verify import elf
from lce_build.verify.binaries import read_binaries
from lce_build.verify.binary import Binary

_FOLDER = "lib"


def with_shared_runtimes(
    members: Sequence[Member], prefix: Path, gcc: Gcc, lock: Lock
) -> tuple[list[Member], list[str]]:
    """Adds the shared runtimes to lib/, where each binary will find them. Also lists those."""
    files = (member.name for member in members if not member.link)
    binaries = [binary for name in files for binary in read_binaries(name, prefix / name)]
    _require_c_api(binaries)
    runtimes = {each.file_name: each for each in _needed_runtimes(binaries, gcc)}
    if clash := {each.name for each in members} & {each.name for each in runtimes.values()}:
        raise BuildError(f"the project installs {min(clash)}, which is GCC's. Leave that out.")

    def content(binary: Binary, kept: Sequence[str]) -> bytes:
        return reaching(binary, [_FOLDER] if runtimes.keys() & binary.libraries else [], kept, lock)

    linked = {binary.name: content(binary, elf.search_paths(binary)) for binary in binaries}
    own = [replace(member, content=linked.get(member.name, member.content)) for member in members]
    added = [Member(each.name, content(each, []), True) for each in runtimes.values()]
    return [*own, *added], sorted(runtimes)


def _needed_runtimes(binaries: Iterable[Binary], gcc: Gcc) -> Iterator[Binary]:
    for name in sorted({library for binary in binaries for library in binary.libraries}):
        if "/" not in name and (gcc.runtimes / name).is_file():
            runtime = elf.read(f"{_FOLDER}/{name}", gcc.runtimes / name)
            yield runtime
            yield from _needed_runtimes([runtime], gcc)


def _require_c_api(binaries: Sequence[Binary]) -> None:
    """The user's libstdc++ is another than the archive's, so no C++ object may pass between."""
    shared = [each for each in binaries if re.search(r"\.so\b", each.file_name)]
    names = (name for each in shared for name in each.exports)
    has_c_api = any(name and not name.startswith("_") for name in names)
    if not has_c_api and (needy := [each for each in shared if CXX_RUNTIME in each.libraries]):
        raise BuildError(
            f"{needy[0].name} has only C++ functions, which no other compiler could call safely, "
            'since the archive brings its own C++ runtime. Give the library an extern "C" API.'
        )
