"""The checks on an OCI image of a static program. They share no code with its writer."""

import gzip
import hashlib
import io
import json
import posixpath
import shlex
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from lce_build.platforms.table import Platform
from lce_build.verify import binaries, elf
from lce_build.verify.checklist import Checklist, Checks, checking
from lce_build.verify.machines import Invocation, Machine, machine_for
from lce_build.verify.report import Method, Rejected, Report

_MEDIA_TYPE = "application/vnd.oci.image"
_TIMEOUT_SECONDS = 600


def verify_image(
    file: Path, targets: Sequence[Platform], root: Path, arguments: Sequence[str] | None
) -> Report:
    """Inspects the image, and unless `arguments` is None runs each platform's program in `root`.

    The report's method is the weakest among the platforms.
    """
    with checking(file, "linux") as checklist:
        layout = _Layout(file)
        checks: Checks = {
            "layout": layout.read,
            "platforms": partial(layout.check_platforms, targets),
        }
        if checklist.run_in_order(checks):
            methods = [
                _check_program(layout.image_for(target), target, root, arguments, checklist)
                for target in targets
            ]
            checklist.method = max(methods, key=list(Method).index)
    return checklist.report()


@dataclass(frozen=True)
class _Image:
    """What the layout holds for one platform."""

    platform: str
    entry_point: str
    files: dict[str, tuple[tarfile.TarInfo, bytes]]
    """By absolute path."""
    blobs: tuple[str, ...]
    """Where the layout keeps its configuration and its layer."""


@dataclass
class _Layout:
    file: Path
    images: list[_Image] = field(default_factory=list)
    _members: dict[str, bytes] = field(default_factory=dict)

    def read(self) -> str:
        """Follows every descriptor from index.json down, and checks what it describes."""
        with _rejecting_damage():
            members = _read_tar(self.file.read_bytes())
            self._members = {name[1:]: content for name, (_, content) in members.items()}
            if json.loads(self._member("oci-layout"))["imageLayoutVersion"] != "1.0.0":
                raise Rejected("oci-layout does not give version 1.0.0")
            named = _versioned(self._member("index.json"))["manifests"]
            if len(named) != 1:
                raise Rejected(f"index.json lists {len(named)} images, and tools expect one")
            reference = named[0]["annotations"]["org.opencontainers.image.ref.name"]
            index = _versioned(self._blob(named[0], "index.v1+json"))
            self.images = [self._read_image(descriptor) for descriptor in index["manifests"]]
            for_docker = json.loads(self._member("manifest.json"))
            listed = [(entry["Config"], *entry["Layers"]) for entry in for_docker]
            if sorted(listed) != sorted(image.blobs for image in self.images):
                raise Rejected("manifest.json, which Docker reads, lists other images")
        return f"{reference}, with every digest, size and diff_id right"

    def check_platforms(self, targets: Sequence[Platform]) -> str:
        found = sorted(image.platform for image in self.images)
        wanted = sorted(target.oci or target.name for target in targets)
        if not found or found != wanted:
            raise Rejected(
                f"it holds {', '.join(found) or 'nothing'}, but must hold {', '.join(wanted)}"
            )
        return ", ".join(found)

    def image_for(self, target: Platform) -> _Image:
        return next(image for image in self.images if image.platform == target.oci)

    def _read_image(self, descriptor: Any) -> _Image:
        platform = _platform_of(descriptor["platform"])
        manifest = _versioned(self._blob(descriptor, "manifest.v1+json"))
        config = json.loads(self._blob(manifest["config"], "config.v1+json"))
        if (configured := _platform_of(config)) != platform:
            raise Rejected(f"the image listed for {platform} is configured for {configured}")
        # With more, a later layer could replace or delete what is checked here.
        if len(layers := manifest["layers"]) != 1:
            raise Rejected(f"the image for {platform} has {len(layers)} layers instead of one")
        layer = gzip.decompress(self._blob(layers[0], "layer.v1.tar+gzip"))
        if (config["rootfs"]["type"], config["rootfs"]["diff_ids"]) != ("layers", [_digest(layer)]):
            raise Rejected(f"the diff_id for {platform} is not that of its layer")
        if len(command := config["config"]["Entrypoint"]) != 1:
            raise Rejected(f"the entry point for {platform} is not one program: {command}")
        blobs = (_path_of(manifest["config"]), _path_of(layers[0]))
        return _Image(platform, str(command[0]), _read_tar(layer), blobs)

    def _blob(self, descriptor: Any, kind: str) -> bytes:
        content = self._member(name := _path_of(descriptor))
        actual = {
            "mediaType": f"{_MEDIA_TYPE}.{kind}",
            "size": len(content),
            "digest": _digest(content),
        }
        for key, value in actual.items():
            if descriptor[key] != value:
                raise Rejected(f"the {key} of {name} is given as {descriptor[key]}, not {value}")
        return content

    def _member(self, name: str) -> bytes:
        if name not in self._members:
            raise Rejected(f"it lacks {name}")
        return self._members[name]


@contextmanager
def _rejecting_damage() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise Rejected(f"one of its documents lacks the field {error}") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Rejected(f"it is truncated or damaged: {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise Rejected(f"one of its documents is malformed: {error}") from None


def _read_tar(content: bytes) -> dict[str, tuple[tarfile.TarInfo, bytes]]:
    """Each member by absolute path, with its content if it is a regular file."""
    members = {}
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:", encoding="utf-8") as tar:
        for member in tar:
            if (name := posixpath.normpath(f"/{member.name.lstrip('/')}")) in members:
                raise Rejected(f"it holds {member.name} twice")
            file = tar.extractfile(member) if member.isfile() else None
            members[name] = (member, file.read() if file else b"")
    return members


def _versioned(content: bytes) -> Any:
    """Parses an index or a manifest."""
    document = json.loads(content)
    if document["schemaVersion"] != 2:
        raise Rejected(f"a schemaVersion is {document['schemaVersion']} instead of 2")
    return document


def _platform_of(fields: Any) -> str:
    return "/".join(filter(None, [fields["os"], fields["architecture"], fields.get("variant")]))


def _path_of(descriptor: Any) -> str:
    return f"blobs/{descriptor['digest'].replace(':', '/')}"


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _check_program(
    image: _Image,
    target: Platform,
    root: Path,
    arguments: Sequence[str] | None,
    checklist: Checklist,
) -> Method:
    """Checks one platform's entry point, and returns how far it was put to the test."""
    program = checklist.scratch / target.name / posixpath.basename(image.entry_point)
    inspect = partial(_check_entry_point, image, target, program)
    if not checklist.run(f"entry point for {target.oci}", inspect) or arguments is None:
        return Method.INSPECTED
    with ExitStack() as stack:
        start = partial(stack.enter_context, machine_for(target.code, required=False))
        if not (machine := checklist.obtain(f"machine for {target.oci}", start)):
            return Method.INSPECTED
        job = Invocation((str(program), *arguments), root, _TIMEOUT_SECONDS)
        checklist.run(f"run on {target.oci}", partial(_run, machine, job), machine.description)
        return machine.method


def _check_entry_point(image: _Image, target: Platform, copy: Path) -> str:
    """Unpacks the entry point as `copy`, and inspects it."""
    name = image.entry_point
    if name not in image.files or not image.files[name][0].isfile():
        raise Rejected(f"the image has no file {name}")
    # The image's user owns nothing, so only the permissions of others count.
    for path, (member, _) in image.files.items():
        if f"{name}/".startswith(f"{path}/") and not member.mode & 0o001:
            raise Rejected(f"{path} has mode {member.mode:o}, so not every user can run {name}")
    copy.parent.mkdir()
    copy.write_bytes(image.files[name][1])
    copy.chmod(0o755)
    code = binaries.read_binaries(name, copy)
    if [binary.platform for binary in code] != [target.code]:
        found = f"built for {code[0].platform}" if code else "not machine code"
        raise Rejected(f"{name} is {found}, but must be built for {target.code}")
    return f"{name} is built for {target.code}, and {elf.check_static(code[0])}"


def _run(machine: Machine, job: Invocation) -> str:
    shown = shlex.join([Path(job.command[0]).name, *job.command[1:]])
    try:
        outcome = machine.run(job)
    except OSError as error:
        raise Rejected(f"`{shown}` did not start: {error}") from None
    if not outcome.succeeded:
        raise Rejected(f"`{shown}` {outcome.ending}{outcome.tail}")
    return f"`{shown}` exited with code 0"
