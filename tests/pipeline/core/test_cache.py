"""`lce-build cache`: what it shows, what it prunes, and above all what it leaves."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import lce_build
from lce_build.build.drivers.wrappers import wrap
from lce_build.cli import cache as cache_command
from lce_build.cli import main
from lce_build.system import files
from lce_build.system.cache import cache_entry, cache_folder, fill_once, release_entries
from lce_build.system.files import exclusive, remove_tree, try_lock
from lce_build.system.scratch import scratch_folder

DAY = 24 * 3600
HOLDER = """\
import sys
from lce_build.system.cache import *
from lce_build.system.scratch import *
with {} as folder:
    print(folder, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """A temporary folder of its own, so that no test prunes the machine's."""
    with scratch_folder() as folder:
        monkeypatch.setenv("TMPDIR", str(folder))
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        yield folder


@pytest.fixture
def start(monkeypatch):
    """Starts a Python that stays within a `with` block. Returns it, and the block's folder."""
    monkeypatch.setenv("PYTHONPATH", str(Path(lce_build.__file__).parents[1]))
    with ExitStack() as stack:

        def start_one(manager, *arguments):
            script = "from contextlib import nullcontext\n" + HOLDER.format(manager)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
            command = [sys.executable, "-X", "utf8", "-c", script, *arguments]
            child = stack.enter_context(subprocess.Popen(command, **pipes))
            return child, Path(child.stdout.readline().strip())

        yield start_one


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def record_of(folder):
    return folder.with_name(f"{folder.name}.last-use")


def entry(kind, name, idle_days=0, size=1, checkout=None):
    folder = cache_entry(kind, name, checkout=checkout)
    fill_once(folder, lambda folder: (folder / "file").write_bytes(bytes(size)))
    release_entries()
    for path in (folder / "file", folder / ".complete", folder.with_name(f"{name}.lock")):
        age(path, idle_days)
    age(record_of(folder), idle_days)
    return folder


def prune(*options):
    assert main(["cache", "--prune", *options]) == 0


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def kill(child):
    child.kill()
    child.wait()


def test_it_shows_each_kinds_size_and_last_use(cache, capsys):
    old = entry("tools", "old", idle_days=40, size=3 << 20)
    os.link(old / "file", entry("tools", "new", idle_days=3, size=2 << 20) / "linked")
    (cache_folder("history") / "cmake.json").write_bytes(bytes(2048))
    assert main(["cache"]) == 0
    assert [re.split(r"\s\s+", line) for line in capsys.readouterr().out.splitlines()] == [
        [str(cache)],
        ["KIND", "SIZE", "LAST USE", "PRUNING"],
        ["history", "2 KiB", "within a day", "kept"],
        ["tools", "5 MiB", "3 days ago", "2 can go once unused"],
        ["total", "5 MiB"],
    ]
    assert old.exists()


def test_an_idle_entry_of_any_kind_goes_with_its_files(cache):
    idle = entry("a new kind", "v1", idle_days=31)
    idle.with_name("v1.bazelrc").touch()
    recent = entry("a new kind", "v1.2", idle_days=29)
    prune()
    assert names_in(idle.parent) == ["v1.2", "v1.2.last-use", "v1.2.lock"]
    prune("--unused-days=28")
    assert names_in(recent.parent) == []


def test_using_an_entry_again_keeps_it():
    folder = entry("tools", "zig", idle_days=31)
    fill_once(folder, pytest.fail)
    release_entries()
    prune()
    assert (folder / "file").exists()


def test_what_has_no_record_of_use_stays(cache, tmp_path_factory):
    record_of(entry("tools", "zig", idle_days=400)).unlink()
    (cache_folder("history") / "cmake.json").touch()
    (compiler := tmp_path_factory.mktemp("prefix") / "bin" / "cc.exe").parent.mkdir()
    compiler.touch()
    wrap(compiler)  # A build folder may name it.
    before = set(cache.glob("*/**/*"))
    for path in before:
        age(path, 400)
    prune("--unused-days=0")
    assert set(cache.glob("*/**/*")) == before


def test_an_entry_stays_until_its_last_user_ends_however_long_that_takes(start, capsys):
    folder = entry("tools", "zig")
    users = [start("nullcontext(fill_once(cache_folder('tools') / 'zig', None))") for _ in "ab"]
    age(record_of(folder), 400)
    for user, _ in users:
        prune()
        assert f"Kept {folder}, which is in use" in capsys.readouterr().err
        assert (folder / "file").exists()
        kill(user)
    prune()
    assert not folder.exists()


def test_the_end_of_a_long_run_counts_as_a_use(start):
    folder = entry("tools", "zig")
    user, _ = start("nullcontext(cache_entry('tools', 'zig'))")
    age(record_of(folder), 400)
    user.communicate()
    prune()
    assert folder.exists()


def test_an_entry_that_is_held_exclusively_stays():
    folder = entry("releases", "project", idle_days=400)
    with exclusive(folder):
        prune()
    assert (folder / "file").exists()


def test_the_running_environment_stays(monkeypatch):
    folder = entry("environments", "build", idle_days=400)
    monkeypatch.setattr(sys, "prefix", str(folder))
    prune("--unused-days=0")
    assert folder.exists()


def test_a_lock_on_a_file_that_was_pruned_meanwhile_does_not_count(tmp_path, monkeypatch):
    path, lock = tmp_path / "entry.last-use", files._lock

    def replace_and_lock(descriptor, shared):
        path.unlink()
        path.touch()
        lock(descriptor, shared)

    monkeypatch.setattr(files, "_lock", replace_and_lock)
    assert try_lock(path, shared=True) is None


def test_entries_go_with_their_checkout_and_so_do_their_servers(tmp_path, start):
    (checkout := tmp_path / "Zoë's project").mkdir()
    snapshot = entry("releases", "project", checkout=checkout)
    bases = [entry("bazel", f"output-{n}", checkout=snapshot) for n in "ab"]
    server, _ = start("nullcontext()", f"--output_base={bases[0]}")
    stranger, _ = start("nullcontext()")  # It was given the pid of a server that has ended.
    for base, process in zip(bases, (server, stranger), strict=True):
        (base / "server").mkdir()
        (base / "server/server.pid.txt").write_text(str(process.pid))
    prune()
    assert all(folder.exists() for folder in (snapshot, *bases))
    checkout.rmdir()
    prune()
    assert names_in(snapshot.parent) == names_in(bases[0].parent) == []
    assert server.wait(60) < 0
    stranger.communicate()
    assert stranger.returncode == 0


def test_no_link_is_followed(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "lender"))
    lent = entry("tools", "zig", idle_days=400)
    monkeypatch.setenv("LCE_BUILD_CACHE", str(cache))
    own = entry("wine", "prefix", idle_days=400)
    (cache / "tools").symlink_to(lent.parent)
    (own / "drive").symlink_to(lent)
    os.link(lent / "file", own / "linked")
    remove_tree(borrowed := entry("wine", "borrowed", idle_days=400))
    borrowed.symlink_to(lent)
    prune()
    assert names_in(own.parent) == ["borrowed"]
    assert names_in(lent.parent) == ["zig", "zig.last-use", "zig.lock"]
    assert names_in(lent) == [".complete", "file"]


def test_read_only_folders_go_and_what_they_link_to_keeps_its_mode(temporary, start):
    (inner := temporary / "tree/read-only").mkdir(parents=True)
    (outside := temporary / "outside").mkdir(mode=0o555)
    (inner / "link").symlink_to(outside)
    inner.chmod(0o555)
    # No mode stops root, so root does this as another user.
    if os.getuid() == 0:
        for path in (temporary, outside, inner.parent, inner):
            os.chown(path, 65534, -1)
    as_user = "os.chdir(sys.argv[1]), os.getuid() or os.setuid(65534)"
    start(f"nullcontext(({as_user}, remove_tree(Path('tree'))))", temporary)
    assert names_in(temporary) == ["outside"]
    assert outside.stat().st_mode & 0o777 == 0o555


@pytest.mark.parametrize("parent", ["", "cache_folder('downloads')"])
def test_only_a_killed_builds_temporary_folder_goes(parent, start, capsys):
    (killed, lost), (_, needed) = (start(f"scratch_folder({parent})") for _ in "ab")
    (lost / "object.o").write_bytes(bytes(2 << 20))
    kill(killed)
    assert main(["cache"]) == 0
    assert re.search(r"killed builds +2 MiB .* 1 can go now", capsys.readouterr().out)
    prune()
    assert not lost.parent.exists()
    assert needed.is_dir()


def test_a_folder_that_only_looks_like_a_temporary_one_stays(temporary, tmp_path):
    for folder in (temporary / "lce-unlocked", temporary / "lce-withmore", tmp_path / "linked"):
        (folder / "scratch").mkdir(parents=True)
    for file in (
        "lce-withmore/scratch.lock",
        "lce-withmore/notes",
        tmp_path / "linked/scratch.lock",
    ):
        (temporary / file).touch()
    (temporary / "lce-symbolic").symlink_to(tmp_path / "linked")
    prune("--unused-days=0")
    assert names_in(temporary) == ["lce-symbolic", "lce-unlocked", "lce-withmore"]
    assert all((folder / "scratch").is_dir() for folder in temporary.iterdir())


def test_a_scratch_folder_is_empty_and_plain_and_goes_afterwards(tmp_path, monkeypatch):
    (awkward := tmp_path / "Zoë's files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(awkward))
    with pytest.raises(KeyboardInterrupt), scratch_folder() as folder:
        assert re.fullmatch(r"[\w/.-]+", str(folder), re.ASCII)
        assert names_in(folder) == []
        (folder / "file").touch()
        raise KeyboardInterrupt
    assert not folder.parent.exists()


def test_other_commands_prune_in_the_background_once_a_day(cache, monkeypatch):
    started, real = [], cache_command.ProcessTree
    monkeypatch.setattr(cache_command, "ProcessTree", lambda *a, **k: started.append(real(*a, **k)))

    def use_ninja(_):
        fill_once(cache_folder("tools") / "ninja", pytest.fail)

    def run_a_command():
        assert main(["report"]) == 0
        return [child.wait(120) for child in started]

    monkeypatch.setattr("lce_build.cli.report.run", use_ninja)
    needed = entry("tools", "ninja", idle_days=400)
    assert run_a_command() == []  # There is nothing to remove.
    idle = entry("tools", "zig", idle_days=31)
    assert run_a_command() == []  # It has looked today.
    age(cache / "last-pruned", 1.1)
    assert run_a_command() == [0]
    assert (needed.exists(), idle.exists()) == (True, False)


def test_bad_options_are_refused(capsys):
    assert main(["cache", "--unused-days=3"]) == 2
    with pytest.raises(SystemExit, match="2"):
        main(["cache", "--prune", "--unused-days=-1"])
    errors = capsys.readouterr().err
    assert "Add --prune" in errors
    assert "'-1' is not a number of days" in errors
