"""The adoption guide's commands, by an installed lce-build, outside the checkout."""

import os
import re
import shlex
import shutil
import sysconfig

import pytest

from lce_build.system.environments import create_empty
from tests.engine.builds.support import ROOT, run


@pytest.mark.slow
def test_a_package_goes_from_its_sources_to_a_release(example, require, tmp_path):
    require(shutil.which("git"), "git")
    package, python = example("setuptools"), create_empty(tmp_path / "environment")
    site = next(python.parents[1].glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    source = shutil.copytree(ROOT / "build_tools", tmp_path / "build_tools")
    run(python, "-m", "pip", "install", "--no-deps", source)
    shutil.rmtree(source)

    guide = (ROOT / "docs/adopting.md").read_text(encoding="utf-8")
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    for line in re.search(r"```sh\n(.*?)```", guide, re.DOTALL)[1].splitlines():
        result = run(*shlex.split(line), cwd=package.root, PATH=path)

    wheel = "adder-1.0-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
    assert package.wheels() == [wheel]
    assert f"pip chose {wheel} from the index" in result.stdout
    released = package.root / "build/rehearsal/release"
    names = {wheel, "adder-1.0.tar.gz", "manifest.json", "SHA256SUMS"}
    assert {file.name for file in released.iterdir()} == names
    assert (released / wheel).read_bytes() == (package.dist / wheel).read_bytes()
