"""Writes release notes: the changelog's section or else the commits, and a table of the files."""

from collections.abc import Sequence

from lce_build.config.plan import Plan
from lce_build.publish.changelog import changelog_section
from lce_build.publish.commit_list import list_commits
from lce_build.publish.history import commits_since, previous_tag
from lce_build.publish.manifest_file import Entry
from lce_build.publish.markdown import file_table, plain, whole_blocks

MARK = "<!-- lce-build writes what follows. Put your own words above. -->"
_LONGEST_SECTION = 60_000  # With the table, this stays within GitHub's 125,000 characters.


def write_notes(plan: Plan, files: Sequence[Entry]) -> str:
    return "\n\n".join([MARK, *_changes(plan), "## Files", file_table(files)])


def _changes(plan: Plan) -> list[str]:
    if section := changelog_section(plan.root, plan.project):
        if len(section) <= _LONGEST_SECTION:
            return ["## Changes", section]
        shown = whole_blocks(section, _LONGEST_SECTION)
        return ["## Changes", shown, "The changelog has the rest."]
    since = previous_tag(plan)
    heading = f"## Changes since {plain(since)}" if since else "## Changes"
    return [heading, list_commits(commits_since(plan.root, since))]


def with_notes(body: str | None, notes: str) -> str:
    """Puts our notes in a draft's text, and keeps whatever a maintainer has written there."""
    own_words = (body or "").partition(MARK)[0].strip()
    return f"{own_words}\n\n{notes}" if own_words else notes
