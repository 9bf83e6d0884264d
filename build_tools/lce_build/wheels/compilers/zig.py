"""Drives the Clang inside zig, for the targets that have no GCC.

A project's flags reach it unchanged, but for MSVC's. It links with LLD, by way of lld.py.
"""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from lce_build.wheels.compilers import lld, msvc
from lce_build.wheels.compilers.common import (
    FOLDER_OPTIONS,
    REFUSED,
    TAKES_A_VALUE,
    Invocation,
    become,
    refuse,
)

_NO_OPENMP = (
    "it asks for OpenMP, and this target has no runtime for that. Build libomp in `before_build`, "
    "or set LCE_BUILD_NO_OPENMP=1 in `environment` if the project can do without."
)
_REFUSED = {
    r"-fuse-ld=(?!lld$).*|--ld-path=.*": "names a linker, and this target has only LLD",
    r"-stdlib=(?!libc\+\+$).*": "names a C++ library, and this target has only libc++",
    r"-fsingle-precision-constant": "changes what GCC computes, and Clang would ignore it",
    r"-mlong-double-(80|128)": "asks for another `long double` than the target's libraries have",
}


def run(invocation: Invocation) -> int:
    if invocation.language == "ld":
        return lld.run(invocation)
    return become(_command(invocation))


def _command(invocation: Invocation) -> list[str]:
    settings, words = invocation.settings, invocation.arguments
    if settings["system"] == "windows":
        words = _without_msvc_options(words)
    words = list(_checked(invocation, invocation.for_the_target(words)))
    if "-c" in words and any(word.endswith(".rc") for word in words):
        return [f"{invocation.work}/bin/windres", *_for_windres(words)]
    mode = ["--driver-mode=g++"] if invocation.language == "c++" else []
    command = [settings["clang"], *mode, *settings["flags"], *words]
    command += float_flags(settings["system"], words)
    if "-c" in words:
        return invocation.through_ccache(command)
    return [*command, *settings["link_flags"]]


def float_flags(system: str, words: list[str]) -> list[str]:
    """Returns the last flags, which give floating point the meaning of the usual compiler."""
    if system == "windows":
        # A project gives these to any compiler but MSVC, whose /fp:fast keeps NaN and infinity.
        return ["-fno-finite-math-only"] if {"-ffast-math", "-Ofast"} & {*words} else []
    if system == "linux" and not any(word.startswith("-ffp-contract=") for word in words):
        standards = [word for word in words if word.startswith("-std=") or word == "-ansi"]
        is_iso_c = standards and re.fullmatch(r"-ansi|-std=(c\d\w|iso.*)", standards[-1])
        return ["-ffp-contract=off" if is_iso_c else "-ffp-contract=fast"]
    return []


def _without_msvc_options(words: list[str]) -> list[str]:
    first, rest = list[str](), list[str]()
    if not {"-M", "-MM", "-MD", "-MMD", "-MF"} & {*words}:  # Then it names no target of Make's.
        words = ["/MT" if word == "-MT" else word for word in words]
    for word in words:
        if rest and rest[-1] in (*TAKES_A_VALUE, *FOLDER_OPTIONS):
            rest.append(word)
        elif msvc.is_option(word):
            translated = msvc.for_compiler(word)
            # /TP applies to every source, and -x only to those after it.
            (first if word[1:] in ("TC", "TP") else rest).extend(translated)
        elif word.lower().endswith(".lib") and word[0] != "-":
            rest += ["-Xlinker", word]  # It may be in any of the folders of libraries.
        else:
            rest.append(word)
    return [*first, *rest]


def _checked(invocation: Invocation, words: Iterator[str]) -> Iterator[str]:
    """Yields the project's arguments, unless Clang cannot honour one."""
    for word in words:
        if why := next((why for rule, why in _REFUSED.items() if re.fullmatch(rule, word)), None):
            refuse(f"{word} {why}. Turn that option off.")
        elif word in TAKES_A_VALUE:
            yield from (word, next(words, ""))
        elif word == "-arch":
            _check_architecture(invocation, next(words, ""))  # The target then says the same.
        elif re.fullmatch(r"-fopenmp(=.*)?", word):
            _check_openmp(invocation)
            yield word
        else:
            yield word


def _check_architecture(invocation: Invocation, name: str) -> None:
    if name != invocation.settings["machine"]:
        refuse(
            f"-arch {name} is not this wheel's CPU. Take it out of ARCHFLAGS or the project's "
            "flags. Only the cibuildwheel builder makes universal2 wheels."
        )


def _check_openmp(invocation: Invocation) -> None:
    settings = invocation.settings
    if lld.find_library("omp", settings["link_folders"], settings["system"]):
        return
    # A project that only tries the flag would go on without threads, as it does on a Mac.
    if settings["system"] != "macos" and not os.environ.get("LCE_BUILD_NO_OPENMP"):
        with open(os.path.join(invocation.work, REFUSED), "wb") as file:
            file.write(_NO_OPENMP.encode())
    refuse(_NO_OPENMP)


def _for_windres(words: list[str]) -> Iterator[str]:
    """Yields those arguments of a compile that MSVC's resource compiler would get."""
    for previous, word in pairwise(["", *words]):
        if previous in ("-o", "-D", "-U") or re.fullmatch(r"-o|-[DUI].*|.*\.rc", word):
            yield word
