"""Runs LLD for zig's Clang. It finds each library first, so that all of them are recorded."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lce_build.wheels.compilers import macos_version, msvc
from lce_build.wheels.compilers.common import Invocation, refuse

# In the order in which each system's linker tries them.
_FILE_NAMES = {
    "linux": ("lib{}.so", "lib{}.a"),
    "macos": ("lib{}.tbd", "lib{}.dylib", "lib{}.so", "lib{}.a"),
    "windows": (
        "{}.lib",
        "lib{}.dll.a",
        "{}.dll.a",
        "lib{}.a",
        "{}.dll.lib",
        "lib{}.dll",
        "{}.dll",
    ),
}
_LIBRARY = re.compile(r"[^-].*\.(a|lib|dll|dylib|so(\.\d+)*)")
_STATIC = ("-Bstatic", "-static", "-dn", "-non_shared")
_DYNAMIC = ("-Bdynamic", "-dy", "-call_shared")
# The word after one of these looks like a library, and is none.
_NAMES_NO_INPUT = ("-o", "--out-implib", "-soname", "-h", "-install_name", "-dynamic-linker")
_EMPTY_ARCHIVE_BYTES = 8


def run(invocation: Invocation) -> int:
    settings, words = invocation.settings, list(_joined(iter(invocation.arguments)))
    if frameworks := [
        name for flag, name in pairwise(words) if re.fullmatch(r"-\w*framework", flag)
    ]:
        refuse(f"it needs Apple's {frameworks[0]} framework, which only a Mac has.")
    if "-o" not in words or "--version" in words:
        return subprocess.call([settings["linker"], *words])
    output = words[words.index("-o") + 1]
    if settings["system"] == "windows":
        words = _for_windows(invocation, words, output)
    elif settings["system"] == "macos":
        words = _for_macos(words, output)
    needs_libcxx = {"-lc++", "-l:libc++.a"} & {*words} and settings["build_libcxx"]
    if needs_libcxx and (code := _build_libcxx(invocation)):
        return code
    own = [word[2:] for word in words if word.startswith("-L") and word[2:] != settings["sysroot"]]
    folders = [*own, *settings["link_folders"], settings["sysroot"]]
    words = [word for word in words if not word.startswith("-L")]
    command = [settings["linker"], *settings["linker_flags"], *(f"-L{each}" for each in folders)]
    command = [word for word in command if not word.startswith("-L") or os.path.isdir(word[2:])]
    libraries = list[str]()
    command += _with_libraries(invocation, words, folders, libraries)
    if "-platform_version" in command:
        command = macos_version.with_true_version(invocation, command)
    invocation.record_output(output)
    if code := subprocess.call(command):
        return code if code > 0 else 128 - code
    invocation.record_inputs(
        path for path in dict.fromkeys(libraries) if os.path.getsize(path) > _EMPTY_ARCHIVE_BYTES
    )
    return 0


def find_library(
    name: str, folders: Sequence[str], system: str, static: bool = False
) -> str | None:
    """Returns the file that `-l` with this name stands for."""
    files = (
        [name[1:]] if name.startswith(":") else [each.format(name) for each in _FILE_NAMES[system]]
    )
    if static and not name.startswith(":"):
        files = [file for file in files if file.endswith((".a", ".lib")) and ".dll." not in file]
    if system == "windows":
        files += [file.lower() for file in files]  # Case does not matter there.
    paths = (os.path.join(folder, file) for folder in folders for file in files)
    return next(filter(os.path.isfile, paths), None)


def _build_libcxx(invocation: Invocation) -> int:
    is_built = os.path.exists(invocation.settings["libcxx_marker"])
    return 0 if is_built else subprocess.call(invocation.settings["build_libcxx"])


def _with_libraries(
    invocation: Invocation, words: list[str], folders: list[str], libraries: list[str]
) -> Iterator[str]:
    """Yields the linker's arguments, and adds the libraries among them to `libraries`."""
    settings, is_static = invocation.settings, False
    for previous, word in pairwise(["", *words]):
        is_static = word in _STATIC or (is_static and word not in _DYNAMIC)
        if re.fullmatch(r"-lpython3[\d.]*t?", word):
            continue  # The interpreter has those symbols, and Windows's library is always linked.
        if word.startswith("-l") and (
            path := find_library(word[2:], folders, settings["system"], is_static)
        ):
            archive = path.removesuffix(".dylib") + ".a"
            if path.startswith(tuple(settings["link_folders"])) and os.path.isfile(archive):
                path = archive  # A wheel for macOS cannot bundle the shared one.
            libraries.append(path)
            # Given a path, the linker would record it as the name of a library that has none.
            yield word if path.endswith(".so") else path
            continue
        if previous not in _NAMES_NO_INPUT and _LIBRARY.fullmatch(word) and os.path.isfile(word):
            libraries.append(invocation.target_file(word))
        yield word


def _for_macos(words: list[str], output: str) -> list[str]:
    # setuptools puts this before each -rpath, since it runs on Linux. Mach-O has no such tags.
    words = [word for word in words if word != "--enable-new-dtags"]
    if "-dylib" in words and not {"-install_name", "-dylib_install_name"} & {*words}:
        words += ["-install_name", f"@rpath/{os.path.basename(output)}"]  # Not a scratch folder.
    return words


def _for_windows(invocation: Invocation, words: list[str], output: str) -> list[str]:
    settings, translated = invocation.settings, list[str]()
    for previous, word in pairwise(["", *words]):
        if previous in _NAMES_NO_INPUT:
            translated.append(word)
        else:
            for each in msvc.for_linker(word) if msvc.is_option(word) else [word]:
                translated += _library_for_windows(each)
    is_library = "--shared" in words or "-shared" in words
    # A program would not find the bundled DLL, and the DLL would not call a replaced `new`.
    if "-lc++" in translated and (not is_library or _replaces_new(invocation, translated)):
        translated = ["-l:libc++.a" if word == "-lc++" else word for word in translated]
    own, stable = settings["python_libraries"]
    # A module that bears no version may be for the stable ABI.
    return translated + ([own] if ".cp3" in output or not stable else [stable, own])


def _library_for_windows(word: str) -> list[str]:
    """Turns the name of a .lib file, as MSVC takes it, into options that search for it."""
    folder, name = os.path.split(word.replace("\\", "/"))
    if word.startswith("-l"):
        name = word[2:].removesuffix(".lib")
        return [] if name != "msvcrt" and msvc.is_own_runtime(name) else [f"-l{name}"]
    if word.startswith("-") or not name.lower().endswith(".lib") or os.path.isfile(word):
        return [word]
    if folder:
        return [find_library(name[:-4], [folder], "windows") or word]
    return [] if msvc.is_own_runtime(name[:-4]) else [f"-l{name[:-4]}"]


def _replaces_new(invocation: Invocation, words: list[str]) -> bool:
    objects = [word for word in words if word.endswith((".o", ".obj")) and os.path.isfile(word)]
    command = [f"{invocation.work}/bin/nm", "--defined-only", "--just-symbol-name", *objects]
    return b"_Znwy" in subprocess.run(command, capture_output=True).stdout.split()


def _joined(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        yield word + next(words, "") if word in ("-L", "-l") else word
