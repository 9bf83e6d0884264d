"""The adoption guide works as it is written."""

import io
import os
import re
import shlex
import subprocess
import sys
import tarfile

import pytest

from . import projects
from .projects import ARCHIVE, ROOT, TAG

GUIDE = (ROOT / "docs/adopting.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)


def test_the_guide_shows_the_examples_release_file():
    assert blocks("yaml")[0] == (ROOT / "examples/tally/release.yaml").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("host_compiler", "originals")
def test_the_guides_commands_release_the_example(tools_path, github, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("GITHUB_REPOSITORY")
    checkout = projects.tally(tmp_path / "tally")
    checkout.git("tag", "--delete", TAG)
    github.model.tags[TAG] = checkout.git("rev-parse", "HEAD")
    for line in "".join(blocks("sh")[1:]).splitlines():
        program, *arguments = shlex.split(line)
        if program == "git":
            checkout.git(*arguments)
        else:
            subprocess.run(
                [sys.executable, "-m", program.replace("-", "_"), *arguments],
                cwd=checkout.root,
                check=True,
            )

    (release,) = github.first_seen.values()
    assert set(release.files()) == {ARCHIVE, "manifest.json", "SHA256SUMS"}
    program = tmp_path / "downloaded"
    with tarfile.open(fileobj=io.BytesIO(release.files()[ARCHIVE])) as archive:
        program.write_bytes(archive.extractfile("tally").read())
    program.chmod(0o755)
    assert subprocess.check_output([program], input=b"one\ntwo\n") == b"2\n"
    assert subprocess.check_output([program, "--version"]) == b"tally 1.0.0\n"
