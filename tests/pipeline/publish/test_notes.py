import pytest

from lce_build.config.plan import Project
from lce_build.publish.changelog import changelog_section
from lce_build.publish.commit_list import list_commits
from lce_build.publish.gate import pass_gate
from lce_build.publish.history import Commit


@pytest.fixture
def section(tmp_path):
    def section(name, content, version="1.2.0"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return changelog_section(tmp_path, Project("fast-sum", version, None))

    return section


@pytest.mark.parametrize(
    "heading",
    [
        "## [{}] - 2026-01-02",
        "# [{}](https://example.invalid/compare/v1.1.0...v1.2.0) (2026-01-02)",
        "### v{} a new start",
        "## 2026-01-02: Fast_Sum {}",
        "Version {}\n----------------",
        "==========\n Release {}\n==========",
        "What's new in {}?\n~~~~~~~~~~~~~~~~~~~~~~~~",
        "Wrappers {} | 02/01/2026\n^^^^^^^^",
        "`{}`_ (2026-01-02)\n++++++++",
        "**{}** (2026-01-02)",
        "Version {} released 2026-01-02",
    ],
)
def test_only_this_versions_section_is_taken(section, heading):
    versions = ["11.2.0", "1.2.0.post1", "1.2.0", "1.2.0rc1", "1.1.0"]
    text = "".join(f"{heading.format(it)}\n\n- Of {it}.\n\n" for it in versions)
    assert section("NEWS", text) == "- Of 1.2.0."
    assert section("NEWS", text, "1.2.0-rc.1") == "- Of 1.2.0rc1."
    assert section("NEWS", text, "1.2.1") is None


@pytest.mark.parametrize("name", ["CHANGELOG.md", "Changes.RST", "history.txt", "docs/news.rst"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_people_save_them_are_read(section, name, encoding):
    text = "1.2\r\n===\r\n\r\n- Zoë\r\n- More\r\n\r\n1.1\r\n===\r\n"
    assert section(name, text.encode(encoding)) == "- Zoë\n- More"


def test_markdown_keeps_its_subsections_code_and_links(section):
    body = "### 3.13 support\n\n- See [#1].\n\n```sh\n# 1.1.0\n```"
    text = (
        "# 2.0.0\n\n## Upgrading from 1.2.0\n\nNo.\n\n# 1.2\n\nA series.\n\n"
        f"## 1.2.0\n\n{body}\n\n### 1.1.1\n\nNo.\n\n"
        "[#1]: https://example.invalid/1\n[#2]: https://example.invalid/2\n"
    )
    assert section("CHANGELOG.md", text) == f"{body}\n\n[#1]: <https://example.invalid/1>"


def test_an_unfilled_section_is_none(section):
    assert section("CHANGELOG.md", "## 1.2.0\n\n### Added\n<!-- Fill in -->\n## 1.1.0\nNo") is None


RESTRUCTURED = """\
1.2.0
=====

Fixes
-----

- ``a<b`` in :meth:`~pkg.Sum.add`, by :user:`Zoë <zoe>`. :issue:`12`
- See `the guide
  <https://example.invalid/a_>`_ and Docs_ for <b> and __init__. Use::

      add(`x`)

.. A comment
   of two lines.

.. warning:: It is
   slower.

.. code-block:: python
   :linenos:

   add(1)

----

1.1.0
=====

.. _docs: https://example.invalid/docs
"""
AS_MARKDOWN = r"""### Fixes

- ``a<b`` in `add`, by @zoe. #12
- See [the guide](https://example.invalid/a_) and [Docs](https://example.invalid/docs) for \<b> and \_\_init\_\_. Use:
  ```
  add(`x`)
  ```

**Warning:** It is
slower.

```python
add(1)
```"""  # noqa: E501


def test_restructured_text_becomes_markdown(section):
    assert section("CHANGES.rst", RESTRUCTURED) == AS_MARKDOWN


def test_the_changelog_replaces_the_commits_and_is_cut_to_fit(tally, rebuild):
    entries = "- Faster.\n  ```\n  code\n  ```\n" * 5000
    notes = pass_gate(rebuild(tally.append("NEWS.md", f"# 1.0.0\n{entries}"), "Subject").plan).notes
    assert "## Changes\n\n- Faster." in notes
    assert "  code\n  ```\n\nThe changelog has the rest.\n\n## Files" in notes
    assert "Subject" not in notes
    assert len(notes) < 125_000


def test_without_a_section_conventional_commits_are_grouped(tally, rebuild):
    tally.append("NEWS.md", "# 0.9.0\nOld.").commit("Before", "v0.9.0")
    subjects = ["feat(cli): count", "Fix: crash", "chore: tidy", "engine: tune", "feat!: rename"]
    for subject in subjects:
        tally.commit(subject, None)
    notes = pass_gate(rebuild(tally, "fix: drop\n\nBREAKING CHANGE: it is gone").plan).notes
    changes = notes.partition("since v0.9.0")[2].partition("## Files")[0]
    assert [line.partition(" (")[0] for line in changes.splitlines() if line] == [
        *("### Breaking changes", "- drop", "- rename"),
        *("### Features", "- cli: count"),
        *("### Fixes", "- crash"),
        *("### Other changes", "- engine: tune", "- chore: tidy"),
    ]


def test_an_old_breaking_change_outlasts_many_chores():
    commits = [*[Commit("a", "chore: tidy", "")] * 300, Commit("b", "feat!: rename", "")]
    text = list_commits(commits)
    assert text.startswith("### Breaking changes\n\n- rename (b)")
    assert text.endswith("- and 101 more")
