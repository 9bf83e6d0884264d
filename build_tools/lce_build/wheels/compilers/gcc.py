"""Drives a manylinux GCC. A project's flags reach it unchanged, unless they name this machine."""

import os
import re
import subprocess
import sys

from lce_build.wheels.compilers.common import LINKS_NOTHING, Invocation, become

_CXX_SOURCE = re.compile(r"[^-].*\.(C|cc|cp|cpp|CPP|cxx|c\+\+|ii|hh|hpp|hxx)")
_OTHER_SOURCE = re.compile(r"[^-].*\.(mm?|[fF]\d*|for)")
_ARCHIVE_MEMBER = re.compile(r"\((.+)\)[^)]+")


def run(invocation: Invocation) -> int:
    settings = invocation.settings
    given = (_in_sysroot(invocation, word) for word in invocation.arguments)
    words = list(invocation.for_the_target(given))
    defaults = settings["defaults"].get(_language(invocation.language, words), [])
    command = [settings["programs"][invocation.language], *settings["flags"], *defaults, *words]
    command += settings["last_flags"]
    if LINKS_NOTHING & {*words} or invocation.language == "cpp":
        become(command if invocation.language == "fortran" else invocation.through_ccache(command))
    output = words[words.index("-o") + 1] if "-o" in words[:-1] else "a.out"
    invocation.record_output(output)
    return _link(invocation, [command[0], *settings["link_flags"], *command[1:]])


def _in_sysroot(invocation: Invocation, word: str) -> str:
    """Replaces a part of this machine's glibc that a build has found, such as libm.so."""
    folder, name = os.path.split(word)
    own = f"{invocation.settings['sysroot_libraries']}/{name}"
    is_glibc = word.startswith(("/usr/lib", "/lib")) and os.path.isfile(own)
    return own if is_glibc and not invocation.target_folder(folder) else word


def _language(program: str, words: list[str]) -> str:
    """Tells which language's defaults apply, since `cc` also compiles the others."""
    chosen = {*re.findall(r" -x ?(?!none)([\w+]+)", " ".join(["", *words]))}
    if (
        program not in ("cc", "c++")
        or chosen - {"c", "c++"}
        or any(map(_OTHER_SOURCE.fullmatch, words))
    ):
        return ""
    is_cxx = program == "c++" or "c++" in chosen or any(map(_CXX_SOURCE.fullmatch, words))
    return "c++" if is_cxx else "c"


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
