"""Completes dist/ with licences, a manifest and checksums."""

from collections.abc import Callable
from pathlib import Path

from lce_build import __version__
from lce_build.archives.notices import program_notices
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import LOCK_FILE, Tool, read_lock
from lce_build.publish.contents import (
    LICENSES,
    of_other_versions,
    program_targets,
    require_version,
)
from lce_build.publish.manifest_file import CHECKSUMS, MANIFEST, Manifest
from lce_build.publish.survey import refusal, survey
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.system.files import sha256_of, write_atomically
from lce_build.system.revision import revision_of


def remove_manifest(dist: Path) -> None:
    for name in (MANIFEST, CHECKSUMS):
        (dist / name).unlink(missing_ok=True)


def assemble(plan: Plan, build_sdists: Callable[[], dict[str, str]] = dict) -> Manifest:
    """Writes the manifest, or fails and leaves none unless every artifact is there and verified.

    `build_sdists` puts them in dist/, and returns the name that each folder gave.
    """
    project, dist = plan.project, plan.dist
    remove_manifest(dist)
    if plan.wheels or not (plan.program or plan.library):  # Or no untagged commit could be tested.
        require_version(plan)
    for name in of_other_versions(plan):
        say(f"Leaving out {name}, as the version is {project.version}")
    if targets := program_targets(plan):
        notices = program_notices(plan, targets)
        texts = (f"==> {name} <==\n\n".encode() + text for name, text in notices.items())
        write_atomically(dist / LICENSES, b"\n".join(texts))
    sdists: dict[str, str] = {}
    files, problems = survey(plan, sdists)  # First, as this is quick and sdists are not.
    if plan.publish.sdists and not problems:
        sdists = build_sdists()
        files, problems = survey(plan, sdists)
    if problems:
        raise refusal(f"{dist} is not a whole release:", problems)
    if not files:
        raise UsageError("release.yaml asks for no files. Add `targets`, or `publish.assets`.")
    manifest = Manifest(
        project.name, project.version, revision_of(plan.root), _tools(plan), sdists, tuple(files)
    )
    write_atomically(dist / MANIFEST, manifest.as_bytes())
    write_atomically(dist / CHECKSUMS, manifest.checksums(sha256_of(dist / MANIFEST)))
    say(f"Wrote {dist / MANIFEST} and {CHECKSUMS}")
    return manifest


def _tools(plan: Plan) -> dict[str, str]:
    tools = read_lock(plan.root).tools if (plan.root / LOCK_FILE).exists() else ()
    return {"lce-build": __version__, **{tool.name: _pinned_versions(tool) for tool in tools}}


def _pinned_versions(tool: Tool) -> str:
    """Returns the versions of the packages that tools.toml names, without their dependencies."""
    named = {requirement.partition("==")[0] for requirement in tool.requires}
    packages = (each for host in tool.hosts.values() for each in host if each.name in named)
    return ", ".join(sorted({f"{package.name} {package.version}" for package in packages}))
