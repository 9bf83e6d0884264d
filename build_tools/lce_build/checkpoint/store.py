"""A checkpoint folder: `checkpoint.json`, and the files that it lists, named by their SHA-256.

Files are added as jobs finish, and count once the list has been replaced. So saving takes no time,
and a kill at any moment leaves a whole checkpoint. Nothing depends on modes, dates or dot-files.
"""

import hashlib
import io
import json
import os
import re
import secrets
import shutil
import threading
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

from lce_build.system.errors import UsageError
from lce_build.system.files import sha256_of, write_atomically

_FORMAT = "lce-build checkpoint"
_FORMAT_VERSION = 3
_INDEX, _OBJECTS = "checkpoint.json", "objects"
_DRAFTS = ".*.partial"
_LARGEST_INDEX = 1 << 30


@dataclass(frozen=True)
class Member:
    object: str
    executable: bool = False
    mode: int = 0
    """All of its permissions, if they are to be kept whatever the umask is."""


@dataclass(frozen=True)
class Result:
    """One compile or link that finished, or one entry of Bazel's disk cache."""

    outputs: dict[str, Member]
    """Its files, by their paths, which begin with the name of a root such as `build`."""
    details: str
    """The object that says what it read and printed."""


class Checkpoint:
    def __init__(self, folder: Path, project: str) -> None:
        """Opens the checkpoint in `folder`, or begins one if that is missing or empty."""
        self.folder = folder
        self._project = project
        self._saving, self._storing = threading.Lock(), threading.Lock()
        self._present: set[str] = set()
        """The objects that are known to be whole."""
        self.stages = 0
        self.unproven = 0
        """How many results of older versions it has. They lack evidence, and match no job."""
        self.salt = secrets.token_hex(16)
        """For the digests of variables."""
        self.results: dict[str, Result] = {}
        """The saved jobs, by the digest of their commands."""
        self.histories: dict[str, str] = {}
        """The object that holds each build tool's memory history."""
        if (folder / _INDEX).is_file():
            self._load()
        else:
            self._check_is_empty()
            self.save()
        (folder / _OBJECTS).mkdir(exist_ok=True)

    def path_of(self, name: str) -> Path:
        return self.folder / _OBJECTS / name

    def add(self, content: bytes) -> str:
        """Stores `content`, and returns the name of its object."""
        name = hashlib.sha256(content).hexdigest()
        return name if name in self._present else self._store(io.BytesIO(content))

    def add_file(self, path: Path) -> str:
        if (name := sha256_of(path)) in self._present:
            return name
        with path.open("rb") as file:
            return self._store(file)

    def extract(self, member: Member, destination: Path) -> None:
        destination.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_in(destination.parent)
        try:
            shutil.copyfile(self.path_of(member.object), draft)
            if member.mode:
                draft.chmod(member.mode)
            elif member.executable:
                mode = draft.stat().st_mode
                draft.chmod(mode | (mode & 0o444) >> 2)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)

    def save(self) -> None:
        with self._saving:
            content = {
                "project": self._project,
                "stages": self.stages,
                "salt": self.salt,
                # Copies, as other threads go on adding.
                "results": {key: _as_json(result) for key, result in self.results.copy().items()},
                "histories": self.histories.copy(),
            }
            header = {"format": _FORMAT, "format_version": _FORMAT_VERSION}
            document = {**header, "sha256": _checksum(content), "content": content}
            write_atomically(self.folder / _INDEX, json.dumps(document).encode())

    def remove_unlisted(self) -> None:
        """Deletes drafts and unlisted objects. Call it just after `save`, with no writer active."""
        listed = self._present = set(self._objects())
        unlisted = [path for path in (self.folder / _OBJECTS).iterdir() if path.name not in listed]
        drafts = [*self.folder.glob(_DRAFTS), *(path for path in unlisted if path.match(_DRAFTS))]
        for path in [*drafts, *(path for path in unlisted if _is_digest(path.name))]:
            path.unlink()

    def _store(self, content: BinaryIO) -> str:
        draft = _draft_in(self.folder / _OBJECTS)
        try:
            with draft.open("wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            name = sha256_of(draft)
            with self._storing:  # Windows cannot replace a file that another thread is reading.
                if name not in self._present:
                    draft.replace(self.path_of(name))
                    self._present.add(name)
            return name
        finally:
            draft.unlink(missing_ok=True)

    def _objects(self) -> Iterable[str]:
        yield from self.histories.values()
        for result in self.results.values():
            yield from (result.details, *(member.object for member in result.outputs.values()))

    def _check_is_empty(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise self._foreign("is a file, not a checkpoint folder")
        names = {path.name for path in self.folder.glob("*") if not path.match(_DRAFTS)}
        if names == {_OBJECTS}:
            raise self._damaged(f"{_INDEX} is missing")
        if names:
            raise self._foreign(f"is no checkpoint: it has {min(names)}, but no {_INDEX}")

    def _load(self) -> None:
        try:
            self._read(self._checked_content())
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise self._damaged(f"{_INDEX} cannot be read") from None
        self._present = set(self._objects())
        for name in self._present:
            if not _is_digest(name) or not self.path_of(name).is_file():
                raise self._damaged(f"{_OBJECTS}/{name} is missing")
            if sha256_of(self.path_of(name)) != name:
                raise self._damaged(f"{_OBJECTS}/{name} fails its checksum")

    def _checked_content(self) -> Any:
        index = self.folder / _INDEX
        document = json.loads(index.read_bytes()) if index.stat().st_size <= _LARGEST_INDEX else {}
        if not isinstance(document, dict) or document.get("format") != _FORMAT:
            raise self._foreign(f"is no checkpoint: its {_INDEX} is damaged, or not lce-build's")
        if document["format_version"] < 1:
            raise ValueError
        if document["format_version"] > _FORMAT_VERSION:
            raise UsageError(
                f"the checkpoint {self.folder} is from a newer lce-build. Upgrade this one."
            )
        if document["sha256"] != _checksum(document["content"]):
            raise self._damaged(f"{_INDEX} fails its checksum")
        if document["format_version"] < _FORMAT_VERSION:
            if "salt" in document["content"]:  # The checksum does not cover the version.
                raise ValueError
            self.unproven = len(document["content"]["results"])
        else:
            self.salt = str(document["content"]["salt"])
        return document["content"]

    def _read(self, content: Any) -> None:
        if content["project"] != self._project:
            raise self._foreign(f"is a checkpoint of {content['project']}, not of {self._project}")
        self.stages = int(content["stages"])
        self.unproven += sum("ac" in name.split("/") for name in content.get("disk_cache", ()))
        self.histories = {name: str(digest) for name, digest in content["histories"].items()}
        for key, result in content["results"].items():
            outputs = {
                name: Member(
                    str(member["object"]), bool(member["executable"]), member.get("mode", 0) & 0o777
                )
                for name, member in result["outputs"].items()
            }
            self.results[key] = Result(outputs, str(result["details"]))
        for name in (name for result in self.results.values() for name in result.outputs):
            path = PureWindowsPath(name)  # Stricter: it knows drives and both kinds of slash.
            if not path.parts or path.anchor or ".." in path.parts or "\0" in name:
                raise self._damaged(f"its member '{name}' would land outside the build folder")

    def _damaged(self, problem: str) -> UsageError:
        return UsageError(
            f"the checkpoint {self.folder} is damaged: {problem}. "
            "Download it again, or delete it to build from the start."
        )

    def _foreign(self, problem: str) -> UsageError:
        return UsageError(f"{self.folder} {problem}. Give --checkpoint a new or empty folder.")


def _as_json(result: Result) -> dict[str, object]:
    outputs = {name: vars(member) for name, member in result.outputs.items()}
    return {"outputs": outputs, "details": result.details}


def _checksum(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _is_digest(name: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{64}", name) is not None


def _draft_in(folder: Path) -> Path:
    return folder / _DRAFTS.replace("*", uuid.uuid4().hex)
