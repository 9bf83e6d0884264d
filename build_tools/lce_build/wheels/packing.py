"""Packs a wheel whose bytes depend on nothing but its contents."""

import base64
import csv
import hashlib
import io
import stat
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.plan import BazelPlan
from lce_build.platforms.table import Platform
from lce_build.system.errors import UsageError
from lce_build.wheels.sbom import make_sbom

_EARLIEST_ZIP_DATE = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


@dataclass(frozen=True)
class Member:
    name: str
    content: bytes
    executable: bool = False


def pack_wheel(
    root: Path,
    plan: BazelPlan,
    target: Platform,
    built: Mapping[str, Path],
    metadata: bytes | None = None,
    binaries: Sequence[Member] | None = None,
) -> bytes:
    """Packs the sources and the file of each Bazel label, or `binaries` in their place.

    `metadata` replaces the plan's.
    """
    distribution = plan.distribution
    info = f"{distribution.stem}.dist-info"
    if binaries is None:
        files = binary_files(plan, target, built)
        binaries = [Member(name, file.read_bytes(), True) for name, file in files]
    members = [
        *(Member(name, (root / name).read_bytes()) for name in plan.sources),
        *binaries,
        *(
            Member(f"{info}/licenses/{name}", (root / name).read_bytes())
            for name in distribution.license_files
        ),
        Member(f"{info}/METADATA", metadata or distribution.metadata),
        Member(f"{info}/WHEEL", wheel_file(plan, target).encode()),
    ]
    if distribution.entry_points:
        members.append(Member(f"{info}/entry_points.txt", distribution.entry_points.encode()))
    if plan.components:
        sbom = make_sbom(root, plan, target)
        members.append(Member(f"{info}/sboms/{distribution.name}.cdx.json", sbom))
    return zip_wheel(members, info)


def binary_files(
    plan: BazelPlan, target: Platform, built: Mapping[str, Path]
) -> list[tuple[str, Path]]:
    """Pairs the file of each Bazel label with its name in the wheel."""
    files = [(library.folder, built[library.label]) for library in plan.libraries]
    files += [(f"{plan.distribution.stem}.data/scripts", built[label]) for label in plan.scripts]
    named = [(f"{folder}/{file.name}", file) for folder, file in files]
    if plan.python:
        suffix = plan.python.module_suffixes(target)[1 if plan.is_abi3 else 0]
        named += [(e.module.replace(".", "/") + suffix, built[e.label]) for e in plan.extensions]
    return named


def zip_wheel(members: list[Member], dist_info: str) -> bytes:
    return _zip([*members, _record(f"{dist_info}/RECORD", members)])


def wheel_file(plan: BazelPlan, target: Platform) -> str:
    platforms = plan.platform(target).tags.split(".")
    tags = "".join(f"Tag: {plan.python_tags}-{platform}\n" for platform in platforms)
    return f"Wheel-Version: 1.0\nGenerator: lce-build\nRoot-Is-Purelib: false\n{tags}"


def _record(name: str, members: list[Member]) -> Member:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for member in members:
        digest = base64.urlsafe_b64encode(hashlib.sha256(member.content).digest()).rstrip(b"=")
        rows.writerow([member.name, f"sha256={digest.decode()}", len(member.content)])
    rows.writerow([name, "", ""])
    return Member(name, text.getvalue().encode())


def _zip(members: list[Member]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member in members:
            if member.name in archive.NameToInfo:
                raise UsageError(f"release.yaml puts two files at {member.name}. Remove one.")
            entry = zipfile.ZipInfo(member.name, _EARLIEST_ZIP_DATE)
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | (0o755 if member.executable else 0o644)) << 16
            archive.writestr(entry, member.content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
