"""Completes dist/ with sdists, licences, a manifest and checksums."""

from lce_build import __version__
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import LOCK_FILE, Tool, read_lock
from lce_build.publish.contents import (
    LICENSES,
    licenses_for_programs,
    of_other_versions,
    require_version,
)
from lce_build.publish.manifest_file import CHECKSUMS, MANIFEST, Manifest
from lce_build.publish.sdists import build_sdist
from lce_build.publish.survey import refusal, survey
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.system.files import sha256_of, write_atomically
from lce_build.system.revision import revision_of


def assemble(plan: Plan) -> Manifest:
    """Fails, and leaves no manifest, unless every artifact is there and verified."""
    project, dist = plan.project, plan.dist
    for name in (MANIFEST, CHECKSUMS):
        (dist / name).unlink(missing_ok=True)
    require_version(plan)
    for name in of_other_versions(plan):
        say(f"Leaving out {name}, as the version is {project.version}")
    if licenses := licenses_for_programs(plan):
        texts = (
            f"==> {name} <==\n\n".encode() + (plan.root / name).read_bytes() for name in licenses
        )
        write_atomically(dist / LICENSES, b"\n".join(texts))
    sdists: dict[str, str] = {}
    files, problems = survey(plan, sdists)  # First, as this is quick and sdists are not.
    if plan.publish.sdists and not problems:
        sdists = {folder: build_sdist(plan, folder) for folder in plan.publish.sdists}
        files, problems = survey(plan, sdists)
    if problems:
        raise refusal(f"{dist} is not a whole release:", problems)
    if not files:
        raise UsageError("release.yaml asks for no files. List some in `publish.assets`.")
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
    """Of the packages that tools.toml names, without their dependencies."""
    named = {requirement.partition("==")[0] for requirement in tool.requires}
    packages = (each for host in tool.hosts.values() for each in host if each.name in named)
    return ", ".join(sorted({f"{package.name} {package.version}" for package in packages}))
