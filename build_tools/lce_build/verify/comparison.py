"""Lists what a wheel has lost since an earlier one: modules, libraries, licences and systems.

A loss that a build can cause unnoticed fails. One that is usual between versions is a warning.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from lce_build.platforms.pythons import Python
from lce_build.platforms.table import Platform
from lce_build.system.errors import UsageError
from lce_build.system.scratch import scratch_folder
from lce_build.verify import archive, python_api
from lce_build.verify.binaries import unpack_binaries
from lce_build.verify.binary import Binary
from lce_build.verify.licence_texts import Licences
from lce_build.verify.report import WARNING, Check, Rejected
from lce_build.verify.tags import oldest_system, platforms_in, promised_macos

_LIBRARY = re.compile(r"(?i)\.(so(\.[\w.]+)?|dylib|dll|pyd)$")
# Which of these a wheel needs depends on its compiler, and verification finds any that it lacks.
_RUNTIMES = re.compile(r"gcc_s.*|stdc\+\+|c\+\+(abi)?|unwind|gfortran|quadmath|winpthread")
_MICROSOFT_RUNTIMES = re.compile(r"(msvcp|vcruntime|concrt)(\d.*)?")
_MOST_MINOR = 99


@dataclass(frozen=True)
class _Loss:
    text: str
    fails: bool


@dataclass(frozen=True)
class _Contents:
    version: Version
    tags: frozenset[Tag]
    requires_python: str
    python_modules: set[str]
    compiled_modules: dict[str, Binary]
    libraries: dict[str, Binary]
    """The other shared libraries, by a name that has no hash or version."""
    licences: Licences

    @property
    def platform_tags(self) -> list[str]:
        return sorted({tag.platform for tag in self.tags})

    @property
    def platforms(self) -> list[Platform]:
        return platforms_in(self.platform_tags)


def compare(wheel: Path, earlier: Path) -> tuple[Check, ...]:
    """Returns one check for each kind of loss."""
    new, old = _read(wheel), _read(earlier)
    systems = [{each.name.partition("-")[0] for each in one.platforms} for one in (new, old)]
    if all(systems) and not systems[0] & systems[1]:
        raise UsageError(
            f"{earlier.name} is for another system than {wheel.name}, so what they hold differs "
            f"anyway. Give --like a wheel for {min(systems[0])}."
        )
    kinds = {
        "modules": _lost_modules,
        "libraries": _lost_libraries,
        "licences": _lost_licences,
        "floor": _raised_floor,
    }
    return tuple(
        _verdict(f"like: {kind}", list(find(new, old)), earlier) for kind, find in kinds.items()
    )


def _verdict(name: str, losses: list[_Loss], earlier: Path) -> Check:
    if not losses:
        return Check(name, True, f"no loss since {earlier.name}")
    fails = any(loss.fails for loss in losses)
    losses.sort(key=lambda loss: not loss.fails)
    lines = (loss.text if loss.fails else WARNING + loss.text for loss in losses)
    return Check(name, not fails, "\n".join(lines))


def _read(wheel: Path) -> _Contents:
    try:
        if not wheel.is_file():
            raise Rejected("there is no such file. Give a wheel, as `pip download` saves it.")
        archive.check_archive(wheel)
        archive.check_record(wheel)
        required = str(archive.read_metadata(wheel).requires_python or "")
        with scratch_folder() as folder:
            binaries = unpack_binaries(wheel, folder)
    except Rejected as problem:
        raise UsageError(f"cannot compare {wheel}: {problem}") from None
    _, version, _, tags = parse_wheel_filename(wheel.name)
    modules, libraries = {}, {}
    for binary in binaries:
        if python_api.is_module(binary) or python_api.may_be_plain_library(binary):
            # mypyc names its shared module by a hash.
            name = re.sub(r"\b[0-9a-f]{20}__mypyc$", "__mypyc", python_api.import_name(binary)[0])
            modules[name] = binary
        elif _LIBRARY.search(binary.name):
            libraries[_library_name(binary)] = binary
    with zipfile.ZipFile(wheel) as members:
        sources = {_module_name(name) for name in members.namelist() if name.endswith(".py")}
        return _Contents(version, tags, required, sources, modules, libraries, Licences.of(members))


def _module_name(file: str) -> str:
    installed = re.sub(r"^[^/]+\.data/((pure|plat)lib/)?", "", file)
    return installed.removesuffix(".py").replace("/", ".").removesuffix(".__init__")


def _library_name(binary: Binary) -> str:
    """Returns "png" for libpng16-d00bd151.so.16.49.0, libpng16.16.dylib or png16.dll."""
    stem = re.sub(r"-[0-9a-f]{8,}\b", "", binary.file_name.lower().partition(".")[0])
    return re.sub(r"^lib|(?<=[a-z+])[\d_-]+$", "", stem)


def _lost_modules(new: _Contents, old: _Contents) -> Iterator[_Loss]:
    added = new.compiled_modules.keys() - old.compiled_modules.keys()
    moved = {name.rpartition(".")[2]: name for name in sorted(added)}
    is_rebuild = new.version == old.version
    for name in sorted(old.compiled_modules.keys() - new.compiled_modules.keys()):
        if other := moved.get(name.rpartition(".")[2]):
            yield _Loss(f"{name} is now {other}", fails=is_rebuild)
        elif name in new.python_modules:
            yield _Loss(f"{name} is no longer compiled", fails=True)
        else:
            yield _Loss(f"lost the compiled module {name}", fails=True)
    lost = old.python_modules - new.python_modules - new.compiled_modules.keys()
    # A lost package stands for all that it held.
    if tops := sorted(name for name in lost if name.rpartition(".")[0] not in lost):
        yield _Loss(f"lost the Python modules {', '.join(tops)}", fails=is_rebuild)


def _lost_libraries(new: _Contents, old: _Contents) -> Iterator[_Loss]:
    for name in sorted(old.libraries.keys() - new.libraries.keys()):
        library = old.libraries[name]
        functions = {symbol for symbol in library.exports if not symbol.startswith("_")}
        holders = (
            binary
            for binary in (*new.libraries.values(), *new.compiled_modules.values())
            if len(functions.intersection(binary.exports)) > len(functions) / 2
        )
        if _RUNTIMES.fullmatch(name) or _MICROSOFT_RUNTIMES.fullmatch(name):
            yield _Loss(f"lost {library.file_name}, a compiler's runtime", fails=False)
        elif holder := next(holders, None):
            yield _Loss(f"{library.file_name} is now within {holder.file_name}", fails=False)
        else:
            yield _Loss(f"lost {library.file_name}", fails=True)


def _lost_licences(new: _Contents, old: _Contents) -> Iterator[_Loss]:
    for name in new.licences.lost_since(old.licences):
        yield _Loss(
            f"lost {name}", fails=name in old.licences.declared or new.version == old.version
        )
    for name, share in new.licences.shortened_since(old.licences).items():
        yield _Loss(f"{name} has lost {share:.0%} of its text", fails=False)


def _raised_floor(new: _Contents, old: _Contents) -> Iterator[_Loss]:
    before, now = _oldest_systems(old), _oldest_systems(new)
    for system, version in before.items():
        if system in now and now[system] > version:
            numbers = (".".join(map(str, each)) for each in (now[system], version))
            yield _Loss(f"needs {system} {', and not '.join(numbers)}", fails=True)
    is_narrower = {*new.platforms} < {*old.platforms} or (new.platforms and not old.platforms)
    if is_narrower or (before and not now and new.platforms):
        tags = (", ".join(each.platform_tags) for each in (new, old))
        yield _Loss(f"is for {', and not '.join(tags)}", fails=True)
    # Wheels that are each for one Python stand for their releases.
    by_tags = any(tag.abi in ("abi3", "none") for tag in old.tags)
    oldest, earlier = _oldest_python(new, by_tags), _oldest_python(old, by_tags)
    if oldest > earlier:
        text = f"needs Python 3.{oldest}, and not 3.{earlier}"
        yield _Loss(text, fails=new.version == old.version)


def _oldest_systems(wheel: _Contents) -> dict[str, tuple[int, int]]:
    tags = wheel.platform_tags
    macos = promised_macos([tag for tag in tags if tag.startswith("macosx")])
    found = {f"macOS ({name.removeprefix('macos-')})": version for name, version in macos.items()}
    for family, libc in {"manylinux": "glibc", "musllinux": "musl"}.items():
        if version := oldest_system([tag for tag in tags if tag.startswith(family)]):
            found[libc] = version
    return found


def _oldest_python(wheel: _Contents, by_tags: bool) -> int:
    """Returns the minor version of the oldest Python 3 that may install it."""
    tagged = (re.fullmatch(r"[a-z]+3(\d*)", tag.interpreter) for tag in wheel.tags if by_tags)
    first = min((int(match[1] or 0) for match in tagged if match), default=0)
    minors = range(first, _MOST_MINOR)
    return next((minor for minor in minors if Python(False, minor).meets(wheel.requires_python)), 0)
