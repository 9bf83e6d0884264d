"""A build tool that exits 0 is not taken at its word."""

import json
import time
from pathlib import Path

import pytest

from lce_build.build.drivers.bazel_labels import build_labels, reported_outputs
from lce_build.build.drivers.bazel_server import Bazel
from lce_build.build.drivers.bazel_support import postdate_installation
from lce_build.build.drivers.cmake_pinned import check_up_to_date
from lce_build.build.options import BuildOptions
from lce_build.system.errors import BuildError
from lce_build.system.files import sha256_of


def test_bazel_that_does_nothing_fails(tmp_path):
    facts = {
        "workspace": tmp_path,
        "output_base": tmp_path,
        "install_base": tmp_path / "none",
        "release": 7,
    }
    answer = "".join(f"{key}: {value}\n" for key, value in facts.items())
    idle = Bazel(tmp_path, ("/bin/sh", "-c", 'printf %s "$0"', answer), {})
    with pytest.raises(BuildError, match="exited 0, but reported 0 files for //:library"):
        build_labels(idle, ["//:library"], [], BuildOptions())


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("an older build")])
def test_bazel_output_must_be_the_one_it_reported(tmp_path, spoil):
    library = tmp_path / "library.so"
    library.write_text("fresh")
    files = [{"name": library.name, "digest": sha256_of(library)}]
    listing = {"id": {"namedSet": {"id": "0"}}, "namedSetOfFiles": {"files": files}}
    group = {"name": "default", "fileSets": [{"id": "0"}]}
    completion = {
        "id": {"targetCompleted": {"label": "//:library"}},
        "completed": {"success": True, "outputGroup": [group]},
    }
    events = [json.dumps(event).encode() for event in (listing, completion)]
    assert reported_outputs(events, ["//:library"], tmp_path) == {"//:library": library}
    spoil(library)
    with pytest.raises(BuildError, match="is missing or is not the file"):
        reported_outputs(events, ["//:library"], tmp_path)


def test_cmake_build_that_leaves_nothing_fails(tmp_path):
    with pytest.raises(BuildError, match=r"exited 0, but left no .*liblce\.so"):
        check_up_to_date(Path("ninja"), tmp_path, [tmp_path / "liblce.so"])


def test_aged_bazel_installation_is_postdated(tmp_path):
    base = tmp_path / "share/bazel/install/key"
    base.mkdir(parents=True)
    files = [base / "A-server.jar", base / "linux-sandbox"]
    for file in files:
        file.touch()
    postdate_installation(tmp_path)
    nine_years_on = time.time() + 9 * 366 * 24 * 3600
    assert all(file.stat().st_mtime > nine_years_on for file in files)
