"""The commands of docs/releasing.md, by an installed lce-build, outside the checkout."""

import os
import re
import shlex
import shutil
import sysconfig

import pytest

from lce_build.system.environments import create_empty
from tests.engine.builds.support import ROOT, run

GUIDE = (ROOT / "docs/releasing.md").read_text(encoding="utf-8")
LISTINGS = {"manifest.json", "SHA256SUMS"}


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)[1]


def test_the_guide_shows_the_examples_release_file():
    assert first_block("yaml") == (ROOT / "examples/tally/release.yaml").read_text()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A PATH on which lce-build comes from a wheel."""
    folder = tmp_path_factory.mktemp("installed")
    python = create_empty(folder / "environment")
    site = next(python.parents[1].glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    source = shutil.copytree(ROOT / "build_tools", folder / "build_tools")
    run(python, "-m", "pip", "install", "--no-deps", source)
    shutil.rmtree(source)
    return f"{python.parent}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.xdist_group("guide")
@pytest.mark.parametrize(
    ("name", "built", "more"),
    [
        (
            "setuptools",
            {"adder-1.0-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"},
            {"adder-1.0.tar.gz"},
        ),
        ("../tally", {"tally-1.0.0-linux-x86_64"}, {"tally.oci.tar", "LICENSES.txt"}),
    ],
    ids=["package", "program"],
)
def test_a_project_goes_from_its_sources_to_a_release(example, installed, name, built, more):
    project = example(name)
    for line in first_block("sh").splitlines():
        result = run(*shlex.split(line, comments=True), cwd=project.root, PATH=installed)

    released = project.root / "build/rehearsal/release"
    assert {file.name for file in released.iterdir()} == built | more | LISTINGS
    for file in built:
        assert (released / file).read_bytes() == (project.dist / file).read_bytes()
        assert not file.endswith(".whl") or f"pip chose {file} from the index" in result.stdout
