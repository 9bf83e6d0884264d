"""One wheel's compilers and other programs, and the environment that leads a build to them."""

import json
import os
import pickle
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.config.wheel_builds import WheelBuild
from lce_build.governor.control import write_script
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS
from lce_build.system.cache import CACHE_VARIABLE, cache_folder
from lce_build.system.files import exclusive, write_atomically
from lce_build.system.process import module_command
from lce_build.toolchains import conda
from lce_build.toolchains.gcc import CXX_VERSION
from lce_build.toolchains.gcc_rebinding import rebind_libraries
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.pythons import copy_headers
from lce_build.wheels import build_compilers, cross_python, shell_variables
from lce_build.wheels.compilers import common, driver
from lce_build.wheels.config_scripts import library_configs, python_config
from lce_build.wheels.gcc_tools import gcc_tools, host_library_folders
from lce_build.wheels.tools import Tools, alias
from lce_build.wheels.uname import uname_scripts, uname_variables
from lce_build.wheels.zig_tools import zig_tools

_COMPILER = """\
#!/bin/sh
{setup}[ -z "$LCE_BUILD_LAUNCH" ] || exec "$LCE_BUILD_LAUNCH" {command} "$@"
exec {command} "$@"
"""
_ON_FIRST_USE = """\
[ -e {settings} ] || said=$({command} 2>&1) || {{ echo "$said" >&2; exit 1; }}
"""
BAZEL_CACHE = "bazel-cache"
"""The folder, beside the wheels' own, of the disk cache that their Bazels share."""
BAZEL_LIMITS = "bazel-limits"
"""The file there that says how many actions each may offer, and its share of the memory."""
_FOR_BUILD = "-for-build"
# CMake's FindPython insists on an emulator, and runs the interpreter through it.
_EMULATOR = """\
#!/bin/sh
if grep -qxF "$(realpath "$1")" {linked} 2>/dev/null; then
  printf %s "$1" > {report}
  exit 126
fi
exec "$@"
"""
_MISSING = {
    "Rust": ("cargo", "rustc"),
    "Fortran": ("gfortran", "f77", "f90", "f95", "flang"),
    "CUDA": ("nvcc",),
}
_ZIP_EPOCH = "315532800"


@dataclass(frozen=True)
class Toolchain:
    build: WheelBuild
    lock: Lock
    work: Path
    """This wheel's own folder."""
    is_staged: bool = False

    @property
    def venv(self) -> Path:
        return self.work / "venv"

    @property
    def ran_foreign(self) -> Path:
        """Returns the file in which a build's attempt to run the target's code is recorded."""
        return self.work / "ran-foreign"

    @property
    def meson_file(self) -> Path:
        return self.work / "meson.ini"

    @property
    def bazel_folder(self) -> Path:
        """Returns the folder for Bazel's files, which exists only if the build has run Bazel."""
        return self.work / "bazel"

    @cached_property
    def tools(self) -> Tools:
        describe = gcc_tools if self.build.platform.gcc_triple else zig_tools
        return describe(self.build, self.lock, self.work, self.prefixes)

    @cached_property
    def host_python(self) -> Installed:
        return provision(self.lock.tool(self.build.python.abi))

    @cached_property
    def helpers(self) -> Path:
        """Installs ccache, patchelf and pkgconf, and returns their folder."""
        return provision(self.lock.tool("wheel-tools")).entry

    @cached_property
    def prefixes(self) -> list[Path]:
        """Lists the prefixes of the target's libraries, from `before_build` and `libraries`."""
        found = [self.work / "prefix"]
        if specs := self.build.settings.libraries:
            target = (specs, self.build.platform, self.build.oldest_system)
            if self.build.platform.gcc_triple:
                rebind = partial(rebind_libraries, patchelf=self.helpers / "patchelf")
                root = conda.libraries_for(*target, rebind, CXX_VERSION)
            else:
                root = conda.libraries_for(*target)
            found.append(root / "Library" if self.build.platform.system == "windows" else root)
        if (platform := self.build.platform).system == "windows":
            openmp = provision(self.lock.tool("openmp-windows"), platform.name)
            found.append(openmp.root / "Library")
        return found

    @property
    def library_folders(self) -> list[Path]:
        own = [prefix / name for prefix in self.prefixes for name in ("lib", "lib64", "bin")]
        return [*own, *self.tools.runtime_folders] + (
            host_library_folders() if self.build.is_native else []
        )

    def prepare(self) -> dict[str, str]:
        """Writes the programs, and returns the environment for the build."""
        for name in ("bin", "tmp", "prefix", "pkgconfig"):
            (self.work / name).mkdir(parents=True, exist_ok=True)
        copy_headers(self.lock, self.build.python, self.build.platform, self.work / "python")
        self._write_programs()
        return self._environment()

    def link_inputs(self) -> list[Path]:
        """Lists the libraries that the links for the target have read."""
        listing = self.work / common.LINK_INPUTS
        lines = listing.read_bytes().splitlines() if listing.exists() else []
        return sorted({Path(os.fsdecode(line)) for line in lines})

    def program(self, name: str) -> str:
        return str(self.work / "bin" / name)

    def _write_programs(self) -> None:
        paths = {"linked": self.work / common.LINKED_LIST, "report": self.ran_foreign}
        scripts = {
            name: f"#!/bin/sh\necho '{common.REFUSAL}it needs {language}, which these toolchains "
            "lack.' >&2\nexit 1\n"
            for language, programs in _MISSING.items()
            for name in programs
        }
        scripts |= library_configs(self.prefixes)
        scripts |= python_config(self.build, self.work / "python", self.tools.python_flags)
        scripts |= {
            "pkg-config": alias(self.helpers / "pkgconf"),
            "patchelf": alias(self.helpers / "patchelf"),
            "emulator": _EMULATOR.format(**{k: shlex.quote(str(v)) for k, v in paths.items()}),
        }
        if not self.build.is_native:
            scripts |= uname_scripts(self.build.platform)
        scripts |= self._build_compilers()
        bazel = alias(*self._own_program("lce_build.wheels.bazel_command"))
        scripts |= dict.fromkeys(("bazel", "bazelisk"), bazel)
        settings = self._write_settings(self.build, self.tools, "")
        for language, names in self.tools.languages.items():
            scripts |= dict.fromkeys(names, _compiler_script(settings, language))
        for name, text in {**scripts, **self.tools.scripts}.items():
            write_script(self.work / "bin" / name, text)
        for name in ("cmake", "ninja"):
            (self.work / "bin" / name).symlink_to(provision(self.lock.tool(name)).entry)

    def _build_compilers(self) -> dict[str, str]:
        """Returns the scripts of the compilers for programs that run during the build."""
        settings = self.work / f"compiler{_FOR_BUILD}.json"
        command = self._own_program(build_compilers.__name__)
        setup = _ON_FIRST_USE.format(
            settings=shlex.quote(str(settings)), command=shlex.join(command)
        )
        return {
            name + _FOR_BUILD: _compiler_script(settings, name, setup) for name in ("cc", "c++")
        }

    def _own_program(self, module: str) -> list[str]:
        """Returns the command that runs a module of ours, and gives it this toolchain."""
        (request := self.work / "toolchain.pickle").write_bytes(pickle.dumps(replace(self)))
        cache = f"{CACHE_VARIABLE}={cache_folder('tools').parent}"
        return ["env", cache, *module_command(module), str(request)]

    def set_up_build_compilers(self) -> None:
        host = replace(self.build, platform=PLATFORMS[host_name()])
        with exclusive(self.work / "build-compilers"):
            tools = gcc_tools(host, self.lock, self.work, ())
            self._write_settings(host, tools, _FOR_BUILD)

    def _write_settings(self, build: WheelBuild, tools: Tools, suffix: str) -> Path:
        """Writes the file that a compiler's driver reads."""
        settings = {
            **tools.settings,
            "system": build.platform.system,
            "is_native": build.is_native,
            "is_target": not suffix,
            "ccache": str(self.helpers / "ccache"),
            "link_folders": [*map(str, [] if suffix else self.library_folders)],
            "python_flags": tools.python_flags,
            "python_include": str(self.work / "python" / "include"),
            "host_python": str(self.host_python.root),
            "host_prefixes": [f"{each}/" for each in [os.environ.get("CONDA_PREFIX")] if each],
            "prefixes": [*map(str, [] if suffix else self.prefixes)],
            "tools": [str(cache_folder("tools"))],
        }
        file, work = self.work / f"compiler{suffix}.json", json.dumps(str(self.work))[1:-1]
        write_atomically(
            file, json.dumps(settings, sort_keys=True).replace(work, "<work>").encode()
        )
        return file

    def _environment(self) -> dict[str, str]:
        build = self.build
        kept = shell_variables.inherited()
        pkg_config = [self.work / "pkgconfig"]
        pkg_config += [folder / "pkgconfig" for folder in self.library_folders]
        if build.is_native:
            pkg_config.append(Path("/usr/share/pkgconfig"))
        named = {"CC": "cc", "CXX": "c++", "AR": "ar", "RANLIB": "ranlib", "STRIP": "strip"}
        named |= {"CC_FOR_BUILD": "cc-for-build", "CXX_FOR_BUILD": "c++-for-build"}
        return {
            "SOURCE_DATE_EPOCH": _ZIP_EPOCH,
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 would refuse an older project.
            **kept,
            **{variable: self.program(name) for variable, name in named.items()},
            **self.tools.variables,
            **({} if build.is_native else uname_variables(build.platform)),
            "PATH": _joined([self.venv / "bin", self.work / "bin", kept.get("PATH", os.defpath)]),
            "TMPDIR": str(self.work / "tmp"),
            "VIRTUAL_ENV": str(self.venv),
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "CIBUILDWHEEL": "1",  # Many packages then fail, where they would fall back to Python.
            "LCE_BUILD_TARGET": build.platform.name,
            "LCE_BUILD_TRIPLE": build.platform.triple,
            "LCE_BUILD_PREFIX": str(self.prefixes[0]),
            cross_python.VARIABLE: str(self.work / "python.json"),
            "CMAKE_TOOLCHAIN_FILE": str(self.work / "toolchain.cmake"),
            "CMAKE_PREFIX_PATH": _joined(self.prefixes),
            "PKG_CONFIG_LIBDIR": _joined(pkg_config),
            "CCACHE_DIR": str(self.work.parent / ".ccache"),
            "CCACHE_CONFIGPATH": os.devnull,
            # Paths count as relative ones, so that every Python's build has the same.
            "CCACHE_BASEDIR": str(self.work),
            "CCACHE_NOHASHDIR": "1",
            "CCACHE_NODIRECT": "1",  # The driver turns that mode on where it is safe.
            "CCACHE_COMPILERCHECK": "none",  # The cache lasts for one run.
            "CCACHE_SLOPPINESS": "ivfsoverlay",
        }


def _joined(paths: Sequence[str | Path]) -> str:
    return os.pathsep.join(map(str, paths))


def _compiler_script(settings: Path, language: str, setup: str = "") -> str:
    words = [sys.executable, "-I", "-S", driver.__file__, str(settings), language]
    return _COMPILER.format(setup=setup, command=shlex.join(words))
