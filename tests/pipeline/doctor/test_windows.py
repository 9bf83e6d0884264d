from pathlib import PureWindowsPath

import pytest

from lce_build.build.preflight.path_length import judge_path_length
from lce_build.doctor.windows import CompilerFacts, judge_compiler, parse_vswhere
from lce_build.doctor.windows_facts import gather_compiler_facts

STUDIO = r"C:\Program Files\Microsoft Visual Studio\2022\Community"
CL = STUDIO + r"\VC\Tools\MSVC\14.40\bin\{}\x64\cl.exe"
GCC = r"C:\msys64\bin\g++.exe"


@pytest.mark.parametrize(
    ("facts", "status", "words"),
    [
        (CompilerFacts(None), "failed", "Build Tools"),
        (CompilerFacts(None, (STUDIO,)), "failed", "has no C++ tools"),
        (CompilerFacts(None, (STUDIO,), (STUDIO,)), "failed", "vcvars64.bat"),
        (CompilerFacts(CL.format("Hostx64")), "failed", "INCLUDE"),
        (CompilerFacts(CL.format("HostX86"), has_include_variable=True), "warning", "32-bit"),
        (CompilerFacts(CL.format("Hostx64"), has_include_variable=True), "ok", "cl.exe"),
        (CompilerFacts(GCC, gcc_machine="x86_64-w64-mingw32"), "ok", "x86_64-w64-mingw32"),
        (CompilerFacts(GCC, gcc_machine="i686-w64-mingw32"), "warning", "32-bit"),
        (CompilerFacts(GCC, gcc_machine="x86_64-pc-cygwin"), "warning", "POSIX layer"),
        (CompilerFacts(GCC), "warning", "names no target"),
    ],
)
def test_the_compiler(facts, status, words):
    result = judge_compiler(facts)
    assert result.status == status
    assert words in result.detail + result.fix


@pytest.mark.parametrize(
    ("length", "enabled", "status"),
    [
        (98, False, "ok"),
        (99, False, "warning"),
        (178, False, "warning"),
        (179, False, "failed"),
        (300, True, "warning"),
    ],
)
def test_path_length(length, enabled, status):
    result = judge_path_length(PureWindowsPath("C:\\".ljust(length, "x")), enabled)
    assert result.status == status
    assert ("LongPathsEnabled" in result.fix) == (status != "ok" and not enabled)


@pytest.mark.parametrize("output", ["", "Error 0x57", "{}", "[{}]", "[1]"])
def test_vswhere_may_print_anything(output):
    assert parse_vswhere(output) == ()


def test_gathering_looks_past_a_launcher(bare_path, script, monkeypatch):
    script(
        "vswhere",
        """case "$*" in *-requires*) echo [];; *) echo '[{"installationPath": "VS"}]'
           esac""",
    )
    script("ccache", "exit 1")
    compiler = script("g++", "echo i686-w64-mingw32")
    monkeypatch.setenv("CXX", "ccache g++")
    monkeypatch.delenv("INCLUDE", raising=False)
    expected = CompilerFacts(str(compiler), ("VS",), (), False, "i686-w64-mingw32")
    assert gather_compiler_facts() == expected
