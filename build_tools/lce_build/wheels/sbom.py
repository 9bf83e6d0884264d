"""Writes the CycloneDX document that says what is linked into one target's wheel (PEP 770)."""

import json
import re
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.metadata import parse_email

from lce_build import __version__
from lce_build.config.plan import BazelPlan, Component, VersionFile
from lce_build.config.tool_lock import lock_with_defaults
from lce_build.platforms.table import Platform
from lce_build.system.errors import UsageError


def make_sbom(root: Path, plan: BazelPlan, target: Platform) -> bytes:
    """Returns the document. It has no time or random serial number, so a rebuild is identical."""
    wheel = _wheel(plan, target)
    linked = [
        _component(component, root)
        for component in plan.components
        if target.name in component.targets
    ]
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


def _wheel(plan: BazelPlan, target: Platform) -> dict[str, Any]:
    name, version = plan.distribution.name, plan.distribution.version
    purl = f"pkg:pypi/{name}@{quote(version)}?file_name={quote(plan.file_name(target))}"
    entry = {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}
    expression = parse_email(plan.distribution.metadata)[0].get("license_expression")
    return {**entry, "licenses": [{"expression": expression}]} if expression else entry


def _component(component: Component, root: Path) -> dict[str, Any]:
    source = component.version
    version = _read_version(source, component, root) if isinstance(source, VersionFile) else source
    entry = {
        "type": "library",
        "bom-ref": component.name,
        "name": component.name,
        "version": version,
        "description": component.description,
        "licenses": [{"expression": component.license}],
        "purl": component.purl.replace("{version}", quote(version or "", safe="")),
    }
    return {key: value for key, value in entry.items() if value}


def _read_version(source: VersionFile, component: Component, root: Path) -> str:
    if source.tool:
        from lce_build.toolchains.provision import provision  # Loads py-rattler.

        root = provision(lock_with_defaults(root).tool(source.tool)).root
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
