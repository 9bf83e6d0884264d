"""Turns the options in toolchains/tools.toml into the pins of toolchains/lock.json."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from lce_build.config.toml_file import read_toml
from lce_build.config.tool_lock import (
    LOCK_FILE,
    SHIPPED,
    SOURCES,
    Lock,
    Tool,
    lock_with_defaults,
    read_lock,
    write_lock,
)
from lce_build.system.console import say, step
from lce_build.system.errors import UsageError, suggest
from lce_build.system.files import write_atomically
from lce_build.toolchains import conda, debian, pypi

_TOOLS_FILE = "toolchains/tools.toml"
_FORMAT_VERSION = 1
_BUILD_TOOLS = ("zig", "bazel", "cmake", "ninja", "gcc-linux-x86_64", "gcc-linux-aarch64")
_RESOLVERS = {
    "conda": conda.resolve_prefix,
    "conda-headers": conda.resolve_headers,
    "debian": debian.resolve,
    "pypi": pypi.resolve,
}


def refresh_lock(project: Path) -> None:
    """Resolves every tool again. The old lock stays unless all of them resolve.

    A project that pins nothing yet gets the compiler and build tools of this lce-build.
    """
    if (project / _TOOLS_FILE).exists() or (project / LOCK_FILE).exists():
        tools = [_pin(tool) for tool in _read_unpinned(project)]
    else:
        tools = [read_lock(SHIPPED).tool(name) for name in _BUILD_TOOLS]
        write_atomically(project / _TOOLS_FILE, _as_toml(tools).encode())
    write_lock(project, tools)
    say(f"Pinned {', '.join(tool.name for tool in tools)} in {project / LOCK_FILE}")


def _as_toml(tools: list[Tool]) -> str:
    lines = ["# After a change here, run `lce-build lock`.", f"version = {_FORMAT_VERSION}"]
    for tool in tools:
        keys = {"source": tool.source, "requires": tool.requires, "entry": tool.entry}
        lines += ["", f"[tools.{tool.name}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
        lines.append(f"hosts = {json.dumps([*tool.hosts])}")
    return "\n".join([*lines, ""])


def read_current_lock(project: Path) -> Lock:
    """Reads the lock, provided that nobody has edited tools.toml since it was written."""
    lock = lock_with_defaults(project)
    if not (project / _TOOLS_FILE).exists():
        return lock
    unpinned = {
        tool.name: replace(tool, hosts=dict.fromkeys(tool.hosts, ())) for tool in lock.tools
    }
    for wanted in _read_unpinned(project):
        if unpinned.get(wanted.name) != wanted:
            raise UsageError(
                f"{_TOOLS_FILE} and {LOCK_FILE} disagree about {wanted.name}. Run `lce-build lock`."
            )
    return lock


def _pin(tool: Tool) -> Tool:
    hosts = {}
    with step(f"Resolving {tool.summary}") as progress:
        for host in tool.hosts:
            progress.detail = f"for {host}"
            hosts[host] = tuple(_RESOLVERS[tool.source](tool.requires, host))
    return replace(tool, hosts=hosts)


def _read_unpinned(project: Path) -> list[Tool]:
    """Reads the tools of tools.toml, each with no packages yet."""
    document = read_toml(project / _TOOLS_FILE)
    if document.get("version") != _FORMAT_VERSION or not isinstance(document.get("tools"), dict):
        raise UsageError(f"{_TOOLS_FILE} needs `version = {_FORMAT_VERSION}` and a [tools] table.")
    return [_parse_unpinned(name, fields) for name, fields in document["tools"].items()]


def _parse_unpinned(name: str, fields: Any) -> Tool:
    match fields:
        case {"source": str(), "entry": str(), "requires": [_, *_], "hosts": [_, *_], **other} if (
            not other
        ):
            source = fields["source"]
        case _:
            raise UsageError(
                f"{_TOOLS_FILE}: [tools.{name}] needs exactly the strings `source` and `entry`, "
                "and the lists `requires` and `hosts`."
            )
    if source not in SOURCES:
        raise UsageError(f"{_TOOLS_FILE}: unknown source '{source}'. {suggest(source, SOURCES)}")
    hosts = dict.fromkeys(map(str, fields["hosts"]), ())
    return Tool(name, source, tuple(map(str, fields["requires"])), fields["entry"], hosts)
