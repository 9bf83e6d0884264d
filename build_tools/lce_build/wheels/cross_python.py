"""Has this machine's Python describe the target. A .pth file imports it in each build environment.

Every caller gets the target's build settings. Only the project's own code is told that it runs on
the target's system, since the standard library and the backend must still work on this one.
"""

import importlib.machinery
import json
import os
import platform
import shlex
import struct
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

VARIABLE = "LCE_BUILD_CROSS"
"""Names the file of settings."""
_RUNS_A_FILE = ("subprocess.Popen", "os.posix_spawn", "os.system", "ctypes.dlopen")


def _patch_for_callers(
    module: ModuleType,
    for_project: Mapping[str, Any],
    folders: tuple[str],
    for_all: Mapping[str, Any] | None = None,
) -> None:
    """Changes attributes as other modules see them. The module's own code is not affected."""

    class PatchedModule(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            if self is not module:  # The import system makes each new module with `type(sys)`.
                return super().__getattribute__(name)
            if for_all and name in for_all:
                return for_all[name]
            if name in for_project:
                caller = sys._getframe(1).f_globals
                # Makefiles and CMake ask with `python -c`.
                is_command = caller.get("__name__") == "__main__" and sys.argv[:1] == ["-c"]
                file = caller.get("__file__")
                if is_command or (
                    isinstance(file, str) and os.path.abspath(file).startswith(folders)
                ):
                    return for_project[name]
            return super().__getattribute__(name)

    module.__class__ = PatchedModule


def _tell_mypyc(sys_platform: str) -> None:
    """Has mypyc compile the target's branch of each `if sys.platform`, and not this machine's."""

    def patch(module: ModuleType) -> None:
        mypycify = module.mypycify

        def for_the_target(paths: list[str], *more: Any, **options: Any) -> Any:
            return mypycify([f"--platform={sys_platform}", *paths], *more, **options)

        vars(module)["mypycify"] = for_the_target

    class Finder:
        """An import hook that patches mypyc.build once it has run."""

        @staticmethod
        def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> Any:
            spec: Any = name == "mypyc.build" and PathFinder.find_spec(name, path)
            if spec:
                execute = spec.loader.exec_module

                def execute_and_patch(module: ModuleType) -> None:
                    execute(module)
                    patch(module)

                spec.loader.exec_module = execute_and_patch
            return spec or None

    sys.meta_path.insert(0, Finder)


def _describe_the_system(settings: Any) -> None:
    markers, bits, folders = settings["markers"], settings["bits"], tuple(settings["project"])
    machine, system = markers["platform_machine"], markers["platform_system"]
    release, calcsize = settings["release"], struct.calcsize
    uname = platform.uname_result(system, "", release, "", machine)
    os_uname = os.uname_result((system, "", release, "", machine))
    of_sys = {"platform": markers["sys_platform"], "maxsize": 2 ** (bits - 1) - 1}
    if system == "Windows":
        of_sys["getwindowsversion"] = lambda: _WindowsVersion((10, 0, 17763, 2, ""))
        of_sys["version"] = sys.version.removesuffix("]") + f" {bits} bit ({machine})]"
    of_platform = {
        "system": lambda: system,
        "release": lambda: release,
        "processor": lambda: machine,
        "platform": lambda *_, **__: f"{system.replace('Darwin', 'macOS')}-{release}-{machine}",
        "architecture": lambda *_, **__: (f"{bits}bit", ""),
        "libc_ver": lambda *_, **__: tuple(settings["libc"]),
    }
    narrower = {"P": "I", "n": "i", "N": "I"} if bits == 32 else {}
    narrower |= {"l": "i", "L": "I"} if bits == 32 or system == "Windows" else {}
    codes = str.maketrans(narrower)
    of_struct = {"calcsize": lambda layout: calcsize(os.fsdecode(layout).translate(codes))}
    vars(platform)["machine"] = lambda: machine
    if system == "Darwin":
        vars(platform)["mac_ver"] = lambda: (settings["macos"], ("", "", ""), machine)
    # Cython's UNAME_* come from this, and its compiled modules cannot be told from their callers.
    _patch_for_callers(platform, of_platform, folders, {"uname": lambda: uname})
    _tell_mypyc(markers["sys_platform"])
    _patch_for_callers(struct, of_struct, folders)
    _patch_for_callers(os, {"name": markers["os_name"], "uname": lambda: os_uname}, folders)
    _patch_for_callers(sys, of_sys, folders)


class _WindowsVersion(tuple[Any, ...]):
    major, minor, build = 10, 0, 17763


def _describe_the_build(settings: Any) -> None:
    os.environ["_PYTHON_HOST_PLATFORM"] = settings["platform"]
    sysconfig.get_config_vars().update(settings["variables"])
    for name, module in list(sys.modules.items()):
        if name.startswith("_sysconfigdata"):  # The standard library's distutils reads this.
            module.build_time_vars.update(settings["variables"])
    include = settings["variables"]["INCLUDEPY"].replace("{", "{{").replace("}", "}}")
    for scheme in vars(sysconfig)["_INSTALL_SCHEMES"].values():
        scheme.update(include=include, platinclude=include)
    # The import system keeps its own list.
    vars(importlib.machinery)["EXTENSION_SUFFIXES"] = settings["suffixes"]


def _watch_for_foreign_code(linked_list: str, report: str) -> None:
    """Records any attempt to run the target's code, as a setup.py may swallow the error."""

    def note(paths: Iterable[str]) -> None:
        with suppress(OSError, ValueError, TypeError, IndexError):
            with open(linked_list, "rb") as file:
                linked = {*map(os.fsdecode, file.read().splitlines())}
            for path in paths:
                if os.path.realpath(path) in linked:
                    with open(report, "wb") as file:
                        file.write(os.fsencode(path))

    def programs_of(event: str, arguments: tuple[Any, ...]) -> Iterator[str]:
        first = os.fsdecode(arguments[1 if event == "import" else 0])
        if event == "subprocess.Popen" and first == "/bin/sh":
            first = os.fsdecode(arguments[1][-1])
        folder = arguments[2] if event == "subprocess.Popen" and arguments[2] else ""
        yield os.path.join(folder, first)
        yield os.path.join(folder, shlex.split(first)[0])

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _RUNS_A_FILE or (event == "import" and arguments[1]):
            note(programs_of(event, arguments))

    class LastFinder:
        """An import hook that records an attempt to import a module with the target's suffix."""

        @staticmethod
        def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
            stem, suffixes = name.rpartition(".")[2], importlib.machinery.EXTENSION_SUFFIXES
            note(
                os.path.join(folder, stem + suffix)
                for folder in path or sys.path
                for suffix in suffixes
            )

    sys.addaudithook(watch)
    sys.meta_path.append(LastFinder)


def activate() -> None:
    # What pip installs, in a `before_build` command, must run on this machine.
    programs = (os.path.basename(word).rstrip("0123456789.") for word in sys.orig_argv[1:3])
    if VARIABLE not in os.environ or {"pip", "__pip-runner__.py"} & {*programs}:
        os.environ.pop(VARIABLE, None)
        os.environ.pop("_PYTHON_HOST_PLATFORM", None)
        return
    with open(os.environ[VARIABLE], "rb") as file:
        settings = json.load(file)
    _describe_the_build(settings)
    if not settings["is_native"]:
        _describe_the_system(settings)
        _watch_for_foreign_code(settings["linked_list"], settings["ran_foreign"])
