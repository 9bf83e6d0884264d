"""What cannot be built gets its reason, and never a wheel."""

import pytest

RUNS_A_PROBE = """\
import os, subprocess
subprocess.run([os.environ["CC"], "-shared", "-xc", "-", "-o", "probe"], input=b"int a;")
try:
    subprocess.run(["./probe"])
except OSError:
    pass
"""
OUTSIDE_ABI3 = "({ int PyCode_Addr2Line(void); PyCode_Addr2Line(); })"
ONE_FAULT_FOR_EACH_SYSTEM = """\
import sys
from setuptools import Extension, setup
options = {
    "win32": {"extra_compile_args": ["/O2", "/clr"]},
    "darwin": {"extra_link_args": ["-framework", "Security"]},
}
setup(ext_modules=[Extension("adder", ["adder.c"], **options.get(sys.platform, {}))])
"""
FOR_THE_VENDORS_HEADERS = """
#ifdef _WIN32
#include <windows.h>
#include <winternl.h>
enum { WrLpcReply };
#else
#include <netinet/tcp_fsm.h>
#endif
"""


@pytest.mark.slow
@pytest.mark.extended
def test_one_failure_hides_no_other_wheel(example):
    package = example("setuptools")
    (package.root / "setup.py").write_text(ONE_FAULT_FOR_EACH_SYSTEM)
    results = package.build("--target=windows-x86_64,macos-arm64,musllinux-x86_64", expect=1)
    assert "it needs MSVC" in results["cp311-win_amd64"]["failure"]
    assert "Apple's Security framework" in results["cp311-macosx_arm64"]["failure"]
    assert package.wheels() == ["adder-1.0-cp311-cp311-musllinux_1_2_x86_64.whl"]


@pytest.mark.slow
@pytest.mark.extended
def test_code_that_needs_the_vendors_own_headers(example):
    package = example("setuptools")
    package.append("adder.c", FOR_THE_VENDORS_HEADERS)
    results = package.build("--target=windows-x86_64,macos-arm64", expect=1)
    assert "it needs MSVC, as its code conflicts" in results["cp311-win_amd64"]["failure"]
    assert "netinet/tcp_fsm.h from Apple's SDK" in results["cp311-macosx_arm64"]["failure"]


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("pyproject.toml", '["setuptools"]', '["setuptools-rust"]', "it needs Rust"),
        ("setup.py", "# The module", f"{RUNS_A_PROBE}#", "run what it has just compiled"),
        ("setup.py", '.c"],', '.c"], optional=True, libraries=["x"],', "fell back to pure Python"),
        ("adder.c", "Long(a + b)", f"Long({OUTSIDE_ABI3})", "PyCode_Addr2Line, outside the stable"),
        (
            "adder.c",
            "Long(a + b)",
            "Long(a + b + ({ int absent(void); absent(); }))",
            "needs absent",
        ),
        ("adder.c", "<Python.h>", "<Python.h>\n#include <zlib.h>", "it needs zlib.h"),
        ("adder.c", "Long(a + b)", "Long(absent())", "-Wno-error=implicit-function-declaration"),
    ],
    ids=["rust", "probe", "fallback", "abi3", "symbol", "host header", "undeclared"],
)
def test_reasons(example, file, old, new, reason):
    package = example("setuptools")
    text = (package.root / file).read_text()
    assert old in text
    (package.root / file).write_text(text.replace(old, new))
    (result,) = package.build("--target=musllinux-aarch64", expect=1).values()
    assert reason in result["failure"] and not package.wheels()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target=linux-arm64"], "there is no target 'linux-arm64'"),
        (["--python=2.7"], "there is no Python '2.7'"),
        (["--glibc=2.18"], "no manylinux tag"),
        (["--python=3.14t"], "leave none of cp314t-manylinux_x86_64"),
        (["absent"], "Name a project's folder, or an sdist"),
        (["adder.c"], "is no sdist"),
        (["--output=adder.c"], "is a file"),
    ],
)
def test_bad_usage(example, arguments, message):
    assert message in example("setuptools").lce_build("wheel", *arguments, expect=2).stderr


@pytest.mark.slow
def test_a_failure_withdraws_only_our_own_wheel_of_this_version(example):
    package = example("setuptools")
    package.build("--target=musllinux-x86_64")
    (ours,) = package.dist.glob("*.whl")
    others = [ours.name.replace("-1.0-", "-0.9-"), ours.name.replace("1_2", "1_1")]
    for name in others:
        (package.dist / name).write_bytes(ours.read_bytes())
    package.append("adder.c", "#error broken\n")
    package.build("--target=musllinux-x86_64", expect=1)
    assert package.wheels() == others
