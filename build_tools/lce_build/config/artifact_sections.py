"""Reads the sections of release.yaml that say what each builder builds."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from lce_build.config.artifact import WHEEL_BUILDERS
from lce_build.config.components import read_components
from lce_build.config.plan import (
    BazelPlan,
    BazelPlatform,
    Extension,
    Library,
    LibraryPlan,
    ProgramPlan,
    Project,
)
from lce_build.config.pyproject import read_distribution
from lce_build.config.values import (
    existing_file,
    inner_path,
    matching,
    matching_files,
    plain_name,
    target_named,
    targets_matching,
)
from lce_build.config.yaml_file import Fields, Value
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.errors import suggest


def read_wheel_builders(value: Value) -> dict[str, str]:
    """Reads `wheels.builder`: one for all targets, or one for each pattern. Later patterns win."""
    builders: dict[str, str] = {}
    for pattern, item in (value.entries() if value.is_mapping else {"*": value}).items():
        if not (targets := fnmatch.filter(PLATFORMS, pattern)):
            raise item.error(f"no target matches '{pattern}'. {suggest(pattern, PLATFORMS)}")
        builder = matching(item, "|".join(WHEEL_BUILDERS), " or ".join(WHEEL_BUILDERS))
        builders |= dict.fromkeys(targets, builder)
    return builders


def read_bazel(value: Value, root: Path) -> BazelPlan:
    keys = ["sources", "libraries", "extensions", "abi3", "scripts", "components", "platforms"]
    fields = value.fields([], keys)
    libraries = [item.fields(["label", "folder"]) for item in fields.items_of("libraries")]
    extensions = [item.fields(["label", "module"]) for item in fields.items_of("extensions")]
    if not libraries and not extensions:
        raise value.error("there is nothing to build. Add `libraries` or `extensions`.")
    abi3 = (
        "abi3" in fields
        and matching(fields["abi3"], "(?i)true|false", "true or false").lower() == "true"
    )
    if abi3 and not extensions:
        raise fields["abi3"].error("only `extensions` use Python's ABI. Remove this.")
    sources = {file for item in fields.items_of("sources") for file in matching_files(item, root)}
    platforms = fields["platforms"].entries() if "platforms" in fields else {}
    return BazelPlan(
        sources=tuple(sorted(sources)),
        libraries=tuple(
            Library(_label(row["label"]), inner_path(row["folder"])) for row in libraries
        ),
        extensions=tuple(
            Extension(_label(row["label"]), _module(row["module"])) for row in extensions
        ),
        abi3=abi3,
        scripts=tuple(map(_label, fields.items_of("scripts"))),
        distribution=read_distribution(root),
        components=read_components(fields.items_of("components"), root),
        platforms={
            name: _platform(target_named(name, row), row) for name, row in platforms.items()
        },
    )


def _platform(target: Platform, value: Value) -> BazelPlatform:
    fields = value.fields(["label", "tags"])
    tags = sorted(fields["tags"].text().lower().split("."))
    if not all(re.fullmatch(target.tags, tag) for tag in tags):
        usual = BazelPlatform.of(target).tags
        raise fields["tags"].error(f"expected platform tags of {target.name}, such as {usual}.")
    return BazelPlatform(_label(fields["label"]), ".".join(tags))


def _module(value: Value) -> str:
    return matching(value, r"(?!\d)\w+(\.(?!\d)\w+)*", "a module's name such as package._core")


def _label(value: Value) -> str:
    return matching(
        value, r"(@[\w.-]+)?//[\w./+-]*:[\w./+-]+", "a Bazel label such as //folder:name"
    )


def read_program(
    value: Value, targets: Sequence[Platform], version: Callable[[], str]
) -> ProgramPlan:
    fields = value.fields(["cmake_target"], ["files", "test_arguments"])
    name = plain_name(fields["cmake_target"])
    if "files" in fields:
        rows = fields["files"].entries().items()
        files = {target_named(target, file).name: plain_name(file) for target, file in rows}
    else:
        files = {
            target.name: f"{name}-{version()}-{target.name}{target.program_suffix}"
            for target in targets
        }
    return ProgramPlan(name, files, _arguments(fields) if "test_arguments" in fields else None)


def read_library(value: Value, root: Path, project: Project) -> LibraryPlan:
    fields = value.fields([], ["name", "skip", "example", "test_arguments"])
    return LibraryPlan(
        name=plain_name(fields["name"]) if "name" in fields else project.name,
        skip=targets_matching(fields.items_of("skip")),
        example=existing_file(fields["example"], root) if "example" in fields else None,
        test_arguments=_arguments(fields) if "test_arguments" in fields else (),
    )


def _arguments(fields: Fields) -> tuple[str, ...]:
    return tuple(item.text() for item in fields["test_arguments"].items(may_be_empty=True))
