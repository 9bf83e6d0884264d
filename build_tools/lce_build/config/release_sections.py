"""Reads the sections of release.yaml that say where a release is built, and where it goes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import bracex

from lce_build.config.addresses import parse_index, parse_repository, parse_url
from lce_build.config.plan import Chain, Project, PublishPlan, WorkflowPlan
from lce_build.config.values import (
    existing_file,
    inner_path,
    matching,
    parsed,
    pins_file,
    plain_name,
)
from lce_build.config.version_source import VersionSource, find_version
from lce_build.config.yaml_file import Fields, Value
from lce_build.platforms.table import Platform
from lce_build.system.errors import suggest
from lce_build.system.units import parse_duration

_FIRST_WORD = r"(?P<value>\S+)"
_WILDCARD = re.compile(r"[*?]|\[!?[\w.+-]+\]")
_IDENTIFIER = re.compile(
    r"any|(cp3\d{1,2}t?|pp3\d{1,2})-"
    r"(win32|(manylinux|musllinux|linux|macosx|win|android|ios|pyodide)_[a-z][a-z0-9_]*)",
    re.ASCII,
)


def read_project(value: Value, root: Path, dist: Path, tag_pattern: str) -> Project:
    fields = value.fields(["name"], ["version_file", "version_regex"])
    name = plain_name(fields["name"])
    if "version_file" not in fields:
        if "version_regex" in fields:
            raise fields["version_regex"].error("there is no `version_file` to search. Add one.")
        return Project(name, *find_version(root, dist, name, tag_pattern))
    regex = fields["version_regex"].text() if "version_regex" in fields else _FIRST_WORD
    source = VersionSource(root / existing_file(fields["version_file"], root), regex)
    return Project(name, source.read(), source)


def tag_pattern_in(publish: Value | None) -> str:
    """Reads `publish.tag` ahead of its section, since the version may come from a tag."""
    tag = publish.entries().get("tag") if publish else None
    if tag is None:
        return PublishPlan.tag
    return matching(tag, r"(\w[\w./-]*)?\{version\}", "a pattern such as 'v{version}'")


def read_publish(value: Value, root: Path, project: Project) -> PublishPlan:
    keys = ["repository", "api_url", "tag", "assets", "index", "index_listing"]
    fields = value.fields([], [*keys, "sdists", "sdist_requirements", "wheels_for"])
    assets = [_asset(item, project) for item in fields.items_of("assets")]
    identifiers = (name for item in fields.items_of("wheels_for") for name in _identifiers(item))
    pins = fields.get("sdist_requirements")

    def address(key: str, parse: Callable[[str], str]) -> str | None:
        return parsed(fields[key], parse) if key in fields else None

    return PublishPlan(
        repository=address("repository", parse_repository),
        api_url=address("api_url", parse_url),
        tag=tag_pattern_in(value),
        sdists=tuple(_sdist_folder(item, root) for item in fields.items_of("sdists")),
        assets=tuple(name for name in assets if not _WILDCARD.search(name)),
        index=address("index", parse_index),
        index_listing=address("index_listing", parse_url),
        sdist_requirements=pins_file(pins, root) if pins else None,
        asset_patterns=tuple(filter(_WILDCARD.search, assets)),
        wheels_for=tuple(dict.fromkeys(identifiers)),
    )


def _sdist_folder(value: Value, root: Path) -> str:
    folder = "." if value.text() in (".", "./", ".\\") else inner_path(value)
    if not any((root / folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise value.error(
            f"the folder '{folder}' has no pyproject.toml or setup.py. Name one that has."
        )
    return folder


def is_asset_name(name: str) -> bool:
    """Tells whether GitHub would keep this name for an uploaded file."""
    return bool(re.fullmatch(r"\w([\w.+-]*\w)?", name, re.ASCII))


def _asset(value: Value, project: Project) -> str:
    name = value.text().replace("{version}", project.version)
    if "/" in name or "\\" in name:
        raise value.error(f"'{name}' has a folder. Put the file in dist/, and give only its name.")
    if not is_asset_name(_WILDCARD.sub("x", name)):
        raise value.error(
            f"GitHub would rename '{name}'. Name files in dist/ using letters, digits, . _ + -, "
            "{version} and the wildcards * ? and [...]."
        )
    return name


def _identifiers(value: Value) -> list[str]:
    try:
        identifiers = bracex.expand(value.text().lower())
    except (bracex.ExpansionLimitException, RecursionError):
        raise value.error("these braces give too many identifiers. Correct them.") from None
    for identifier in identifiers:
        if _WILDCARD.search(identifier):
            raise value.error(
                f"a wildcard, as in '{identifier}', cannot tell which wheel is missing. List the "
                "choices in braces, as in cp{312,313}-win_amd64."
            )
        if not _IDENTIFIER.fullmatch(identifier):
            raise value.error(
                "expected `any`, or a Python and a platform without its version, such as "
                f"cp312-manylinux_x86_64 or cp314t-win_amd64, not '{identifier}'."
            )
    return identifiers


def read_workflow(value: Value | None, targets: Sequence[Platform]) -> WorkflowPlan:
    keys = ["builder", "verifiers", "staged", "dev_versions", "run_musl"]
    fields = value.fields([], keys) if value else Fields()
    builder = plain_name(fields["builder"]) if "builder" in fields else WorkflowPlan.builder
    # Linux on x86-64 has been verified natively where it was built, and musl has its own job.
    usual = (target for target in targets if target.runner not in ("", WorkflowPlan.builder))
    verifiers = {target.name: target.runner for target in usual if not target.is_musl}
    if "verifiers" in fields:
        rows = fields["verifiers"].entries().items()
        verifiers = {_listed(name, runner, targets): plain_name(runner) for name, runner in rows}
    chains = [_chain(item, targets) for item in fields.items_of("staged")]
    if len({(chain.target, chain.only) for chain in chains}) < len(chains):
        raise fields["staged"].error("a target is listed twice. Remove one.")
    is_dev = "dev_versions" in fields and _is_true(fields["dev_versions"])
    runs_musl = "run_musl" not in fields or _is_true(fields["run_musl"])
    return WorkflowPlan(builder, verifiers, tuple(chains), is_dev, runs_musl)


def _is_true(value: Value) -> bool:
    return matching(value, "(?i)true|false", "true or false").lower() == "true"


def _chain(value: Value, targets: Sequence[Platform]) -> Chain:
    fields = value.fields(["target", "only", "runner", "time_limit"])
    parsed(fields["time_limit"], parse_duration)
    return Chain(
        target=_listed(fields["target"].text().lower(), fields["target"], targets),
        only=matching(fields["only"], "wheels|programs|libraries", "wheels, programs or libraries"),
        runner=plain_name(fields["runner"]),
        time_limit=fields["time_limit"].text(),
    )


def _listed(name: str, where: Value, targets: Sequence[Platform]) -> str:
    if name not in (names := [target.name for target in targets]):
        raise where.error(f"`targets` has no '{name}'. {suggest(name, names)}")
    return name
