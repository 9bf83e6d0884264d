"""Faults that are found without running anything."""

import struct

import pytest

from lce_build.verify.report import Method
from tests.pipeline.core.support import edit

LC_CODE_SIGNATURE, LC_UNUSED = (struct.pack("<II", kind, 16) for kind in (0x1D, 0x29))


@pytest.mark.parametrize("kind", ["wheel", "program"])
@pytest.mark.parametrize(
    ("target", "triple", "actual"),
    [
        ("linux-aarch64", "x86_64-linux-gnu", "linux-x86_64"),
        ("linux-armv7", "arm-linux-gnueabi", "linux-armv7 with the soft-float ABI"),
        ("windows-x86_64", "aarch64-windows-gnu", "windows-arm64"),
        ("linux-x86_64", "x86_64-windows-gnu", "windows-x86_64"),
    ],
)
def test_wrong_architecture(stand_ins, kind, target, triple, actual):
    detail = stand_ins.failures(getattr(stand_ins, kind)(target, triple=triple))["architecture"]
    assert f"promises {target}, but" in detail
    assert detail.endswith(f"is built for {actual}")


@pytest.mark.parametrize("target", ["linux-armv7", "windows-x86_64", "macos-arm64"])
def test_truncated_library(stand_ins, target):
    wheel = stand_ins.wheel(target, patch=lambda library: library[:-20])
    assert "doubler.dll is truncated or damaged" in stand_ins.failures(wheel)["architecture"]


def test_program_that_is_not_one(stand_ins):
    page = stand_ins.root / "linux-x86_64.exe"
    page.write_text("<h1>Not Found</h1>")
    assert "it holds none" in stand_ins.failures(page)["architecture"]


@pytest.mark.parametrize(
    ("kind", "target", "triple", "check"),
    [
        ("program", "linux-x86_64", "x86_64-linux-gnu", "static"),
        ("program", "windows-x86_64", "x86_64-windows-gnu", "libraries"),
        ("wheel", "windows-x86_64", "x86_64-windows-gnu", "libraries"),
        ("wheel", "macos-arm64", "aarch64-macos.13.0", "libraries"),
    ],
)
def test_library_that_users_would_lack(stand_ins, kind, target, triple, check):
    name = {"linux": "libhelper.so", "windows": "helper.dll", "macos": "libhelper.dylib"}
    name = name[target.partition("-")[0]]
    helper = stand_ins.compile(name, triple, "-shared", "-DEXTRA_EXPORT")
    linked = helper.with_name("stand_in.lib") if "windows" in target else helper
    file = getattr(stand_ins, kind)(target, linked, fault="int leaked(void); leaked()")
    assert name in stand_ins.failures(file)[check]


@pytest.mark.parametrize("target", ["windows-x86_64", "macos-x86_64"])
@pytest.mark.parametrize(
    ("flag", "message"),
    [("-DEXTRA_EXPORT", "also exports leaked"), ("-Dtwice=thrice", "lacks twice")],
)
@pytest.mark.slow
def test_wrong_exports(stand_ins, target, flag, message):
    assert message in stand_ins.failures(stand_ins.wheel(target, flag))["exports"]


@pytest.mark.slow
def test_exports_that_nothing_lists_do_not_pass(stand_ins):
    edit(stand_ins.root / "check.py", '["exports"]', '["imports"]')
    checks = stand_ins.verify(stand_ins.wheel("macos-arm64")).checks
    assert [check.name for check in checks if check.passed is None] == ["exports", "machine"]


@pytest.mark.parametrize("target", ["macos-arm64", "macos-x86_64"])
@pytest.mark.slow
def test_macos_wheel_is_only_inspected(stand_ins, target):
    report = stand_ins.verify(stand_ins.wheel(target))
    assert report.passed, report.as_text()
    assert (report.target, report.method, report.answers) == (target, Method.INSPECTED, ())
    assert "NOT RUN  machine" in report.as_text()


def test_macos_newer_than_the_tag(stand_ins):
    wheel = stand_ins.wheel("macos-arm64", triple="aarch64-macos.13.3")
    detail = stand_ins.failures(wheel)["minimum OS"]
    assert detail == "the tag promises macOS 13.0, but doubler/doubler.dll needs 13.3"


def replacing(old, new):
    def patch(library):
        assert old in library
        return library.replace(old, new, 1)

    return patch


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (replacing(b"__text", b"__test"), "page 0 does not match its hash"),
        (replacing(b"\xfa\xde\x0c\xc0", bytes(4)), "not where the header says"),
        (replacing(b"\xfa\xde\x0c\x02", bytes(4)), "holds no hashes"),
        (replacing(LC_CODE_SIGNATURE, LC_UNUSED), "is not signed"),
    ],
)
def test_broken_signature(stand_ins, patch, message):
    assert message in stand_ins.failures(stand_ins.wheel("macos-arm64", patch=patch))["signature"]
