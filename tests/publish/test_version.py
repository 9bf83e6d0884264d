import re

import pytest
from packaging.version import Version

from lce_build.cli import main

from .projects import TAG


def test_a_wrong_tag_is_refused_before_any_build(doubler, capsys):
    assert main(["version", f"--expect-tag={TAG}"]) == 0
    assert main(["version", "--expect-tag=v1.0.1"]) == 2
    assert "gives the version 1.0.0, whose tag is v1.0.0" in capsys.readouterr().err


def test_every_job_of_a_run_finds_the_same_dev_version(doubler, tmp_path, monkeypatch, capsys):
    other = doubler.copy(tmp_path / "another job")
    for checkout in (doubler, other, other):
        monkeypatch.chdir(checkout.root)
        assert main(["version", "--set-dev"]) == 0
    (version,) = set(capsys.readouterr().out.split())
    assert re.fullmatch(rf"1\.0\.0\.dev\d{{14}}\+g{doubler.git('rev-parse', 'HEAD')[:10]}", version)
    assert str(Version(version)) == version
    assert doubler.plan.artifacts(doubler.plan.targets[0])[0].startswith(f"doubler-{version}-py3")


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
