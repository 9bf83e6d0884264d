"""Reads a release's tags and commits from git."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from lce_build.config.plan import Plan
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import capture


class Commit(NamedTuple):
    hash: str
    subject: str
    body: str


def commit_of_tag(root: Path, tag: str) -> str | None:
    return _git(root, "rev-parse", "--verify", "--quiet", f"refs/tags/{tag}^{{commit}}")


def is_shallow(root: Path) -> bool:
    return _git(root, "rev-parse", "--is-shallow-repository") == "true"


def previous_tag(plan: Plan) -> str | None:
    pattern = plan.publish.tag.format(version="[0-9]*")
    options = ["--tags", "--abbrev=0", f"--match={pattern}", f"--exclude={plan.tag}"]
    return _git(plan.root, "describe", *options, "HEAD")


def commits_since(root: Path, tag: str | None) -> list[Commit]:
    """Lists the commits other than merges, newest first."""
    span = f"refs/tags/{tag}..HEAD" if tag else "HEAD"
    options = ["--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%H %s%n%b%x00"]
    log = _git(root, "log", *options, span, "--")
    if log is None:
        raise BuildError(f"git cannot list the commits in {span}. Check it with `git fsck`.")
    return [Commit(*fields) for fields in re.findall(r"([0-9a-f]+) (.*)\n([^\0]*)\0", log)]


def head_time_and_commit(root: Path) -> tuple[int, str]:
    head = _git(root, "log", "-1", "--no-show-signature", "--format=%ct %H")
    if not head:
        raise UsageError(f"{root} has no commit to name a version after. Use a git checkout.")
    seconds, commit = head.split()
    return int(seconds), commit


def _git(root: Path, *arguments: str) -> str | None:
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH. Install it.")
    outcome = capture(["git", *arguments], cwd=root)
    return outcome.stdout.strip() if outcome.succeeded else None
