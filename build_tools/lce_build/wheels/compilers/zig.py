"""Drives zig's Clang, for the targets that have no GCC.

Projects expect a usual Clang, so compiles go straight to the one inside zig, by way of ccache.
Links go to zig itself, always in one mode, since it would compile libc++ again for each other.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from lce_build.wheels.compilers.common import LINKS_NOTHING, Invocation, become, expanded, refuse

_FOLDER_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
_FOR_THE_LINKER = {
    *("-u", "-z", "-e", "-T", "-rpath", "-undefined", "-install_name", "-bundle_loader"),
    *("-framework", "-weak_framework", "-compatibility_version", "-current_version"),
    "-exported_symbols_list",
}
_TAKES_A_VALUE = {
    *_FOLDER_OPTIONS,
    *_FOR_THE_LINKER,
    *("-o", "-x", "-D", "-U", "-L", "-l", "-F", "-include", "-imacros", "-include-pch", "--param"),
    *("-MF", "-MT", "-MQ", "-Xclang", "-Xassembler", "-Xpreprocessor", "-Xlinker", "-mllvm"),
    *("-arch", "-target", "-isysroot", "--sysroot"),
}
_JOINED = re.compile(r"(-[ILlo]|-isystem|-iquote|-idirafter|-x(?=c|a|o|n))(.+)")
_SOURCE = re.compile(r"-|.*\.(c|i|s|S|sx|m|(?P<cxx>C|cc|cp|cpp|CPP|cxx|c\+\+|ii|mm))")
_QUERY = re.compile(r"--version|--help|-dump(machine|version)|--?print-.*|-###")
# The target, debug information and LTO are not the project's to choose.
_DROPPED = re.compile(
    r"-(arch|target|isysroot|-sysroot|-target|stdlib|rtlib|fuse-ld|mmacosx?-version-min)(=.*)?"
    r"|-g([0-3]|gdb\d?|dwarf.*|split-dwarf|line-tables-only)?|-f(no-)?(lto|fat-lto-objects).*"
    r"|-fuse-linker-plugin|-static-lib(gcc|stdc\+\+)|-s|-pipe|-B.*|-fno-(pic|PIC|pie|PIE)|-mtune=native"
)
_LINK_MODES = {"-shared", "-static", "-rdynamic", "-r", "-nostdlib", "-municode", "-mwindows"}

# None of these changes what a module does, and zig's linker refuses them.
_LINKER_DROPS = re.compile(
    r"-O\d|--?(sort-common|no-undefined-version|relax|icf|exclude-libs|threads|build-id|hash-style"
    r"|plugin-opt|enable-auto-image-base|enable-auto-import|enable-stdcall-fixup|dependency-file"
    r"|[a-z]+-new-dtags|(no-)?allow-shlib-undefined|warn-common|fatal-warnings|strip-[a-z]+)(=.*)?"
    r"|-(s|S|x|v|w|dead_strip_dylibs|no_fixup_chains|search_paths_first|no_warn_duplicate_libraries"
    r"|fatal_warnings|flat_namespace|Bsymbolic-functions|dynamic|twolevel_namespace)"
)
_LINKER_DROPS_WITH_VALUE = {
    *("--exclude-libs", "-rpath-link", "-exported_symbol", "-exported_symbols_list"),
    *("-unexported_symbols_list", "-bundle_loader", "--dependency-file"),
}

_LINKER_TAKES_A_VALUE = re.compile(
    r"-[zuehT]|--?(soname|version-script|out-implib|subsystem|entry|stack|undefined|wrap|script"
    r"|dynamic-list|image-base|m\w+-(image|os|subsystem)-version|force_load|\w+_version)"
)

_LIKE_MSVC = re.compile(r"/[^/]+|/[DI].+|(?i:/LIBPATH:.+|\w+\.lib)")
_MSVC_OPTIONS = {
    r"(?i)/NODEFAULTLIB.*|(lib)?(ucrt|vcruntime|cmt|msvcrt|msvcprt|cpmt)\.lib": "",
    r"(?i)(\w+)\.lib": r"-l\1",
    r"(?i)/LIBPATH:(.+)": r"-L\1",
    r"/(c|[DUI].+)": r"-\1",
    r"/std:(c[\w+]*\d\d)": r"-std=\1",
    r"/std:c\+\+latest": "-std=c++23",
    r"/(O[2x]|O2b\d)": "-O2",
    r"/O[1s]": "-Os",
    r"/Od": "-O0",
    r"/GR-": "-fno-rtti",
    r"/fp:fast": "-ffast-math",
    r"/arch:AVX": "-mavx",
    r"/arch:AVX2": "-march=haswell",
    r"/arch:AVX512": "-march=skylake-avx512",
    r"/(EH[a-z-]+|W[0-4X]-?|Wall|w[de1-4]?\d*|M[DTP]\d*|G[LFRSwy]-?|Z[i7]|O[bity]\d?-?|FS|Zc:.+"
    r"|bigobj|utf-8|nologo|permissive-|sdl-?|d2FH4-?|fp:precise|arch:SSE2|guard:cf"
    r"|(?i:LTCG.*|OPT:.+|DEBUG|INCREMENTAL.*|MANIFEST.*|NXCOMPAT|DYNAMICBASE))": "",
}


class _Compiler:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._work = invocation, invocation.work
        self._settings = invocation.settings
        self._system, self._is_cxx = self._settings["system"], invocation.language == "c++"
        self._flags: list[str] = []
        self._sources: list[tuple[str, str]] = []
        self._link: list[tuple[str, str]] = []
        """In order. Each is a `file`, a `source`, a word for the `linker`, or an option."""
        self._output = ""
        language = ""
        for option, value in _options(self._translated(iter(invocation.arguments))):
            if option == "-x":
                language = "" if value == "none" else value
            elif option == "" and (language or _SOURCE.fullmatch(value)):
                self._sources.append((value, language))
                self._link.append(("source", value))
            else:
                self._add_option(option, value)

    def run(self) -> int:
        makes_header = any(language.endswith("-header") for _, language in self._sources)
        if LINKS_NOTHING & {*self._flags} or makes_header:
            others = [(value, "") for kind, value in self._link if kind == "file"]  # Headers, say.
            become(self._compile([*self._sources, *others], self._output))
        if any(map(_QUERY.fullmatch, self._flags)) or not self._link:
            become(self._compile(self._sources, ""))
        has_input = any(kind in ("file", "source") for kind, _ in self._link)
        if not has_input or ("linker", "--version") in self._link:
            return self._print_linker_version()
        with tempfile.TemporaryDirectory() as scratch:
            objects = {}
            for number, source in enumerate(self._sources):
                made = objects[source[0]] = f"{scratch}/{number}.o"
                if code := subprocess.call([*self._compile([source], made), "-c"]):
                    return code
            output = self._output or ("a.exe" if self._system == "windows" else "a.out")
            self._invocation.record_output(output)
            cache = {**os.environ, **self._settings["zig_variables"]}
            code = subprocess.call(self._link_command(objects, output, scratch), env=cache)
            return code if code >= 0 else 128 - code

    def _translated(self, words: Iterator[str]) -> Iterator[str]:
        """Translates MSVC's options to Clang's, as a setup.py that sees Windows assumes MSVC."""
        previous = ""
        for word in words:
            is_value, previous = previous in _TAKES_A_VALUE, word
            could_be_msvc = self._system == "windows" and _LIKE_MSVC.fullmatch(word)
            if is_value or not could_be_msvc or os.path.exists(word) or word.startswith(self._work):
                yield word
                continue
            for pattern, replacement in _MSVC_OPTIONS.items():
                if match := re.fullmatch(pattern, word):
                    yield from filter(None, [match.expand(replacement)])
                    break
            else:
                refuse(f"it needs MSVC: only that compiler has the option {word}.")

    def _add_option(self, option: str, value: str) -> None:
        if re.fullmatch(r"-m(arch|cpu)=native", option):
            refuse(f"{option} would tie the wheel to this machine's CPU. Turn that option off.")
        if re.fullmatch(r"-fopenmp(=.*)?", option):
            refuse("it needs OpenMP, which these toolchains lack. Turn that option off.")
        if _DROPPED.fullmatch(option):
            return
        if option == "-o":
            self._output = value
        elif option in (*_FOLDER_OPTIONS, "-L"):
            if (folder := self._folder(value)) and option == "-L":
                self._link.append((option, folder))
            elif folder:
                self._flags += [option, folder]
        elif option == "":
            if os.path.isabs(value) and self._invocation.is_host_path(value):
                refuse(f"{value} is this machine's, and not the target's. See `libraries`.")
            self._link.append(("file", value))
        elif option == "-l" or option in _LINK_MODES:
            self._link.append((option, value))
        elif option in ("-bundle", "-dynamiclib"):
            self._link.append(("-shared", ""))
        elif option.startswith("-Wl,"):
            self._link += [("linker", word) for word in expanded(option.split(",")[1:])]
        elif option == "-Xlinker" or option in _FOR_THE_LINKER:
            words = [value] if option == "-Xlinker" else [option, value]
            self._link += [("linker", word) for word in expanded(words)]
        else:
            self._flags += [option, value] if option in _TAKES_A_VALUE else [option]

    def _folder(self, folder: str) -> str | None:
        """Returns the target's counterpart of a folder to search, or None if it has none."""
        if os.path.normpath(folder).startswith(self._settings["host_python"]):
            is_headers = "/include/python" in folder
            return self._settings["python_include"] if is_headers else None
        if os.path.normpath(folder) in ("/usr/include", *self._settings["host_libraries"]):
            return None  # Even this machine's own wheel must see zig's C library first.
        return None if self._invocation.is_host_path(folder) else folder

    def _compile(self, sources: list[tuple[str, str]], output: str) -> list[str]:
        settings, words, is_cxx = self._settings, [], False
        for source, language in sources:
            if self._is_cxx and not language and source.endswith((".c", ".h")):
                language = "c++" if source.endswith(".c") else "c++-header"
            elif source == "-" and not language:
                language = "c"
            suffix = _SOURCE.fullmatch(source)
            by_name = bool(suffix["cxx"]) if suffix else self._is_cxx
            is_cxx |= "c++" in language if language else by_name
            words += ["-x", language, source] if language else [source]
        system = [*(settings["cxx_headers"] if is_cxx else []), *settings["c_headers"]]
        command = [settings["clang"], *settings["flags"], *self._flags, *system, *words]
        command += ["-o", output] if output else []
        return self._invocation.through_ccache(command) if "-c" in self._flags else command

    def _print_linker_version(self) -> int:
        """Answers a query for the linker's version, from which Meson chooses its flags."""
        if self._system != "macos":
            become([self._settings["zig"], "ld.lld", "--version"])
        if ("linker", "-v") in self._link:
            print("@(#)PROGRAM:ld PROJECT:ld64-907", file=sys.stderr)
            return 0
        print("ld: unknown option: --version", file=sys.stderr)
        sys.exit("clang: error: linker command failed (use -v to see invocation)")

    def _link_command(self, objects: dict[str, str], output: str, scratch: str) -> list[str]:
        settings = self._settings
        folders = [value for kind, value in self._link if kind == "-L"] + settings["link_folders"]
        words: list[str] = []
        items = iter(self._link)
        for kind, value in items:
            if kind == "linker":
                words += self._linker_option(value, (value for _, value in items))
            elif kind == "-l":
                words += self._library(value, folders)
            elif kind in ("file", "source"):
                words.append(objects.get(value, value))
            elif kind != "-L":
                words.append(kind)
        name = os.path.basename(output)
        if self._system == "windows" and "-shared" in words:
            own, stable = settings["python_libraries"]
            # A module that bears no version may be for the stable ABI.
            words += [own] if ".cp3" in name or not stable else [stable, own]
        if self._system == "windows" and not any("--out-implib" in word for word in words):
            words.append(f"-Wl,--out-implib,{scratch}/unused.lib")
        if self._system == "macos" and "-shared" in words and "-install_name" not in words:
            words += ["-install_name", f"@rpath/{name}"]
        return [
            *(settings["zig"], "c++" if self._is_cxx else "cc", *settings["link_flags"]),
            *(f"-L{folder}" for folder in folders if os.path.isdir(folder)),
            *(*words, "-o", output),
        ]

    def _linker_option(self, option: str, rest: Iterator[str]) -> list[str]:
        name, _, joined = option.partition("=")
        if option in _LINKER_DROPS_WITH_VALUE:
            next(rest, None)
        elif option in ("-framework", "-weak_framework"):
            refuse(f"it needs Apple's {next(rest, '')} framework, which only a Mac has.")
        elif option in ("-undefined", "-U"):
            is_allowed = next(rest, "") != "error"
            return ["-Wl,-undefined,dynamic_lookup"] if is_allowed else []
        elif name in ("-rpath", "--rpath", "-R"):
            # An absolute one would name a folder of this machine.
            folders = (joined or next(rest, "")).split(":")
            return [f"-Wl,-rpath,{folder}" for folder in folders if folder.startswith(("$", "@"))]
        elif option in ("-install_name", "-dylib_install_name"):
            return ["-install_name", next(rest, "")]
        elif _LINKER_TAKES_A_VALUE.fullmatch(option):
            return [f"-Wl,{option},{next(rest, '')}"]
        elif not _LINKER_DROPS.fullmatch(option):
            return [f"-Wl,{option}" if option.startswith("-") else option]
        return []

    def _library(self, name: str, folders: list[str]) -> list[str]:
        if re.fullmatch(r"python3[\d.]*t?", name):
            return []  # Only Windows links to it, and that is seen to.
        archives = (f"{folder}/lib{name}.a" for folder in folders)
        if self._system == "macos" and (archive := next(filter(os.path.isfile, archives), None)):
            return [archive]  # A shared one could not be bundled.
        if self._system == "windows":
            patterns = (f"{name}.lib", f"lib{name}.a", f"lib{name}.dll.a", f"{name}.dll")
            if not any(
                os.path.isfile(f"{folder}/{file}") for folder in folders for file in patterns
            ):
                name = name.lower()  # As MinGW spells the system's.
        return [f"-l{name}"]


def _options(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Yields each option with its value. A file has an empty option."""
    for word in words:
        if word in _TAKES_A_VALUE:
            yield word, next(words, "")
        elif joined := _JOINED.fullmatch(word):
            yield joined[1], joined[2]
        else:
            yield (word, "") if word.startswith("-") and word != "-" else ("", word)


def run(invocation: Invocation) -> int:
    return _Compiler(invocation).run()
