"""Wildcards in `publish.assets`, and `publish.wheels_for`."""

import json

import pytest

from lce_build.cli import main
from lce_build.platforms.wheel_names import covers

from .projects import LINUX, SDIST, WINDOWS


def released(checkout):
    assert main(["manifest"]) == 0
    return [it["name"] for it in json.loads(checkout.files()["manifest.json"])["files"]]


@pytest.mark.parametrize(
    ("tags", "covered", "uncovered"),
    [
        ("cp312-cp312-win_amd64", "cp312-win_amd64", "cp313-win_amd64 cp312-win32 cp312-win_arm64"),
        ("cp314-cp314t-win32", "cp314t-win32", "cp314-win32"),
        ("cp314-cp314-win32", "cp314-win32", "cp314t-win32"),
        ("cp37-cp37m-manylinux1_i686", "cp37-manylinux_i686", "cp37-manylinux_x86_64"),
        ("cp311-abi3-win32", "cp311-win32 cp314-win32", "cp310-win32 cp314t-win32 pp311-win32"),
        ("py3-none-win32", "cp39-win32 cp314t-win32 pp311-win32", "cp39-win_amd64 any"),
        ("py2.py3-none-any", "any", "cp312-win_amd64"),
        ("pp311-pypy311_pp73-win32", "pp311-win32", "cp311-win32 pp310-win32"),
        ("py3-none-manylinux_2_28_x86_64", "cp312-manylinux_x86_64", "cp312-musllinux_x86_64"),
        ("py3-none-musllinux_1_2_aarch64", "cp312-musllinux_aarch64", "cp312-manylinux_aarch64"),
        ("py3-none-linux_x86_64", "cp312-linux_x86_64", "cp312-manylinux_x86_64"),
        ("py3-none-macosx_10_9_universal2", "cp39-macosx_arm64 cp39-macosx_x86_64", "cp39-win32"),
        ("py3-none-macosx_11_0_arm64", "cp39-macosx_arm64", "cp39-macosx_universal2"),
        ("py3-none-android_24_arm64_v8a", "cp313-android_arm64_v8a", "cp313-android_x86_64"),
    ],
)
def test_a_wheel_covers_what_can_install_it(tags, covered, uncovered):
    identifiers = [*covered.split(), *uncovered.split()]
    assert [it for it in identifiers if covers(f"a-1-{tags}.whl", it)] == covered.split()


def test_a_missing_wheel_is_named_though_others_look_like_it(fast_sum, capsys):
    (fast_sum.dist / WINDOWS).unlink()
    fast_sum.add_wheel(WINDOWS.replace("1.0.0", "0.9")).add_wheel(WINDOWS.replace("fast", "slow"))
    fast_sum.add_wheel("fast_sum-1.0.0-py3-none-any.whl")
    for command in ("publish", "manifest"):
        assert main([command]) == 1
        assert "covers cp311-win_amd64, cp312-win_amd64." in capsys.readouterr().err


def test_a_wheel_cannot_leave_or_join_after_the_manifest(fast_sum, capsys):
    fast_sum.add_wheel(extra := "fast_sum-1.0.0-cp313-cp313-win32.whl")
    assert main(["publish"]) == 1
    assert f"{extra} is not in manifest.json" in capsys.readouterr().err
    assert extra in released(fast_sum)
    (fast_sum.dist / extra).unlink()
    assert main(["publish"]) == 1
    assert f"manifest.json lists {extra}" in capsys.readouterr().err


def test_an_unlisted_wheel_of_this_version_stops_the_release(doubler, capsys):
    doubler.add_wheel(name := "Doubler-1.0-cp312-cp312-win32.whl")
    for command in ("publish", "manifest"):
        assert main([command]) == 1
        assert f"{name} is of this version, but" in capsys.readouterr().err


@pytest.mark.slow
def test_wildcards_take_each_file_once_and_leave_out_other_versions(fast_sum, capsys):
    fast_sum.edit("release.yaml", '"*.whl"', '"*.tar.gz", "FAST_SUM-{version}-cp31[02]-*", "*"')
    fast_sum.append("release.yaml", "  sdists: [.]\n").append("dist/.gitignore", "*")
    fast_sum.add_wheel(old := WINDOWS.replace("1.0.0", "0.9")).append("dist/notes.pdf", "!")
    for _ in range(2):
        assert released(fast_sum) == [SDIST, LINUX, WINDOWS, "notes.pdf"]
    assert f"Leaving out {old}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "exit_code", "message"),
    [
        ('"*.whl"', '"*.whl", "*.zip"', 1, "*.zip matches no file"),
        ('"*.whl"', '"dist/*.whl"', 2, "has a folder"),
        ('"*.whl"', '"my *.zip"', 2, "GitHub would rename 'my *.zip'"),
        ("cp312-manylinux_x86_64", "cp3*-win32", 2, "List the choices in braces"),
        ("manylinux_x86_64", "manylinux_2_17_x86_64", 2, "a platform without its version"),
        ("{311,312}", "{1..99999}", 2, "too many identifiers"),
        ("{311,312}", "{311,312", 2, "not 'cp{311,312-win_amd64'"),
        ("fast-sum", "fast-sum\n  version_regex: a", 2, "no `version_file`"),
    ],
)
def test_mistakes_are_named(fast_sum, capsys, old, new, exit_code, message):
    fast_sum.edit("release.yaml", old, new)
    assert main(["manifest"]) == exit_code
    assert message in capsys.readouterr().err


def test_a_wildcard_for_wheels_needs_a_statement_of_the_set(fast_sum, capsys):
    settings = fast_sum.root / "release.yaml"
    settings.write_text(settings.read_text().partition("  wheels_for")[0])
    assert main(["manifest"]) == 1
    assert "must cover in `publish.wheels_for`" in capsys.readouterr().err


def test_a_matched_file_needs_a_name_that_github_keeps(fast_sum, capsys):
    fast_sum.add_wheel(WINDOWS.replace(".whl", " (1).whl"))
    assert main(["manifest"]) == 1
    assert "(1).whl would be renamed by GitHub" in capsys.readouterr().err
