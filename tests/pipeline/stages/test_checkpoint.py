"""The checkpoint's format."""

import json
import os
import shutil
from pathlib import Path

import pytest

from lce_build.checkpoint.stage import staged
from lce_build.checkpoint.store import Checkpoint, Member, Result
from lce_build.system.errors import UsageError

PROJECT = "the CMake project 'sample'"


@pytest.fixture
def checkpoint(tmp_path):
    made = Checkpoint(tmp_path / "saved", PROJECT)
    made.results["key"] = Result({"bin/app": Member(made.add(b"code"), True)}, made.add(b"details"))
    made.save()
    return made


def refusal(folder):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(UsageError) as raised:
        Checkpoint(folder, PROJECT)
    assert {path: path.read_bytes() for path in before} == before
    assert str(folder) in str(raised.value)
    return str(raised.value)


def test_format_1_still_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("checkpoint-v1"), tmp_path / "saved")
    opened = Checkpoint(folder, PROJECT)
    (result,) = opened.results.values()
    opened.extract(result.outputs["bin/app"], tmp_path / "app")
    assert (tmp_path / "app").read_bytes() == b"code"
    assert (tmp_path / "app").stat().st_mode & 0o100
    assert (opened.stages, opened.unproven, list(opened.histories)) == (2, 2, ["CMake"])


def test_format_2_still_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("checkpoint-v2"), tmp_path / "saved")
    opened = Checkpoint(folder, PROJECT)
    (result,) = opened.results.values()
    opened.extract(result.outputs["build/CMakeFiles/a.dir/a.c.o"], tmp_path / "a.o")
    assert (tmp_path / "a.o").read_bytes().startswith(b"\x7fELF")
    assert (opened.stages, opened.unproven, list(opened.histories)) == (1, 1, ["CMake"])


def test_a_change_to_any_byte_is_refused(checkpoint):
    for path in (path for path in checkpoint.folder.rglob("*") if path.is_file()):
        whole = path.read_bytes()
        for at in range(len(whole)):
            for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
                path.write_bytes(damaged)
                refusal(checkpoint.folder)
        path.unlink()
        assert "is missing" in refusal(checkpoint.folder)
        path.write_bytes(whole)


def test_an_editors_bom_and_line_ends_do_no_harm(checkpoint):
    index = checkpoint.folder / "checkpoint.json"
    text = json.dumps(json.loads(index.read_bytes()), indent=2)
    index.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Checkpoint(checkpoint.folder, PROJECT).results == checkpoint.results


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", r"..\x", "C:x", r"\\host\share\x", ""])
def test_no_member_can_land_outside(checkpoint, name):
    checkpoint.results["key"].outputs[name] = Member(checkpoint.add(b""))
    checkpoint.save()
    assert "outside the build folder" in refusal(checkpoint.folder)


def test_a_newer_format_is_refused(checkpoint):
    index = checkpoint.folder / "checkpoint.json"
    index.write_text(index.read_text().replace('"format_version": 3', '"format_version": 4'))
    assert "newer lce-build" in refusal(checkpoint.folder)


def test_what_a_killed_stage_left_is_ignored_and_then_removed(checkpoint):
    unlisted = checkpoint.path_of(checkpoint.add(b"never listed"))
    draft, users = checkpoint.folder / ".1.partial", checkpoint.folder / "notes.txt"
    draft.touch()
    users.touch()
    Checkpoint(checkpoint.folder, PROJECT).remove_unlisted()
    assert [path.exists() for path in (unlisted, draft, users)] == [False, False, True]
    assert Checkpoint(checkpoint.folder, PROJECT).results == checkpoint.results


def test_a_stage_leaves_the_environment_as_it_was(tmp_path):
    before = dict(os.environ)
    with staged(tmp_path / "saved", None, "a command"):
        assert "LCE_BUILD_STAGE" in os.environ
    assert os.environ == before
