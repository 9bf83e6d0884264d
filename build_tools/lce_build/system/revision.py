"""Finds the commit that a checkout is at."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lce_build.system.process import capture


@dataclass(frozen=True)
class Revision:
    commit: str
    modified: bool
    """The checkout has changes, or files, that the commit lacks."""


def revision_of(root: Path) -> Revision | None:
    """Returns the revision of the checkout at `root`, or None outside a git checkout."""
    if not shutil.which("git"):
        return None
    head = capture(["git", "rev-parse", "--verify", "HEAD"], cwd=root)
    if not head.succeeded:
        return None
    status = capture(["git", "status", "--porcelain"], cwd=root)
    return Revision(head.stdout.strip(), modified=bool(status.stdout) or not status.succeeded)
