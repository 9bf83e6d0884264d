"""Builds any CMake project with the pinned CMake, Ninja and compiler, for any target."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lce_build.build.drivers.cmake import CMakeBuild, in_english
from lce_build.build.governed_build import GovernedBuild
from lce_build.build.options import BuildOptions
from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import Lock
from lce_build.governor import control
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.cache import cache_folder
from lce_build.system.console import say
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.process import capture
from lce_build.toolchains.gcc import Gcc
from lce_build.toolchains.gcc_projects import cmake_toolchain, project_gcc
from lce_build.toolchains.provision import provision
from lce_build.toolchains.zig import CMAKE_TOOLCHAIN, cache_variables

INSTALL_PREFIX = "/lce-build-prefix"
"""What a project is told of its prefix. It is fixed, so that no result depends on a real path."""
_FILE_API = ".cmake/api/v1"
_RELEASE = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 would refuse an older project.
    "CMAKE_INSTALL_PREFIX": INSTALL_PREFIX,
    "CMAKE_INSTALL_LIBDIR:PATH": "lib",
    "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",  # Or a binary keeps room for the build folder's path.
    "BUILD_TESTING": "OFF",
}

Variables = Mapping[str, str | Path]
_NONE: Variables = {}


def build_targets(
    source: Path,
    build: Path,
    names: Sequence[str],
    target: Platform | None,
    lock: Lock,
    options: BuildOptions,
    compiler: Compiler = Compiler.GCC,
) -> list[Path]:
    """Builds in place, and returns each name's file. No target means this machine's compiler."""
    gcc = project_gcc(lock, target, compiler) if target else None
    variables = _variables(target, gcc, lock, is_release=False)
    return _build(source, build, names, variables, lock, options)


def build_program(
    source: Path,
    build: Path,
    name: str,
    target: Platform,
    lock: Lock,
    options: BuildOptions,
    defines: Variables = _NONE,
) -> Path:
    """Builds one stripped executable, which is fully static on Linux.

    That takes musl, and so zig. A static glibc would still load parts of the system's.
    `defines` are the project's own cache variables, such as one that turns its tests off.
    """
    kind = {"LCE_RELEASE": "program", "BUILD_SHARED_LIBS": "OFF", "CMAKE_SKIP_RPATH": "ON"}
    variables = {**defines, **kind}
    (program,) = _build_release(source, build, [name], target, None, variables, lock, options)
    if _targets(build)[name]["type"] != "EXECUTABLE":
        raise UsageError(f"CMake's target '{name}' is a library. Name an executable.")
    return program


def install_project(
    source: Path,
    build: Path,
    target: Platform,
    lock: Lock,
    options: BuildOptions,
    defines: Variables = _NONE,
    compiler: Compiler = Compiler.GCC,
) -> Path:
    """Builds and installs a project, and returns its prefix.

    A project that makes only one kind of library at a time is built again for the static kind.
    """
    shared, static = ({**defines, "BUILD_SHARED_LIBS": value} for value in ("ON", "OFF"))
    gcc = project_gcc(lock, target, compiler)
    prefix = _install(source, build / "shared", target, gcc, shared, lock, options)
    if _static_libraries(prefix):
        return prefix
    second = _install(source, build / "static", target, gcc, static, lock, options)
    if _headers(second) != _headers(prefix):
        say(
            "warning: the static libraries are left out, since their headers differ from those of "
            "the shared ones. To have both, install both from one build."
        )
        return prefix
    for library in _static_libraries(second):
        shutil.copy(library, prefix / library.relative_to(second), follow_symlinks=False)
    return prefix


def installed_targets(source: Path, build: Path, lock: Lock) -> tuple[list[str], list[str]]:
    """Returns the executables (the installed ones, or else all) and the installed libraries."""
    host = PLATFORMS[host_name()]
    variables = _variables(host, project_gcc(lock, host, Compiler.GCC), lock, is_release=True)
    variables |= {**_RELEASE, "LCE_RELEASE": "library"}
    _ask_for_targets(build)
    cmake = provision(lock.tool("cmake")).entry
    outcome = capture([cmake, "-S", source, "-B", build, *_arguments(variables)], env=in_english())
    if not outcome.succeeded:
        raise BuildError(f"CMake cannot configure {source}:{outcome.tail}")
    targets = _targets(build)
    programs = sorted(name for name in targets if targets[name]["type"] == "EXECUTABLE")
    installed = sorted(name for name in targets if "install" in targets[name])
    kinds = ("SHARED_LIBRARY", "STATIC_LIBRARY")
    libraries = [name for name in installed if targets[name]["type"] in kinds]
    return [name for name in programs if name in installed] or programs, libraries


def _install(
    source: Path,
    build: Path,
    target: Platform,
    gcc: Gcc | None,
    defines: Variables,
    lock: Lock,
    options: BuildOptions,
) -> Path:
    origin = "@loader_path" if target.system == "macos" else "$ORIGIN"
    kind = {"CMAKE_INSTALL_RPATH": f"{origin}/../lib", **defines, "LCE_RELEASE": "library"}
    _build_release(source, build, [], target, gcc, kind, lock, options)
    staged = build / control.FOLDER_NAME / "installed"
    outcome = capture(
        [provision(lock.tool("cmake")).entry, "--install", build],
        env={**in_english(), "DESTDIR": str(staged), "CMAKE_INSTALL_MODE": "COPY"},
    )
    if not outcome.succeeded:
        raise BuildError(f"`cmake --install` {outcome.ending}:{outcome.tail}")
    prefix = staged / INSTALL_PREFIX.lstrip("/")
    files = sorted(path for path in staged.rglob("*") if path.is_file())
    if not files:
        raise UsageError("the project installs nothing. Add install() rules to CMakeLists.txt.")
    places = [os.fsencode(path.as_posix()) for path in (source, build, cache_folder("tools"))]
    for file in files:
        if not file.is_relative_to(prefix):
            raise BuildError(
                f"the project installs /{file.relative_to(staged).as_posix()}, outside its prefix. "
                "Give install() a relative DESTINATION."
            )
        if gcc and file.suffix in (".cmake", ".pc"):
            file.write_bytes(_with_plain_libraries(file.read_bytes(), gcc))
        content = file.read_bytes()
        if place := next((place for place in places if place in content), None):
            raise BuildError(
                f"{file.relative_to(prefix).as_posix()} names {os.fsdecode(place)}, which only "
                "this build has. Keep source and build folders out of what is installed."
            )
    return prefix


def _with_plain_libraries(text: bytes, gcc: Gcc) -> bytes:
    """Puts -lm for the toolchain's libm.so, and so on, since each user's compiler has its own."""
    folders = b"|".join(re.escape(os.fsencode(folder)) for folder in (gcc.root, gcc.runtimes))
    return re.sub(rb"(?:%b)[\w/.-]*/lib([\w+]+)\.(?:so|a)\b" % folders, rb"-l\1", text)


def is_static_library(name: str) -> bool:
    return name.endswith(".a") and not name.endswith(".dll.a")


def _static_libraries(prefix: Path) -> list[Path]:
    return [path for path in prefix.rglob("*") if is_static_library(path.name)]


def _headers(prefix: Path) -> dict[Path, bytes]:
    files = (path for path in (prefix / "include").rglob("*") if path.is_file())
    return {file.relative_to(prefix): file.read_bytes() for file in files}


def _build_release(
    source: Path,
    build: Path,
    names: Sequence[str],
    target: Platform,
    gcc: Gcc | None,
    kind: Variables,
    lock: Lock,
    options: BuildOptions,
) -> list[Path]:
    """Builds so that no path reaches the result, or the keys of the compiler's cache."""
    variables = {**_variables(target, gcc, lock, is_release=True), **_RELEASE, **kind}
    places = {"source": source}
    places |= {"gcc": gcc.root} if gcc else {"zig": Path(variables["LCE_ZIG"]).with_name("lib")}
    if headers := variables.get("LCE_HEADERS_DIR"):
        places["headers"] = Path(headers)
    spellings = {build.as_posix() + "/": ""}
    spellings |= {place.as_posix(): name for name, place in places.items()}
    if not options.checkpoint and host_name() in lock.tool("wheel-tools").hosts:
        # Through these links, ccache sees the same relative paths wherever the folders are.
        links = build / control.FOLDER_NAME
        links.mkdir(parents=True, exist_ok=True)
        for name, place in places.items():
            (links / name).unlink(missing_ok=True)
            (links / name).symlink_to(place)
            spellings |= dict.fromkeys([str(links / name), f"{links.name}/{name}"], name)
        source = links / "source"
        variables["LCE_COMPILER_LAUNCHER"] = ";".join(_cached_compiler(build, gcc, lock))
        if headers:
            variables["LCE_HEADERS_DIR"] = links / "headers"
    maps = (f"-ffile-prefix-map={path}={name}" for path, name in spellings.items())
    variables["LCE_COMPILE_OPTIONS"] = ";".join(maps)
    return _build(source, build, names, variables, lock, options)


def _cached_compiler(build: Path, gcc: Gcc | None, lock: Lock) -> list[str]:
    """Returns the words that put ccache before the compiler."""
    variables = {"CCACHE_CONFIGPATH": os.devnull}
    # Each of these folders is named by a digest of what it holds.
    if gcc:
        identity = cmake_toolchain(gcc, is_release=True).parent.name
    else:
        zig = provision(lock.tool("zig"))
        identity = zig.root.name
        variables |= {
            **cache_variables(zig),
            "ZIG_LOCAL_CACHE_DIR": f"{control.FOLDER_NAME}/zig-cache",  # Preprocessing fills it.
            "ZIG_LIB_DIR": f"{control.FOLDER_NAME}/zig",
        }
    settings = {
        "cache_dir": cache_folder("ccache"),
        "max_size": "1GiB",
        "base_dir": build,
        "hash_dir": "false",
        "compiler_type": "gcc" if gcc else "clang",
        "compiler_check": f"string:{identity}",
        "direct_mode": "false",  # It would overlook a new header that hides an old one.
        "sloppiness": "",
    }
    return [
        "env",
        *(f"{name}={value}" for name, value in variables.items()),
        str(provision(lock.tool("wheel-tools")).entry / "ccache"),
        *(f"{name}={value}" for name, value in settings.items()),
    ]


def _variables(
    target: Platform | None, gcc: Gcc | None, lock: Lock, *, is_release: bool
) -> dict[str, str | Path]:
    tools = {"CMAKE_MAKE_PROGRAM": "ninja"}
    if any(tool.name == "headers" for tool in lock.tools):
        tools["LCE_HEADERS_DIR"] = "headers"
    cross: Variables = {}
    if gcc:
        cross = {"CMAKE_TOOLCHAIN_FILE": cmake_toolchain(gcc, is_release=is_release)}
    elif target:
        tools["LCE_ZIG"] = "zig"
        cross = {"CMAKE_TOOLCHAIN_FILE": CMAKE_TOOLCHAIN, "LCE_TARGET": target.name}
    return {**{name: provision(lock.tool(tool)).entry for name, tool in tools.items()}, **cross}


def _arguments(variables: Variables) -> list[str]:
    definitions = (
        f"-D{name}={value.as_posix() if isinstance(value, Path) else value}"
        for name, value in variables.items()
    )
    return ["-G", "Ninja", "-Wno-unused-cli", *definitions]


def _build(
    source: Path,
    build: Path,
    names: Sequence[str],
    variables: Variables,
    lock: Lock,
    options: BuildOptions,
) -> list[Path]:
    """Builds the named targets, or else all, and returns the file of each name."""
    # The toolchain file sets them in a launcher, which a project may replace with its own.
    zig = cache_variables(provision(lock.tool("zig"))) if "LCE_ZIG" in variables else {}
    tool = CMakeBuild(provision(lock.tool("cmake")).entry, source, build, names, variables=zig)
    cross = ("CMAKE_TOOLCHAIN_FILE", "LCE_ZIG")
    paths = {name: Path(variables[name]) for name in cross if name in variables}
    with GovernedBuild(tool, options) as governed:
        _ask_for_targets(build)
        fresh = ["--fresh"] if _has_moved(build, {"CMAKE_CACHEFILE_DIR": build, **paths}) else []
        tool.configure([*_arguments(variables), *fresh])
        artifacts = _artifacts(build, names)
        governed.run()
        # In a fresh folder nothing is stale, and a project may have steps that always run.
        if "LCE_RELEASE" not in variables:
            check_up_to_date(Path(variables["CMAKE_MAKE_PROGRAM"]), build, artifacts)
    return artifacts


def _has_moved(build: Path, paths: Mapping[str, Path]) -> bool:
    """CMake refuses a build folder that has moved, and would overlook a compiler that has."""
    cache = build / "CMakeCache.txt"
    if not cache.exists():
        return False
    text = os.fsdecode(cache.read_bytes())
    cached = dict(re.findall(r"^(\w+):\w+=([^\r\n]*)", text, re.MULTILINE))
    return any(Path(cached.get(name, "")) != path for name, path in paths.items())


def _ask_for_targets(build: Path) -> None:
    query = build / _FILE_API / "query" / "codemodel-v2"
    query.parent.mkdir(parents=True, exist_ok=True)
    query.touch()


def _targets(build: Path) -> dict[str, dict[str, Any]]:
    """Returns what CMake's file API says of each target, by name."""
    replies = build / _FILE_API / "reply"
    index = max(replies.glob("index-*.json"), default=None)
    if index is None:
        raise BuildError(f"cmake exited 0, but configured nothing in {build}. Delete that folder.")
    model_file = json.loads(index.read_bytes())["reply"]["codemodel-v2"]["jsonFile"]
    model = json.loads((replies / model_file).read_bytes())
    return {
        target["name"]: json.loads((replies / target["jsonFile"]).read_bytes())
        for target in model["configurations"][0]["targets"]
    }


def _artifacts(build: Path, names: Sequence[str]) -> list[Path]:
    targets = _targets(build).items()
    made = {name: each["artifacts"][0]["path"] for name, each in targets if "artifacts" in each}
    for name in names:
        if name not in made:
            raise UsageError(f"CMake has no library or program '{name}'. {suggest(name, made)}")
    return [build / made[name] for name in names]


def check_up_to_date(ninja: Path, build: Path, artifacts: Sequence[Path]) -> None:
    for artifact in artifacts:
        if not artifact.is_file():
            raise BuildError(f"the build exited 0, but left no {artifact}. Check its rule.")
    names = [os.path.relpath(artifact, build) for artifact in artifacts]
    dry_run = capture([ninja, "-n", "-d", "explain", *names], cwd=build)
    if "no work to do" not in dry_run.stdout:
        raise BuildError(
            f"the build exited 0, but its results are stale:{dry_run.tail}\n"
            "A source changed meanwhile, or is dated in the future. Touch it, and build again."
        )
