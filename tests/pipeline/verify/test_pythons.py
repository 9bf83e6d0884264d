"""Which Pythons run a wheel: both ends of the stable ABI, and those for musl."""

import os
import sys

import pytest

from lce_build.config.tool_lock import SHIPPED, Lock, read_lock
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.pythons import PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.verify.artifact import verify_artifact
from lce_build.verify.extension_modules import ExtensionModules
from lce_build.verify.interpreters import interpreter_for
from lce_build.verify.report import Method
from tests.pipeline.verify.test_any_wheel import METADATA, pack
from tests.pipeline.verify.test_modules import HEAD

MUSL = "musllinux_1_2_x86_64"
# A module without Python's headers. Its definition is all zeros, but for its count and name.
MODULE = f"""{HEAD}
void *PyModule_Create2(void *, int);
static const void *definition[13] = {{(void *)1, [5] = "part"}};
EXPORT void *PyInit_part(void) {{ return PyModule_Create2(definition, 3); }}
"""
STANDARD = "bz2, ctypes, decimal, lzma, multiprocessing.synchronize, sqlite3, ssl, uuid, zlib"


@pytest.fixture
def verify(stand_ins, tmp_path, monkeypatch):
    monkeypatch.setattr(ExtensionModules, "import_on_the_oldest", lambda *_: "left out, for time")

    def run(tag, code, requires=">=3", **flags):
        module = stand_ins.compile_text(MODULE, "part.so", "x86_64-linux-gnu")
        metadata = f"{METADATA}Requires-Python: {requires}\n"
        wheel = pack(tmp_path, tag, {"part.abi3.so": module}, metadata)
        settings = WheelSettings(test_command=f'python -c "import part, sys; {code}"', **flags)
        report = verify_artifact(wheel, None, settings)
        return report, {check.name: (check.passed, check.detail) for check in report.checks}

    return run


@pytest.mark.slow
def test_an_abi3_wheel_runs_on_its_oldest_and_newest_python(verify):
    tag, code = "cp310-abi3-linux_x86_64", "print(sys.version_info[1]); assert sys.version < '3.12'"
    _, found = verify(tag, code, "<3.13")
    assert found["tests"] == (True, "10")
    assert found["import on 3.12"] == (True, "part")
    assert found["tests on 3.12"][0] is False
    assert not [name for name in found if "3.11" in name or name.endswith("est Python")]
    report, found = verify(tag, code, "<3.13", python=(PYTHONS["3.11"],))
    assert report.passed and found["tests"] == (True, "11")


@pytest.mark.slow
def test_an_end_that_cannot_be_run_is_named(verify, monkeypatch):
    lock = Lock(tuple(each for each in read_lock(SHIPPED).tools if each.name in ("cp311", "cp312")))
    monkeypatch.setattr("lce_build.verify.artifact.lock_with_defaults", lambda _: lock)
    report, found = verify("cp37-abi3-linux_x86_64", "pass", "<3.15")
    assert report.passed and found["tests on 3.12"][0]
    for end, version in {"oldest": "3.7", "newest": "3.14"}.items():
        passed, detail = found[f"{end} Python"]
        assert passed is None and f"claims Python {version}, which was not run" in detail


@pytest.mark.slow
@pytest.mark.extended
def test_a_musl_wheel_runs_on_musl(verify):
    code = f"import {STANDARD}, subprocess; ctypes.CDLL('libz.so.1'); "
    code += "subprocess.run([sys.executable, '-V'], check=True); "
    code += "maps = open('/proc/self/maps').read(); print('ld-musl' in maps, 'libc.so.6' in maps)"
    report, found = verify(f"cp311-abi3-{MUSL}", code)
    assert (report.method, found["tests"]) == (Method.NATIVE, (True, "True False"))
    passed, detail = verify(f"cp311-abi3-{MUSL}", "import curses")[1]["tests"]
    assert passed is False and "may not be at fault" in detail and "lacks _curses" in detail


@pytest.mark.slow
def test_a_musl_wheel_for_another_python_is_only_inspected(verify):
    report, found = verify(f"cp313-abi3-{MUSL}", "pass")
    assert report.method is Method.INSPECTED
    assert found["machine"][0] is None and found["machine"][1].endswith("platform are: 3.11")
    assert found["tests"][0] is None


@pytest.mark.skipif(sys.platform != "linux", reason="musl is Linux's")
def test_on_musl_only_the_machines_own_pythons_run(monkeypatch, tmp_path):
    monkeypatch.setattr("lce_build.verify.interpreters.host_with_libc", lambda: "musllinux-x86_64")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}")
    (program := tmp_path / "python3.13t").touch(0o755)
    lock, musl = read_lock(SHIPPED), PLATFORMS["musllinux-x86_64"]
    assert interpreter_for(lock, PYTHONS["3.13t"], musl).install().entry == program
    assert interpreter_for(lock, PYTHONS["3.14t"], musl) is None
    assert interpreter_for(lock, PYTHONS["3.13t"], PLATFORMS["linux-x86_64"]) is None
