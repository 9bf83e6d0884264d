"""Takes a wheel's metadata from pyproject.toml, so that Bazel's wheel and pip's agree."""

import os
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from pyproject_metadata import ConfigurationError, StandardMetadata

from lce_build.config.plan import Distribution, Project
from lce_build.config.toml_file import read_pyproject, read_toml
from lce_build.config.version_source import find_version, stated_in
from lce_build.system.errors import UsageError


def read_distribution(root: Path) -> Distribution:
    path = root / "pyproject.toml"
    document = read_toml(path)
    try:
        project = StandardMetadata.from_pyproject(document, root, metadata_version="2.4")
    except ConfigurationError as error:
        raise UsageError(f"{path}: {error}") from None
    if not (source := stated_in(root)):
        raise UsageError(
            f"{path}: the version is dynamic, but no [[tool.dynamic-metadata]] entry gives its "
            "`input` and `regex`. Add one."
        )
    project.version = Version(source.read())
    readme = project.readme and project.readme.file
    return Distribution(
        name=project.canonical_name,
        version=str(project.version),
        version_source=source,
        metadata=project.as_rfc822().as_bytes(),
        entry_points=_entry_points(project),
        license_files=tuple(sorted(file.as_posix() for file in project.license_files or [])),
        readme=Path(os.path.relpath(readme, root)).as_posix() if readme else "",
    )


def named_project(root: Path, dist: Path, tag_pattern: str) -> Project | None:
    """Returns the project that pyproject.toml names, for a release.yaml that names none."""
    if not isinstance(name := read_pyproject(root).get("project", {}).get("name"), str):
        return None
    version, source = find_version(root, dist, name, tag_pattern)
    return Project(canonicalize_name(name), str(Version(version)), source)


def _entry_points(project: StandardMetadata) -> str:
    groups = {
        "console_scripts": project.scripts,
        "gui_scripts": project.gui_scripts,
        **project.entrypoints,
    }
    return "".join(
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items()) + "\n"
        for group, entries in groups.items()
        if entries
    )
