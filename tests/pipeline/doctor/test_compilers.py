import shlex
import shutil

import pytest

from lce_build.doctor import trial
from lce_build.doctor.host_compilers import check_compiler, toolchain_of
from lce_build.doctor.probe import C_PROBE, CXX_PROBE
from lce_build.system.process_tree import ProcessTree
from tests.pipeline.memory.projects import wait_until, wait_until_ended

pytestmark = pytest.mark.usefixtures("cache", "here")

LAST_ARGUMENT = "for output; do :; done"


@pytest.fixture
def check(monkeypatch):
    def run(value, variable="CXX"):
        monkeypatch.setenv(variable, str(value))
        probe = C_PROBE if variable == "CC" else CXX_PROBE
        return check_compiler("compiler", probe=probe, needed=True)

    return run


@pytest.fixture
def cc(require):
    require(shutil.which("cc") and shutil.which("c++"), "C and C++ compilers")


def test_a_real_compiler_behind_a_launcher_with_arguments(check, script, cc, cache):
    launcher = script("launcher", 'echo "$@" >> "$0.log"; exec "$@"')
    result = check(f"{launcher} c++ -Wall -Wextra -Werror")
    assert result.status == "ok", result.detail
    assert launcher.with_suffix(".log").read_text().count("c++ -Wall -Wextra -Werror") == 2
    assert not list((cache / "doctor").iterdir())


def test_a_quoted_c_compiler(check, script, cc):
    wrapper = script("my cc", 'exec cc "$@"')
    assert check(f"{shlex.quote(str(wrapper))} -Wall -Werror", "CC").status == "ok"


def test_a_c_driver_in_cxx_cannot_link(check, cc):
    result = check("cc")
    assert result.status == "failed"
    assert "linking exited" in result.detail


def test_a_program_that_crashes(check, script, cc, here):
    (here / "crash.h").write_text(
        "#include <signal.h>\n__attribute__((constructor)) static void f(void) { raise(SIGILL); }"
    )
    result = check(script("crashing", 'ulimit -c 0; exec cc -include crash.h "$@"'), "CC")
    assert result.status == "failed"
    assert "the program was killed by SIGILL" in result.detail


def test_a_compiler_that_hangs_is_ended_with_its_children(check, script, monkeypatch):
    compiler = script("hanging", 'sleep 600 & echo $! > "$0.pid"; wait')
    pid_file, communicate = compiler.with_suffix(".pid"), ProcessTree.communicate

    def once_it_hangs(process, **options):
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        return communicate(process, **options)

    monkeypatch.setattr(ProcessTree, "communicate", once_it_hangs)
    monkeypatch.setattr(trial, "START_SECONDS", 0.1)
    result = check(compiler)
    assert result.status == "failed"
    assert "compiling ran out of time (0.1 s)" in result.detail
    wait_until_ended([int(pid_file.read_text())])


@pytest.mark.parametrize(
    ("body", "words", "fix"),
    [
        ("exit 0", "wrote no probe.o", "wrapper"),
        (f'{LAST_ARGUMENT}; : > "$output"', "wrote no probe.o", "wrapper"),
        (f'{LAST_ARGUMENT}; echo junk > "$output"; chmod +x "$output"', "not start", "reinstall"),
        (
            f'{LAST_ARGUMENT}; printf \'#!/bin/sh\\necho 7\' > "$output"; chmod +x "$output"',
            "printed '7' instead of its answer",
            "reinstall",
        ),
        ("echo '{x}: No space left on device' >&2; exit 1", "No space left", "Free some space"),
        ("kill -KILL $$", "compiling was killed by SIGKILL", "working compiler"),
    ],
)
def test_broken_compilers(check, script, body, words, fix):
    result = check(script("broken", body))
    assert result.status == "failed"
    assert words in result.detail
    assert fix in result.fix


@pytest.mark.parametrize(
    ("value", "words"), [("no-such-c++ -O2", "'no-such-c++' is missing"), ("'g++", "left open")]
)
def test_a_bad_variable(check, value, words):
    result = check(value)
    assert (result.status, result.fix) == ("failed", "Correct CXX, or unset it.")
    assert words in result.detail


def test_a_cross_compiler_is_not_run(check, script, here):
    (here / "sparc").write_bytes(b"\x7fELF".ljust(18, b"\0") + b"\x00\x2b")
    result = check(script("cross", f'{LAST_ARGUMENT}; cp sparc "$output"'))
    assert result.status == "warning"
    assert "not run" in result.detail


def test_msvc_gets_its_own_flags():
    assert toolchain_of(["sccache", r"C:\VC\bin\CL.exe"]).has_msvc_flags
    assert not toolchain_of(["clang++"]).has_msvc_flags
