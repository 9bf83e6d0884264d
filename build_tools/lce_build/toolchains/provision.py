"""Installs a pinned tool on first use. After that it needs no network."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.tool_lock import Package, Tool, read_lock
from lce_build.platforms.host import host_name
from lce_build.system.cache import cache_entry, cache_folder, completion_marker, fill_once
from lce_build.system.console import step
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.toolchains import conda, debian, libcxx, pypi
from lce_build.toolchains.zig_manifests import adopt_copied_cache

_INSTALLERS = {
    "conda": conda.install_prefix,
    "conda-headers": conda.install_headers,
    "debian": debian.install,
    "pypi": pypi.install,
}
# libcxx.py and zig_manifests.py rely on its insides. Another version is left as it is.
_CHECKED_ZIG = ("ziglang", "0.17.1")


@dataclass(frozen=True)
class Installed:
    root: Path
    entry: Path
    """The tool's program, or its folder of headers."""


def provision(tool: Tool, host: str | None = None) -> Installed:
    """Installs a tool unless the cache has it. With `host`, it is that system's build."""
    system = host or tool.target or host_name()
    packages = tool.packages_for(system)
    root, is_checked_zig = _root_of(tool, system), _is_checked_zig(packages)
    is_windows_program = system.startswith("windows-") and tool.source != "conda-headers"
    is_windows_program &= not tool.entry.endswith(".dll")
    entry = root / (f"{tool.entry}.exe" if is_windows_program else tool.entry)

    def install(folder: Path) -> None:
        # Kept until the tool is complete, so that an interrupted run's downloads are not lost.
        downloads = cache_entry("downloads", root.name)
        downloads.mkdir(exist_ok=True)
        with step(f"Installing {tool.name} ({tool.summary})") as progress:
            _INSTALLERS[tool.source](packages, system, downloads, folder, progress)
        if is_checked_zig:
            libcxx.join_sources(folder)
        if not entry.exists():
            raise BuildError(
                f"the packages of {tool.name} hold no {tool.entry}. Correct its entry in "
                "toolchains/tools.toml, and run `lce-build lock`."
            )
        shutil.rmtree(downloads)

    fill_once(root, install, proof=entry)
    if is_checked_zig:
        adopt_copied_cache(entry)
    return Installed(root, entry)


def is_installed(tool: Tool, system: str) -> bool:
    return completion_marker(_root_of(tool, system)).exists()


def _root_of(tool: Tool, system: str) -> Path:
    packages = tool.packages_for(system)
    groups = libcxx.GROUPS if _is_checked_zig(packages) else ()
    hashes = sorted(each.sha256 for each in packages)
    return cache_folder("tools") / f"{tool.name}-{fingerprint(tool.source, *hashes, *groups)}"


def _is_checked_zig(packages: Sequence[Package]) -> bool:
    return _CHECKED_ZIG in {(each.name, each.version) for each in packages}


def print_paths(project: Path, names: Sequence[str]) -> None:
    """Installs the named tools, or all of them, and prints the entry of each on a line."""
    lock = read_lock(project)
    for tool in [lock.tool(name.lower()) for name in names] or lock.tools:
        sys.stdout.buffer.write(os.fsencode(provision(tool).entry) + b"\n")
        sys.stdout.buffer.flush()
