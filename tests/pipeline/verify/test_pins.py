"""`verify.requirements`, with the real pip and an index on loopback."""

import codecs
import zipfile

import pytest
from packaging.metadata import Metadata
from packaging.requirements import Requirement

from lce_build.cli import main
from lce_build.config.pins import applicable, read_pins
from lce_build.config.release_file import read_plan
from lce_build.platforms.pythons import PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.system.files import sha256_of
from lce_build.verify.dependencies import Pip
from lce_build.verify.report import Rejected
from lce_build.verify.script_python import pins_of
from tests.pipeline.core.conftest import cache
from tests.pipeline.core.packages import publish_wheel
from tests.pipeline.core.support import ROOT, edit, rewrite

__all__ = ["cache"]

HASH = f"--hash=sha256:{'0' * 64}"


@pytest.fixture
def pin(mirror):
    """Publishes a wheel, and returns its line."""

    def pin(name, version="1.0", needs=(), marker=""):
        wheel = publish_wheel(mirror, name, {f"{name}.py": version}, version)
        member = f"{name}-{version}.dist-info/METADATA"
        requires = "".join(f"Requires-Dist: {need}\n" for need in needs)
        rewrite(wheel, {member: zipfile.Path(wheel, member).read_text() + requires})
        return f"{name}=={version} {marker} \\\n    --hash=sha256:{sha256_of(wheel)}\n"

    return pin


@pytest.fixture
def pins(project):
    edit(project / "release.yaml", "  threads:", "  requirements: pins.txt\n  threads:")
    return project / "pins.txt"


def install(project, requirement, target="linux-x86_64", provided=None):
    pip = Pip(PYTHONS["3.11"], PLATFORMS[target], (2, 28))
    pins = pins_of(read_plan(project / "release.yaml"))
    folder = pip.cached([Requirement(requirement)], pins, provided or {})
    return {path.stem: path.read_text() for path in folder.glob("*.py")}


@pytest.mark.slow
def test_only_the_pins_that_the_wheel_needs_are_installed(project, pin, pins, mirror):
    needs = ["inner", "optional; extra == 'more'", "unasked; extra == 'most'"]
    pins.write_text(pin("outer", needs=needs) + pin("inner") + pin("optional") + pin("unasked"))
    pin("outer", "2.0")
    expected = {"outer": "1.0", "inner": "1.0", "optional": "1.0"}
    assert install(project, "outer[more]") == expected
    mirror.requests.clear()
    assert install(project, "outer[more]") == expected
    assert mirror.requests == []

    pins.write_text(pin("outer", "2.0"))
    assert install(project, "outer[more]") == {"outer": "2.0"}


@pytest.mark.slow
def test_without_the_key_the_newest_is_installed(project, pin):
    pin("outer")
    pin("outer", "2.0")
    assert install(project, "outer") == {"outer": "2.0"}


@pytest.mark.slow
def test_a_foreign_python_gets_its_own_pins_and_keeps_what_it_has(project, pin, pins):
    needs = ["colour; sys_platform == 'win32'", "native>=1"]
    pins.write_text(
        pin("outer", "1.0", needs, "; sys_platform == 'win32'")
        + pin("outer", "2.0", needs, "; sys_platform != 'win32'")
        + pin("colour", marker="; sys_platform == 'win32'")
    )
    installed = install(project, "outer", "windows-x86_64", provided={"native": "1.5"})
    assert installed == {"outer": "1.0", "colour": "1.0"}


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ("outer>=2", r"the wheel needs outer>=2, but .*pins.txt pins outer 1.0. Pin it again"),
        ("other", r"the wheel needs other, but .* pins no other for this Python"),
        ("outer", r"outer needs inner, but .* pins no inner"),
    ],
)
@pytest.mark.slow
def test_pins_must_satisfy_every_requirement(project, pin, pins, requirement, message):
    pins.write_text(pin("outer", needs=["inner"]))
    with pytest.raises(Rejected, match=message):
        install(project, requirement)


@pytest.mark.slow
def test_other_bytes_than_were_pinned_are_refused(project, pin, pins):
    pins.write_text(pin("outer"))
    pin("outer", needs=["surprise"])
    with pytest.raises(Rejected, match="DO NOT MATCH THE HASHES"):
        install(project, "outer")


@pytest.mark.parametrize(
    "line",
    ["b==1", f"b>=1 {HASH}", f"b==1.* {HASH}", "-r other.txt", "b==1 --hash=md5:0", f"A==2 {HASH}"],
)
def test_a_line_that_pins_nothing_is_named_before_any_build(pins, capsys, line):
    pins.write_text(f"# Note\na==1 \\\n  {HASH}\n{line}\n")
    assert main(["plan"]) == 2
    assert "pins.txt:4: " in capsys.readouterr().err


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "pins.txt"
    path.write_bytes(codecs.BOM_UTF8 + f"A_b==1 \\\r\n  {HASH}\r\n  # via c\r\n".encode())
    assert [str(pin) for pin in read_pins(path).by_name.values()] == [f"a-b==1 {HASH}"]


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14"])
@pytest.mark.parametrize("system", ["linux", "win32", "darwin"])
def test_the_engines_dependencies_are_pinned_for_every_python(python, system):
    plan = read_plan(ROOT / "release.yaml")
    markers = {"python_version": python, "python_full_version": f"{python}.1"}
    pins = read_pins(ROOT / plan.verify.requirements, {**markers, "sys_platform": system})
    needs = Metadata.from_email(plan.bazel.distribution.metadata).requires_dist
    for requirement in applicable(needs, markers):
        assert pins.by_name[requirement.name].version in requirement.specifier
