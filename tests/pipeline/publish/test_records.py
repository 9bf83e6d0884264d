"""Every wheel must have passed, however it got into the release, and a failure stops any file."""

import hashlib
import json
import re
import shutil
import subprocess
import sys

import pytest

from lce_build.cli import main

from . import github_server
from .projects import ARCHIVE, LINUX, SDIST, WINDOWS

HOST = "windows-x86_64"
RETAGGED = WINDOWS.replace("cp310", "cp39")


def fail(it, name=WINDOWS):
    it.record(name, HOST, host=HOST, passed=False)


def succeed(it, name=WINDOWS):
    it.record(name, HOST, host=HOST)


def passed_after_failing(it):
    fail(it)
    succeed(it)


def restored_after_another_build_passed(it):
    fail(it)
    succeed(it.add_wheel(WINDOWS, "corrected", verified=False))
    it.add_wheel(WINDOWS)


def failed_under_another_name(it):
    shutil.copy(it.dist / WINDOWS, it.dist / "copy.zip")
    fail(it, "copy.zip")


def renamed(name):
    return lambda it: (it.dist / WINDOWS).rename(it.dist / name)


def in_upper_case(it):
    renamed(name := WINDOWS.upper())(it)
    succeed(it, name)


def edit_manifest(it, edit):
    """With checksums to match."""
    manifest = json.loads((it.dist / "manifest.json").read_bytes())
    edit(manifest)
    content = json.dumps(manifest).encode()
    hashes = {file["name"]: file["sha256"] for file in manifest["files"]}
    hashes["manifest.json"] = hashlib.sha256(content).hexdigest()
    (it.dist / "manifest.json").write_bytes(content)
    (it.dist / "SHA256SUMS").write_bytes("".join(f"{b}  {a}\n" for a, b in hashes.items()).encode())


def as_unverified_assets(manifest):
    for file in manifest["files"]:
        file.update(kind="asset", target=None, verification=[], built_from=None)


@pytest.fixture
def listed(fast_sum, rebuild):
    """Names each wheel."""
    return rebuild(fast_sum.edit("release.yaml", '"*.whl"', f"{LINUX}, {WINDOWS}"))


FAILED = f"{WINDOWS} failed verification on {HOST}"


@pytest.mark.parametrize("project", ["fast_sum", "listed"])
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (fail, FAILED),
        (passed_after_failing, FAILED),
        (restored_after_another_build_passed, FAILED),
        (failed_under_another_name, FAILED),
        (lambda it: shutil.rmtree(it.dist / "records"), f"{WINDOWS} has no record"),
        (lambda it: it.add_wheel(WINDOWS, "other", verified=False), "has changed since it was"),
        (renamed(RETAGGED), RETAGGED),
        (in_upper_case, WINDOWS.upper()),
    ],
)
def test_an_unfit_wheel_stops_both_commands(request, github, capsys, project, harm, message):
    harm(request.getfixturevalue(project))
    for command in ("publish", "manifest"):
        capsys.readouterr()
        assert main([command]) == 1
        assert message in capsys.readouterr().err
    assert github.requests == []


def test_a_failure_stops_a_file_that_needs_no_pass(tally, github, capsys):
    fail(tally, ARCHIVE)
    assert main(["publish"]) == 1
    assert f"{ARCHIVE} failed verification" in capsys.readouterr().err
    assert github.requests == []


@pytest.mark.slow
def test_packing_a_failed_sdist_again_does_not_clear_it(fast_sum, rebuild, capsys):
    rebuild(fast_sum.append("release.yaml", "  sdists: [.]\n"))
    subprocess.run(
        [sys.executable, "-c", "import backend; backend.build_sdist('dist')"], check=True
    )
    fail(fast_sum, SDIST)
    assert main(["manifest"]) == 1
    assert f"{SDIST} failed verification" in capsys.readouterr().err
    rebuild(fast_sum.append("pyproject.toml", "# Corrected\n"))
    assert main(["publish"]) == 0


def test_a_corrected_wheel_is_not_held_to_the_old_failure(fast_sum):
    fail(fast_sum)
    fast_sum.add_wheel(WINDOWS, "corrected")
    assert (main(["manifest"]), main(["publish"])) == (0, 0)


def test_the_remedy_for_a_machines_own_fault_works(fast_sum, capsys):
    fail(fast_sum)
    assert main(["manifest"]) == 1
    succeed(fast_sum)
    (fast_sum.dist / re.search(r"delete (\S+\.json)", capsys.readouterr().err)[1]).unlink()
    assert (main(["manifest"]), main(["publish"])) == (0, 0)


def test_a_wheel_from_another_commit_is_refused(fast_sum, capsys):
    fast_sum.commit("Later").add_wheel(LINUX)
    assert (main(["manifest"]), main(["publish"])) == (0, 1)
    assert f"{WINDOWS} was built from commit" in capsys.readouterr().err


def test_a_wheel_of_no_known_commit_needs_only_a_pass(fast_sum):
    shutil.rmtree(fast_sum.dist / "records")
    for name in (LINUX, WINDOWS):
        succeed(fast_sum, name)
    assert (main(["manifest"]), main(["publish"])) == (0, 0)


def test_a_manifest_that_calls_wheels_assets_is_read_but_excuses_nothing(listed, capsys):
    edit_manifest(listed, as_unverified_assets)
    assert main(["publish", "--dry-run"]) == 0
    shutil.rmtree(listed.dist / "records")
    assert main(["publish", "--dry-run"]) == 1
    assert f"{LINUX} has no record" in capsys.readouterr().err


def test_a_manifest_cannot_bring_in_a_wheel_as_an_sdist(fast_sum, rebuild, capsys):
    rebuild(fast_sum.append("release.yaml", "  sdists: [.]\n"))
    fast_sum.add_wheel(name := "other-2-py3-none-any.whl", verified=False)
    edit_manifest(fast_sum, lambda it: it.update(sdists={".": name}))
    assert main(["publish"]) == 1
    assert f"{name} has no record" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("harm", "moment", "is_sent"),
    [
        (fail, LINUX, False),
        (lambda it: it.add_wheel(WINDOWS, "other", verified=False), LINUX, False),
        (fail, "SHA256SUMS", True),
    ],
)
def test_what_happens_after_the_gate_still_counts(fast_sum, github, harm, moment, is_sent):
    def meanwhile(exchange):
        harm(fast_sum)
        github_server.answer(exchange)

    github.fault = lambda exchange: meanwhile if exchange.path.endswith(moment) else None
    assert main(["publish"]) == 1
    assert (WINDOWS in github.uploads()) == is_sent
    assert github.first_seen == {}
