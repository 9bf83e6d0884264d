"""Works out which files of dist/ make up the release, and whether that set is complete."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    canonicalize_name,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import Version

from lce_build.builders import artifacts_of
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.config.version_source import UNKNOWN_VERSION
from lce_build.platforms.table import Platform
from lce_build.platforms.wheel_names import covers, is_made_for
from lce_build.publish.manifest_file import CHECKSUMS, MANIFEST
from lce_build.system.errors import BuildError, UsageError
from lce_build.verify.archive import ZIP_ERRORS, read_metadata
from lce_build.verify.report import Rejected

LICENSES = "LICENSES.txt"


class ExpectedFile(NamedTuple):
    """A file that the release must have."""

    name: str
    kind: Kind
    target: str | None = None
    is_built: bool = False
    """Whether lce-build makes it, so that it must have a record and a commit."""
    builders: tuple[str, ...] = ()
    """For a wheel, the builders of the planned wheels that it would stand for."""


class Package(NamedTuple):
    project: str
    version: Version


def package_of(name: str) -> Package | None:
    """Reads the name of a wheel or an sdist. Any other name gives None."""
    try:
        parse = parse_wheel_filename if _is_wheel(name) else parse_sdist_filename
        return Package(*parse(name)[:2])
    except (InvalidWheelFilename, InvalidSdistFilename):
        return None


def require_version(plan: Plan) -> None:
    if plan.project.version == UNKNOWN_VERSION:
        versions = sorted(
            {package.version for package in _own_packages(plan, _names_in(plan)).values()}
        )
        found = f"holds {' and '.join(map(str, versions))}" if versions else "has no wheel"
        raise BuildError(
            f"cannot tell the version of {plan.project.name}: this commit has no tag like "
            f"{plan.publish.tag}, and dist/ {found}. Tag it, or leave one version's wheels there."
        )


def program_targets(plan: Plan) -> list[Platform]:
    """Lists the targets with a bare program, which needs its licences beside it."""
    return [artifact.target for artifact in artifacts_of(plan) if artifact.kind is Kind.PROGRAM]


def of_other_versions(plan: Plan) -> list[str]:
    """Lists the wheels and sdists that earlier builds left in dist/. No wildcard matches them."""
    named = {*plan.publish.assets, *(artifact.file for artifact in artifacts_of(plan))}
    packages = _own_packages(plan, [name for name in _names_in(plan) if name not in named])
    return [name for name in packages if packages[name].version != Version(plan.project.version)]


def contents_of(plan: Plan, sdists: Mapping[str, str]) -> tuple[list[ExpectedFile], list[str]]:
    """Returns the files to release, and what is wrong with them as a set."""
    others = {MANIFEST, CHECKSUMS, *of_other_versions(plan)}
    present = [name for name in _names_in(plan) if name not in others]
    problems, matched = [], set[str]()
    for pattern in plan.publish.asset_patterns:
        matches = {name for name in present if fnmatchcase(name.lower(), pattern.lower())}
        matched |= matches
        # Until the sdists are built, a pattern may be waiting for one of them.
        if not matches and (_is_wheel(pattern) or len(sdists) == len(set(plan.publish.sdists))):
            problems.append(f"{pattern} matches no file of this version. Build it.")
    named = list(_named(plan, sdists))
    listed = {*matched, *(file.name for file in named)}
    own_wheels = list(filter(_is_wheel, _own_packages(plan, present)))
    planned = _planned_wheels(plan, own_wheels)
    from_backend = [
        ExpectedFile(name, Kind.WHEEL, is_built=True)
        for name in own_wheels
        if name not in listed and any(_is_planned(name, identifier) for identifier in planned)
    ]
    found = [
        _expected(name, Kind.ASSET) for name in sorted(matched - {file.name for file in named})
    ]
    wheels = [artifact for artifact in artifacts_of(plan) if artifact.python]
    wanted = [
        file._replace(builders=_builders_of(file.name, wheels)) if file.name in own_wheels else file
        for file in (*from_backend, *named, *found)
    ]
    names = [file.name for file in wanted]
    counts = Counter(name.lower() for name in [MANIFEST, CHECKSUMS, *names])
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise UsageError(f"the release would have two files named {repeated[0]}. Rename one.")
    required = plan.publish.wheels_for or planned
    if not required and any(file.kind is Kind.WHEEL for file in found):
        problems.append(
            "a wildcard cannot tell that a wheel is missing. List what the wheels must cover in "
            "`publish.wheels_for`, such as [cp312-manylinux_x86_64, cp312-win_amd64]."
        )
    serves = covers if plan.publish.wheels_for else _is_planned
    problems += _uncovered(plan, required, names, serves)
    problems += _unlisted(plan, [name for name in present if name not in names])
    problems += _sdists_of_other_versions(plan, list(sdists.values()))
    return wanted, problems


def _is_planned(wheel: str, identifier: str) -> bool:
    return covers(wheel, identifier) if identifier == "any" else is_made_for(wheel, identifier)


def _builders_of(wheel: str, planned: Sequence[Artifact]) -> tuple[str, ...]:
    return tuple(each.builder_name for each in planned if is_made_for(wheel, each.identifier))


def _planned_wheels(plan: Plan, wheels: Sequence[str]) -> list[str]:
    """Lists the identifiers that the project's own wheels must cover.

    Only the built wheels may show that the project is pure, or which Pythons it supports.
    """
    planned = {artifact.identifier: artifact.python for artifact in artifacts_of(plan)}
    pythons = {identifier: python for identifier, python in planned.items() if python}
    if not pythons or not wheels:
        return [*pythons]
    # The builder refuses a pure wheel of a project that has native code.
    if not plan.publish.asset_patterns and all(covers(wheel, "any") for wheel in wheels):
        return ["any"]
    required = ""
    with suppress(Rejected, *ZIP_ERRORS):  # A damaged wheel will lack a record.
        required = str(read_metadata(plan.dist / wheels[0]).requires_python or "")
    return [identifier for identifier, python in pythons.items() if python.meets(required)]


def _named(plan: Plan, sdists: Mapping[str, str]) -> Iterator[ExpectedFile]:
    for artifact in artifacts_of(plan):
        if artifact.file:
            target = None if artifact.kind is Kind.IMAGE else artifact.target.name
            yield ExpectedFile(artifact.file, artifact.kind, target, is_built=True)
    yield from (_expected(name, Kind.ASSET) for name in plan.publish.assets)
    yield from (_expected(name, Kind.SDIST) for name in sdists.values())
    if program_targets(plan):
        yield ExpectedFile(LICENSES, Kind.LICENSES)


def _expected(name: str, kind: Kind) -> ExpectedFile:
    """Describes an expected file. A wheel counts as a wheel, wherever it is listed."""
    return ExpectedFile(name, Kind.WHEEL if _is_wheel(name) else kind)


def _uncovered(
    plan: Plan, required: Sequence[str], names: Sequence[str], serves: Callable[[str, str], bool]
) -> Iterator[str]:
    wheels = list(filter(_is_wheel, _own_packages(plan, names)))
    missing = [name for name in required if not any(serves(wheel, name) for wheel in wheels)]
    if missing:
        is_pure = wheels and all(covers(wheel, "any") for wheel in wheels)
        yield (
            f"no wheel of {plan.project.name} {plan.project.version} covers {', '.join(missing)}. "
            "Build what is missing, or correct release.yaml."
            + (" A pure wheel covers only `any`." if is_pure else "")
        )


def _unlisted(plan: Plan, names: Sequence[str]) -> Iterator[str]:
    for name in filter(_is_wheel, names):
        package = package_of(name.lower())
        if package and package.version == Version(plan.project.version):
            yield (
                f"{name} is of this version, but release.yaml does not list it. Add it to "
                "`publish.assets`, or remove it from dist/."
            )


def _sdists_of_other_versions(plan: Plan, names: Sequence[str]) -> Iterator[str]:
    for name, package in _own_packages(plan, names).items():
        if package.version != Version(plan.project.version):
            yield (
                f"the build backend made {name}, but the version is {plan.project.version}. "
                "Correct the tag, or the version in the sources."
            )


def _own_packages(plan: Plan, names: Sequence[str]) -> dict[str, Package]:
    project = canonicalize_name(plan.project.name)
    return {
        name: package
        for name in names
        if (package := package_of(name)) and package.project == project
    }


def _names_in(plan: Plan) -> list[str]:
    """Lists the files of dist/. As in a shell, hidden ones do not count."""
    return sorted(path.name for path in plan.dist.glob("[!.]*") if not path.is_dir())


def _is_wheel(name: str) -> bool:
    return name.lower().endswith(".whl")
