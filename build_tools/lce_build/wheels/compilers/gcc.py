"""Drives a manylinux GCC. A project's flags reach it unchanged, unless they name this machine."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator

from lce_build.wheels.compilers.common import LINKS_NOTHING, Invocation, become, refuse

_FOLDER_OPTIONS = ("-isystem", "-iquote", "-idirafter", "-I", "-L")
_FILE_OPTIONS = ("-include", "-imacros", "--sysroot", "-isysroot")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_OTHER_THAN_C = re.compile(r"[^-].*\.(C|cc|cp|cpp|CPP|cxx|c\+\+|ii|hh|hpp|hxx|mm|[fF]\d*|for)")
_ARCHIVE_MEMBER = re.compile(r"\((.+)\)[^)]+")


def run(invocation: Invocation) -> int:
    settings, words = invocation.settings, list(_checked(invocation))
    for name in filter(os.environ.__contains__, _SEARCH_VARIABLES):
        folders = (invocation.target_folder(each) for each in os.environ[name].split(":"))
        os.environ[name] = ":".join(filter(None, folders))
    defaults = settings["defaults"].get(_language(invocation.language, words), [])
    command = [settings["programs"][invocation.language], *settings["flags"], *defaults, *words]
    command += settings["last_flags"]
    if LINKS_NOTHING & {*words} or invocation.language == "cpp":
        become(command if invocation.language == "fortran" else invocation.through_ccache(command))
    output = words[words.index("-o") + 1] if "-o" in words[:-1] else "a.out"
    invocation.record_output(output)
    return _link(invocation, [command[0], *settings["link_flags"], *command[1:]])


def _checked(invocation: Invocation) -> Iterator[str]:
    """Yields the project's arguments, with the target's counterparts of this machine's folders."""
    words = iter(invocation.arguments)
    for word in words:
        if re.fullmatch(r"-m(arch|cpu)=native(\+.*)?", word):
            refuse(f"{word} would tie the wheel to this machine's CPU. Turn that option off.")
        elif option := next(filter(word.startswith, _FOLDER_OPTIONS), None):
            folder = word.removeprefix(option) or next(words, "")
            if own := invocation.target_folder(folder):
                yield option + own
        elif word in _FILE_OPTIONS or word.startswith("--sysroot="):
            option, _, path = word.partition("=")
            yield from (option, invocation.target_file(path or next(words, "")))
        elif word.startswith("/"):
            # A build may have found a part of this machine's glibc, such as libm.so.
            own = f"{invocation.settings['sysroot_libraries']}/{os.path.basename(word)}"
            is_glibc = os.path.isfile(own) and not invocation.target_folder(os.path.dirname(word))
            yield own if is_glibc else invocation.target_file(word)
        elif word != "-mtune=native":  # It changes only the schedule, and that by this machine.
            yield word


def _language(program: str, words: list[str]) -> str:
    """Tells which language's defaults apply, since `cc` also compiles the others."""
    chosen = re.findall(r" -x ?(?!none)(\S+)", " ".join(["", *words]))
    is_c = all(name in ("c", "c-header") for name in chosen)
    if program == "cc" and is_c and not any(map(_OTHER_THAN_C.fullmatch, words)):
        return "c"
    return program if program == "c++" else ""


def _link(invocation: Invocation, command: list[str]) -> int:
    """Runs a command that may link, and records the libraries that the linker says it used."""
    done = subprocess.run(command, stdout=subprocess.PIPE, close_fds=False)
    is_query = any(word.startswith(("-print-", "--print-")) for word in command)
    libraries = []
    for line in done.stdout.splitlines(keepends=True):
        name = os.fsdecode(line).rstrip("\n")
        if member := _ARCHIVE_MEMBER.fullmatch(name):
            libraries.append(member[1])
        elif is_query or not (os.path.isfile(name) or name.endswith(".o")):
            sys.stdout.buffer.write(line)
        elif not name.endswith((".a", ".o")):
            libraries.append(name)
    if done.returncode == 0:
        invocation.record_inputs(dict.fromkeys(filter(os.path.isfile, libraries)))
    return done.returncode if done.returncode >= 0 else 128 - done.returncode
