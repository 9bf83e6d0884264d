"""Makes the repository that a rehearsal's jobs clone: a snapshot, with another release.yaml."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from lce_build.config.artifact import Kind
from lce_build.config.plan import Plan
from lce_build.config.release_file import find_release_file, read_document, read_plan
from lce_build.config.version_source import UNKNOWN_VERSION
from lce_build.config.yaml_file import Value
from lce_build.platforms.table import PLATFORMS
from lce_build.publish.history import is_shallow
from lce_build.release.selection import select
from lce_build.release.workspace import open_workspace
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import remove_tree
from lce_build.system.process import capture
from lce_build.system.units import parse_duration
from lce_build.wheels.metadata import backend_metadata
from lce_build.workflow.jobs import job_matrix

BRANCH = "rehearsal"
_GIT_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,  # The user's hooks and signing keys have no part in this.
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "lce-build"),
    **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "lce-build@example.invalid"),
}
_SECTIONS = {
    "wheels": {Kind.WHEEL},
    "program": {Kind.PROGRAM, Kind.IMAGE},
    "library": {Kind.LIBRARY},
    "image": {Kind.IMAGE},
}
"""The kinds of artifact that need each section of release.yaml."""
_WITH_USERS_KEYS = (
    "wheels.builder",
    "wheels.config_settings",
    "wheels.environment",
    "wheels.test_environment",
    "cmake.options",
)


@dataclass(frozen=True)
class Scope:
    """The part of the release that is rehearsed. The default is all of it."""

    targets: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    stage_limit: str | None = None


def git(folder: Path, *arguments: str | Path) -> str:
    outcome = capture(["git", *arguments], cwd=folder, env=os.environ | _GIT_VARIABLES)
    if not outcome.succeeded:
        raise BuildError(f"git {outcome.ending} in {folder}:{outcome.tail}")
    return outcome.stdout.strip()


def rehearsed_release_file(plan: Plan, scope: Scope) -> dict[str, Any]:
    """Returns the content of release.yaml, less what `scope` leaves out."""
    document: dict[str, Any] = _plain(read_document(find_release_file(plan.root)))
    if scope.targets and "all" not in scope.targets:
        plan = replace(plan, targets=tuple(dict.fromkeys(map(plan.target, scope.targets))))
        plan = replace(plan, workflow=replace(plan.workflow, chains=()))
        families = {"any", *(target.tag_family for target in plan.targets)}
        if kept := [name for name in plan.publish.wheels_for if name.split("-")[-1] in families]:
            document["publish"]["wheels_for"] = kept
    names = [target.name for target in plan.targets]
    kinds = {artifact.kind for artifact in select(plan, scope.targets, scope.only)}
    for section, users in _SECTIONS.items():
        if scope.only and not users & kinds:
            document.pop(section, None)
    workflow = document.setdefault("workflow", {})
    chains = [
        {**chain, "time_limit": _stage_limit(scope) or chain["time_limit"]}
        for chain in workflow.pop("staged", [])
        if chain["target"].lower() in names and chain["only"] in (scope.only or [chain["only"]])
    ]
    if scope.stage_limit and not chains:
        raise UsageError("nothing in this rehearsal is built in stages. Omit --stage-limit.")
    workflow["verifiers"] = {job["target"]: job["runner"] for job in job_matrix(plan)["verify"]}
    workflow["run_musl"] = "false"  # It needs Docker.
    workflow |= {"staged": chains} if chains else {}
    return {**document, "targets": names} if names else document


def _stage_limit(scope: Scope) -> str | None:
    try:
        if scope.stage_limit:
            parse_duration(scope.stage_limit)
    except ValueError as error:
        raise UsageError(f"--stage-limit: {error}") from None
    return scope.stage_limit


def redirect(document: dict[str, Any], api_url: str, index: str) -> dict[str, Any]:
    """Replaces every real address, since release.yaml overrides a job's environment."""
    publish = {**document.get("publish", {}), "api_url": api_url}
    for key in ("repository", "index_listing"):
        publish.pop(key, None)
    return {**document, "publish": {**publish, "index": index} if "index" in publish else publish}


def make_origin(project: Plan, release_file: dict[str, Any], folder: Path) -> Plan:
    """Commits and tags a snapshot of the project, which is only read, and returns its plan."""
    with open_workspace(project.root, project.dist) as workspace:
        snapshot, version = workspace.snapshot, project.project.version
        shutil.copytree(snapshot.project, folder, symlinks=True)
        if version == UNKNOWN_VERSION:  # Only a backend knows it, until it is tagged.
            known = Version(backend_metadata(snapshot)["Version"] if project.wheels else "0")
            version = known.base_version if known.local else str(known)
    if (folder / ".git").exists() and is_shallow(folder):
        remove_tree(folder / ".git")
    git(folder, "init", "--quiet")
    git(folder, "config", "--replace-all", "include.path", os.devnull)  # Nor the user's settings.
    path = find_release_file(folder)
    path.unlink()  # It could be a link to the real one.
    path.write_text(yaml.safe_dump(release_file, sort_keys=False))
    git(folder, "checkout", "--quiet", "-B", BRANCH)
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Rehearse the release")
    tag = project.publish.tag.format(version=version)
    git(folder, "tag", "--force", "--annotate", "--message=Rehearsal", tag)
    return read_plan(path)


def _plain(value: Value) -> Any:
    """Turns a value into plain data, with its keys spelled as the schema spells them."""
    if isinstance(value.node, yaml.SequenceNode):
        return [_plain(item) for item in value.items(may_be_empty=True)]
    if not isinstance(value.node, yaml.MappingNode):
        return value.text()
    is_users = value.name in _WITH_USERS_KEYS
    return {
        key if is_users or key in PLATFORMS else re.sub("[- ]", "_", key): _plain(item)
        for key, item in value.entries(keep_case=is_users).items()
    }
