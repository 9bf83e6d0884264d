"""The SBOM in a wheel, and `wheel.components`."""

import io
import json
import re
import subprocess
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from lce_build.cli import main
from lce_build.config.release_file import read_plan
from lce_build.config.tool_lock import read_lock
from lce_build.system.errors import UsageError
from lce_build.verify.archive import check_record
from lce_build.wheels.packing import pack_wheel
from lce_build.wheels.sbom import make_sbom

from .support import ROOT, edit

COMPONENTS = """\
  components:
    - name: Vendored
      license: mit
      purl: pkg:generic/vendored@{version}
      version: {file: vendored.h, regex: 'V (\\d)(\\d\\d)$'}
      targets: [linux-*]
    - name: Locked
      license: Apache-2.0
      purl: pkg:generic/locked
      version: {tool: headers, package: libhwy}
verify:"""
EVERYWHERE = {"FlatBuffers", "Highway", "libc++", "libc++abi", "Zig runtime"}
LINKED = {
    "linux": {*EVERYWHERE, "libunwind", "glibc"},
    "musllinux": {*EVERYWHERE, "libunwind", "musl"},
    "windows": {*EVERYWHERE, "libunwind", "MinGW-w64"},
    "macos": EVERYWHERE,
}


@pytest.fixture(scope="module")
def engine_sboms():
    """Its scope gives it the user's cache of tools, and not a test's empty one."""
    plan = read_plan(ROOT / "release.yaml")
    return {target.name: make_sbom(ROOT, plan.bazel, target).decode() for target in plan.targets}


@pytest.fixture(scope="module")
def clang_version(build_tools):
    return subprocess.check_output([build_tools.zig, "cc", "-dumpversion"], text=True)


@pytest.fixture
def described(project):
    (project / "vendored.h").write_bytes(b"#define V 307\r\n")
    edit(project / "release.yaml", "verify:", COMPONENTS)
    return project


def pack(project):
    plan = read_plan(project / "release.yaml")
    built = {"//:library": project / "LICENSE", "//:program": project / "doubler-tool"}
    return pack_wheel(project, plan.bazel, plan.targets[0], built)


def test_each_of_the_engines_sboms_is_valid_and_names_its_own_libraries(engine_sboms):
    validator = JsonStrictValidator(SchemaVersion.V1_6)
    for target, text in engine_sboms.items():
        assert validator.validate_str(text) is None
        assert validator.validate_str(text.replace('"library"', '"libary"')) is not None
        sbom = json.loads(text)
        wheel, components = sbom["metadata"]["component"], sbom["components"]
        assert {it["name"] for it in components} == LINKED[target.partition("-")[0]]
        references = [it["bom-ref"] for it in components]
        assert sbom["dependencies"] == [{"ref": wheel["bom-ref"], "dependsOn": references}]
        for each in (wheel, *components):
            assert PackageURL.from_string(each["purl"]).to_string() == each["purl"]
    assert len({json.loads(it)["serialNumber"] for it in engine_sboms.values()}) == 8


def test_the_engines_versions_are_those_of_its_tools(engine_sboms, clang_version):
    components = json.loads(engine_sboms["windows-x86_64"])["components"]
    versions = {it["name"]: it["version"] for it in components}
    lock = read_lock(ROOT)
    assert f"libhwy=={versions['Highway']}" in lock.tool("headers").requires
    assert f"ziglang=={versions['Zig runtime']}" in lock.tool("zig").requires
    assert versions["libc++"].split(".")[0] == clang_version.split(".")[0]


def test_any_project_gets_a_recorded_and_reproducible_sbom(described):
    wheel = described / "doubler-1.2-py3-none-manylinux_2_17_x86_64.whl"
    wheel.write_bytes(pack(described))
    assert pack(described) == wheel.read_bytes()
    check_record(wheel)
    text = zipfile.Path(wheel, "doubler-1.2.dist-info/sboms/doubler.cdx.json").read_text()
    assert "timestamp" not in text
    assert json.loads(text)["components"][0] == {
        "type": "library",
        "bom-ref": "Vendored",
        "name": "Vendored",
        "version": "3.7",
        "licenses": [{"expression": "MIT"}],
        "purl": "pkg:generic/vendored@3.7",
    }


def test_a_project_that_lists_nothing_claims_nothing(project):
    assert not [it for it in zipfile.ZipFile(io.BytesIO(pack(project))).namelist() if "sbom" in it]


def test_a_version_that_has_moved_stops_the_wheel(described):
    (described / "vendored.h").write_text("#define VERSION 4\n")
    with pytest.raises(UsageError, match=r"version of Vendored from .*nothing in it matches"):
        pack(described)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("license: mit", "license: free", "expected an SPDX expression"),
        ("pkg:generic/locked", "locked", "expected a package URL"),
        ("[linux-*]", "[linux-x86]", "Did you mean 'linux-x86_64'?"),
        ("package: libhwy", "package: hwy", "Did you mean 'libhwy'?"),
        ("tool: headers", "tool: header", "Did you mean 'headers'?"),
        ("name: Locked", "name: Vendored", "listed twice"),
        (r"(\d)(\d\d)", r"\d+", "it has no group"),
        (r"(\d)(\d\d)", "(", "not a regular expression"),
        ("version: {file", "# {file", "no `version` to put in it"),
    ],
)
def test_mistakes_are_reported_with_their_line(described, capsys, old, new, message):
    edit(described / "release.yaml", old, new)
    assert main(["plan"]) == 2
    error = capsys.readouterr().err
    assert re.search(r"release.yaml:\d+: wheels.bazel.components", error)
    assert message in error
