"""Builds source distributions whose bytes depend on nothing but their contents."""

import gzip
import importlib.util
import io
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.publish.backends import build_with_pins, no_sdist
from lce_build.system.console import step
from lce_build.system.errors import UsageError
from lce_build.system.files import sha256_of, write_atomically
from lce_build.system.process import Outcome, capture
from lce_build.verify.records import failure_among, read_records
from lce_build.wheels.sources import open_source

# Not 0: pip packs these files into a wheel, and a zip's dates start in 1980 in any time zone.
_FIXED_TIME = 946_684_800


def require_extra(module: str) -> None:
    # A project's own build/ folder would be found as a namespace package, which has no origin.
    if not ((found := importlib.util.find_spec(module)) and found.origin):
        raise UsageError(f"this needs the package '{module}'. Install lce-build[publish].")


def build_sdist(plan: Plan, folder: str) -> str:
    """Returns the name of the file in dist/."""
    require_extra("build")
    source, outcome = plan.root / folder, Outcome(0)
    with step(f"Building the sdist of {source}"), tempfile.TemporaryDirectory() as scratch:
        if pins := plan.publish.sdist_requirements:
            build_with_pins(source, Path(scratch), plan.root / pins)
        else:
            # From a copy, since a backend may write in the sources, which the gate would refuse.
            copy = open_source(source, Path(scratch), (plan.dist,)).copy_to(Path(scratch, "source"))
            command = [sys.executable, "-m", "build", "--sdist", "--outdir", scratch, str(copy)]
            outcome = capture(command, cwd=Path(scratch))
        made = list(Path(scratch).glob("*.tar.gz"))
        if not outcome.succeeded or len(made) != 1:
            raise no_sdist(source, outcome)
        path, content = plan.dist / made[0].name, _normalized(made[0])
        if not _has_failed(path, content):
            write_atomically(path, content)
        return path.name


def _has_failed(earlier: Path, content: bytes) -> bool:
    """Whether the same sources failed verification. Packing them anew must not hide that."""
    if not (earlier.is_file() and failure_among(read_records(earlier.parent), sha256_of(earlier))):
        return False
    try:
        return _normalized(earlier) == content
    except (tarfile.TarError, zlib.error, EOFError, OSError):
        return False


def _normalized(sdist: Path) -> bytes:
    """Backends differ in whether they record dates, owners, the umask and a folder's order."""
    buffer = io.BytesIO()
    with (
        tarfile.open(sdist) as original,
        gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for member in sorted(original, key=lambda member: member.name):
            plain = tarfile.TarInfo(member.name)
            plain.type, plain.size, plain.linkname = member.type, member.size, member.linkname
            plain.mode, plain.mtime = 0o755 if member.mode & 0o100 else 0o644, _FIXED_TIME
            archive.addfile(plain, original.extractfile(member) if member.isfile() else None)
    return buffer.getvalue()
