"""Checks a wheel as a file: its name, its zip, its RECORD and its metadata."""

import zipfile
import zlib
from collections import Counter
from email.parser import BytesHeaderParser
from pathlib import Path, PurePosixPath, PureWindowsPath

from installer.exceptions import InstallerError
from installer.records import InvalidRecordEntry, parse_record_file
from installer.sources import WheelFile
from packaging.metadata import Metadata
from packaging.tags import parse_tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from lce_build.verify.metadata import check_upload, parse_metadata
from lce_build.verify.report import Rejected, Warned

MAX_UNPACKED_BYTES = 4 << 30
_LONGEST_NAME = 255

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


def platforms_of(wheel: Path) -> list[str]:
    return sorted({tag.platform for tag in parse_wheel_filename(wheel.name)[3]})


def check_archive(wheel: Path) -> str:
    try:
        parse_wheel_filename(wheel.name)
        with zipfile.ZipFile(wheel) as archive:
            _check_members(archive.infolist())
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its CRC")
            return f"{len(archive.infolist())} files, all readable"
    except InvalidWheelFilename as error:
        raise Rejected(f"{error}. Installers go by the name, so restore the original.") from None
    except ZIP_ERRORS as error:
        raise Rejected(f"truncated or damaged ({error}). Build or download it again.") from None


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    if (size := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
        raise Rejected(f"unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES >> 30} GiB")
    names = Counter(member.filename for member in members)
    folders = {str(folder) for name in names for folder in PurePosixPath(name).parents}
    for name, count in names.items():
        path = PureWindowsPath(name)  # Stricter: it knows drives and both kinds of slash.
        if path.anchor or ".." in path.parts:
            raise Rejected(f"{name} would be installed outside the environment")
        if count > 1:
            raise Rejected(f"{name} is in the archive {count} times")
        if name in folders:
            raise Rejected(f"{name} is both a file and a folder, so it cannot be installed")
        if any(len(part) > _LONGEST_NAME for part in path.parts):
            raise Rejected(f"{name} has a part of over {_LONGEST_NAME} characters")


def check_record(wheel: Path) -> str:
    try:
        with zipfile.ZipFile(wheel) as archive:
            source = WheelFile(archive)
            source.validate_record()
            rows = parse_record_file(source.read_dist_info("RECORD").splitlines())
            missing = [name for name, _, _ in rows if name not in archive.NameToInfo]
    except WheelFile.validation_error as error:
        raise Rejected("\n".join(error.issues).replace(f"In {wheel}, ", "")) from None
    except (InstallerError, InvalidRecordEntry, ValueError) as error:
        raise Rejected(f"cannot read RECORD: {error}") from None
    if missing:
        raise Rejected(f"RECORD lists files that the wheel lacks: {', '.join(missing)}")
    return "every file has its recorded size and hash"


def names_in(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def read_metadata(wheel: Path) -> Metadata:
    return parse_metadata(_read_dist_info(wheel, "METADATA"))[0]


def check_metadata(wheel: Path) -> str:
    name, version, _, tags = parse_wheel_filename(wheel.name)
    metadata, warnings = check_upload(_read_dist_info(wheel, "METADATA"), name, version)
    stated = f"{metadata.name} {metadata.version}"
    for license_file in metadata.license_files or []:
        _read_dist_info(wheel, f"licenses/{license_file}")

    written = BytesHeaderParser().parsebytes(_read_dist_info(wheel, "WHEEL")).get_all("Tag", [])
    try:
        own = {tag for text in written for tag in parse_tag(str(text).strip())}
    except ValueError:
        own = set()
    if not own & tags:
        raise Rejected(f"WHEEL has the tags {written}, unlike the file name. Was it renamed?")
    if own != tags:
        warnings.append(f"WHEEL has the tags {written}, unlike the file name")
    if warnings:
        raise Warned(f"{stated}: {'; '.join(warnings)}")
    return stated


def _read_dist_info(wheel: Path, name: str) -> bytes:
    with zipfile.ZipFile(wheel) as archive:
        member = f"{WheelFile(archive).dist_info_dir}/{name}"
        if member not in archive.NameToInfo:
            raise Rejected(f"{member} is missing")
        return archive.read(member)
