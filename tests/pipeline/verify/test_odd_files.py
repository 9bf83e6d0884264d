"""No one file ends a run of `lce-build verify`: it fails by name, and the next is verified."""

import errno
import json
import os
from pathlib import Path

import pytest

from lce_build.cli import main
from lce_build.verify import archive
from lce_build.verify.records import read_records

from .test_any_wheel import pack

# Nothing here can run it, so it is only inspected, which is quick.
TAG = "py3-none-freebsd_14_0_amd64"
ODD = f"odd-1-{TAG}.whl"


@pytest.fixture
def verify_with_another(tmp_path, monkeypatch, capsys):
    """Verifies the odd file and then a sound one, and returns why the first failed."""
    monkeypatch.chdir(tmp_path)
    sound = pack(tmp_path, TAG, {"thing.py": b""})

    def verify(*arguments):
        assert main(["verify", "--json", "--record", *(arguments or [ODD, sound.name])]) == 1
        odd, other = json.loads(capsys.readouterr().out)["files"]
        assert odd["file"].startswith("odd") and not odd["passed"]
        assert (other["file"], other["passed"]) == (sound.name, True)
        return "\n".join(check["detail"] for check in odd["checks"] if check["passed"] is False)

    return verify


@pytest.mark.parametrize(
    ("members", "reason"),
    [(["x", "x/y/z"], "x is both a file and a folder"), (["a/" + "x" * 256], "over 255")],
)
def test_members_that_cannot_be_installed(members, reason, tmp_path, verify_with_another):
    pack(tmp_path, TAG, dict.fromkeys(members, b""), stem="odd-1")
    assert reason in verify_with_another()


@pytest.mark.parametrize("arguments", [[], ["."]], ids=["named", "in a folder"])
@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (os.mkdir, "a folder"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to(path), "symbolic link"),
        (lambda path: path.symlink_to("gone"), "symbolic link to gone"),
        (lambda path: path.symlink_to("/proc/self/mem"), "Input/output error"),
        (Path.touch, "truncated or damaged"),
    ],
)
def test_what_is_no_wheel(make, reason, arguments, verify_with_another):
    make(Path(ODD))
    assert reason in verify_with_another(*arguments)


def test_a_name_too_long_for_its_record(tmp_path, verify_with_another):
    pack(tmp_path, TAG, {}, stem=f"odd{'d' * 215}-1")
    assert "not recorded" in verify_with_another(".")


@pytest.mark.parametrize(
    ("error", "reason", "is_recorded"),
    [
        (OSError(errno.EILSEQ, "Illegal byte sequence"), "Illegal byte sequence", True),
        (KeyError("a"), "KeyError: 'a'", True),
        (OSError(errno.ENOSPC, "No space left on device"), "Free some space", False),
    ],
)
def test_an_unexpected_error_counts_against_the_file_unless_a_disk_is_full(
    error, reason, is_recorded, tmp_path, verify_with_another, monkeypatch
):
    def check_record(wheel):
        if wheel.name == ODD:
            raise error
        return "sound"

    monkeypatch.setattr(archive, "check_record", check_record)
    pack(tmp_path, TAG, {}, stem="odd-1")
    assert reason in verify_with_another()
    assert any(record.file == ODD for record in read_records(tmp_path)) is is_recorded
