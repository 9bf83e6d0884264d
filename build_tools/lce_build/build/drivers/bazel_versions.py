"""Chooses among the pinned Bazels, by what a workspace would tell Bazelisk."""

import os
import re
from pathlib import Path

from packaging.version import Version

from lce_build.config.tool_lock import Lock, Tool
from lce_build.platforms.host import host_name
from lce_build.system.errors import UsageError

_VARIABLE = "USE_BAZEL_VERSION"


def pinned_bazel(workspace: Path, lock: Lock) -> tuple[Tool, Version]:
    """Returns the tool `bazel`, unless the workspace asks for a version that another one has."""
    tools = [
        lock.tool("bazel"),
        *(each for each in lock.tools if re.match(r"bazel[-\d]", each.name)),
    ]
    pinned = [
        (tool, Version(package.version))
        for tool in tools
        if tool is tools[0] or host_name() in tool.hosts
        for package in tool.packages_for(host_name())
        if package.name == "bazel"
    ]
    wanted, source = _wanted(workspace)
    if wanted == "latest":
        return max(pinned, key=lambda each: each[1])
    series = re.sub(r"\.[x*]$", "", wanted)
    for tool, version in pinned:
        if not wanted or f"{version}.".startswith(f"{series}."):
            return tool, version
    versions = ", ".join(map(str, sorted({version for _, version in pinned})))
    raise UsageError(
        f"{source} asks for Bazel {wanted}, and lce-build has {versions}. Set {_VARIABLE} to one "
        "of those, or pin yours as `bazel` in toolchains/tools.toml and run `lce-build lock`."
    )


def _wanted(workspace: Path) -> tuple[str, str]:
    """Returns the version that is asked for, if any, and by what."""

    def first(name: str, pattern: str) -> str:
        file = workspace / name
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
        return found[1] if (found := re.search(pattern, text, re.MULTILINE)) else ""

    requests = {
        _VARIABLE: os.getenv(_VARIABLE, ""),
        ".bazeliskrc": first(".bazeliskrc", rf"^\s*{_VARIABLE}\s*=\s*(\S+)"),
        ".bazelversion": first(".bazelversion", r"^\s*([^#\s]\S*)"),
    }
    return next(((version, source) for source, version in requests.items() if version), ("", ""))
