"""Finds a project's version, and rewrites the one place that states it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from lce_build.config.toml_file import read_pyproject
from lce_build.system.errors import UsageError
from lce_build.system.files import write_atomically
from lce_build.system.process import capture

UNKNOWN_VERSION = "0+unknown"
"""Lets a project be planned and built before its backend has worked out the version."""

PROJECT_VERSION = r"""^\s*\[project\][\s\S]*?^\s*version\s*=\s*["'](?P<value>[^"']+)"""


@dataclass(frozen=True)
class VersionSource:
    """The place in a file that states the version."""

    file: Path
    regex: str
    """Its group named `value` is the version."""

    def read(self) -> str:
        return self._find()["value"]

    def write(self, version: str) -> None:
        """Replaces the version, and leaves every other byte as it is."""
        found = self._find()
        original = self._text()
        # The search saw neither the byte-order mark nor carriage returns.
        seen = [at.start() for at in re.finditer(r"(?!\A\ufeff|\r\n).", original, re.DOTALL)]
        start = seen[found.start("value")]
        text = original[:start] + version + original[start + len(found["value"]) :]
        write_atomically(self.file, text.encode(errors="surrogateescape"))

    def _text(self) -> str:
        return self.file.read_bytes().decode(errors="surrogateescape")

    def _find(self) -> re.Match[str]:
        try:
            text = self._text().removeprefix("\ufeff").replace("\r\n", "\n")
            if found := re.search(self.regex, text, re.MULTILINE):
                Version(found["value"] or "")
                return found
            problem = "nothing matches"
        except (OSError, re.error, IndexError, InvalidVersion) as error:
            problem = str(error)
        raise UsageError(f"cannot read the version from {self.file} with {self.regex}: {problem}.")


class Unstated(VersionSource):
    """The source of a version that no file states. Its `file` is the project's folder."""

    def _find(self) -> re.Match[str]:
        raise UsageError(
            "the version comes from the tag or the wheels, so there is no file to write it in. "
            "Leave it to the build backend, or set `project.version_file`."
        )


def find_version(root: Path, dist: Path, name: str, tag_pattern: str) -> tuple[str, VersionSource]:
    """Finds the version in pyproject.toml, or else this commit's tags, or else `dist`'s wheels."""
    if source := stated_in(root):
        return source.read(), source
    built, tagged = set(_built_versions(dist, name)), _tagged_versions(root, tag_pattern)
    if tagged:  # A release candidate and its release may share a commit.
        version = tagged[max(tagged.keys() & built or tagged)]
    else:
        version = str(*built) if len(built) == 1 else UNKNOWN_VERSION
    return version, Unstated(root, "")


def stated_in(root: Path) -> VersionSource | None:
    """Finds the version in pyproject.toml, or where scikit-build-core's regex provider looks."""
    document = read_pyproject(root)
    if isinstance(document.get("project", {}).get("version"), str):
        return VersionSource(root / "pyproject.toml", PROJECT_VERSION)
    for provider in document.get("tool", {}).get("dynamic-metadata", []):
        match provider:
            case {"field": "version", "input": str(file), "regex": str(regex)}:
                return VersionSource(root / file, regex)
    return None


def _tagged_versions(root: Path, tag_pattern: str) -> dict[Version, str]:
    """Returns the versions that this commit is tagged with, and how each tag spells it."""
    if not shutil.which("git"):
        return {}
    command = ["git", "tag", "--points-at=HEAD", "--list", tag_pattern.format(version="[0-9]*")]
    versions = {}
    for tag in capture(command, cwd=root).stdout.split():
        text = tag.removeprefix(tag_pattern.format(version=""))
        with suppress(InvalidVersion):
            versions[Version(text)] = text
    return versions


def _built_versions(dist: Path, name: str) -> Iterator[Version]:
    for wheel in dist.glob("*.whl"):
        with suppress(InvalidWheelFilename):
            project, version, _, _ = parse_wheel_filename(wheel.name)
            if project == canonicalize_name(name):
                yield version
