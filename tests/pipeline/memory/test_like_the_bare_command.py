"""`lce-build run -- COMMAND` gives the result that COMMAND gives."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from lce_build.build.drivers.any_command import AnyCommand
from lce_build.build.drivers.cmake import in_english
from lce_build.build.drivers.jobserver import parallel_variables

from .projects import ROOT

LCE_BUILD = [sys.executable, "-m", "lce_build"]
# Each Make says whether it is serial, shares our jobserver, or has parallelism of its own.
MAKEFILE = """\
OURS = $(filter --jobserver-auth=8$(,)9 --jobserver-auth=fifo:$(LCE_BUILD_TOKENS),$(MAKEFLAGS))
, = ,
MODE = $(if $(OURS),ours,$(if $(filter-out -j1,$(filter -j%,$(MFLAGS))),own,serial))
mode:
\t@echo '$(MODE)$(V)' >> modes
sub:
\t@$(MAKE) $(SUB) mode
"""
# As the kernel would for want of memory, it ends its first attempt after reading its input.
KILLED_ONCE = 'cat "$@" > "$OUT"; [ -e "$OUT.once" ] || { touch "$OUT.once"; kill -9 $$; }'


class Shell:
    def __init__(self, folder):
        self.folder = folder
        unwanted = ("MAKEFLAGS", "MAKELEVEL", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS")
        self.environment = {
            **{name: value for name, value in os.environ.items() if name not in unwanted},
            "PYTHONPATH": str(ROOT / "build_tools"),
            "LCE_BUILD_CACHE": str(folder / "cache"),
        }

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def read(self, name):
        return (self.folder / name).read_text()

    def run(self, *command, options=(), **variables):
        """Runs a command under `lce-build run`, and returns what was printed."""
        result = subprocess.run(
            [*LCE_BUILD, "run", *options, "--", *command],
            cwd=self.folder,
            env={**self.environment, **variables},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    def jobs(self):
        record = json.loads(self.read("cache/records/latest.json"))
        return sorted(attempt["name"] for attempt in record["attempts"])


@pytest.fixture
def shell(require, tmp_path):
    require(shutil.which("cc") and shutil.which("make"), "a C compiler and Make")
    shell = Shell(tmp_path)
    shell.write("Makefile", MAKEFILE)
    return shell


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            [],
            {
                "make": "serial",
                "make sub": "serial",
                "make -j": "ours",
                "make -j 8 sub": "ours",
                "make -sj8": "ours",
                "make --jobs=8 mode": "ours",
                "make --jobs mode": "ours",
                "make -j8 -j1": "serial",
                "make -j1 -j8": "ours",
                "make -sj 1": "serial",
                "make -Iproj": "serial",
                "make -I -j": "serial",
                "make sub SUB=-j8": "ours",
                "make -j1 sub SUB=-j8": "ours",
                "make -j8 sub SUB=-j1": "serial",
                "make sub SUB=-j8 'V= -j1'": "ours-j1",
                "MAKEFLAGS=-j make": "ours",
                "MAKEFLAGS=-j make -j1": "serial",
                "MAKEFLAGS=-j1 make": "serial",
                "MAKEFLAGS='-j1 -- V=1' make -j": "ours1",
                r"MAKEFLAGS='V=a\ -j8' make": "seriala -j8",
                "$REAL_MAKE": "serial",
                "env SHELLOPTS=errexit:nounset make sub SUB=-j8": "ours",
            },
        ),
        (["--jobs=2"], {"make": "ours", "make sub": "ours", "make -j1 sub": "serial"}),
        (["--jobs=1"], {"make": "serial"}),
    ],
)
def test_make_is_parallel_only_if_asked(shell, options, expected):
    shell.run("sh", "-ec", "\n".join(expected), options=options, REAL_MAKE=shutil.which("make"))
    assert dict(zip(expected, shell.read("modes").splitlines(), strict=True)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "mode"), [("-j1", "serial"), (" -- V=1", "ours1"), (r"s -- V=a\ -j1", "oursa -j1")]
)
def test_the_flags_of_a_make_above_are_kept(shell, flags, mode):
    shell.run("make", "sub", options=["--jobs=2"], MAKEFLAGS=flags)
    assert shell.read("modes") == f"{mode}\n"


COUNTS = dict.fromkeys(["CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "NPY_NUM_BUILD_JOBS"], "5")


@pytest.mark.parametrize(
    ("given", "parallel", "changed"),
    [
        ({}, None, {}),
        ({"MAKEFLAGS": "k -- V=-j8"}, None, {}),
        ({"MAKEFLAGS": "-Iproj --jobserver-style=pipe"}, None, {}),
        ({"MAKEFLAGS": "-j8 --jobserver-auth=3,4 -- V=1"}, None, {"MAKEFLAGS": "-j8 OURS -- V=1"}),
        ({"MAKEFLAGS": "kj"}, None, {"MAKEFLAGS": "kj OURS"}),
        ({"MAX_JOBS": "64", "NPY_NUM_BUILD_JOBS": "1"}, None, {"MAX_JOBS": "5"}),
        ({}, True, {**COUNTS, "MAKEFLAGS": "OURS"}),
        (dict.fromkeys(COUNTS, "1"), True, {"MAKEFLAGS": "OURS"}),
        ({"MAKEFLAGS": "-j8 --jobs 1"}, True, {}),
        ({"GNUMAKEFLAGS": "-sj1"}, True, {}),
        ({"MAKEFLAGS": "-j8", "MAX_JOBS": "8"}, False, {"MAKEFLAGS": "-j8 -j1", "MAX_JOBS": "1"}),
    ],
)
def test_variables_change_only_where_parallelism_was_asked_for(given, parallel, changed):
    served = {"LCE_BUILD_COMMANDS": "5", "LCE_BUILD_MAKEFLAGS": "OURS"}
    variables = parallel_variables({**served, **given}, parallel)
    assert {name: " ".join(value.split()) for name, value in variables.items()} == changed


@pytest.mark.slow
def test_ninja_and_cargo_are_held_without_making_make_parallel(shell, tools_path):
    shell.environment["PATH"] = f"{shell.folder / 'bin'}:{tools_path}:{os.environ['PATH']}"
    shell.write("build.ninja", "rule make\n command = make\nbuild all: make\n")
    shell.write("bin/cargo", '#!/bin/sh\necho "${CARGO_MAKEFLAGS:+jobserver}." >> cargo\n')
    script = "ninja; cargo b; cargo b -j 1; CARGO_BUILD_JOBS=1 cargo b; cargo run -- -j1"
    output = shell.run("sh", "-ec", f"{script}; bash -x $(command -v ninja) --version")
    assert shell.read("modes") == "serial\n"
    assert "/ninja -j" in output
    assert shell.read("cargo").split() == ["jobserver.", ".", ".", "jobserver."]


@pytest.mark.slow
def test_nested_runs_finish_under_the_outer_governor(shell):
    run = shlex.join([*LCE_BUILD, "run"])
    for name in ("a.c", "b.c", "sub/c.c"):
        shell.write(name, "int x;\n")
    shell.write(
        "outer.mk",
        f"all:\n\t{run} --checkpoint=saved -- make a.o mode\n"
        f"\tCC={shutil.which('cc')} {run} --jobs=2 -- make b.o mode\n"
        f"\tcd sub && {run} -- cc -c c.c\n"
        f"\t! {run} -- false\n",
    )
    assert "--checkpoint has no effect" in shell.run("make", "-f", "outer.mk", "V=1")
    assert shell.read("modes").split() == ["serial1", "ours1"]
    assert shell.jobs() == ["a.c", "b.c", "sub/c.c"]


@pytest.mark.slow
def test_a_nested_run_without_our_variables_finishes(shell):
    kept = [f"{name}={shell.environment[name]}" for name in ("PYTHONPATH", "LCE_BUILD_CACHE")]
    shell.run("env", "-i", f"PATH={os.defpath}", *kept, *LCE_BUILD, "run", "--", "make")
    assert shell.read("modes") == "serial\n"


@pytest.mark.slow
def test_a_nested_cmake_build_asks_the_outer_governor(shell, tools_path):
    shell.environment["PATH"] = f"{tools_path}:{os.environ['PATH']}"
    shell.write("a.c", "int main(void) {}\n")
    lists = "cmake_minimum_required(VERSION 3.24)\nproject(a C)\nadd_executable(a a.c)\n"
    shell.write("CMakeLists.txt", lists)
    shell.run(*LCE_BUILD, "cmake", ".", "-B", "build")
    assert shell.jobs() == ["a.c", "build/a"]


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["native", "python"])
def test_a_command_that_may_read_a_stream_runs_once(shell, launcher):
    shell.write("bin/cc", f'#!/bin/sh\nOUT=$2; shift 2\nset -- "${{1##*[=@]}}"\n{KILLED_ONCE}\n')
    shell.write("text", "data\n")
    shell.write("empty", "")
    shell.write("response", "fifo")
    feed = "echo data > fifo &"
    once = {
        "pipe": "echo data | cc -o pipe stdin",
        "late": "(sleep 0.4; echo data) | cc -o late stdin",
        "file": "cc -o file stdin < text",
        "named": "cc -o named /dev/stdin",
        "descriptor": "cc -o descriptor /dev/fd/3 3< text",
        "proc": "cc -o proc -Wl,-T=/proc/self/fd/3 3< text",
        "queue": f"{feed} cc -o queue fifo",
        "at": f"{feed} cc -o at @fifo",
        "listed": "cc -o listed @response",
        "in-place": "cc -o in-place text in-place",
    }
    jobs = {
        "null": "cc -o null text",
        "closed": "cc -o closed text <&-",
        "ended": "true | cc -o ended text",
        "nothing": "cc -o nothing text < empty",
    }
    script = ["mkfifo fifo; ln -s /dev/stdin stdin", *once.values(), *jobs.values()]
    # The launcher is compiled by the first `cc` on the PATH, so ours comes in afterwards.
    script[0] += '; cc() { "$LCE_BUILD_LAUNCH" bin/cc "$@"; }'
    shell.run("sh", "-c", "\n".join(script), LCE_BUILD_LAUNCHER=launcher)
    assert shell.jobs() == sorted([*jobs, *jobs])
    for name in {*once, *jobs} - {"named", "listed"}:
        assert shell.read(name) == "data\n"


@pytest.mark.slow
def test_all_jobs_of_a_parallel_make_are_governed(shell):
    for name in "abcd":
        shell.write(f"{name}.c", "int x;\n")
    shell.run("make", "-j", "a.o", "b.o", "c.o", "d.o")
    assert shell.jobs() == ["a.c", "b.c", "c.c", "d.c"]


@pytest.mark.slow
def test_a_compiler_that_the_build_installs_is_not_hidden(shell):
    shell.write("new-cc", "#!/bin/sh\necho new > $2\n")
    path = f"{shell.folder / 'bin'}:{os.environ['PATH']}"
    shell.run("sh", "-c", "mkdir bin; cp new-cc bin/cc; cc -o out", PATH=path)
    assert (shell.read("out"), shell.jobs()) == ("new\n", ["out"])


@pytest.mark.slow
def test_the_users_variables_reach_a_compiler_unchanged(shell):
    shell.write("bin/gcc", f"#!{shutil.which('bash')}\nenv > $2\n")
    shell.write("Makefile", "out:\n\tgcc -o out\n")
    for name in [name for name in shell.environment if name.startswith(("LC_", "LANG", "T"))]:
        del shell.environment[name]
    given = {"CFLAGS_x86-64": "-O", "last": "mine", "word": "mine"}
    path = f"{shell.folder / 'bin'}:{os.environ['PATH']}"
    shell.run("make", PATH=path, SHELLOPTS="errexit:nounset", **given)
    seen = dict(line.partition("=")[::2] for line in shell.read("out").splitlines())
    assert given.items() <= seen.items()
    assert "errexit" in seen["SHELLOPTS"]
    assert not seen.keys() & {"TMP", "TEMP", "LC_CTYPE", *COUNTS}


def test_lc_all_still_decides_the_order_of_sorting(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("LC_COLLATE", "en_US.UTF-8")
    environment = in_english()
    assert (environment.get("LC_COLLATE"), environment["LANG"]) == (None, "C")


def test_the_builders_of_wheels_stay_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "cache"))
    for name in ("MAKEFLAGS", *COUNTS):
        monkeypatch.delenv(name, raising=False)
    driver = AnyCommand(["make"], tmp_path, tmp_path)
    driver.command(5)
    environment = driver.environment(2)
    driver.close()
    assert COUNTS.items() <= environment.items()
    assert "-j5" in environment["MAKEFLAGS"].split()


@pytest.mark.slow
@pytest.mark.parametrize(("check", "is_posing"), [("mtime", True), ("content", False)])
def test_ccache_notices_a_new_compiler_behind_an_old_wrapper(require, shell, check, is_posing):
    require(ccache := shutil.which("ccache"), "ccache")
    (links := shell.folder / "links").mkdir()
    if is_posing:
        (links / "gcc").symlink_to(ccache)
    shell.environment |= {"CCACHE_DIR": str(shell.folder / "ccache"), "CCACHE_COMPILERCHECK": check}
    shell.environment["PATH"] = f"{links}:{shell.folder / 'bin'}:{os.environ['PATH']}"
    shell.write("main.c", "int main(void) { return VERSION; }\n")
    # As CMake does, it keeps the path that it first found.
    build = '[ -e cc ] || command -v gcc > cc; ccache "$(cat cc)" -c main.c && cc main.o'
    for version in (1, 22):
        for name in ("gcc", f"gcc-{version}00"):
            shell.write(
                f"bin/{name}", f'#!/bin/sh\nexec {shutil.which("cc")} -DVERSION={version} "$@"\n'
            )
            os.utime(shell.folder / "bin" / name, (1, 1))  # As in Nix's store.
        shell.run("sh", "-c", build)
        assert subprocess.run([shell.folder / "a.out"]).returncode == version


@pytest.mark.slow
def test_a_toolchains_other_parts_are_found_from_its_compiler(shell):
    for prefix, compiler in (("arm", "arm-none-eabi-gcc"), ("cuda", "nvcc")):
        (shell.folder / prefix).mkdir()
        shell.write(f"{prefix}/bin/{compiler}", "#!/bin/sh\n")
        shell.write(f"{prefix}/include/own.h", f"{prefix} header\n")
    shell.write("arm/bin/arm-none-eabi-ar", "#!/bin/sh\necho arm archiver\n")
    script = '"${CC%gcc}ar"; cat "${CC%/*/*}/include/own.h" "$(dirname "$(which nvcc)")"/../*/own.h'
    variables = {
        "CC": str(shell.folder / "arm/bin/arm-none-eabi-gcc"),
        "PATH": f"{shell.folder / 'cuda/bin'}:{os.environ['PATH']}",
    }
    assert "arm archiver\narm header\ncuda header\n" in shell.run("sh", "-c", script, **variables)

    shutil.rmtree(shell.folder / "arm")
    shell.write("arm", "A compiler that is gone troubles no later run.")
    shell.run("true")


@pytest.mark.slow
def test_ccache_notices_a_compiler_that_the_build_puts_behind_the_wrappers(require, shell):
    require(shutil.which("ccache"), "ccache")
    shell.write("main.c", "int main(void) { return VERSION; }\n")
    for version in (1, 22):
        compiler = f'#!/bin/sh\nexec {shutil.which("cc")} -DVERSION={version} "$@"\n'
        shell.write(f"{version}/gcc", compiler)
        build = f'PATH="${{PATH%%:*}}:$PWD/{version}:${{PATH#*:}}"; ccache gcc -c main.c; cc main.o'
        shell.run("sh", "-c", build, CCACHE_DIR=str(shell.folder / "ccache"))
        assert subprocess.run([shell.folder / "a.out"]).returncode == version
