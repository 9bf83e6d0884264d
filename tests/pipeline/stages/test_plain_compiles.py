"""Which jobs are restored without a trace or in another folder, tried with `lce-build run`."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from lce_build.checkpoint import compiler_options
from lce_build.checkpoint.accesses import Unsavable
from lce_build.checkpoint.plain_compiles import plain_compile
from lce_build.checkpoint.store import Checkpoint
from lce_build.governor.commands import read_command
from tests.pipeline.memory.projects import ROOT


@pytest.fixture
def stage(require, tmp_path):
    """Runs a command on a.c in a new folder, and checks that the bare one gives the same files."""
    require(shutil.which("cc"), "a C compiler")

    def run(name, command, source, **variables):
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "build_tools"), **variables}
        lce_build = [sys.executable, "-m", "lce_build", "run", f"--checkpoint={tmp_path}/saved"]
        folder, made = tmp_path / name, []
        for prefix in ([], [*lce_build, "--"]):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / "a.c").write_text(source)
            options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
            done = subprocess.run([*prefix, "sh", "-c", command], check=True, **options)
            made.append({file.name: file.read_bytes() for file in folder.iterdir()})
        assert made[0] == made[1]
        return done.stdout + done.stderr

    return run


@pytest.mark.slow
@pytest.mark.parametrize("trace", ["1", "0"])
@pytest.mark.parametrize(
    ("flags", "source", "is_restored"),
    [
        ("-O2 -MD -MP", "#include <stddef.h>\nint a;", True),
        ('-g "-ffile-prefix-map=$PWD=."', "char* a = __FILE__;", True),
        ("-O2", "int a = sizeof __FILE__;", False),
        ("-O2", "int a(void) { return __builtin_FILE()[40]; }", False),
        ('"-ffile-prefix-map=${PWD%/*}=."', "char* a = __FILE__;", False),
    ],
)
def test_a_moved_compile_is_restored_only_if_no_path_reaches_it(
    stage, trace, flags, source, is_restored
):
    command = f'cc {flags} -c "$PWD/a.c" -o a.o'
    stage("one", command, source, LCE_BUILD_TRACE=trace)
    said = stage("another é", command, source, LCE_BUILD_TRACE=trace, HOME="/none", USER="other")
    assert ("took 1 finished jobs" in said) == is_restored


@pytest.mark.slow
def test_an_untraced_compile_notices_a_header_that_it_only_asked_for(stage, tmp_path):
    command = f"cc -I{shlex.quote(str(tmp_path))} -c a.c -o a.o && cc -shared a.o -o a.so"
    source = '#if __has_include("extra.h")\nint a;\n#endif\nint b;\n'
    stage("one", command, source, LCE_BUILD_TRACE="0")
    assert "took 1 finished jobs" in stage("one", command, source, LCE_BUILD_TRACE="0")
    (tmp_path / "extra.h").touch()
    assert "their compiler reports a change" in stage("one", command, source, LCE_BUILD_TRACE="0")
    source = '__asm__(".inc" "bin \\"a.c\\"");'
    assert "does not report what" in stage("one", command, source, LCE_BUILD_TRACE="0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "trace"),
    [
        ("ccache cc -c a.c -o a.o", "1"),
        ("cc -flto=2 -flto-partition=max -shared a.c -o a.so", "1"),
        ("clang --driver-mode=cl -MD -Brepro -c a.c -o a.obj", "0"),
    ],
)
def test_a_usual_command_is_restored(stage, require, tmp_path, command, trace):
    require(shutil.which(command.split()[0]), command.split()[0])
    variables = {"LCE_BUILD_TRACE": trace, "CCACHE_DIR": str(tmp_path / "cache")}
    variables["CCACHE_RECACHE"] = "1"
    source = "int a(void) { return 1; } int b(void) { return 2; }"
    stage("one", command, source, **variables, SSH_AUTH_SOCK="1")
    assert "took 1 finished jobs" in stage("one", command, source, **variables, SSH_AUTH_SOCK="2")


@pytest.mark.slow
def test_a_link_and_a_folders_other_name_are_not_taken_for_the_same(stage, tmp_path):
    (tmp_path / "link").symlink_to("one")
    (tmp_path / "bin").mkdir()
    command = 'cd "../$NAME"; unset NAME; cc -g -c a.c -o a.o; cc -shared a.c -o a.so'
    stage("one", command, "int a;", NAME="one")
    assert "the variable PWD" in stage("one", command, "int a;", NAME="link")
    said = stage("one", command, "int a;", NAME="link", PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert "took 1 finished jobs" in said
    assert "1 saved jobs again: the variable PATH" in said


def test_a_wrapper_is_no_compiler_whatever_its_name(tmp_path):
    shutil.copy(shutil.which("env"), tmp_path / "gcc")
    (tmp_path / "cc").write_text('#!/bin/sh\n# COLLECT_GCC_OPTIONS\nexec gcc "$@"\n')
    for name in ("gcc", "cc"):
        (tmp_path / name).chmod(0o755)
        words = [str(tmp_path / name), "-c", "a.c", "-o", "a.o"]
        with pytest.raises(Unsavable, match=f"runs {name}, which is no known compiler"):
            plain_compile(read_command(words, tmp_path, tmp_path, tmp_path))


@pytest.mark.parametrize(
    "option",
    [
        *("-fprofile-use", "-fplugin=a.so", "-specs=a", "-Bdir", "-Wa,-Idir", "-Wp,-MD,a.d"),
        *("-gsplit-dwarf", "-fstack-usage", "--coverage", "-fmodules", "-mllvm", "-x c++-header"),
        "-Xclang -load",
        *("/Zi", "/Yuall.h", "/reference", "/FAs", "/analyze", "/sourceDependencies"),
    ],
)
def test_an_option_that_reads_or_writes_another_file_is_refused(option):
    with pytest.raises(Unsavable):
        compiler_options.read(option.split(), is_msvc=option.startswith("/"))


def test_what_cmake_gives_clang_for_windows_is_known():
    line = "-g -Xclang -gcodeview -Xclang --dependent-lib=msvcrt -Xclang -object-file-name=o"
    assert compiler_options.read(line.split(), is_msvc=False).has_debug_data


def test_what_cmake_and_setuptools_give_msvc_is_known():
    line = "/nologo /TP -DA -Ib -external:Ic -external:W0 /DWIN32 /EHsc /O2 /Ob2 -MD /W3 /GR /GL "
    line += "-std:c++17 /showIncludes /Yuall.h /Fpall.pch /FIall.h /Foa.obj /Fda\\ /FS -c"
    options = compiler_options.read(line.split(), is_msvc=True)
    assert (options.precompiled_header, options.makes_that_header) == ("all.pch", False)


@pytest.mark.slow
@pytest.mark.parametrize("trace", ["1", "0"])
def test_a_program_that_ccaches_own_settings_run_is_not_overlooked(require, stage, tmp_path, trace):
    require(shutil.which("ccache"), "ccache")
    (prefix := tmp_path / "prefix").write_text('#!/bin/sh\nexec "$@" $BUILD_MODE\n')
    prefix.chmod(0o755)
    (tmp_path / "ccache.conf").write_text(f"prefix_command = {prefix}\nrecache = true\n")
    variables = {"CCACHE_CONFIGPATH": f"{tmp_path}/ccache.conf", "CCACHE_DIR": f"{tmp_path}/ccache"}
    for mode in ("-O0", "-O2"):
        command, source = "ccache cc -c a.c -o a.o", "int a(int b) { return b * 3; }"
        stage("one", command, source, BUILD_MODE=mode, LCE_BUILD_TRACE=trace, **variables)


def test_a_ccache_that_cannot_show_its_settings_is_not_trusted(require, tmp_path):
    require(shutil.which("ccache") and shutil.which("cc"), "ccache and a C compiler")
    (tmp_path / "ccache.conf").write_text("not a setting\n")
    command = ["env", f"CCACHE_CONFIGPATH={tmp_path}/ccache.conf", f"PATH={os.environ['PATH']}"]
    job = read_command([*command, "ccache", "cc", "-c", "a.c", "-o", "a.o"], *[tmp_path] * 3)
    with pytest.raises(Unsavable, match="ccache does not show its settings"):
        plain_compile(job)


@pytest.mark.slow
def test_a_link_that_holds_a_temporary_folder_runs_again(stage):
    link = 'cc a.c -o "$d/a" -Wl,-rpath -Wl,"$d"'
    for _ in range(2):
        said = stage("one", f'd=$(mktemp -d); {link} && grep -q "$d" "$d/a"', "int main() {}")
    assert "they link, and hold the path of a folder that has moved" in said


@pytest.mark.slow
@pytest.mark.parametrize("source", ["char* a = VALUE;", "#pragma message VALUE"])
def test_a_job_that_gives_a_secret_away_is_not_saved(stage, tmp_path, source):
    command = r"cc -DVALUE=\"$LICENSE_KEY\" -c a.c -o a.o"
    said = stage("one", command, source, LICENSE_KEY="correct-horse")
    assert "a variable that may be a secret" in said
    assert Checkpoint(tmp_path / "saved", "a command").results == {}


@pytest.mark.slow
def test_a_password_that_is_a_word_or_the_projects_name_costs_no_work(stage):
    command, source = 'cc -c "$PWD/a.c" -o a.o', "int postgres;"
    for _ in range(2):
        said = stage("my-project", command, source, DB_PASSWORD="postgres", CACHE_KEY="my-project")
    assert "took 1 finished jobs" in said
