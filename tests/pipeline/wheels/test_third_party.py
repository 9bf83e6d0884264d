"""The licences and the SBOM in a wheel that a project's backend builds."""

import json
import re
import zipfile
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from lce_build.platforms.table import PLATFORMS
from lce_build.toolchains.zig_notices import zig_components
from lce_build.wheels.sbom import sbom_of
from tests.pipeline.core.support import edit

pytestmark = [pytest.mark.slow, pytest.mark.extended]

INFO = "adder-1.0.dist-info"
BEFORE_ALL = """\
mkdir -p $LCE_BUILD_PREFIX/lib $LCE_BUILD_PREFIX/share/licenses/known
echo Ours > $LCE_BUILD_PREFIX/share/licenses/known/COPYING
for name in known unknown unused; do
  echo "int $name(void) { return 1; }" > $name.c
  $CC -fPIC -c $name.c && $AR rc $LCE_BUILD_PREFIX/lib/lib$name.a $name.o
done
"""


def link(package, libraries, *functions):
    edit(package.root / "setup.py", "py_limited_api=True", f"py_limited_api=True, {libraries}")
    for name in functions:
        package.append(
            "adder.c", f"int {name}(void);\nint use_{name}(void) {{ return {name}(); }}\n"
        )


def notices_of(package):
    """Returns the one wheel's components by name, and its licences' texts by path."""
    (name,) = package.wheels()
    with zipfile.ZipFile(package.dist / name) as wheel:
        text = wheel.read(f"{INFO}/sboms/lce-build.cdx.json").decode()
        paths = [path for path in wheel.namelist() if path.startswith(f"{INFO}/licenses/")]
        texts = {path.split("/", 2)[2]: wheel.read(path).decode() for path in paths}
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    components = json.loads(text)["components"]
    assert all(PackageURL.from_string(each["purl"]) for each in components)
    return {each["name"]: each for each in components}, texts


def test_a_native_wheel_names_what_came_from_each_source(example, require):
    require(Path("/usr/lib/x86_64-linux-gnu/libffi.so").exists(), "libffi-dev")
    package = example("setuptools")
    libraries = 'libraries=["known", "unknown", "ffi", "yaml", "gomp"]'
    link(package, libraries, "known", "unknown", "ffi_call", "yaml_get_version", "omp_get_wtime")
    package.append("before.sh", BEFORE_ALL)
    repair = "auditwheel repair --strip -w {dest_dir} {wheel}"
    package.append("pyproject.toml", f"repair-wheel-command = '{repair}'\n")
    package.append(
        "release.yaml",
        "version: 2\nwheels: {before_all: sh before.sh, libraries: [yaml], glibc: 2.34}\n",
    )
    (result,) = package.build().values()
    components, texts = notices_of(package)
    sources = {name: each["purl"].split("/")[0] for name, each in components.items()}
    assert sources.pop("libgomp")  # yaml may bring its own.
    assert sources == {
        **dict.fromkeys(["glibc", "libgcc", "libknown", "libunknown"], "pkg:generic"),
        "libffi8": "pkg:deb",
        "yaml": "pkg:conda",
    }
    assert "Anthony Green" in texts["bundled/libffi8/copyright"]
    assert any("Kirill Simonov" in texts[path] for path in texts if "/yaml/" in path)
    assert "RUNTIME LIBRARY EXCEPTION" in texts["toolchain/gcc.txt"]
    assert texts["bundled/libknown/COPYING"] == "Ours\n"
    assert [note.split()[2] for note in result["notes"] if "licence" in note] == ["libunknown"]


def test_a_windows_wheel_names_its_runtime_and_its_dll(example):
    package = example("setuptools", "windows-x86_64")
    link(package, 'libraries=["yaml"]', "yaml_get_version")
    repair = "delvewheel repair --no-mangle-all -w {dest_dir} {wheel}"
    package.append("pyproject.toml", f"repair-wheel-command = '{repair}'\n")
    package.append("release.yaml", "version: 2\nwheels: {libraries: [yaml], builder: backend}\n")
    package.build("--target=windows-x86_64")
    components, texts = notices_of(package)
    assert components.keys() == {"Zig runtime", "MinGW-w64", "yaml"}
    assert components["yaml"]["licenses"] == [{"expression": "MIT"}]
    assert "Zope Public License" in texts["toolchain/mingw-w64.txt"]
    assert any(path.startswith("bundled/yaml/") for path in texts)


@pytest.mark.parametrize("target", ["musllinux-x86_64", "windows-x86_64"])
def test_the_version_of_each_of_zigs_runtimes_is_found(target, tmp_path):
    components = zig_components("1.0", PLATFORMS[target], has_cxx=True)
    document = json.loads(sbom_of("a.whl", b"Name: a\nVersion: 1\n", components, tmp_path))
    versions = [each["version"] for each in document["components"]]
    assert len(versions) == 5 and all(re.fullmatch(r"\d+(\.\d+)+", each) for each in versions)
