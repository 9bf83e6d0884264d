"""A disk that refuses a write is named, with the remedy that fits it."""

import errno
import os

import pytest

from lce_build.system.disks import describe, disk_error
from lce_build.system.errors import exit_code_of
from lce_build.system.scratch import scratch_folder


def refusal(number, *paths):
    return OSError(number, os.strerror(number), *paths)


@pytest.mark.parametrize(
    ("number", "remedy"),
    [(errno.ENOSPC, "Free some"), (errno.EDQUOT, "Free some"), (errno.EROFS, "writable")],
)
def test_a_command_names_the_cache(number, remedy, cache, capfd):
    def command():
        raise refusal(number, str(cache / "tools/a"))

    assert exit_code_of(command) == 1
    error = capfd.readouterr().err
    assert f"the cache {cache} (" in error and os.strerror(number) in error
    assert remedy in error and "LCE_BUILD_CACHE" in error


def test_a_copy_blames_its_destination(cache, tmp_path):
    message = describe(refusal(errno.ENOSPC, str(cache / "a"), None, str(tmp_path / "dist/a")))
    assert f"cannot write in {tmp_path / 'dist'} (" in message
    assert "LCE_BUILD_CACHE" not in message and "TMPDIR" not in message


def test_a_process_whose_temporary_folder_is_ours_names_the_users(tmp_path, monkeypatch):
    with scratch_folder(tmp_path) as scratch:
        monkeypatch.setenv("TMPDIR", str(scratch))
        message = str(disk_error("OSError: [Errno 122] Disk quota exceeded", scratch / "venv"))
    assert f"the temporary folder {tmp_path} (" in message and "set TMPDIR" in message


def test_a_download_that_pip_calls_cut_short_is_the_disks_fault_only_if_it_cannot_fit():
    said = "Download failed after 6 attempts because not enough bytes were received (1.0 kB/{})"
    assert "the temporary folder" in str(disk_error(said.format("9999999.0 GB")))
    assert disk_error(said.format("2.0 kB")) is None


def test_other_failures_are_left_as_they_are():
    assert disk_error("error sending request: Connection refused (os error 111)") is None
    assert describe(refusal(errno.EACCES, "a")) == "[Errno 13] Permission denied: 'a'"
