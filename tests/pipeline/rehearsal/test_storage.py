"""The stand-ins lose what GitHub's actions lose, so that a workflow cannot come to rely on it."""

import os

import pytest

from lce_build.rehearsal import storage
from lce_build.rehearsal.storage import Artifacts, Caches
from lce_build.system.errors import BuildError
from lce_build.system.files import write_atomically


def fill(folder, *names):
    for name in names:
        write_atomically(folder / name, name.encode())
    return folder


def names_in(folder):
    return {it.relative_to(folder).as_posix() for it in folder.rglob("*") if not it.is_dir()}


@pytest.fixture
def workspace(tmp_path):
    files = ["dist/a", "dist/.b", "dist/.c/d", "dist/records/a.built.json", "dist/records/a.json"]
    return fill(tmp_path / "Zoë's [1]", *files, "other/e")


@pytest.fixture
def artifacts(tmp_path):
    return Artifacts(tmp_path / "artifacts")


@pytest.fixture
def upload(artifacts, workspace):
    def upload(name, *patterns, overwrite=False, hidden=False):
        return artifacts.upload(
            name, patterns, workspace, workspace, overwrite=overwrite, hidden=hidden
        )

    return upload


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["dist"], {"a", "records/a.built.json", "records/a.json"}),
        (["dist/a"], {"a"}),
        (["dist/records", "!dist/records/*.built.json"], {"a.json"}),
        (["dist/*/a.json"], {"records/a.json"}),
        (["dist/a", "other"], {"dist/a", "other/e"}),
    ],
)
def test_what_an_artifact_holds(artifacts, upload, tmp_path, patterns, expected):
    assert upload("x", *patterns) == len(expected)
    artifacts.download("x", "", tmp_path / "out", merge=False)
    assert names_in(tmp_path / "out") == expected


def test_dot_files_only_on_request_and_never_modes_or_dates(artifacts, upload, workspace, tmp_path):
    (workspace / "dist/a").chmod(0o755)
    os.utime(workspace / "dist/a", (1, 1))
    upload("x", "dist", hidden=True)
    artifacts.download("x", "", tmp_path / "out", merge=False)
    assert {".b", ".c/d"} < names_in(tmp_path / "out")
    status = (tmp_path / "out/a").stat()
    assert not status.st_mode & 0o111
    assert status.st_mtime != 1


def test_a_name_is_taken_once_and_merging_is_asked_for(artifacts, upload, tmp_path):
    upload("built-1", "dist")
    with pytest.raises(BuildError, match="already has"):
        upload("built-1", "other")
    upload("built-1", "dist/a", overwrite=True)
    upload("built-2", "other")
    upload("logs", "dist/records")
    assert upload("built-3", "nothing") == 0
    for merge, expected in [(True, {"a", "e"}), (False, {"built-1/a", "built-2/e"})]:
        artifacts.download("", "built-*", tmp_path / str(merge), merge=merge)
        assert names_in(tmp_path / str(merge)) == expected
    with pytest.raises(BuildError, match="no artifact named built-3"):
        artifacts.download("built-3", "", tmp_path, merge=False)


def test_a_cache_keeps_everything_and_is_never_rewritten(tmp_path):
    caches, patterns = Caches(tmp_path / "caches"), ["~/tools/*", "!~/tools/zig-*"]
    home = fill(tmp_path / "home", "tools/bazel-1/.complete", "tools/zig-1/zig")
    (home / "tools/bazel-1/.complete").chmod(0o700)
    assert caches.save("tools/1", patterns, home)
    assert not caches.save("tools/1", patterns, fill(home, "tools/later"))
    assert not caches.save("empty", ["~/nothing"], home)

    (fresh := tmp_path / "fresh").mkdir()
    assert caches.restore(["tools/1"], patterns[:1], fresh) is None
    assert caches.restore(["tools/2", "other"], patterns, fresh) is None
    assert caches.restore(["tools/2", "tools/"], patterns, fresh) == "tools/1"
    assert names_in(fresh) == {"tools/bazel-1/.complete"}
    assert os.access(fresh / "tools/bazel-1/.complete", os.X_OK)


def test_the_cache_that_was_used_longest_ago_makes_room(tmp_path, monkeypatch):
    caches, home = Caches(tmp_path / "caches"), fill(tmp_path / "home", "file")
    for key in ("used", "unused"):
        caches.save(key, ["~/file"], home)
    entries = list((tmp_path / "caches").glob("*/*"))
    for entry in entries:
        os.utime(entry, (1, 1))
    monkeypatch.setattr(storage, "_MOST_CACHE_BYTES", sum(it.stat().st_size for it in entries))
    caches.restore(["used"], ["~/file"], home)
    caches.save("new", ["~/file"], home)
    assert {it.name for it in (tmp_path / "caches").glob("*/*")} == {"used", "new"}
