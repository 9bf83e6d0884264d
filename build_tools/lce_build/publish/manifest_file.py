"""Defines manifest.json and SHA256SUMS, which list what a release holds."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from lce_build.config.artifact import Kind
from lce_build.system.errors import BuildError
from lce_build.system.revision import Revision

MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
_FORMAT_VERSION = 1


@dataclass(frozen=True, order=True)
class Verification:
    method: str
    host: str


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    sha256: str
    size: int
    target: str | None = None
    verification: tuple[Verification, ...] = ()
    built_from: Revision | None = None
    builder: str | None = None


@dataclass(frozen=True)
class Manifest:
    project: str
    project_version: str
    revision: Revision | None
    tools: dict[str, str]
    sdists: dict[str, str]
    """The file that each folder gave."""
    files: tuple[Entry, ...]

    def as_bytes(self) -> bytes:
        """Serializes the manifest. It has no date, so the same files give the same bytes."""
        return json.dumps({"version": _FORMAT_VERSION, **asdict(self)}, indent=2).encode() + b"\n"

    def checksums(self, own_sha256: str) -> bytes:
        hashes = {**{file.name: file.sha256 for file in self.files}, MANIFEST: own_sha256}
        return "".join(f"{sha256}  {name}\n" for name, sha256 in hashes.items()).encode()


def read_manifest(dist: Path) -> Manifest:
    path = dist / MANIFEST
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != _FORMAT_VERSION:
            raise BuildError(f"{path} has format {fields['version']}. Upgrade lce-build.")
        return Manifest(
            project=str(fields["project"]),
            project_version=str(fields["project_version"]),
            revision=_revision(fields["revision"]),
            tools={name: str(version) for name, version in fields["tools"].items()},
            sdists={folder: Path(name).name for folder, name in fields["sdists"].items()},
            files=tuple(
                Entry(
                    name=str(file["name"]),
                    kind=Kind(file["kind"]),
                    sha256=str(file["sha256"]),
                    size=int(file["size"]),
                    target=file["target"] and str(file["target"]),
                    verification=tuple(
                        Verification(str(each["method"]), str(each["host"]))
                        for each in file["verification"]
                    ),
                    built_from=_revision(file["built_from"]),
                    builder=str(file["builder"]) if file.get("builder") else None,
                )
                for file in fields["files"]
            ),
        )
    except FileNotFoundError:
        raise BuildError(f"there is no {path}. Build, then run `lce-build manifest`.") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise BuildError(f"{path} is damaged. Run `lce-build manifest` again.") from None


def _revision(fields: dict[str, object] | None) -> Revision | None:
    return Revision(str(fields["commit"]), fields["modified"] is not False) if fields else None
