"""Packs a static program as a reproducible OCI image for several platforms, without Docker."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lce_build.archives.tar import Member, compress, pack_tar
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.errors import UsageError
from lce_build.system.files import write_atomically

_INDEX = "application/vnd.oci.image.index.v1+json"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CONFIG = "application/vnd.oci.image.config.v1+json"
_LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
_ANNOTATION = "org.opencontainers.image"
_PROGRAM_FOLDER = "usr/local/bin"
# A number, since the image has no /etc/passwd and Kubernetes checks only numbers for runAsNonRoot.
_USER = "65532:65532"
_LONGEST_VERSION = 112  # A tag has up to 128 characters, and some end in a platform.


class _Blobs:
    """The content-addressed files of an image layout."""

    def __init__(self) -> None:
        self.members: list[Member] = []

    def add(self, media_type: str, content: bytes) -> dict[str, Any]:
        """Stores `content`, and returns its descriptor."""
        descriptor = {"mediaType": media_type, "digest": _digest(content), "size": len(content)}
        self.members.append(Member(_path_of(descriptor), content))
        return descriptor

    def add_document(self, media_type: str, **fields: object) -> dict[str, Any]:
        return self.add(media_type, _document(media_type, **fields))


def pack_image(
    programs: Mapping[Platform, Path],
    name: str,
    licenses: Sequence[Path],
    version: str,
    annotations: Mapping[str, str],
    file: Path,
) -> None:
    """Writes to `file` an OCI image layout, as a tar, that loads as localhost/NAME:VERSION.

    Each platform's image holds its program as /usr/local/bin/NAME, and the licences. The keys of
    `annotations` are whole, such as org.opencontainers.image.source. The title and the version
    are added to them.
    """
    reference = _reference(name, version)
    labels = {f"{_ANNOTATION}.title": name, f"{_ANNOTATION}.version": version, **annotations}
    notices = _license_members(name, licenses)
    blobs, manifests, docker_manifests = _Blobs(), [], []
    for oci, program in _by_oci_platform(programs):
        platform = dict(zip(("os", "architecture", "variant"), oci.split("/"), strict=False))
        entry_point = Member(f"{_PROGRAM_FOLDER}/{name}", program.read_bytes(), executable=True)
        files = pack_tar([entry_point, *notices])
        layer = blobs.add(_LAYER, compress(files))
        config = blobs.add(_CONFIG, _config(platform, entry_point, _digest(files), labels))
        manifest = blobs.add_document(_MANIFEST, config=config, layers=[layer], annotations=labels)
        manifests.append({**manifest, "platform": platform})
        tag = "-".join([reference, *oci.split("/")[1:]])
        docker_manifests.append(
            {"Config": _path_of(config), "Layers": [_path_of(layer)], "RepoTags": [tag]}
        )
    index = blobs.add_document(_INDEX, manifests=manifests, annotations=labels)
    # Podman takes the image's name from the first, and Docker and containerd from the second.
    names = dict.fromkeys([f"{_ANNOTATION}.ref.name", "io.containerd.image.name"], reference)
    layout = [
        Member("oci-layout", _json({"imageLayoutVersion": "1.0.0"})),
        Member("index.json", _document(_INDEX, manifests=[{**index, "annotations": names}])),
        # Docker without containerd's image store reads only this, and has one platform for a tag.
        Member("manifest.json", _json(docker_manifests)),
    ]
    write_atomically(file, pack_tar([*layout, *blobs.members]))


def _by_oci_platform(programs: Mapping[Platform, Path]) -> list[tuple[str, Path]]:
    choices = ", ".join(name for name, platform in PLATFORMS.items() if platform.oci)
    if not programs:
        raise UsageError(f"an image needs a target. Choose from: {choices}.")
    chosen: dict[str, Platform] = {}
    for platform in programs:
        if not platform.oci:
            raise UsageError(f"an image cannot hold {platform.name}. Choose from: {choices}.")
        if (other := chosen.setdefault(platform.oci, platform)) != platform:
            raise UsageError(
                f"{other.name} and {platform.name} are both {platform.oci} in an image. Keep one."
            )
    return [(oci, programs[chosen[oci]]) for oci in sorted(chosen)]


def _reference(name: str, version: str) -> str:
    """The name and tag of the image, in the characters that every tool allows."""
    repository, tag = _plain(name).lower(), _plain(version)
    if not repository or re.search(r"[/\\\0]|^\.wh\.", name):  # A layer's .wh.X deletes X.
        raise UsageError(f"'{name}' cannot name an image. Give a file name such as my-tool.")
    if not 0 < len(tag) <= _LONGEST_VERSION:
        raise UsageError(
            f"'{version}' cannot tag an image. Give a version of up to {_LONGEST_VERSION} "
            "characters, such as 1.2.0."
        )
    return f"localhost/{repository}:{tag}"


def _plain(text: str) -> str:
    """Letters and digits, with one `.`, `_` or `-` between runs of them."""
    joined = re.sub(r"[^A-Za-z0-9]+", lambda gap: gap[0] if gap[0] in (".", "_") else "-", text)
    return joined.strip("._-")


def _license_members(name: str, licenses: Sequence[Path]) -> list[Member]:
    """Keeps the paths below the licences' common folder, since several may be named LICENSE."""
    if not licenses:
        return []
    paths = [path.absolute() for path in licenses]
    common = os.path.commonpath([path.parent for path in paths])
    folder = f"usr/share/licenses/{name}"
    return [
        Member(f"{folder}/{path.relative_to(common).as_posix()}", path.read_bytes())
        for path in paths
    ]


def _config(
    platform: Mapping[str, str], entry_point: Member, diff_id: str, labels: Mapping[str, str]
) -> bytes:
    created = labels.get(f"{_ANNOTATION}.created", "1970-01-01T00:00:00Z")
    return _json(
        {
            **platform,
            "created": created,
            "config": {
                "User": _USER,
                "Env": [f"PATH=/{_PROGRAM_FOLDER}"],
                "Entrypoint": [f"/{entry_point.name}"],
                "WorkingDir": "/",
                "Labels": labels,
            },
            "rootfs": {"type": "layers", "diff_ids": [diff_id]},
            "history": [{"created": created, "created_by": "lce-build"}],
        }
    )


def _document(media_type: str, **fields: object) -> bytes:
    return _json({"schemaVersion": 2, "mediaType": media_type, **fields})


def _json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _path_of(descriptor: Mapping[str, Any]) -> str:
    return f"blobs/{descriptor['digest'].replace(':', '/')}"
