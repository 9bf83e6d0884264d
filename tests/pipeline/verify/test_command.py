"""How `lce-build verify` finds files, and records what it found."""

import json

import pytest

from lce_build.cli import main
from lce_build.system.files import sha256_of
from lce_build.verify.records import read_records
from lce_build.verify.report import Method

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("only_this_cpu")]


@pytest.fixture
def dist(stand_ins):
    """Holds all of linux-x86_64's files, and the wheel of macos-arm64."""
    folder = stand_ins.root / "dist"
    folder.mkdir()
    wheels = map(stand_ins.wheel, ["linux-x86_64", "macos-arm64"])
    for file in (*wheels, stand_ins.program("linux-x86_64")):
        file.rename(folder / file.name)
    return folder


def test_target_is_verified_and_recorded(dist):
    assert main(["verify", "--target", "Linux-x86_64", "--record"]) == 0
    records = read_records(dist)
    assert {record.file for record in records} == {path.name for path in dist.glob("*x86_64*")}
    for record in records:
        assert record.sha256 == sha256_of(dist / record.file)
        assert (record.passed, record.method, record.built_from) == (True, Method.NATIVE, None)


def test_failure_is_recorded_too(dist):
    (wheel,) = dist.glob("*macos*")
    wheel.write_bytes(wheel.read_bytes()[:100])
    assert main(["verify", "--record", str(wheel)]) == 1
    assert [(each.target, each.passed) for each in read_records(dist)] == [("macos-arm64", False)]


def test_pattern_needs_no_shell(dist, capsys):
    assert main(["verify", "--json", "dist/*macos*.whl"]) == 0
    (file,) = json.loads(capsys.readouterr().out)["files"]
    assert file["method"] == "inspected"
    assert not (dist / "records").exists()


def test_a_release_of_assets_alone_has_nothing_to_verify(tmp_path, capsys):
    config = tmp_path / "release.yaml"
    config.write_text(
        "version: 1\nproject: {name: a, version_file: a.txt}\npublish: {assets: ['*.txt']}\n"
    )
    (tmp_path / "a.txt").write_text("1")
    assert main(["verify", str(tmp_path), "--config", str(config)]) == 2
    assert "no file that `lce-build plan` names" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["--target", "macos-arm64"], 1, "lacks macos-arm64.exe"),
        (["--target", "macos-arm"], 2, "Did you mean 'macos-arm64'?"),
        (["--target", "macos-arm64", "LICENSE"], 2, "LICENSE is not one"),
        (["doubler"], 2, "holds no wheel, and no file"),
        (["dist/*.zip"], 2, "there is no dist/*.zip"),
    ],
)
def test_nothing_to_verify_is_no_pass(dist, capsys, arguments, exit_code, message):
    assert main(["verify", *arguments]) == exit_code
    assert message in capsys.readouterr().err


def test_misnamed_program_gets_a_suggestion(stand_ins):
    program = stand_ins.program("linux-armv7")
    renamed = program.rename(program.with_name("linux-armv7 (1).exe"))
    assert "Did you mean 'linux-armv7.exe'?" in stand_ins.failures(renamed)["name"]
