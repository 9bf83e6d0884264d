"""`lce-build cmake`, with real CMake, Ninja, Make and GCC."""

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from lce_build.system.units import MIB

from .projects import (
    BUDGET_MIB,
    HEAVY,
    HUNGRY,
    TOO_HEAVY,
    CMakeProject,
    environment_with,
    wait_until,
    wait_until_ended,
)

pytestmark = pytest.mark.slow
MAKE_TOO = pytest.param("Unix Makefiles", marks=pytest.mark.extended)
on_both = pytest.mark.parametrize("project", ["Ninja", MAKE_TOO], indirect=True)
on_make = pytest.mark.parametrize("project", ["Unix Makefiles"], indirect=True)


@pytest.fixture
def project(request, require, tmp_path, tools_path):
    require(shutil.which("gcc") and shutil.which("make"), "GCC and Make")
    environment = environment_with(tools_path, tmp_path / "cache")
    environment["CMAKE_GENERATOR"] = getattr(request, "param", "Ninja")
    return CMakeProject(tmp_path / "Zoë's files", environment)


def overlap(record, *names):
    runs = [a for a in record["attempts"] if a["name"] in names and a["ending"] == "finished"]
    return max(run["start"] for run in runs) < min(run["end"] for run in runs)


@on_both
def test_stops_a_job_unseen_and_then_learns(project):
    project.add_rivals().add(c="", d="")
    assert project.build_capped() == 0
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    assert project.log.read_text().count("compiling ") == 5
    assert project.endings()["app"] == ["finished"]

    shutil.rmtree(project.output)
    project.build()
    assert project.repeated() == {}
    assert not overlap(project.record(), "a.c", "b.c")


@pytest.mark.extended
def test_heavy_jobs_run_together_when_there_is_room(project):
    project.add(a=f"meet=b.c {HEAVY}", b=f"meet=a.c {HEAVY}").build(memory="1GiB")
    assert project.repeated() == {}
    assert overlap(project.record(), "a.c", "b.c")


@pytest.mark.extended
def test_history_has_a_late_heavy_job_start_early(project):
    light = [f"light{number:02}" for number in range(12)]
    project.add(**dict.fromkeys(light, ""), zheavy="take=620")

    def place():
        shutil.rmtree(project.output, ignore_errors=True)
        project.build(memory="1200MiB")
        attempts = sorted(project.record()["attempts"], key=lambda attempt: attempt["start"])
        return [attempt["name"] for attempt in attempts].index("zheavy.c")

    def is_offered():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                is_launcher = any("launcher" in word for word in process.cmdline())
                if is_launcher and process.cmdline()[-1].endswith("zheavy.c"):
                    return process.status() == psutil.STATUS_SLEEPING
        return False

    assert place() > 5
    history = json.loads(project.history.read_text())
    for key, job in history["jobs"].items():
        job["seconds"] = 30 if "zheavy" in key else 1
    project.history.write_text(json.dumps(history))
    project.add(**dict.fromkeys(light, f"until={project.gate(is_offered)}"))
    assert place() <= 3  # After main.c, and the two that were under way.


@on_both
def test_a_killed_job_is_retried_alone(project):
    output = project.add(a="die=1 hold=0.3", b="hold=0.3", c="hold=0.3").build()
    assert "retrying a.c alone" in output
    assert project.repeated() == {"a.c": ["killed", "finished"]}
    assert not any(overlap(project.record(), "a.c", name) for name in ("b.c", "c.c", "main.c"))


@pytest.mark.extended
def test_finishes_under_a_cap_that_it_was_not_told_of(project):
    project.add(**dict.fromkeys("abc", f"{HEAVY} {project.until_said('retrying')}"))
    assert project.build_capped(memory="100%") > 0


@on_make
def test_a_job_that_is_killed_even_alone_fails_and_leaves_no_object(project):
    output = project.add(a="die=9").build(expect=1)
    assert project.endings()["a.c"] == ["killed", "killed"]
    assert "though it ran alone" in output
    assert "out-of-memory:" in output
    assert "a.c.o" not in project.objects()


@on_both
def test_a_compile_error_is_explained_and_never_retried(project):
    (project.add(a="").source / "a.c").write_text("//\n#error Killed: out of memory\n")
    output = project.build(expect=1)
    assert project.compiled().count("a.c") == 1
    assert "compile-error:" in output
    assert "a.c.o" not in project.objects()


def test_a_failure_to_configure_is_explained(project):
    output = project.add(a="").build(expect=1, passing=["-DCMAKE_C_COMPILER=/absent/cc"])
    assert "toolchain-missing:" in output


@pytest.mark.extended
@on_both
def test_a_job_that_cannot_fit(project):
    output = project.add(a="", z=TOO_HEAVY).build(expect=1)
    assert "z.c does not fit in memory: it needs at least" in output
    assert f"the budget of {BUDGET_MIB} MiB" in output
    assert "Raise --memory" in output
    assert "z.c.o" not in project.objects()

    shutil.rmtree(project.output)
    project.forget()
    assert "This is from history" in project.build(expect=1)
    assert project.compiled() == []
    project.build("--remeasure", expect=1)
    assert "z.c" in project.compiled()
    project.add(z="take=2").build()


@pytest.mark.extended
def test_history_does_not_refuse_a_job_that_this_build_will_not_run(project):
    project.add(a="take=300").build(memory="1GiB")
    project.add(b="").build(memory="256MiB")
    shutil.rmtree(project.output)
    assert "a.c does not fit" in project.build(memory="256MiB", expect=1)


@on_both
def test_another_budget_or_no_governor_rebuilds_nothing(project):
    project.add(a="").build()
    project.forget()
    project.build("--jobs=1", memory="2g")
    assert project.compiled() == []
    (project.source / "a.c").touch()
    subprocess.run(["cmake", "--build", project.output], env=project.environment, check=True)
    assert project.compiled() == ["a.c"]


@pytest.mark.extended
@on_both
def test_chains_with_ccache(require, project):
    require(shutil.which("ccache"), "ccache")
    project.environment["CCACHE_DIR"] = str(project.folder / "ccache")
    project.add(a="").write_lists(before="set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ccache)")
    for _ in range(2):
        shutil.rmtree(project.output, ignore_errors=True)
        project.build()
        assert project.endings()["a.c"] == ["finished"]
    statistics = subprocess.check_output(["ccache", "--print-stats"], env=project.environment)
    assert b"direct_cache_hit\t2\n" in statistics


@pytest.mark.extended
def test_keeps_the_users_own_includes_and_shell_launcher(project):
    include = project.folder / "mine.cmake"
    include.write_text('message(STATUS "my include ran")\n')
    launcher = f"export A=1 && B=2 {shlex.join(HUNGRY)}"
    project.add(a="").write_lists(
        f'set_property(DIRECTORY PROPERTY RULE_LAUNCH_COMPILE "{launcher}")'
    )
    assert "my include ran" in project.build(
        passing=[f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={include}"]
    )
    assert project.compiled() == ["a.c", "main.c"]
    assert project.endings()["a.c"] == ["finished"]


def heavy_generators(project):
    commands, gate = "", project.until_said("starts again")
    for name in ("one", "two", "three"):
        step = project.folder / f"{name}.c"
        step.write_text(f"// {HEAVY} {gate} hold=0.3\n")
        hungry = " ".join(f'"{word}"' for word in (*HUNGRY, "true", step, "-o", name))
        commands += f"add_custom_command(OUTPUT {name} COMMAND {hungry} VERBATIM)\n"
    return commands + "add_custom_target(generated ALL DEPENDS one two three)\n"


def test_heavy_custom_commands_take_turns_and_the_rest_stays_parallel(project):
    lists = heavy_generators(project) + "add_dependencies(app generated)"
    project.add(a="meet=b.c", b="meet=a.c").write_lists(after=lists)
    assert project.build_capped() == 0
    assert "will take turns, so CMake starts again\n" in project.log.read_text()
    assert "--jobs=" not in project.log.read_text()
    assert overlap(project.record(), "a.c", "b.c")

    shutil.rmtree(project.output)
    assert "starts again" not in project.build()


@pytest.mark.extended
def test_a_custom_command_keeps_its_shell_and_its_own_launcher(project):
    lists = """
        set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM "WORD=hello")
        add_custom_command(OUTPUT sub/out COMMAND cd sub COMMAND printenv WORD > out)
        add_custom_target(generated ALL DEPENDS sub/out)
    """
    project.add(a="").write_lists(after=lists)
    project.build()
    assert (project.output / "sub" / "out").read_text() == "hello\n"


@pytest.mark.extended
@pytest.mark.parametrize("project", ["Unix Makefiles"], indirect=True)
def test_under_make_heavy_custom_commands_lower_the_job_count(project):
    project.add(a="").write_lists(after=heavy_generators(project))
    assert project.build_capped() == 0
    assert "cannot be governed one by one" in project.log.read_text()


@pytest.mark.extended
def test_a_nested_build_is_told_to_run_fewer_jobs(project):
    step = 'sh -c "echo nested jobs: $CMAKE_BUILD_PARALLEL_LEVEL"'
    project.add(a="").write_lists(after=f"add_custom_target(nested ALL COMMAND {step} VERBATIM)")
    assert "nested jobs: 1\n" in project.build("--jobs=1")


@pytest.mark.extended
def test_a_job_waits_for_a_sleeping_custom_command(project):
    step, gate = project.folder / "step.c", project.until_said("requeued")
    step.write_text(f"// take=240 {gate} hold=7\n")
    hungry = " ".join(f'"{word}"' for word in (*HUNGRY, "true", step, "-o", "unused"))
    project.add(a=f"{HEAVY} {gate}")
    project.write_lists(after=f"add_custom_target(step ALL COMMAND {hungry} VERBATIM)")
    project.build()
    assert project.repeated() == {"a.c": ["requeued", "finished"]}


@pytest.mark.extended
@pytest.mark.parametrize("parent", ["", "leave=1.2"], ids=["with the parent", "without it"])
def test_memory_that_forked_workers_share_counts_once(project, parent):
    project.add(a=f"take=200 forks=3 hold=1 {parent}").build()
    (peak,) = (a["peak_bytes"] for a in project.record()["attempts"] if a["name"] == "a.c")
    assert 200 * MIB < peak < 300 * MIB


@pytest.mark.extended
def test_a_folder_that_is_added_twice_does_not_deadlock(project):
    (project.source / "part").mkdir()
    (project.source / "part" / "CMakeLists.txt").write_text(
        "cmake_path(GET CMAKE_CURRENT_BINARY_DIR FILENAME name)\nadd_library(${name} ../a.c)\n"
    )
    project.add(a="").write_lists(after="add_subdirectory(part one)\nadd_subdirectory(part two)")
    project.build("--jobs=1")
    assert project.compiled().count("a.c") == 3


@pytest.mark.extended
def test_the_hook_survives_a_change_of_compiler(project):
    project.add(a="").build()
    other = project.folder / "label=x" / "gcc"
    other.parent.mkdir()
    other.symlink_to(shutil.which("gcc"))
    project.write_lists(before="")
    assert "lce-build: finished 3 jobs" in project.build(passing=[f"-DCMAKE_C_COMPILER={other}"])
    subprocess.run(
        ["cmake", "--build", project.output, "--clean-first"], env=project.environment, check=True
    )


@pytest.mark.extended
def test_says_when_the_project_hides_the_hook(project):
    lists = project.add(a="").source / "CMakeLists.txt"
    lists.write_text(f'set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES "")\n{lists.read_text()}')
    output = project.build()
    assert "no way to govern it job by job" in output
    assert " -j 2" in output


@pytest.mark.extended
@on_both
def test_common_features_in_a_folder_with_a_dollar_sign(project):
    project.output = project.folder / "bu$ild"
    project.app = project.output / "app"
    project.environment["LC_ALL"] = "C.UTF-8"
    (project.source / "é.h").write_text("#include <stdio.h>\n")
    features = (
        "file(ARCHIVE_CREATE OUTPUT ${CMAKE_BINARY_DIR}/a.tar PATHS é.h FORMAT pax)\n"
        "file(ARCHIVE_EXTRACT INPUT ${CMAKE_BINARY_DIR}/a.tar)\n"
        "set_target_properties(app PROPERTIES UNITY_BUILD ON INTERPROCEDURAL_OPTIMIZATION ON)\n"
    )
    project.add(a="", b="").write_lists(before="", after=features)
    project.build()
    assert project.endings() == {"unity_0_c.c": ["finished"], "app": ["finished"]}


@pytest.mark.extended
def test_a_compile_rule_with_a_second_command_runs_both(project):
    rule = 'string(APPEND CMAKE_C_COMPILE_OBJECT " && touch <OBJECT>.also")'
    project.add(a="").write_lists(before=rule)
    project.build()
    assert len(list(project.output.rglob("*.c.o.also"))) == 2


def start_and_stall(project):
    """Returns lce-build, and its descendants once two compiles are under way and others wait."""
    project.add(a="hold=600", b="hold=600", c="hold=600")
    process = project.start()
    wait_until(lambda: sum(name != "main.c" for name in project.compiled()) == 2)
    return process, psutil.Process(process.pid).children(recursive=True)


@on_both
@pytest.mark.parametrize(
    ("number", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130), (signal.SIGINT, 130)]
)
def test_nothing_outlives_the_governor(project, number, exit_code):
    process, descendants = start_and_stall(project)
    process.send_signal(number)
    assert process.wait(60) == exit_code
    wait_until_ended(descendants)
    assert set(project.objects()) <= {"main.c.o"}


@on_make
def test_objects_cut_short_by_killing_everything_are_not_trusted(project):
    process, descendants = start_and_stall(project)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for each in (psutil.Process(process.pid), *descendants):
            with suppress(psutil.NoSuchProcess):
                each.send_signal(number)
    process.wait()
    wait_until_ended(descendants)
    # The sources keep their dates, so Make alone would take the stubs for finished objects.
    for name in "abc":
        project.add(**{name: ""})
        os.utime(project.source / f"{name}.c", (0, 0))
    assert "which a killed build left unfinished" in project.build()


@pytest.mark.extended
def test_a_killed_build_tool_is_started_again(project):
    process, descendants = start_and_stall(project)
    project.add(a="", b="", c="")
    next(each for each in descendants if each.name() == "ninja").kill()
    assert process.wait(120) == 0, project.log.read_text()
    assert "was killed, so CMake starts again" in project.log.read_text()


@pytest.mark.extended
def test_a_terminal_gets_live_progress_and_a_log_plain_lines(project):
    screen, status = b"", f"of {BUDGET_MIB} MiB, 1 running".encode()
    project.add(a=f"until={project.gate(lambda: status in screen)}")
    ours, theirs = pty.openpty()
    environment = {**project.environment, "TERM": "xterm", "CI": ""}
    with subprocess.Popen(project.command(), env=environment, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while data := os.read(ours, 4096):
                screen += data
    os.close(ours)
    assert run.returncode == 0
    assert b"\x1b[2K" in screen
    assert status in screen
    assert b"compiling a.c" in screen

    shutil.rmtree(project.output)
    assert "\x1b" not in project.build()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--memory=4096"], "'4096' has no unit"),
        (["--jobs=0"], "not a number from 1"),
        (["--history=."], "is not a file"),
        (["-DFLAG=1"], "unrecognized arguments"),
    ],
)
def test_bad_usage(project, options, message):
    assert message in project.build(*options, expect=2)
    assert not project.output.exists()


@pytest.mark.extended
@on_both
def test_keeping_going_verbosely_in_a_configuration_of_a_preset(project):
    preset = {"name": "mine", "cacheVariables": {"CMAKE_C_FLAGS": "-DFROM_PRESET"}}
    presets = {"version": 3, "configurePresets": [{**preset, "binaryDir": "elsewhere"}]}
    (project.add(a="", z="").source / "CMakePresets.json").write_text(json.dumps(presets))
    (project.source / "a.c").write_text("//\nnot C\n")
    options = ["--preset=mine", "--config=Release", "-k", "-v", "--build-arg=-j1"]
    assert "-DFROM_PRESET -O3 -DNDEBUG" in project.build(*options, expect=1)
    assert project.objects() == ["main.c.o", "z.c.o"]
