"""What a snapshot holds, and what it says of its commit."""

import itertools
import shutil
import tarfile

import pytest

from lce_build.sources import git
from lce_build.sources.snapshot import take_snapshot
from lce_build.system.errors import UsageError
from lce_build.system.files import write_atomically
from lce_build.system.revision import Revision
from tests.pipeline.publish.projects import Checkout


def write(root, *names):
    for name in names:
        write_atomically(root / name, name.encode())
    return root


@pytest.fixture
def snap(tmp_path):
    numbers = itertools.count()

    def take(source, *outputs):
        (folder := tmp_path / f"snapshot {next(numbers)}").mkdir()
        return take_snapshot(source, folder, outputs)

    return take


@pytest.fixture
def checkout(tmp_path):
    root = write(tmp_path / "Zoë's project", "setup.py", "pkg/a.py")
    (root / ".gitignore").write_text(".env\n/data/\n")
    return Checkout(root).start()


def names(snapshot):
    paths = (path.relative_to(snapshot.top) for path in snapshot.top.rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if ".git" not in path.parts} - {".gitignore"}


def test_ignored_files_and_our_own_outputs_are_no_sources(checkout, snap):
    clean = snap(checkout.root)
    write(checkout.root, "pkg/.env", "data/huge", "dist/old.whl")
    snapshot = snap(checkout.root, checkout.dist)
    assert names(snapshot) == {"setup.py", "pkg/a.py"}
    assert snapshot.revision == Revision(checkout.git("rev-parse", "HEAD"), modified=False)
    assert snapshot.digest == clean.digest


def hide_an_edit(checkout):
    checkout.git("update-index", "--assume-unchanged", "setup.py")
    checkout.append("setup.py", "!")


def have_git_trust_its_index(checkout):
    checkout.git("config", "core.ignoreStat", "true")
    checkout.append("setup.py", "!")


def hide_a_new_file(checkout):
    checkout.git("config", "status.showUntrackedFiles", "no")
    write(checkout.root, "pkg/b.py")


@pytest.mark.parametrize(
    "change",
    [
        lambda checkout: checkout.append("setup.py", "!"),
        lambda checkout: (checkout.root / "pkg/a.py").unlink(),
        lambda checkout: (checkout.root / "setup.py").chmod(0o755),
        lambda checkout: write(checkout.root, ".env") and checkout.git("add", "-f", ".env"),
        hide_an_edit,
        have_git_trust_its_index,
        hide_a_new_file,
    ],
)
def test_any_difference_from_the_commit_shows(checkout, snap, change):
    clean = snap(checkout.root)
    change(checkout)
    snapshot = snap(checkout.root)
    assert snapshot.revision == Revision(clean.revision.commit, modified=True)
    assert snapshot.digest != clean.digest


def test_a_commit_made_while_the_files_are_copied_passes_for_neither(checkout, snap, monkeypatch):
    first, list_files = checkout.git("rev-parse", "HEAD"), git.list_files

    def commit_first(folder):
        checkout.append("setup.py", "fixed").commit("Fix")
        return list_files(folder)

    monkeypatch.setattr(git, "list_files", commit_first)
    assert snap(checkout.root).revision == Revision(first, modified=True)


@pytest.mark.parametrize("kind", ["plain", "worktree", "shallow"])
def test_a_backend_sees_the_history_as_it_was(checkout, snap, tmp_path, kind):
    source = checkout.root if kind == "plain" else tmp_path / kind
    if kind == "worktree":
        checkout.git("worktree", "add", "--quiet", "--detach", source)
    if kind == "shallow":
        checkout.git("clone", "--quiet", "--depth=1", checkout.root.as_uri(), source)
    snapshot = snap(source)
    Checkout(source).append("setup.py", "!").commit("Later", "v2")
    copy = Checkout(snapshot.copy_to(tmp_path / "copy"))
    assert copy.git("describe", "--dirty") == "v1.0.0"
    assert not snapshot.revision.modified


def test_line_ends_that_git_converts_are_no_change(checkout, snap):
    checkout.append("setup.py", "\n").commit("Add a line").git("config", "core.autocrlf", "true")
    (checkout.root / "setup.py").unlink()
    checkout.git("checkout", "setup.py")
    snapshot = snap(checkout.root)
    assert (snapshot.top / "setup.py").read_bytes().endswith(b"\r\n")
    assert not snapshot.revision.modified


def test_what_is_committed_oddly_is_no_change(checkout, snap):
    (checkout.root / "old.txt").write_bytes(b"crlf\r\n")
    (checkout.root / "shell").symlink_to("/bin/sh")
    (checkout.commit("Add them").root / ".gitattributes").write_text("*.txt text\n")
    checkout.git("add", ".gitattributes")
    checkout.git("commit", "--quiet", "--message=Declare it text")
    assert not snap(checkout.root).revision.modified


def test_a_submodule_follows_the_same_rules(checkout, snap, tmp_path):
    library = Checkout(shutil.copytree(checkout.root, tmp_path / "library"))
    checkout.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "lib")
    write(checkout.commit("Add it").root, "lib/.env")
    snapshot = snap(checkout.root)
    assert {name for name in names(snapshot) if "lib/" in name} == {
        *("lib/setup.py", "lib/pkg/a.py", "lib/.gitignore")
    }
    assert not snapshot.revision.modified
    write(checkout.root, "lib/new.c")
    assert snap(checkout.root).revision.modified
    (checkout.root / "lib/.git").unlink()
    assert not any("lib/" in name for name in names(snap(checkout.root)))


def test_a_package_in_a_larger_repository_gets_all_of_it(checkout, snap):
    snapshot = snap(checkout.root / "pkg")
    assert snapshot.project == snapshot.top / "pkg" and "setup.py" in names(snapshot)


def test_a_folder_that_git_does_not_track_has_no_commit(checkout, snap):
    new = snap(write(checkout.root / "new", "setup.py", ".env"))
    assert (names(new), new.revision) == ({"setup.py"}, None)
    ignored = snap(write(checkout.root / "data/unpacked", "setup.py"))
    assert (names(ignored), ignored.revision) == ({"setup.py"}, None)


def test_without_git_a_checkout_is_refused_rather_than_copied_whole(checkout, snap, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="git is not installed"):
        snap(checkout.root)


DATA = ("models/face.obj", "a.o", "vendor/b.whl", "c.pyd", "libd.so", "build/notes.txt")
LEFT_BY_BUILDS = (
    "pkg/__pycache__/a.pyc",
    "build/lib/a.py",
    "build/lib.linux-x86_64-3.12/a.so",
    "build/temp.linux-x86_64-3.12/a.o",
    "build/bdist.linux-x86_64/a",
    "build/scripts-3.12/a",
    "pkg/m.cpython-312-x86_64-linux-gnu.so",
    "pkg/m.abi3.so",
    "pkg/m.cp312-win_amd64.pyd",
    ".mypy_cache/CACHEDIR.TAG",
    "out/CMakeCache.txt",
    "meson/meson-private/a",
    ".venv/pyvenv.cfg",
    "env/conda-meta/a",
)


def test_a_plain_folder_loses_only_what_builds_left(tmp_path, snap, capsys):
    assert names(snap(write(tmp_path / "plain", *DATA, *LEFT_BY_BUILDS))) == {*DATA}
    assert ".venv, __pycache__, build/bdist" in capsys.readouterr().err


def test_a_commit_or_an_sdist_loses_nothing(tmp_path, snap):
    root = write(tmp_path / "a-1.0", *DATA, *LEFT_BY_BUILDS)
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as sdist:
        sdist.add(root, root.name)
    Checkout(root).start()
    assert names(snap(root)) == names(snap(tmp_path / "a.tar.gz")) == {*DATA, *LEFT_BY_BUILDS}


def test_links_that_lead_nowhere_are_kept_and_named(checkout, snap, capfd):
    broken = {"loop": "loop", "dangling": "gone", "long": "x" * 300, "ignored": ".env"}
    for name, target in {**broken, "sound": "setup.py", "here": "."}.items():
        (checkout.root / name).symlink_to(target)
    top = snap(write(checkout.root, ".env")).top
    assert all((top / name).is_symlink() for name in broken)
    (warning,) = (line for line in capfd.readouterr().err.splitlines() if "symbolic" in line)
    assert all(f"{name} -> {target}" in warning for name, target in broken.items())
    assert "sound" not in warning and "here" not in warning


def test_no_link_leads_back_to_the_originals(checkout, snap):
    root = checkout.root
    links = {"absolute": root / "setup.py", "round": f"../{root.name}/setup.py", "near": "setup.py"}
    for name, target in {**links, "loop": "loop", "secret": ".env"}.items():
        (root / name).symlink_to(target)
    top = snap(write(root, ".env")).top
    assert {(top / name).resolve() for name in links} == {top / "setup.py"}
    assert (top / "loop").is_symlink() and not (top / "secret").exists()
