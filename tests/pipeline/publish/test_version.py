import re

import pytest
from packaging.version import Version

from lce_build.cli import main

from .projects import TAG


def test_a_wrong_tag_is_refused_before_any_build(doubler, capsys):
    assert main(["version", f"--expect-tag={TAG}"]) == 0
    assert main(["version", "--expect-tag=v1.0.1"]) == 2
    assert "gives the version 1.0.0, whose tag is v1.0.0" in capsys.readouterr().err


def test_a_wrong_tag_is_refused_when_only_the_backend_knows_the_version(fast_sum, capsys):
    assert main(["version", f"--expect-tag={TAG}"]) == 0
    fast_sum.commit("Forget the version", "v1.1.0")
    assert main(["version", "--expect-tag=v1.1.0"]) == 2
    assert "the build backend gives the version 1.0.0" in capsys.readouterr().err


def test_every_job_of_a_run_finds_the_same_dev_version(doubler, tmp_path, monkeypatch, capsys):
    other = doubler.copy(tmp_path / "another job")
    for checkout in (doubler, other, other):
        monkeypatch.chdir(checkout.root)
        assert main(["version", "--set-dev"]) == 0
    (version,) = set(capsys.readouterr().out.split())
    assert re.fullmatch(rf"1\.0\.0\.dev\d{{14}}\+g{doubler.git('rev-parse', 'HEAD')[:10]}", version)
    assert str(Version(version)) == version
    assert doubler.plan.bazel.file_name(doubler.plan.targets[0]).startswith(
        f"doubler-{version}-py3"
    )


@pytest.mark.parametrize("before", [b"\xef\xbb\xbf", b"caf\xe9\r\n\r\n"])
def test_only_the_version_is_rewritten(tally, capsys, before):
    settings = tally.root / "release.yaml"
    regex = "VERSION\n  version_regex: ^v=(?P<value>.+)$"
    settings.write_text(settings.read_text().replace("VERSION", regex))
    (tally.root / "VERSION").write_bytes(before + b"v=2.0rc1\r\nend")
    assert main(["version", "--set-dev"]) == 0
    version = capsys.readouterr().out.strip()
    assert version.startswith("2.0rc1.dev")
    assert (tally.root / "VERSION").read_bytes() == before + f"v={version}\r\nend".encode()


def version(capsys):
    capsys.readouterr()
    assert main(["version"]) == 0
    return capsys.readouterr().out.strip()


def test_a_stated_version_comes_before_the_tag(fast_sum, capsys):
    fast_sum.edit("pyproject.toml", 'dynamic = ["version"]', 'version = "1.1"')
    assert version(capsys) == "1.1"
    assert main(["version", "--set-dev"]) == 0
    assert version(capsys).startswith("1.1.dev")


def test_a_dynamic_version_is_the_tags(fast_sum, capsys):
    fast_sum.append("release.yaml", "  tag: sum-{version}\n").commit("Later", "sum-2.0.0-rc.1")
    fast_sum.git("tag", "v3")
    fast_sum.git("tag", "sum-4.nightly")
    assert version(capsys) == "2.0.0-rc.1"
    fast_sum.edit("backend.py", "Version: 1.0.0", "Version: 2.0.0rc1")
    assert main(["version", "--expect-tag=sum-2.0.0-rc.1"]) == 0
    assert main(["version", "--set-dev"]) == 2
    assert "no file to write it in" in capsys.readouterr().err


def test_the_wheels_choose_among_a_commits_tags(fast_sum, capsys):
    fast_sum.git("tag", "v2.0.0")
    assert version(capsys) == "1.0.0"


def test_without_a_tag_the_wheels_give_a_manifest_but_no_release(fast_sum, capsys):
    fast_sum.git("tag", "--delete", TAG)
    assert (main(["manifest"]), main(["publish"])) == (0, 1)
    assert f"there is no tag {TAG}" in capsys.readouterr().err


def test_an_unknown_version_stops_only_what_needs_it(fast_sum, capsys):
    fast_sum.add_wheel("fast_sum-0.9-py3-none-any.whl").git("tag", "--delete", TAG)
    assert (main(["plan"]), main(["manifest"])) == (0, 1)
    assert "dist/ holds 0.9 and 1.0.0" in capsys.readouterr().err


def test_an_sdist_of_another_version_is_refused(fast_sum, capsys):
    fast_sum.append("release.yaml", "  sdists: [.]\n").edit("backend.py", "1.0.0", "0.0.0")
    assert main(["manifest"]) == 1
    assert "made fast_sum-0.0.0.tar.gz, but the version is 1.0.0" in capsys.readouterr().err
