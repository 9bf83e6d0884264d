"""A C and C++ compiler for one target: `python -I -S compiler.py SETTINGS cc|c++ ARGUMENTS...`.

Projects expect a usual Clang, so compiles go straight to the one inside zig, by way of ccache.
Links go to zig itself, always in one mode, since it would compile libc++ again for each other.
This starts once for every job, so it imports nothing of lce-build.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NoReturn

REFUSAL = "lce-build: error: "
LINKED_LIST = "linked"
"""Beside SETTINGS, this lists all that has been linked for another machine."""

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
_LINKS_NOTHING = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"}
# The target, debug information and LTO are not the project's to choose.
_DROPPED = re.compile(
    r"-(arch|target|isysroot|-sysroot|-target|stdlib|rtlib|fuse-ld|mmacosx?-version-min)(=.*)?"
    r"|-g([0-3]|gdb\d?|dwarf.*|split-dwarf|line-tables-only)?|-f(no-)?(lto|fat-lto-objects).*"
    r"|-fuse-linker-plugin|-static-lib(gcc|stdc\+\+)|-s|-pipe|-B.*|-fno-(pic|PIC|pie|PIE)|-mtune=native"
)
_LINK_MODES = {"-shared", "-static", "-rdynamic", "-r", "-nostdlib", "-municode", "-mwindows"}
_HOST_FOLDERS = ("/usr/", "/lib/", "/lib64/", "/opt/homebrew/", "/opt/local/", "/sw/")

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

_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# What tools leave behind as they go, under names that depend on the Python or on timing.
_NEVER_INCLUDED = re.compile(
    r".*\.(o|obj|d|a|lib|so|dll|dylib|pyd|exe|pyc|tmp|rsp)|\.git|\.ninja_\w+|CMakeFiles"
    r"|lib\.[\w.-]+-cpython-3\w+"
)
_MOST_LISTED = 20_000  # Any more would take longer than the preprocessor.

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


def refuse(reason: str) -> NoReturn:
    sys.exit(REFUSAL + reason)


class _Compiler:
    def __init__(self, settings_file: str, is_cxx: bool, arguments: list[str]) -> None:
        with open(settings_file, "rb") as file:
            text = file.read().decode()
        # The file itself names no folder that differs between the stages of a build.
        self._work = os.path.dirname(settings_file)
        self._settings: Any = json.loads(text.replace("<work>", json.dumps(self._work)[1:-1]))
        self._system, self._is_cxx = self._settings["system"], is_cxx
        self._flags: list[str] = []
        self._sources: list[tuple[str, str]] = []
        self._link: list[tuple[str, str]] = []
        """In order. Each is a `file`, a `source`, a word for the `linker`, or an option."""
        self._output = ""
        language = ""
        for option, value in _options(self._translated(_expanded(arguments))):
            if option == "-x":
                language = "" if value == "none" else value
            elif option == "" and (language or _SOURCE.fullmatch(value)):
                self._sources.append((value, language))
                self._link.append(("source", value))
            else:
                self._add_option(option, value)

    def run(self) -> int:
        makes_header = any(language.endswith("-header") for _, language in self._sources)
        if _LINKS_NOTHING & {*self._flags} or makes_header:
            others = [(value, "") for kind, value in self._link if kind == "file"]  # Headers, say.
            _exec(self._compile([*self._sources, *others], self._output))
        if any(map(_QUERY.fullmatch, self._flags)) or not self._link:
            _exec(self._compile(self._sources, ""))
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
            if not self._settings["is_native"]:
                with open(os.path.join(self._work, LINKED_LIST), "ab") as file:
                    file.write(os.fsencode(os.path.realpath(output)) + b"\n")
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
            if os.path.isabs(value) and self._is_host_path(value):
                refuse(f"{value} is this machine's, and not the target's. See `libraries`.")
            self._link.append(("file", value))
        elif option == "-l" or option in _LINK_MODES:
            self._link.append((option, value))
        elif option in ("-bundle", "-dynamiclib"):
            self._link.append(("-shared", ""))
        elif option.startswith("-Wl,"):
            self._link += [("linker", word) for word in _expanded(option.split(",")[1:])]
        elif option == "-Xlinker" or option in _FOR_THE_LINKER:
            words = [value] if option == "-Xlinker" else [option, value]
            self._link += [("linker", word) for word in _expanded(words)]
        else:
            self._flags += [option, value] if option in _TAKES_A_VALUE else [option]

    def _folder(self, folder: str) -> str | None:
        """Returns the target's counterpart of a folder to search, or None if it has none."""
        if os.path.normpath(folder).startswith(self._settings["host_python"]):
            is_headers = "/include/python" in folder
            return self._settings["python_include"] if is_headers else None
        if os.path.normpath(folder) in ("/usr/include", *self._settings["host_libraries"]):
            return None  # Even this machine's own wheel must see zig's C library first.
        return None if self._is_host_path(folder) else folder

    def _is_host_path(self, path: str) -> bool:
        real = os.path.realpath(path) + "/"
        is_ours = real.startswith((self._work, *self._settings["tools"]))
        return not self._settings["is_native"] and not is_ours and real.startswith(_HOST_FOLDERS)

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
        is_cached = "-c" in self._flags and not re.search("CMakeScratch|meson-private", os.getcwd())
        command = [settings["clang"], *settings["flags"], *self._flags, *system, *words]
        command += ["-o", output] if output else []
        return self._through_ccache(command) if is_cached else command

    def _through_ccache(self, command: list[str]) -> list[str]:
        """Wraps a compile in ccache, and turns on its direct mode where that is safe.

        Direct mode saves preprocessing, but checks only the headers that were found. One that
        exists for this Python alone would go unnoticed. So the names of all files join the key,
        in an option that ccache ignores once it has had to preprocess.
        """
        searched = " ".join([*command, *(os.environ.get(name, "") for name in _SEARCH_VARIABLES)])
        is_for_any_python = not re.search(r"\bpython/include|\bvenv/", searched)
        folders = [f"{self._work}/{name}" for name in ("source", "prefix", "tmp")]
        if is_for_any_python and (names := _digest_of_names(folders)):
            return [self._settings["ccache"], "direct_mode=true", *command, f"-ULCE_{names}"]
        return [self._settings["ccache"], *command]

    def _print_linker_version(self) -> int:
        """Answers a query for the linker's version, from which Meson chooses its flags."""
        if self._system != "macos":
            _exec([self._settings["zig"], "ld.lld", "--version"])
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


def _digest_of_names(folders: list[str]) -> str | None:
    """Hashes the relative paths of the files in `folders`. Returns None if there are too many."""
    names, left = list[str](), _MOST_LISTED
    for top in folders:
        for folder, inner, files in os.walk(top, followlinks=True):
            if (left := left - len(inner) - len(files)) < 0:
                return None
            inner[:] = [name for name in inner if not _NEVER_INCLUDED.fullmatch(name)]
            place = os.path.relpath(folder)
            names += [f"{place}/{name}" for name in files if not _NEVER_INCLUDED.fullmatch(name)]
    return hashlib.sha256(os.fsencode("\0".join(sorted(names)))).hexdigest()


def _expanded(words: list[str]) -> Iterator[str]:
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], "rb") as file:
                yield from _expanded(shlex.split(os.fsdecode(file.read())))
        else:
            yield word


def _options(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Yields each option with its value. A file has an empty option."""
    for word in words:
        if word in _TAKES_A_VALUE:
            yield word, next(words, "")
        elif joined := _JOINED.fullmatch(word):
            yield joined[1], joined[2]
        else:
            yield (word, "") if word.startswith("-") and word != "-" else ("", word)


def _exec(command: list[str]) -> NoReturn:
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(_Compiler(sys.argv[1], sys.argv[2] == "c++", sys.argv[3:]).run())
