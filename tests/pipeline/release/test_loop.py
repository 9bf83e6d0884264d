"""The release loop, driven through `lce-build release` with a builder that it has never seen."""

import importlib
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from lce_build import builders
from lce_build.cli import main
from lce_build.config.release_file import read_plan
from lce_build.release.selection import select
from lce_build.system.errors import UsageError
from lce_build.verify.records import read_records
from tests.pipeline.publish.projects import ROOT, Checkout

pytestmark = pytest.mark.slow

# Nothing here runs these, so verification is quick.
ARM, X86 = (f"word-1.0-py3-none-macosx_13_0_{cpu}.whl" for cpu in ("arm64", "x86_64"))
FILES = {
    ".gitignore": "/dist/\n",
    "VERSION": "1.0",
    "word.py": "old",
    "release.yaml": """\
version: 2
project: {name: word, version_file: VERSION}
targets: [macos-arm64, macos-x86_64]
publish: {repository: a/b}
""",
}


@pytest.fixture
def builder(tmp_path, monkeypatch):
    (folder := tmp_path / "more builders").mkdir()
    shutil.copy(Path(__file__).with_name("plain_builder.py"), folder)
    monkeypatch.setattr(builders, "__path__", [*builders.__path__, str(folder)])
    yield importlib.import_module("lce_build.builders.plain_builder")
    del sys.modules["lce_build.builders.plain_builder"]


@pytest.fixture
def word(builder, tmp_path, monkeypatch):
    (root := tmp_path / "Zoë's word").mkdir()
    for name, text in FILES.items():
        (root / name).write_text(text)
    monkeypatch.chdir(root)
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "caché"))
    return Checkout(root).start().commit("Tag it", "v1.0")


def test_a_new_builder_is_verified_recorded_and_released(word, capsys):
    assert main(["release"]) == main(["publish", "--dry-run"]) == 0
    assert set(word.files()) == {ARM, X86, "manifest.json", "SHA256SUMS"}
    assert re.search(rf"^{ARM} +\d+  inspected$", capsys.readouterr().out, re.MULTILINE)
    record = json.loads((word.dist / f"records/{ARM}.built.json").read_text())
    assert record["built_from"] == {"commit": word.git("rev-parse", "HEAD"), "modified": False}
    assert len(record["sources_sha256"]) == 64

    assert main(["release", "--target=macos-arm64"]) == 0
    assert set(word.files()) == {ARM, X86}


def test_a_fix_that_is_tagged_during_the_build_does_not_vouch_for_old_code(
    word, monkeypatch, capsys
):
    git = "git -c user.name=a -c user.email=a@example.invalid -c commit.gpgsign=false"
    script = f"echo new >> word.py; {git} commit -qam Fix; {git} -c tag.gpgsign=false tag -f v1.0"
    monkeypatch.setenv("MEANWHILE", script)
    assert main(["release"]) == 0
    assert {zipfile.Path(word.dist / name, "word.py").read_text() for name in (ARM, X86)} == {"old"}
    assert (main(["manifest"]), main(["publish", "--dry-run"])) == (0, 1)
    assert f"{ARM} was built from commit " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("error", r"the compiler objected\.$"), ("damaged", "verification failed at archive")],
)
def test_a_failure_withdraws_only_its_own_file(word, monkeypatch, capsys, fault, cause):
    main(["release"])
    monkeypatch.setenv("ARM64", fault)
    assert main(["release"]) == 1
    assert re.search(rf"^{ARM} +FAILED: {cause}", capsys.readouterr().out, re.MULTILINE)
    assert set(word.files()) == {record.file for record in read_records(word.dist)} == {X86}


@pytest.mark.parametrize("budget", [[], ["--memory=1GiB"]])
def test_a_file_that_cannot_be_delivered_has_failed(word, capsys, budget):
    word.dist.mkdir()
    (word.dist / "records").touch()
    assert main(["release", *budget]) == 1
    assert capsys.readouterr().out.count("FAILED: it cannot be delivered") == 2
    assert set(word.files()) == {"records"}


def test_an_ignored_file_is_not_taken_for_a_licence(word):
    word.append("release.yaml", "program: {cmake_target: a, files: {macos-arm64: a}}\n")
    word.append(".gitignore", "*.key\n").append("license.key", "s3cret").append("LICENSE", "Ours")
    main(["release", "--only=wheels"])
    (word.dist / "a").write_text("a program")
    word.record("a", "macos-arm64")
    assert main(["manifest"]) == 0
    notices = word.files()["LICENSES.txt"]
    assert b"Ours" in notices and b"toolchain/zig.txt" in notices and b"s3cret" not in notices


def test_a_git_hooks_variables_do_not_lead_a_build_back_to_the_checkout(word, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(word.root / ".git"))
    assert main(["release", "--target=macos-arm64"]) == 0
    assert "include" not in (word.root / ".git/config").read_text()


def test_a_builder_that_makes_nothing_has_failed(word, monkeypatch, capsys):
    monkeypatch.setenv("DO_NOTHING", "1")
    assert main(["release"]) == 1
    assert capsys.readouterr().out.count("FAILED: its builder made nothing") == 2


@pytest.mark.parametrize("change", ["", "source", "variable", "input", "unknown inputs"])
def test_a_later_stage_takes_only_what_would_come_out_the_same(
    word, builder, tmp_path, monkeypatch, change
):
    # With so small a budget, each file is verified before the next is built.
    stage = ["release", f"--checkpoint={tmp_path / 'saved'}", "--memory=1GiB"]
    builder.INPUTS += [] if change == "unknown inputs" else [str(tmp_path / "header")]
    builder.LATE.append("x86_64")
    assert main(stage) == (75 if builder.INPUTS else 1)
    builder.LATE.clear()
    builder.BUILT.clear()

    shutil.rmtree(word.dist)
    edit = "new" if change == "source" else ""
    moved = word.copy(tmp_path / "another machine").append("word.py", edit)
    monkeypatch.chdir(moved.root)
    monkeypatch.setenv("FLAVOUR" if change == "variable" else "GITHUB_JOB", "second")
    if change == "input":
        (tmp_path / "header").touch()
    assert main(stage) == 0
    assert (["arm64", "x86_64"] if change else ["x86_64"]) == builder.BUILT
    assert zipfile.Path(moved.dist / ARM, "word.py").read_text() == f"old{edit}"


def test_a_file_that_git_ignores_cannot_be_named(word, capsys):
    word.git("rm", "--cached", "--quiet", "VERSION")
    word.append(".gitignore", "VERSION\n")
    assert main(["release"]) == 2
    assert "A file that git ignores is not part of a build" in capsys.readouterr().err


def test_selection_follows_the_plan_kind_by_kind():
    plan = read_plan(ROOT / "release.yaml")

    def chosen(targets, *only):
        return [artifact.identifier for artifact in select(plan, targets, only)]

    assert chosen(["linux-armv7", "macos-arm64", "linux-armv7"]) == [
        *("py3-manylinux_armv7l", "py3-macosx_arm64", "program-linux-armv7"),
        *("library-linux-armv7", "library-macos-arm64"),
    ]
    assert chosen(["all"], "sdists", "images") == ["image", "sdist", "sdist-build_tools"]
    with pytest.raises(UsageError, match="has no programs for macos-arm64"):
        chosen(["macos-arm64"], "programs")
