import json
import shutil

import pytest

from lce_build.cli import main
from lce_build.publish.gate import pass_gate
from lce_build.publish.manifest import assemble

from .projects import ARCHIVE, OTHER_WHEEL, TAG, WHEEL


def built_from_changes(it):
    it.append("check.py", "# Not committed").build().git("checkout", "--quiet", "check.py")


def one_file_from_an_older_commit(it):
    (record,) = (it.dist / "records").glob("double.*")
    older = record.read_bytes()
    it.commit("Later").build()
    record.write_bytes(older)
    assemble(it.plan)


def another_version(it):
    pyproject = it.root / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("1.0.0", "1.0.1"))
    it.commit("Raise the version", "v1.0.1")


def a_file_too_large(it):
    with (it.dist / "double").open("wb") as file:
        file.truncate(2**31)


def edited_manifest(**changes):
    def edit(it):
        path = it.dist / "manifest.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))

    return edit


HARMS = {
    f"{WHEEL} is missing": lambda it: (it.dist / WHEEL).unlink(),
    "double is empty": lambda it: (it.dist / "double").write_bytes(b""),
    "under 2 GiB": a_file_too_large,
    "double has changed since it was verified": lambda it: it.append("dist/double", "!"),
    "LICENSES.txt has changed since manifest.json": lambda it: it.append("dist/LICENSES.txt", "!"),
    "has no record of verification": lambda it: shutil.rmtree(it.dist / "records"),
    "failed verification on windows-x86_64": lambda it: it.record(
        OTHER_WHEEL, "windows-x86_64", host="windows-x86_64", passed=False
    ),
    "has other records than manifest.json": lambda it: it.record(
        OTHER_WHEEL, "windows-x86_64", host="windows-x86_64"
    ),
    "verified for linux-aarch64, not linux-x86_64": lambda it: it.record("double", "linux-aarch64"),
    "does not carry the licence licenses/new.txt": lambda it: it.append("licenses/new.txt", "New"),
    f"there is no tag {TAG}": lambda it: it.git("tag", "--delete", TAG),
    f"Check out {TAG}": lambda it: it.commit("Later", None).build(),
    "manifest.json was made from commit": lambda it: it.commit("Later"),
    "double was built from commit": one_file_from_an_older_commit,
    "the checkout has changes": lambda it: it.append("check.py", "#"),
    "was built from a checkout with uncommitted changes": built_from_changes,
    "is of doubler 1.0.0, not doubler 1.0.1": another_version,
    "test release, which is never published": lambda it: main(["version", "--set-dev"]),
    "the clone is shallow": lambda it: it.append(
        ".git/shallow", it.git("rev-parse", "HEAD") + "\n"
    ),
    "SHA256SUMS is missing, or disagrees": lambda it: it.append("dist/SHA256SUMS", "!"),
    "other sdists": lambda it: it.append("release.yaml", "publish: {sdists: [.]}"),
    "then run `lce-build manifest`": lambda it: (it.dist / "manifest.json").unlink(),
    "manifest.json is damaged": edited_manifest(files=[[]]),
    "Upgrade lce-build": edited_manifest(version=2),
}


@pytest.mark.parametrize("message", HARMS)
def test_nothing_is_sent_unless_all_agrees(doubler, github, capsys, message):
    HARMS[message](doubler)
    assert main(["publish"]) == 1
    assert message in capsys.readouterr().err
    assert github.requests == []


def test_every_problem_is_listed_at_once(doubler, capsys):
    (doubler.dist / WHEEL).unlink()
    doubler.append("dist/double", "!").git("tag", "--delete", TAG)
    assert main(["publish", "--dry-run"]) == 1
    assert capsys.readouterr().err.count("\n  - ") == 3


def test_a_dry_run_needs_no_token_and_sends_nothing(doubler, github, monkeypatch, capsys):
    monkeypatch.delenv("GITHUB_TOKEN")
    doubler.append("dist/doubler-0.9-py3-none-any.whl", "left from an older build")
    assert main(["publish", "--dry-run", "--index=private"]) == 0
    on_github, on_index = capsys.readouterr().out.split("Would upload to")
    assert f"the release {TAG} of commit" in on_github
    assert all(name in on_github for name in (WHEEL, "double\n", "SHA256SUMS"))
    assert OTHER_WHEEL in on_index
    assert "0.9" not in on_github + on_index.partition("\n")[2]
    assert github.requests == []


def test_notes_list_the_commits_since_the_last_tag_as_plain_text(tally, rebuild):
    tally.commit("Before", "v0.9.0").commit("Not a release", "nightly")
    rebuild(tally, "Thank @all for <b>*größer*</b> | [this](there)")
    notes = pass_gate(tally.plan).notes
    changes = notes.partition("## Changes since v0.9.0\n\n")[2].partition("\n\n")[0]
    assert [line.rpartition(" (")[0] for line in changes.splitlines()] == [
        "- Thank @\N{WORD JOINER}all " + r"for \<b\>\*größer\*\</b\> \| \[this\](there)",
        "- Not a release",
    ]
    assert f"| {ARCHIVE} |  | 32 | no | " in notes
