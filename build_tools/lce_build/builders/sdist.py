"""Builds source distributions whose bytes depend on nothing but their contents."""

import gzip
import io
import sys
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lce_build.builders import Context
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.system.files import sha256_of, write_atomically
from lce_build.system.process import Outcome, capture
from lce_build.system.scratch import scratch_folder
from lce_build.verify.records import failure_among, read_records
from lce_build.wheels.pinned_backend import build_with_pins, no_sdist

# Not 0: pip packs these files into a wheel, and a zip's dates start in 1980 in any time zone.
_FIXED_TIME = 946_684_800


def artifacts(plan: Plan) -> Iterator[Artifact]:
    for folder in dict.fromkeys(plan.publish.sdists):
        identifier = "-".join(["sdist", *Path(folder).parts])
        yield Artifact(Kind.SDIST, __name__, identifier, folder=folder)


def build(artifacts: Sequence[Artifact], context: Context) -> None:
    plan = context.plan

    def make(artifact: Artifact) -> Path:
        with scratch_folder() as scratch:
            source = context.snapshot.copy_to(scratch / "source") / artifact.folder
            outcome = Outcome(0)
            if pins := plan.publish.sdist_requirements:
                build_with_pins(source, scratch, plan.root / pins)
            else:
                options = ["--sdist", f"--outdir={scratch}", str(source)]
                outcome = capture([sys.executable, "-m", "build", *options], cwd=scratch)
            made = list(scratch.glob("*.tar.gz"))
            if not outcome.succeeded or len(made) != 1:
                raise no_sdist(outcome)
            earlier, content = plan.dist / made[0].name, _normalized(made[0])
        sdist = context.folder / earlier.name
        write_atomically(sdist, earlier.read_bytes() if _has_failed(earlier, content) else content)
        return sdist

    context.build_each(artifacts, make)


def _has_failed(earlier: Path, content: bytes) -> bool:
    """Tells whether the same sources failed verification. Packing anew must not hide that."""
    if not (earlier.is_file() and failure_among(read_records(earlier.parent), sha256_of(earlier))):
        return False
    try:
        return _normalized(earlier) == content
    except (tarfile.TarError, zlib.error, EOFError, OSError):
        return False


def _normalized(sdist: Path) -> bytes:
    """Repacks an sdist without the dates, owners, umask and order that backends differ in."""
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
