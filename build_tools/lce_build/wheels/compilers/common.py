"""What every compiler's driver does: read its command line, use ccache, and record its links."""

import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

REFUSAL = "lce-build: error: "
LINKED_LIST = "linked"
"""The file in a wheel's folder that lists all that has been linked for another machine."""
LINK_INPUTS = "link-inputs"
"""The file in a wheel's folder that lists the libraries that links for its target have read."""
REFUSED = "refused"
"""The file in a wheel's folder that holds a refusal which fails it even if its build goes on."""
EXTENSION_MARK = "-DLCE_BUILD_PYTHON_FLAGS"
"""Marks a compile by setuptools, which leaves out Python's own flags if CFLAGS is set."""
LINKS_NOTHING = frozenset({"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"})
HOST_FOLDERS = ("/usr/", "/lib/", "/lib64/", "/opt/homebrew/", "/opt/local/", "/sw/")

FOLDER_OPTIONS = ("-isystem", "-iquote", "-idirafter", "-I", "-L")
TAKES_A_VALUE = {"-o", "-D", "-U", "-MF", "-MT", "-MQ", "-Xlinker", "-install_name", "-rpath"}
"""The word after one of these is neither an option nor a file to check."""
_PYTHON_HEADERS = re.compile(r".*/include/python3\.\d+\w*(/.*)?")
_USUAL_FOLDER = re.compile(r"(/usr(/local)?)?/(include|lib|lib32|lib64)(/\w+-linux-gnu)?")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# What tools leave behind as they go, under names that depend on the Python or on timing.
_NEVER_INCLUDED = re.compile(
    r".*\.(o|obj|d|a|lib|so|dll|dylib|pyd|exe|pyc|tmp|rsp)|\.git|\.ninja_\w+|CMakeFiles"
    r"|lib\.[\w.-]+-cpython-3\w+"
)
_MOST_LISTED = 20_000  # Any more would take longer than the preprocessor.


def refuse(reason: str) -> NoReturn:
    sys.exit(REFUSAL + reason)


def become(command: list[str]) -> NoReturn:
    os.execv(command[0], command)


class Invocation:
    """One call of a compiler, with the settings that lce-build wrote for it."""

    def __init__(self, settings_file: str, language: str, arguments: list[str]) -> None:
        with open(settings_file, "rb") as file:
            text = file.read().decode()
        # The file itself names no folder that differs between the stages of a build.
        self.work = os.path.dirname(settings_file)
        self.settings: Any = json.loads(text.replace("<work>", json.dumps(self.work)[1:-1]))
        self.language = language
        words = list(expanded(arguments))
        base = self.settings["python_flags"] if EXTENSION_MARK in words else []
        self.arguments: list[str] = [*base, *(word for word in words if word != EXTENSION_MARK)]
        for name in filter(os.environ.__contains__, (*_SEARCH_VARIABLES, "LIBRARY_PATH")):
            folders = map(self.target_folder, os.environ[name].split(":"))
            os.environ[name] = ":".join(filter(None, folders))

    def for_the_target(self, arguments: Iterable[str]) -> Iterator[str]:
        """Yields the arguments, with the target's counterpart of what names this machine."""
        words = iter(arguments)
        for word in words:
            if re.fullmatch(r"-m(arch|cpu)=native(\+.*)?", word):
                refuse(f"{word} would tie the wheel to this machine's CPU. Turn that option off.")
            elif word in TAKES_A_VALUE:
                yield from (word, next(words, ""))
            elif option := next(filter(word.startswith, FOLDER_OPTIONS), None):
                if folder := self.target_folder(word.removeprefix(option) or next(words, "")):
                    yield option + folder
            elif word != "-mtune=native":  # It changes only the schedule, and that by this machine.
                for path in re.findall(r"(?:^|^--sysroot=|^-include|,-[IL])(/[^,]*)", word):
                    self.target_file(path)
                yield word

    def is_host_path(self, path: str) -> bool:
        """Tells whether a path leads into this machine's system, when that is not the target."""
        real = os.path.realpath(path).rstrip("/") + "/"
        is_ours = real.startswith((self.work, *self.settings["tools"]))
        is_system = real == "/" or real.startswith((*HOST_FOLDERS, *self.settings["host_prefixes"]))
        return is_system and not is_ours and not self.settings["is_native"]

    def target_folder(self, folder: str) -> str | None:
        """Returns the target's counterpart of a folder to search, or None if that needs no option.

        Projects name the system's usual folders by habit. They stand for the target's own.
        """
        plain = os.path.normpath(folder)
        headers = _PYTHON_HEADERS.fullmatch(plain)
        if headers and os.path.isabs(plain) and not plain.startswith(self.work):
            return f"{self.settings['python_include']}{headers[1] or ''}"
        if plain.startswith(self.settings["host_python"]) or _USUAL_FOLDER.fullmatch(plain):
            return None
        inner = re.sub(r"^/usr(/local)?/", "", plain)
        own = (f"{prefix}/{inner}" for prefix in self.settings["prefixes"] if inner != plain)
        return next(filter(os.path.isdir, own), None) or self.target_file(folder)

    def target_file(self, path: str) -> str:
        """Returns `path`, unless it is something that this machine's system has."""
        if self.is_host_path(path) and os.path.exists(path):
            refuse(f"{path} is this machine's, and not the target's. See `libraries`.")
        return path

    def record_output(self, output: str) -> None:
        if not self.settings["is_native"]:
            self._append(LINKED_LIST, [output])

    def record_inputs(self, libraries: Iterable[str]) -> None:
        if self.settings["is_target"]:
            self._append(LINK_INPUTS, libraries)

    def _append(self, name: str, paths: Iterable[str]) -> None:
        lines = b"".join(os.fsencode(os.path.realpath(path)) + b"\n" for path in paths)
        with open(os.path.join(self.work, name), "ab", buffering=0) as file:
            file.write(lines)

    def through_ccache(self, command: list[str]) -> list[str]:
        """Wraps a compile in ccache, and turns on its direct mode where that is safe.

        Direct mode saves preprocessing, but checks only the headers that were found. One that
        exists for this Python alone would go unnoticed. So the names of all files join the key,
        in an option that ccache ignores once it has had to preprocess.
        """
        if "-c" not in command or re.search("CMakeScratch|meson-private", os.getcwd()):
            return command
        ccache = [self.settings["ccache"], f"compiler_type={self.settings['compiler_type']}"]
        searched = " ".join([*command, *(os.environ.get(name, "") for name in _SEARCH_VARIABLES)])
        is_for_any_python = not re.search(r"\bpython/include|\bvenv/", searched)
        folders = [f"{self.work}/{name}" for name in ("source", "prefix", "tmp")]
        # A stage would then record the listings, which change as the build goes on.
        is_staged = "LCE_BUILD_STAGE" in os.environ
        if is_for_any_python and not is_staged and (names := _digest_of_names(folders)):
            return [*ccache, "direct_mode=true", *command, f"-ULCE_{names}"]
        return [*ccache, *command]


def expanded(words: list[str]) -> Iterator[str]:
    """Yields the words of a command, with those of its response files in their place."""
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], "rb") as file:
                yield from expanded(shlex.split(os.fsdecode(file.read())))
        else:
            yield word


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
