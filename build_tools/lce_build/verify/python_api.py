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
from lce_build.verify.report import NotRun, Rejected, Warned

PYTHON_SYMBOL = re.compile(r"_?Py([A-Z_]|\d+_)\w*")
_PYTHON_DLL = re.compile(r"python3(\d+t?|t)?\.dll")
_MODULE_FILE = re.compile(r"\w+\.(cpython-3[\w-]+\.so|abi3\.so|(cp3[\w-]+\.)?pyd)", re.ASCII)
_MAKES_A_MODULE = {"PyModule_Create2", "PyModuleDef_Init"}


def is_module(binary: Binary) -> bool:
    stem = binary.file_name.partition(".")[0]
    is_package = stem == "__init__" and any(name.startswith("PyInit") for name in binary.exports)
    return is_package or bool({f"PyInit_{stem}", f"PyModExport_{stem}"} & {*binary.exports})


def uses_python(binary: Binary) -> bool:
    has_dll = any(map(_PYTHON_DLL.fullmatch, binary.libraries))
    return has_dll or is_module(binary) or any(map(PYTHON_SYMBOL.fullmatch, binary.unbound))


def may_be_plain_library(binary: Binary) -> bool:
    """Whether it is named as a module, but could be a library for ctypes or cffi to load.

    setuptools builds those as modules, and on Windows demands an init function, if only a dummy.
    """
    has_api = any(not name.startswith(("_", "PyInit")) for name in binary.exports)
    calls_python = any(map(PYTHON_SYMBOL.fullmatch, binary.unbound))
    return bool(_MODULE_FILE.fullmatch(binary.file_name)) and has_api and not calls_python


def import_name(binary: Binary) -> tuple[str, str]:
    """Returns a module's dotted name, and its file within the installation."""
    file = re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", binary.name)
    *folders, last = file.split("/")
    return ".".join([*folders, last.partition(".")[0]]).removesuffix(".__init__"), file


def _suffix_of(binary: Binary) -> str:
    return "." + binary.file_name.partition(".")[2]


def module_names(binaries: Sequence[Binary], python: Python, platform: Platform) -> dict[str, str]:
    """The files that `python` would load as extension modules, by their dotted names."""
    suffixes = python.module_suffixes(platform)
    modules = [
        binary
        for binary in binaries
        if _suffix_of(binary) in suffixes
        and (is_module(binary) or (may_be_plain_library(binary) and _is_in_a_package(binary)))
    ]
    modules.sort(key=lambda module: -suffixes.index(_suffix_of(module)))
    names = dict(map(import_name, modules))
    return {name: file for name, file in names.items() if "-" not in name}


def _is_in_a_package(binary: Binary) -> bool:
    return all(map(str.isidentifier, import_name(binary)[1].split("/")[:-1]))


def plain_library_names(binaries: Sequence[Binary]) -> set[str]:
    return {import_name(binary)[0] for binary in binaries if may_be_plain_library(binary)}


def _without_init_function(binaries: Sequence[Binary]) -> set[str]:
    """Lists the files that only seem to be modules. Raises Rejected if one was meant to be."""
    linked = {name.rpartition("/")[2].lower() for binary in binaries for name in binary.libraries}
    found = [
        binary
        for binary in binaries
        if _MODULE_FILE.fullmatch(binary.file_name)
        and binary.file_name.lower() not in linked
        and not is_module(binary)
    ]
    for binary in found:
        others = {name for name in binary.exports if re.search("PyInit_|PyModExport_", name)}
        if others or _MAKES_A_MODULE & {*binary.unbound}:
            wanted = f"PyInit_{import_name(binary)[0].rpartition('.')[2]}"
            raise Rejected(
                f"{binary.name} cannot be imported, as it does not export {wanted}"
                + (f", only {some(others)}" if others else "")
                + ". Declare that function with PyMODINIT_FUNC."
            )
    return {binary.name for binary in found if not may_be_plain_library(binary)}


def check_python_tags(
    wheel: Path, binaries: Sequence[Binary], platforms: Sequence[Platform]
) -> str:
    doubtful = _without_init_function(binaries)
    verdict = _check_tags(wheel, binaries, platforms)
    if doubtful:
        raise Warned(f"{verdict}. Named as a module, but with no init function: {some(doubtful)}")
    return verdict


def _check_tags(wheel: Path, binaries: Sequence[Binary], platforms: Sequence[Platform]) -> str:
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
    imported = {import_name(module)[0] for module in modules if _suffix_of(module) in suffixes}
    dlls = {"python3.dll", "python3t.dll"} | (
        set() if is_stable else {f"python{python.abi[2:]}.dll"}
    )
    for binary in users:
        if binary in modules and _suffix_of(binary) not in suffixes:
            if import_name(binary)[0] not in imported:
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
