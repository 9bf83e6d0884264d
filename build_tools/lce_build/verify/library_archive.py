"""Unpacks a library archive, and refuses one that would write outside its folder."""

import stat
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from lce_build.archives.tar import Member
from lce_build.verify.archive import MAX_UNPACKED_BYTES, ZIP_ERRORS
from lce_build.verify.report import Rejected


def unpack(file: Path, prefix: Path) -> str:
    """Puts the content of the archive's one top folder in `prefix`."""
    top = file.name.removesuffix(".zip").removesuffix(".tar.gz")
    try:
        members = list(_zip_members(file) if file.suffix == ".zip" else _tar_members(file))
    except (tarfile.TarError, *ZIP_ERRORS) as error:
        raise Rejected(f"truncated or damaged ({error}). Build or download it again.") from None
    paths = {PurePosixPath(member.name) for member in members}
    if len(paths) < len(members):
        raise Rejected("it holds two files of one name")
    for member in members:
        path, parts = PurePosixPath(member.name), PureWindowsPath(member.name).parts
        if parts[:1] != (top,) or len(parts) < 2 or ".." in parts or ":" in member.name:
            raise Rejected(f"{member.name} would be unpacked outside {top}/")
        if not paths.isdisjoint(path.parents):
            raise Rejected(f"{member.name} would be unpacked through a link or a file")
    places = {member: prefix.joinpath(*PurePosixPath(member.name).parts[1:]) for member in members}
    prefix.mkdir()
    for member, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        if member.link:
            place.symlink_to(member.link)
        else:
            place.write_bytes(member.content)
            place.chmod(0o755 if member.executable else 0o644)
    for member, place in places.items():
        if not place.exists() or not place.resolve().is_relative_to(prefix.resolve()):
            raise Rejected(f"{member.name} links to {member.link}, which is not in the archive")
    return f"{len(members)} files in {top}/"


def _check_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise Rejected(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")


def _zip_members(file: Path) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()))
        for entry in archive.infolist():
            if not entry.is_dir():
                is_executable = bool(entry.external_attr >> 16 & stat.S_IXUSR)
                yield Member(entry.filename, archive.read(entry), is_executable)


def _tar_members(file: Path) -> Iterator[Member]:
    with tarfile.open(file, "r:gz") as archive:
        _check_size(sum(entry.size for entry in archive.getmembers()))
        for entry in archive.getmembers():
            if entry.issym():
                yield Member(entry.name, link=entry.linkname)
            elif entry.isfile() and (content := archive.extractfile(entry)):
                yield Member(entry.name, content.read(), bool(entry.mode & stat.S_IXUSR))
            elif not entry.isdir():
                raise Rejected(f"{entry.name} is not a file, a folder or a symbolic link")
