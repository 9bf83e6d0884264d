"""Writes the CycloneDX document that says what is linked into one target's wheel (PEP 770)."""

import json
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from lce_build import __version__
from lce_build.config.plan import BazelPlan, Component, VersionFile
from lce_build.config.tool_lock import Lock, lock_with_defaults
from lce_build.platforms.table import Platform
from lce_build.system.errors import UsageError


def make_sbom(root: Path, plan: BazelPlan, target: Platform) -> bytes:
    """Returns the document of a wheel that Bazel builds, from release.yaml's `components`."""
    components = [each for each in plan.components if target.name in each.targets]
    return sbom_of(plan.file_name(target), plan.distribution.metadata, components, root)


def sbom_of(
    file_name: str,
    metadata: bytes,
    components: Sequence[Component],
    root: Path,
    lock: Lock | None = None,
) -> bytes:
    """Returns the document. It has no time or random serial number, so a rebuild is identical."""
    wheel = _wheel(file_name, metadata)
    linked = [_component(component, root, lock) for component in components]
    tool = {"type": "application", "name": "lce-build", "version": __version__}
    content = {
        "metadata": {"tools": {"components": [tool]}, "component": wheel},
        "components": linked,
        "dependencies": [
            {"ref": wheel["bom-ref"], "dependsOn": [entry["bom-ref"] for entry in linked]}
        ],
    }
    header = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(content)).urn,
        "version": 1,
    }
    return f"{json.dumps({**header, **content}, indent=2)}\n".encode()


def _wheel(file_name: str, metadata: bytes) -> dict[str, Any]:
    fields = parse_email(metadata)[0]
    name, version = canonicalize_name(fields["name"]), fields["version"]
    purl = f"pkg:pypi/{name}@{quote(version)}?file_name={quote(file_name)}"
    entry = {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}
    expression = fields.get("license_expression")
    return {**entry, "licenses": [{"expression": expression}]} if expression else entry


def _component(component: Component, root: Path, lock: Lock | None) -> dict[str, Any]:
    source = component.version
    version = (
        _read_version(source, component, root, lock) if isinstance(source, VersionFile) else source
    )
    entry = {
        "type": "library",
        "bom-ref": component.name,
        "name": component.name,
        "version": version,
        "description": component.description,
        "licenses": _licenses(component.license),
        "purl": component.purl.replace("{version}", quote(version or "", safe="")),
    }
    return {key: value for key, value in entry.items() if value}


def _licenses(text: str) -> list[dict[str, Any]]:
    try:
        return [{"expression": canonicalize_license_expression(text)}]
    except InvalidLicenseExpression:  # A package may name its licence in any words.
        return [{"license": {"name": text}}] if text else []


def _read_version(source: VersionFile, component: Component, root: Path, lock: Lock | None) -> str:
    if source.tool:
        from lce_build.toolchains.provision import provision  # Loads py-rattler.

        root = provision((lock or lock_with_defaults(root)).tool(source.tool)).root
    path = root / source.file
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    found = re.search(source.regex, text, re.MULTILINE)
    if not (parts := [part for part in (found.groups() if found else ()) if part]):
        problem = f"nothing in it matches {source.regex}" if text else "it is missing or empty"
        raise UsageError(
            f"cannot read the version of {component.name} from {path}: {problem}. Correct "
            "its `components` in release.yaml."
        )
    # Headers often pad the numbers, as in 220108 for 22.1.8.
    return ".".join(str(int(part)) if part.isdecimal() else part for part in parts)
