"""Holds a wheel's Python and ABI tags to what its machine code asks of the interpreter."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from lce_build.platforms.pythons import Python
from lce_build.platforms.table import Platform
from lce_build.verify.binaries import some
from lce_build.verify.binary import Binary
from lce_build.verify.report import NotRun, Rejected

PYTHON_SYMBOL = re.compile(r"_?Py([A-Z_]|\d+_)\w*")
_PYTHON_DLL = re.compile(r"python3(\d+t?|t)?\.dll")


def is_module(binary: Binary) -> bool:
    stem = binary.file_name.partition(".")[0]
    is_package = stem == "__init__" and any(name.startswith("PyInit") for name in binary.exports)
    return is_package or bool({f"PyInit_{stem}", f"PyModExport_{stem}"} & {*binary.exports})


def uses_python(binary: Binary) -> bool:
    has_dll = any(map(_PYTHON_DLL.fullmatch, binary.libraries))
    return has_dll or is_module(binary) or any(map(PYTHON_SYMBOL.fullmatch, binary.unbound))


def _import_name(binary: Binary) -> tuple[str, str]:
    """Returns a module's dotted name, and its file within the installation."""
    file = re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", binary.name)
    *folders, last = file.split("/")
    return ".".join([*folders, last.partition(".")[0]]).removesuffix(".__init__"), file


def _suffix_of(binary: Binary) -> str:
    return "." + binary.file_name.partition(".")[2]


def module_names(binaries: Sequence[Binary], python: Python, platform: Platform) -> dict[str, str]:
    """The extension modules that `python` would import, and their files."""
    suffixes = python.module_suffixes(platform)
    modules = [
        binary for binary in binaries if is_module(binary) and _suffix_of(binary) in suffixes
    ]
    modules.sort(key=lambda module: -suffixes.index(_suffix_of(module)))
    names = dict(map(_import_name, modules))
    return {name: file for name, file in names.items() if "-" not in name}


def check_python_tags(
    wheel: Path, binaries: Sequence[Binary], platforms: Sequence[Platform]
) -> str:
    users = [binary for binary in binaries if uses_python(binary)]
    if not users:
        return "no binary uses CPython's API"
    tags = {(tag.interpreter, tag.abi): tag for tag in parse_wheel_filename(wheel.name)[3]}
    problems = (problem for tag in tags.values() for problem in _problems(tag, binaries, platforms))
    if found := dict.fromkeys(problems):
        raise Rejected("\n".join(found))
    return f"{len(users)} binaries keep to {', '.join(sorted('-'.join(pair) for pair in tags))}"


def _problems(tag: Tag, binaries: Sequence[Binary], platforms: Sequence[Platform]) -> Iterator[str]:
    users = [binary for binary in binaries if uses_python(binary)]
    version = re.fullmatch(r"cp3(\d+)", tag.interpreter)
    if tag.interpreter.startswith("py"):
        yield f"{users[0].name} uses CPython's API, which {tag.interpreter}-{tag.abi} does not say"
        return
    is_stable = tag.abi == "abi3"
    if not version or not (is_stable or re.fullmatch(r"cp3\d+t?|none", tag.abi)):
        raise NotRun(f"lce-build does not know the ABI {tag.abi}")
    python = Python(tag.abi.endswith("t"), int(version[1]))
    first = 1 if is_stable else 0  # The first suffix names one version of Python.
    suffixes = {suffix for each in platforms for suffix in python.module_suffixes(each)[first:]}
    modules = list(filter(is_module, users))
    imported = {_import_name(module)[0] for module in modules if _suffix_of(module) in suffixes}
    dlls = {"python3.dll", "python3t.dll"} | (
        set() if is_stable else {f"python{python.abi[2:]}.dll"}
    )
    for binary in users:
        if binary in modules and _suffix_of(binary) not in suffixes:
            if _import_name(binary)[0] not in imported:
                where = f"{tag.abi} on {platforms[0].name}"
                yield f"{where} does not import {binary.name}: not by that suffix"
            continue
        for library in sorted({*filter(_PYTHON_DLL.fullmatch, binary.libraries)} - dlls):
            yield f"{binary.name} needs {library}, but the tag says {tag.abi}"
        if is_stable:
            own = {name for other in binaries for name in other.exports}
            yield from _outside_the_stable_abi(binary, python, own)


def _outside_the_stable_abi(binary: Binary, python: Python, own: set[str]) -> Iterator[str]:
    from abi3info import DATAS, FUNCTIONS  # Large tables.

    added = {entry.symbol.name: entry.added.minor for entry in FUNCTIONS.values()}
    added |= {entry.symbol.name: entry.added.minor for entry in DATAS.values()}
    used = {*filter(PYTHON_SYMBOL.fullmatch, binary.unbound)} - own
    if outside := used - added.keys():
        yield f"{binary.name} is tagged abi3, but uses {some(outside)}, outside the stable ABI"
    if later := {name for name in used if added.get(name, 0) > python.minor}:
        yield f"{binary.name} uses {some(later)}, which the stable ABI of {python.version} lacks"
