"""Lists commits in Markdown, in groups if they follow Conventional Commits."""

import re
from collections.abc import Sequence

from lce_build.publish.history import Commit
from lce_build.publish.markdown import plain

_MOST_COMMITS = 200  # With the table of files, this stays within GitHub's 125,000 characters.
_BREAKING, _OTHER = "Breaking changes", "Other changes"
_GROUPS = {"feat": "Features", "fix": "Fixes", "perf": "Performance", "docs": "Documentation"}
_TYPES = "|".join([*_GROUPS, "build", "chore", "ci", "refactor", "revert", "style", "test"])
_SUBJECT = re.compile(
    rf"(?P<type>{_TYPES})(\((?P<scope>[^()]+)\))?(?P<breaks>!)?: *(?P<text>\S.*)", re.IGNORECASE
)
_BREAKING_FOOTER = re.compile(r"^BREAKING[ -]CHANGE:", re.MULTILINE)


def list_commits(commits: Sequence[Commit]) -> str:
    groups: dict[str, list[str]] = {title: [] for title in (_BREAKING, *_GROUPS.values(), _OTHER)}
    for commit in commits:
        title, text = _classify(commit)
        groups[title].append(f"- {plain(text)} ({commit.hash[:10]})")
    has_titles = len(groups[_OTHER]) < len(commits)
    parts, room = [], _MOST_COMMITS  # The groups that matter least are cut first.
    for title, items in groups.items():
        shown = items[:room]
        room -= len(shown)
        if rest := len(items) - len(shown):
            shown.append(f"- and {rest:,} more" if shown else f"- {rest:,} not listed")
        if shown:
            if has_titles:
                parts.append(f"### {title}")
            parts.append("\n".join(shown))
    return "\n\n".join(parts) or "None."


def _classify(commit: Commit) -> tuple[str, str]:
    """Returns the title of a commit's group, and its subject without what that title says."""
    found = _SUBJECT.fullmatch(commit.subject)
    title = _GROUPS.get(found["type"].lower(), _OTHER) if found else _OTHER
    if (found and found["breaks"]) or _BREAKING_FOOTER.search(commit.body):
        title = _BREAKING
    if not found or title == _OTHER:
        return title, commit.subject
    return title, f"{found['scope']}: {found['text']}" if found["scope"] else found["text"]
