"""Which files of dist/ make up the release, and whether that set is whole. It opens none."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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

from lce_build.config.plan import Plan
from lce_build.config.version_source import UNKNOWN_VERSION
from lce_build.publish.coverage import covers
from lce_build.publish.manifest_file import CHECKSUMS, MANIFEST, Kind
from lce_build.system.errors import BuildError, UsageError

LICENSES = "LICENSES.txt"


class Wanted(NamedTuple):
    name: str
    kind: Kind
    target: str | None = None


class Package(NamedTuple):
    project: str
    version: Version


def package_of(name: str) -> Package | None:
    """What the name of a wheel or an sdist says. None for any other name."""
    try:
        parse = parse_wheel_filename if _is_wheel(name) else parse_sdist_filename
        return Package(*parse(name)[:2])
    except (InvalidWheelFilename, InvalidSdistFilename):
        return None


def require_version(plan: Plan) -> None:
    if plan.project.version == UNKNOWN_VERSION:
        versions = sorted({it.version for it in _own_packages(plan, _names_in(plan)).values()})
        found = f"holds {' and '.join(map(str, versions))}" if versions else "has no wheel"
        raise BuildError(
            f"cannot tell the version of {plan.project.name}: this commit has no tag like "
            f"{plan.publish.tag}, and dist/ {found}. Tag it, or leave one version's wheels there."
        )


def licenses_for_programs(plan: Plan) -> tuple[str, ...]:
    """A wheel carries its licences, but a bare program needs them beside it."""
    has_programs = any(target.program for target in plan.targets)
    return plan.wheel.distribution.license_files if plan.wheel and has_programs else ()


def of_other_versions(plan: Plan) -> list[str]:
    """The wheels and sdists that earlier builds left in dist/. No wildcard matches them."""
    packages = _own_packages(plan, [it for it in _names_in(plan) if it not in plan.publish.assets])
    return [name for name, it in packages.items() if it.version != Version(plan.project.version)]


def contents_of(plan: Plan, sdists: Mapping[str, str]) -> tuple[list[Wanted], list[str]]:
    """The files to release, and what is wrong with them as a set."""
    named = list(_named(plan, sdists))
    others = {MANIFEST, CHECKSUMS, *of_other_versions(plan)}
    present = [name for name in _names_in(plan) if name not in others]
    problems, matched = [], set[str]()
    for pattern in plan.publish.asset_patterns:
        matches = {name for name in present if fnmatchcase(name.lower(), pattern.lower())}
        matched |= matches
        # Until the sdists are built, a pattern may be waiting for one of them.
        if not matches and (_is_wheel(pattern) or len(sdists) == len(set(plan.publish.sdists))):
            problems.append(f"{pattern} matches no file of this version. Build it.")
    found = [_wanted(name, Kind.ASSET) for name in sorted(matched - {it.name for it in named})]
    wanted = [*named, *found]
    counts = Counter(name.lower() for name in [MANIFEST, CHECKSUMS, *(it.name for it in wanted)])
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise UsageError(f"the release would have two files named {repeated[0]}. Rename one.")
    if not plan.publish.wheels_for and any(file.kind is Kind.WHEEL for file in found):
        problems.append(
            "a wildcard cannot tell that a wheel is missing. List what the wheels must cover in "
            "`publish.wheels_for`, such as [cp312-manylinux_x86_64, cp312-win_amd64]."
        )
    names = [file.name for file in wanted]
    problems += _uncovered(plan, names)
    problems += _unlisted(plan, [name for name in present if name not in names])
    problems += _sdists_of_other_versions(plan, list(sdists.values()))
    return wanted, problems


def _named(plan: Plan, sdists: Mapping[str, str]) -> Iterator[Wanted]:
    for target in plan.targets:
        for name in plan.artifacts(target):
            yield Wanted(name, Kind.PROGRAM if name == target.program else Kind.WHEEL, target.name)
    yield from (_wanted(name, Kind.ASSET) for name in plan.publish.assets)
    yield from (_wanted(name, Kind.SDIST) for name in sdists.values())
    if licenses_for_programs(plan):
        yield Wanted(LICENSES, Kind.LICENSES)


def _wanted(name: str, kind: Kind) -> Wanted:
    """A wheel is held to a wheel's rules, wherever it is listed."""
    return Wanted(name, Kind.WHEEL if _is_wheel(name) else kind)


def _uncovered(plan: Plan, names: Sequence[str]) -> Iterator[str]:
    wheels = list(filter(_is_wheel, _own_packages(plan, names)))
    missing = [it for it in plan.publish.wheels_for if not any(covers(w, it) for w in wheels)]
    if missing:
        is_pure = wheels and all(covers(wheel, "any") for wheel in wheels)
        yield (
            f"no wheel of {plan.project.name} {plan.project.version} covers {', '.join(missing)}. "
            "Build what is missing, or correct `publish.wheels_for`."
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
    return {name: it for name in names if (it := package_of(name)) and it.project == project}


def _names_in(plan: Plan) -> list[str]:
    """As in a shell, hidden files do not count."""
    return sorted(path.name for path in plan.dist.glob("[!.]*") if not path.is_dir())


def _is_wheel(name: str) -> bool:
    return name.lower().endswith(".whl")
