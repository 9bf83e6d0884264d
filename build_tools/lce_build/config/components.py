"""Reads `wheels.bazel.components`, which lists what is linked into the wheels, for their SBOMs."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from lce_build.config.plan import Component, VersionFile
from lce_build.config.tool_lock import Tool, lock_with_defaults
from lce_build.config.values import existing_file, inner_path, matching, targets_matching
from lce_build.config.yaml_file import Value
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import UsageError, suggest


def read_components(items: Sequence[Value], root: Path) -> tuple[Component, ...]:
    components: list[Component] = []
    for item in items:
        new = _component(item, root)
        if any(old.name == new.name and {*old.targets} & {*new.targets} for old in components):
            raise item.error(f"{new.name} is listed twice for one target. Remove one.")
        components.append(new)
    return tuple(components)


def _component(value: Value, root: Path) -> Component:
    fields = value.fields(["name", "license", "purl"], ["version", "description", "targets"])
    purl = matching(
        fields["purl"],
        r"pkg:[a-z][a-z0-9.+-]*/(?:[\w.~%:/@?=&#+-]|\{version\})+",
        "a package URL such as 'pkg:github/owner/name@{version}'",
    )
    if "{version}" in purl and "version" not in fields:
        raise fields["purl"].error("there is no `version` to put in it. Add one.")
    return Component(
        name=fields["name"].text(),
        license=_license(fields["license"]),
        purl=purl,
        version=_version(fields["version"], root) if "version" in fields else None,
        description=fields["description"].text() if "description" in fields else None,
        targets=targets_matching(fields.items_of("targets")) or tuple(PLATFORMS),
    )


def _license(value: Value) -> str:
    try:
        return canonicalize_license_expression(value.text())
    except InvalidLicenseExpression:
        raise value.error(
            f"expected an SPDX expression such as 'MIT OR Apache-2.0', not '{value.text()}'."
        ) from None


def _version(value: Value, root: Path) -> str | VersionFile:
    if "package" in value.entries():
        fields = value.fields(["tool", "package"])
        return _locked_version(_tool(fields["tool"], root), fields["package"])
    fields = value.fields(["file", "regex"], ["tool"])
    regex = fields["regex"]
    try:
        if not re.compile(regex.text()).groups:
            raise regex.error("it has no group. Put the version's part in parentheses.")
    except re.error as error:
        raise regex.error(f"not a regular expression: {error}.") from None
    if "tool" not in fields:
        return VersionFile(None, existing_file(fields["file"], root), regex.text())
    return VersionFile(_tool(fields["tool"], root).name, inner_path(fields["file"]), regex.text())


def _tool(value: Value, root: Path) -> Tool:
    lock, name = lock_with_defaults(root), value.text()
    try:
        return lock.tool(name)
    except UsageError as error:
        raise value.error(str(error)) from None


def _locked_version(tool: Tool, value: Value) -> str:
    name, packages = value.text(), [each for host in tool.hosts.values() for each in host]
    versions = {each.version for each in packages if each.name == name}
    if not versions:
        hint = suggest(name, {each.name for each in packages})
        raise value.error(f"{tool.name} has no package '{name}'. {hint}")
    if len(versions) > 1:
        raise value.error(f"{name} differs between hosts. Pin it in toolchains/tools.toml.")
    return versions.pop()
