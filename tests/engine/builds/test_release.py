"""`nox -s release`."""

import json
import os
import re
import shutil
import tarfile
from collections import Counter

import pytest

from lce_build.system.files import sha256_of

from .support import copy_project, miniature_project, nox, offline

pytestmark = [pytest.mark.slow, pytest.mark.extended, pytest.mark.xdist_group("engine-bazel")]


def test_target_that_does_not_compile_leaves_the_other_released(awkward_project, delivered):
    wheel, source = delivered
    stale = wheel.rename(wheel.with_name(wheel.name.replace("x86_64", "aarch64")))
    source.write_text(f"#ifdef __aarch64__\n#error not on Arm\n#endif\n{source.read_text()}")
    options = ["--only=wheels", "--target=linux-aarch64", "--target=Linux-X86_64"]
    result = offline(awkward_project, "release", *options, expect=1)
    assert "error: not on Arm" in result.stdout
    assert re.search(rf"^{wheel.name} +{wheel.stat().st_size:,}  native$", result.stdout, re.M)
    assert re.search(rf"^{stale.name} +FAILED: Bazel exited", result.stdout, re.M)
    assert set(wheel.parent.iterdir()) == {wheel, wheel.parent / "records"}


KNOWN_ANSWERS = """
import json, subprocess, sys
words = sys.argv[1:]
if words[0] == "--program":
    right, words = subprocess.call(json.loads(words[1])) == 0, words[2:]
elif words[0] == "run":
    from larq_compute_engine import library
    right = library.lce_version() == b"right"
if words[0] == "list":
    print(json.dumps({"version": 1, "kernel_paths": ["portable"]}))
for threads in words[2:]:
    print(json.dumps({"model": "word", "kernel_path": "portable", "threads": int(threads),
                      "error": 0 if right else 1, "passed": right}))
"""
EXAMPLE = "#include <lce.h>\nint main(void) { return lce_version()[0] != 'r'; }\n"


def test_whole_release(bazel_host, require, tmp_path):
    """The real release.yaml and build files. With LCE_TEST_RELEASE=1, the real engine too."""
    for program in ("qemu-aarch64", "qemu-arm", "wine"):
        require(shutil.which(program), program)
    if os.environ.get("LCE_TEST_RELEASE"):
        project = copy_project(tmp_path / "project")
    else:
        project = miniature_project(tmp_path / "project")
        (project / "tests/known_answers.py").write_text(KNOWN_ANSWERS)
        (project / "examples/c/run_model.c").write_text(EXAMPLE)
        header = project / "larq_compute_engine/native/include/lce.h"
        header.write_text(
            re.sub(r"(?m)^LCE_API (?![^;]*lce_version)[^;]*;", "", header.read_text())
        )
    nox(project, "release")

    dist = project / "dist"
    files = json.loads((dist / "manifest.json").read_text())["files"]
    kinds = {"wheel": 8, "program": 4, "library": 8, "image": 1, "sdist": 2, "licenses": 1}
    assert Counter(file["kind"] for file in files) == kinds
    for file in files:
        assert (
            f"{sha256_of(dist / file['name'])}  {file['name']}\n"
            in (dist / "SHA256SUMS").read_text()
        )
    methods = {
        (file["kind"], file["target"]): check["method"]
        for file in files
        for check in file["verification"]
    }
    for kind in ("wheel", "program", "library"):
        assert methods[kind, "linux-x86_64"] == "native"
        for target in ("linux-aarch64", "linux-armv7", "windows-x86_64"):
            assert methods[kind, target] == "emulated"
    for target in ("macos-arm64", "macos-x86_64"):
        assert methods["wheel", target] == "inspected"
    assert methods["wheel", "musllinux-x86_64"] == "native"
    assert methods["wheel", "musllinux-aarch64"] == "emulated"
    assert methods["image", "linux"] == "emulated"
    (archive,) = dist.glob("lce-*-linux-armv7.tar.gz")
    with tarfile.open(archive) as tar:
        names = {name.partition("/")[2] for name in tar.getnames()}
    assert {"include/lce.h", "lib/liblce.a", "lib/liblce.so.0", "lib/pkgconfig/lce.pc"} < names
