"""Checks the files in dist/ against what release.yaml asks for, and against their records."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.config.artifact import Kind
from lce_build.config.plan import Distribution, Plan
from lce_build.config.release_sections import is_asset_name
from lce_build.publish.contents import ExpectedFile, contents_of, package_of
from lce_build.publish.manifest_file import Entry, Verification
from lce_build.system.errors import BuildError
from lce_build.system.files import sha256_of
from lce_build.system.units import GIB
from lce_build.verify.records import FOLDER_NAME, Record, failure_among, read_records

_GITHUB_SIZE_LIMIT = 2 * GIB


class _NotReleasable(Exception):
    """A file cannot be released. The message completes a sentence that starts with its name."""


def refusal(heading: str, problems: Sequence[str]) -> BuildError:
    return BuildError(heading + "".join(f"\n  - {problem}" for problem in problems))


def entry_of(path: Path, kind: Kind, target: str | None = None) -> Entry:
    return Entry(path.name, kind, sha256_of(path), path.stat().st_size, target)


def survey(plan: Plan, sdists: Mapping[str, str]) -> tuple[list[Entry], list[str]]:
    """Returns the files that are fit to release, and what is wrong with the others or the set."""
    wanted, problems = contents_of(plan, sdists)
    records = read_records(plan.dist)
    entries = []
    for file in wanted:
        try:
            entries.append(_checked_entry(plan, file, records))
        except _NotReleasable as problem:
            problems.append(f"{file.name} {problem}")
    return entries, problems


def describe_failure(record: Record) -> str:
    """Describes a failed verification, to complete a sentence that starts with the file's name."""
    return (
        f"failed verification on {record.host}. Correct it, and build it again. If the fault was "
        f"that machine's, verify it there again, and delete {FOLDER_NAME}/{record.path.name}."
    )


def _checked_entry(plan: Plan, file: ExpectedFile, records: Sequence[Record]) -> Entry:
    path = plan.dist / file.name
    _check_size(path)
    entry = entry_of(path, file.kind, file.target)
    if failure := failure_among(records, entry.sha256):
        raise _NotReleasable(describe_failure(failure))
    if not file.is_built and not is_asset_name(file.name):
        raise _NotReleasable(
            "would be renamed by GitHub. Use only letters, digits and . _ + - in it."
        )
    if file.kind is Kind.WHEEL and not package_of(file.name):
        raise _NotReleasable("is not a name that pip accepts for a wheel. Restore the original.")
    # A pass holds for one name only, since a wheel's name says where it runs.
    entry = _verified(entry, file, [record for record in records if record.file == file.name])
    if entry.builder and file.builders and entry.builder not in file.builders:
        raise _NotReleasable(
            f"was made by the builder {entry.builder}, but the release needs {file.builders[0]}'s. "
            "Remove it, and build it with `lce-build release`, or change `wheels.builder`."
        )
    if file.kind is Kind.WHEEL and file.is_built and plan.bazel:
        _check_licenses(path, plan.bazel.distribution, plan.root)
    return entry


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise _NotReleasable("is missing. Build it.")
    if path.stat().st_size == 0:
        raise _NotReleasable("is empty. Build it again.")
    if path.stat().st_size >= _GITHUB_SIZE_LIMIT:
        raise _NotReleasable("is too large, as GitHub takes only files under 2 GiB. Split it.")


def _verified(entry: Entry, file: ExpectedFile, records: Sequence[Record]) -> Entry:
    current = [record for record in records if record.sha256 == entry.sha256]
    if not current and (file.is_built or entry.kind is Kind.WHEEL):
        remedy = "Build it again." if file.is_built else "Run `lce-build verify --record` on it."
        cause = "has changed since it was verified" if records else "has no record of verification"
        raise _NotReleasable(f"{cause}. {remedy}")
    for record in current:
        if entry.target not in (None, record.target):
            raise _NotReleasable(
                f"was verified for {record.target}, not {entry.target}. Build it again."
            )
    return replace(
        entry,
        target=min((record.target for record in current), default=None),
        verification=tuple(sorted({Verification(one.method.value, one.host) for one in current})),
        built_from=next((record.built_from for record in current if record.built_from), None),
        builder=next((record.builder for record in current if record.builder), None),
    )


def _check_licenses(wheel: Path, distribution: Distribution, root: Path) -> None:
    for name in distribution.license_files:
        try:
            with zipfile.ZipFile(wheel) as archive:
                packed = archive.read(f"{distribution.stem}.dist-info/licenses/{name}")
        except (KeyError, zipfile.BadZipFile):
            packed = b""
        if packed.splitlines() != (root / name).read_bytes().splitlines():
            raise _NotReleasable(f"does not carry the licence {name} as it is now. Build it again.")
