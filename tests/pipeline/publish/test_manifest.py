import hashlib
import json
import os
import re
import tarfile

import pytest

from lce_build import __version__
from lce_build.cli import main
from lce_build.config.release_file import read_plan
from lce_build.config.tool_lock import read_lock
from lce_build.publish.gate import pass_gate
from lce_build.publish.package_index import packages_of

from .projects import OTHER_WHEEL, ROOT, WHEEL


def test_the_manifest_describes_every_file(doubler, capsys):
    doubler.record(OTHER_WHEEL, "windows-x86_64", host="windows-x86_64")
    (doubler.root / "toolchains").mkdir()
    (doubler.root / "toolchains/lock.json").write_bytes(
        (ROOT / "toolchains/lock.json").read_bytes()
    )
    assert main(["manifest"]) == 0
    files = doubler.files()
    manifest = json.loads(files["manifest.json"])
    commit = doubler.git("rev-parse", "HEAD")
    assert (manifest["version"], manifest["project_version"]) == (1, "1.0.0")
    assert manifest["revision"] == {"commit": commit, "modified": True}
    assert manifest["tools"]["lce-build"] == __version__
    assert re.fullmatch(r"ziglang [\d.]+", manifest["tools"]["zig"])
    assert manifest["files"][1] == {
        "builder": None,
        "name": OTHER_WHEEL,
        "kind": "wheel",
        "sha256": hashlib.sha256(files[OTHER_WHEEL]).hexdigest(),
        "size": len(files[OTHER_WHEEL]),
        "target": "windows-x86_64",
        "verification": [
            {"method": "emulated", "host": "linux-x86_64"},
            {"method": "native", "host": "windows-x86_64"},
        ],
        "built_from": {"commit": commit, "modified": False},
    }
    assert set(files.pop("SHA256SUMS").decode().splitlines()) == {
        f"{hashlib.sha256(content).hexdigest()}  {name}" for name, content in files.items()
    }
    assert b"Keep this notice." in files["LICENSES.txt"]

    assert main(["summary"]) == 0
    assert r"| emulated on linux-x86\_64, native on windows-x86\_64 |" in capsys.readouterr().out


def test_an_incomplete_folder_is_left_without_a_manifest(doubler, capsys):
    (doubler.dist / WHEEL).unlink()
    assert main(["manifest"]) == 1
    assert f"{WHEEL} is missing" in capsys.readouterr().err
    assert not {"manifest.json", "SHA256SUMS"} & doubler.files().keys()


def test_two_files_cannot_share_a_name(doubler, capsys):
    doubler.append("release.yaml", "publish: {assets: [Manifest.JSON]}")
    assert main(["manifest"]) == 2
    assert "two files named manifest.json" in capsys.readouterr().err


@pytest.mark.slow
def test_sdists_do_not_depend_on_dates_or_the_umask(doubler, rebuild):
    first = rebuild(doubler.append("release.yaml", "publish: {sdists: [.]}")).files()
    os.utime(doubler.root / "pyproject.toml", (10**9, 10**9))
    (doubler.root / "pyproject.toml").chmod(0o600)
    assert main(["manifest"]) == 0
    assert doubler.files() == first
    with tarfile.open(doubler.dist / "doubler-1.0.0.tar.gz") as sdist:
        packed = sdist.extractfile("doubler-1.0.0/pyproject.toml").read()
    assert packed == (doubler.root / "pyproject.toml").read_bytes()
    packages = [file.name for file in packages_of(pass_gate(doubler.plan))]
    assert packages == [WHEEL, OTHER_WHEEL, "doubler-1.0.0.tar.gz"]


def test_the_engines_wheels_are_to_carry_the_licence_of_all_that_is_linked():
    """The gate holds each wheel to this list."""
    headers = {package.name for package in read_lock(ROOT).tool("headers").packages_for("any")}
    linked = {name.replace("libhwy", "highway") for name in headers - {"doctest"}}
    linked |= {"zig", "libcxx", "libcxxabi", "libunwind", "musl", "mingw-w64"}
    carried = read_plan(ROOT / "release.yaml").bazel.distribution.license_files
    assert {"LICENSE", *(f"licenses/{name}.txt" for name in linked)} <= set(carried)
