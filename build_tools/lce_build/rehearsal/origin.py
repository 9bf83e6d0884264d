"""The repository that a rehearsal's jobs clone: the checkout, with another release.yaml."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from lce_build.config.plan import Plan
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.config.version_source import UNKNOWN_VERSION
from lce_build.config.yaml_file import Value, read_yaml
from lce_build.platforms.table import PLATFORMS
from lce_build.publish.history import is_shallow
from lce_build.release.order import select
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.process import capture
from lce_build.system.revision import revision_of
from lce_build.system.units import parse_duration
from lce_build.workflow.draft import backend_metadata

BRANCH = "rehearsal"
_GIT_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,  # The user's hooks and signing keys have no part in this.
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "lce-build"),
    **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "lce-build@example.invalid"),
}


@dataclass(frozen=True)
class Scope:
    """How much of the release is rehearsed. The default is all of it."""

    targets: tuple[str, ...] = ()
    wheels_only: bool = False
    stage_limit: str | None = None


def git(folder: Path, *arguments: str | Path) -> str:
    outcome = capture(["git", *arguments], cwd=folder, env=os.environ | _GIT_VARIABLES)
    if not outcome.succeeded:
        raise BuildError(f"git {outcome.ending} in {folder}:{outcome.tail}")
    return outcome.stdout.strip()


def rehearsed_release_file(plan: Plan, scope: Scope) -> dict[str, Any]:
    """The content of release.yaml, less what `scope` leaves out."""
    document: dict[str, Any] = _plain(read_yaml(find_release_file(plan.root)))
    if not plan.workflow:
        raise UsageError("release.yaml names no runners. Add a `workflow` section.")
    workflow = document["workflow"]
    kept = (_narrow_targets if plan.targets else _narrow_wheels)(document, plan, scope)
    workflow["verifiers"] = {
        it: label for it, label in plan.workflow.verifiers.items() if it in kept
    }
    is_left_out = scope.wheels_only and plan.targets
    legs = [asdict(leg) for leg in plan.workflow.legs if leg.target in kept and not is_left_out]
    workflow.pop("staged", None)
    if legs:
        workflow["staged"] = legs
    if scope.stage_limit:
        if "staged" not in workflow:
            raise UsageError("nothing in this rehearsal is built in stages. Omit --stage-limit.")
        try:
            parse_duration(scope.stage_limit)
        except ValueError as error:
            raise UsageError(f"--stage-limit: {error}") from None
        for leg in legs:
            leg["time_limit"] = scope.stage_limit
    return document


def _narrow_targets(document: dict[str, Any], plan: Plan, scope: Scope) -> set[str]:
    artifacts = select(plan, scope.targets, "wheels" if scope.wheels_only else None)
    kept = {artifact.target.name for artifact in artifacts}
    document["targets"] = {name: it for name, it in document["targets"].items() if name in kept}
    for target in document["targets"].values() if scope.wheels_only else ():
        target.pop("program", None)
    if plan.wheel and plan.wheel.components:
        entries = zip(document["wheel"]["components"], plan.wheel.components, strict=True)
        narrowed = [{**it, "targets": sorted(kept & {*read.targets})} for it, read in entries]
        document["wheel"]["components"] = [it for it in narrowed if it["targets"]]
    return kept


def _narrow_wheels(document: dict[str, Any], plan: Plan, scope: Scope) -> set[str]:
    names = plan.wheels.target_names
    for name in scope.targets:
        if name not in names:
            raise UsageError(f"release.yaml has no target '{name}'. {suggest(name, names)}")
    if scope.targets:
        document["wheels"]["targets"] = list(scope.targets)
        families = {"any", *(PLATFORMS[name].tag_family for name in scope.targets)}
        kept = [it for it in plan.publish.wheels_for if it.rpartition("-")[2] in families]
        if kept:
            document["publish"]["wheels_for"] = kept
    return {*(scope.targets or names)}


def redirect(document: dict[str, Any], api_url: str, index: str) -> dict[str, Any]:
    """Replaces every real address, since release.yaml overrides a job's environment."""
    publish = {**document.get("publish", {}), "api_url": api_url}
    for key in ("repository", "index_listing"):
        publish.pop(key, None)
    return {**document, "publish": {**publish, "index": index} if "index" in publish else publish}


def make_origin(checkout: Path, release_file: dict[str, Any], folder: Path) -> Plan:
    """Commits and tags every file that git does not ignore. `checkout` is only read."""
    if (checkout / ".git").exists() and revision_of(checkout) and not is_shallow(checkout):
        git(folder.parent, "clone", "--quiet", "--no-checkout", checkout, folder)
        git(folder, "reset", "--quiet")
        git(folder, "update-ref", f"refs/heads/{BRANCH}", "HEAD")
    else:
        git(folder.parent, "init", "--quiet", folder)
    git(folder, "symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")
    git(checkout, f"--git-dir={folder / '.git'}", "--work-tree=.", "add", "--all")
    git(folder, "checkout-index", "--all")
    path = find_release_file(folder)
    path.unlink()  # It could be a link to the real one.
    path.write_text(yaml.safe_dump(release_file, sort_keys=False))
    plan = read_plan(path)
    if plan.project.version == UNKNOWN_VERSION:  # Only the backend knows it, until it is tagged.
        version = Version(backend_metadata(checkout)["Version"])
        number = version.base_version if version.local else str(version)
        plan = replace(plan, project_section=replace(plan.project, version=number))
    git(folder, "commit", "--quiet", "--all", "--allow-empty", "--message=Rehearse the release")
    git(folder, "tag", "--force", "--annotate", "--message=Rehearsal", plan.tag)
    return plan


def _plain(value: Value) -> Any:
    """With its keys spelled as the schema spells them."""
    if isinstance(value.node, yaml.SequenceNode):
        return [_plain(item) for item in value.items()]
    if not isinstance(value.node, yaml.MappingNode):
        return value.text()
    is_users = value.name in ("wheels.environment", "wheels.config_settings")
    has_names = is_users or value.name in ("targets", "workflow.verifiers")
    return {
        key if has_names else key.replace("-", "_").replace(" ", "_"): _plain(item)
        for key, item in value.entries(keep_case=is_users).items()
    }
