"""Tools that come as wheels. pip fetches them, so its index, proxy and certificates apply."""

import json
import re
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lce_build.config.tool_lock import Package
from lce_build.platforms.table import PLATFORMS
from lce_build.system.console import Progress
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.environments import PIP_OPTIONS
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.process import Outcome, capture

_WHEEL_PLATFORMS = {name: row.tool_tag for name, row in PLATFORMS.items() if row.tool_tag}


def pip(command: str, *arguments: str | Path) -> Outcome:
    options = [*PIP_OPTIONS, "--only-binary=:all:"]
    outcome = capture([sys.executable, "-m", "pip", command, *options, *arguments])
    if not outcome.succeeded:
        raise_if_disk_error(outcome.stderr)
    return outcome


def resolve(requires: Sequence[str], host: str) -> list[Package]:
    """The wheels that pip would choose on `host`."""
    if host not in _WHEEL_PLATFORMS:
        raise UsageError(f"cannot pin wheels for '{host}'. {suggest(host, _WHEEL_PLATFORMS)}")
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        options = ["--dry-run", "--no-deps", "--ignore-installed", f"--report={report}"]
        foreign = [f"--platform={_WHEEL_PLATFORMS[host]}", f"--target={scratch}"]
        outcome = pip("install", *options, *foreign, *requires)
        if not outcome.succeeded:
            raise BuildError(f"pip found no {', '.join(requires)} for {host}:{outcome.tail}")
        return [
            Package(
                name=item["metadata"]["name"],
                version=item["metadata"]["version"],
                file=unquote(urlsplit(item["download_info"]["url"]).path.rpartition("/")[2]),
                sha256=item["download_info"]["archive_info"]["hashes"]["sha256"],
            )
            for item in json.loads(report.read_bytes())["install"]
        ]


def install(
    packages: Sequence[Package], host: str, downloads: Path, root: Path, progress: Progress
) -> None:
    for package in packages:
        progress.detail = f"downloading {package.file_name}"
        wheel = _download(package, host, downloads)
        package.check(wheel)
        _unpack(wheel, root, progress)


def _download(package: Package, host: str, downloads: Path) -> Path:
    wheel = downloads / package.file_name
    if wheel.exists():
        return wheel
    with tempfile.TemporaryDirectory(dir=downloads) as scratch:
        pin = Path(scratch, "pin.txt")
        pin.write_text(f"{package.name}=={package.version} --hash=sha256:{package.sha256}\n")
        options = ["--no-deps", "--require-hashes", f"--platform={_WHEEL_PLATFORMS[host]}"]
        outcome = pip("download", *options, "-r", pin, "--dest", scratch)
        if mismatch := re.search(r"Got\s+([0-9a-f]{64})", outcome.stderr):
            raise package.checksum_error(mismatch[1])
        fetched = next(Path(scratch).glob("*.whl"), None)
        if not outcome.succeeded or fetched is None:
            raise BuildError(
                f"pip could not download {package.file_name}:{outcome.tail}\n"
                "A tool's first use needs the network. Check it, and pip's index settings."
            )
        return fetched.replace(wheel)


def _unpack(wheel: Path, root: Path, progress: Progress) -> None:
    """Unzips a wheel without installing it, so that the tool needs no Python environment."""
    with zipfile.ZipFile(wheel) as archive:
        members = archive.infolist()
        for count, member in enumerate(members):
            progress.detail = f"unpacked {count} of {len(members)} files"
            member.filename, is_script = re.subn(r"^[^/]+\.data/scripts/", "bin/", member.filename)
            path = Path(archive.extract(member, root))
            if is_script or (member.external_attr >> 16) & 0o100:
                path.chmod(0o755)
