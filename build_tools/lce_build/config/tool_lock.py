"""Reads and writes toolchains/lock.json, which pins each tool's files for each kind of host."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.files import sha256_of, write_atomically

LOCK_FILE = "toolchains/lock.json"
SHIPPED = Path(__file__).parents[1]
"""lce-build's own folder, which has a toolchains/ as a project does."""
ANY_HOST = "any"
SOURCES = ("conda", "conda-headers", "debian", "pypi")
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str
    """A wheel's name, or another package's path within its channel or mirror."""
    sha256: str

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.file).name

    def checksum_error(self, actual: str) -> BuildError:
        return BuildError(
            f"checksum mismatch for {self.file_name}: {LOCK_FILE} pins SHA-256 {self.sha256}, but "
            f"the download has {actual}. Nothing was installed. Try again; if it recurs, the "
            "mirror or proxy is serving other bytes than were pinned."
        )

    def check(self, download: Path) -> None:
        """Deletes `download` and raises BuildError, unless it is the pinned file."""
        if (actual := sha256_of(download)) != self.sha256:
            download.unlink()
            raise self.checksum_error(actual)


@dataclass(frozen=True)
class Tool:
    name: str
    source: str
    requires: tuple[str, ...]
    entry: str
    hosts: Mapping[str, tuple[Package, ...]]

    @property
    def target(self) -> str | None:
        """Returns the platform that a tool such as cp311-linux-armv7 is for, on any host."""
        return next((host for host in self.hosts if self.name.endswith(f"-{host}")), None)

    @property
    def summary(self) -> str:
        return textwrap.shorten(", ".join(self.requires), 70, placeholder=" ...")

    def packages_for(self, host: str) -> tuple[Package, ...]:
        if packages := self.hosts.get(host) or self.hosts.get(ANY_HOST):
            return packages
        raise UsageError(
            f"{self.name} is pinned for {', '.join(self.hosts)}, and this machine is {host}. Build "
            "on one of those, or add this one to toolchains/tools.toml and run `lce-build lock`."
        )


@dataclass(frozen=True)
class Lock:
    tools: tuple[Tool, ...]

    def tool(self, name: str) -> Tool:
        by_name = {tool.name: tool for tool in self.tools}
        if name not in by_name:
            raise UsageError(f"{LOCK_FILE} has no tool '{name}'. {suggest(name, by_name)}")
        return by_name[name]


def read_lock(project: Path) -> Lock:
    path = project / LOCK_FILE
    remedy = "Restore it from version control, or run `lce-build lock`."
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != _FORMAT_VERSION:
            raise UsageError(
                f"{path} has format version {document['version']}, and this lce-build reads "
                f"{_FORMAT_VERSION}. Upgrade lce-build."
            )
        return Lock(tuple(_parse_tool(*item) for item in document["tools"].items()))
    except FileNotFoundError:
        raise UsageError(f"{path} is missing. {remedy}") from None
    except KeyError as error:
        raise UsageError(f"{path} is damaged: it lacks {error}. {remedy}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is damaged: {error}. {remedy}") from None


def lock_with_defaults(project: Path) -> Lock:
    """Returns the tools that ship with lce-build, overridden by those that `project` pins."""
    own = read_lock(project).tools if (project / LOCK_FILE).exists() else ()
    return Lock(tuple({tool.name: tool for tool in (*read_lock(SHIPPED).tools, *own)}.values()))


def _parse_tool(name: str, fields: dict[str, Any]) -> Tool:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"'{name}' cannot name a tool")
    if fields["source"] not in SOURCES:
        raise ValueError(f"{name} has the unknown source '{fields['source']}'")
    hosts = {host: tuple(map(_parse_package, rows)) for host, rows in fields["hosts"].items()}
    return Tool(name, fields["source"], tuple(fields["requires"]), str(fields["entry"]), hosts)


def _parse_package(fields: dict[str, str]) -> Package:
    package = Package(**fields)
    if not re.fullmatch(r"[0-9a-f]{64}", package.sha256):
        raise ValueError(f"{package.file} has no valid SHA-256")
    return package


def write_lock(project: Path, tools: Iterable[Tool]) -> None:
    entries = {tool.name: {k: v for k, v in asdict(tool).items() if k != "name"} for tool in tools}
    text = json.dumps({"version": _FORMAT_VERSION, "tools": entries}, indent=2)
    write_atomically(project / LOCK_FILE, f"{text}\n".encode())
