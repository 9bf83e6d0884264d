"""`lce-build cmake --checkpoint`, with real CMake, Ninja, Make and GCC."""

import json
import random
import shutil
import signal
import time

import pytest

from tests.pipeline.memory.projects import (
    CMakeProject,
    environment_with,
    wait_until,
    wait_until_ended,
)

from .support import Stages

pytestmark = pytest.mark.slow


@pytest.fixture
def project(require, tools_path, tmp_path):
    require(shutil.which("cc") and shutil.which("make"), "a C compiler and Make")
    return CMakeProject(tmp_path, environment_with(tools_path, tmp_path / "cache"))


@pytest.fixture
def stages(project):
    return Stages(project)


def include(project, name, header):
    with (project.source / f"{name}.c").open("a") as file:
        file.write(f'#include "{header}"\n')


@pytest.mark.parametrize(
    "generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.extended)]
)
def test_three_stages_compile_each_file_once(project, stages, generator):
    project.add(a="", b=stages.gate("2"), c=stages.gate("3"))
    settings = {"passing": ["-G", generator]}
    stages.run_until(lambda: stages.saved() == ["a.c", "main.c"], "--jobs=3", **settings)
    assert stages.told_actions() == ["finished=false"]

    stages.fresh_machine()
    stages.open("2")
    output = stages.run_until(lambda: "b.c" in stages.saved(), **settings)
    assert set(project.compiled()) <= {"b.c", "c.c"}
    assert "Stage 2 was stopped. It added 1 jobs" in output

    stages.fresh_machine()
    stages.open("3")
    output = stages.run(**settings)
    assert project.compiled() == ["c.c"]
    assert "compiling a.c" in output  # What a job printed comes back with it.
    assert stages.told_actions() == ["finished=false", "finished=true"]
    assert "a.c.o" in project.history.read_text()

    stages.fresh_machine()
    assert "took 5 finished jobs" in stages.run(**settings)  # The link too, and it still runs.


def test_whatever_changed_is_compiled_again(project, stages):
    header = project.source / "a header.h"
    header.write_text("int one;\n")
    include(project.add(a="", b="", c="", d=""), "a", header.name)
    stages.run()

    stages.fresh_machine()
    header.write_text("int two;\n")
    include(project, "b", "stddef.h")
    project.write_lists(after="set_property(SOURCE c.c PROPERTY COMPILE_OPTIONS -O1)")
    stages.run()
    assert project.compiled() == ["a.c", "b.c", "c.c"]
    assert b"two" in project.app.read_bytes()


@pytest.mark.extended
def test_ninja_knows_the_headers_of_a_restored_object(project, stages):
    (project.source / "h.h").write_text("int one;\n")
    include(project.add(a="", b=""), "a", "h.h")
    project.write_lists(before="")
    stages.run()
    stages.fresh_machine(elsewhere=True)
    assert "took 3 finished jobs" in stages.run()
    assert "no work to do" in stages.run()
    (project.source / "h.h").write_text("int two;\n")
    stages.run()
    assert sorted(project.endings()) == ["a.c", "app"]


@pytest.mark.extended
def test_a_compiler_counts_by_its_content(project, stages):
    def build_with(flag):
        compiler = project.folder / "my-cc"
        compiler.write_text(f'#!/bin/sh\nexec cc {flag} "$@"\n')
        compiler.chmod(0o755)
        stages.fresh_machine()
        stages.run(passing=[f"-DCMAKE_C_COMPILER={compiler}"])
        return project.compiled()

    project.add(a="")
    assert build_with("-O0") == ["a.c", "main.c"]
    assert build_with("-O0") == []
    assert build_with("-O1") == ["a.c", "main.c"]


@pytest.mark.extended
def test_paths_that_the_program_holds_are_not_carried_to_another_folder(project, stages):
    define = 'set_property(SOURCE a.c PROPERTY COMPILE_DEFINITIONS DATA="${CMAKE_SOURCE_DIR}")'
    project.add(a="", b="").write_lists(before="", after=define)
    stages.run()
    stages.fresh_machine(elsewhere=True)
    stages.run()
    assert sorted(project.endings()) == ["a.c", "app"]


@pytest.mark.extended
def test_generated_headers_libraries_precompiled_headers_and_split_debug_data(project, stages):
    (project.add(a="").source / "lib").mkdir()
    (project.source / "lib" / "x.c").write_text("//\nint x(void) { return 1; }\n")
    (project.source / "template").write_text("int x(void);\nint one(void) { return x(); }\n")
    include(project, "a", "made.h")
    project.write_lists(
        after="""
        add_library(x SHARED lib/x.c)
        add_custom_command(OUTPUT made.h DEPENDS template
          COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/template made.h)
        target_sources(app PRIVATE made.h)
        target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})
        target_precompile_headers(app PRIVATE <stdio.h>)
        target_compile_options(app PRIVATE -g -gsplit-dwarf)
        target_link_libraries(app x)"""
    )
    stages.run()
    stages.fresh_machine()
    stages.run()
    assert project.compiled() == []
    assert list(project.output.rglob("a.c.dwo"))

    stages.fresh_machine()
    (project.source / "template").write_text("int two(void) { return 2; }\n")
    stages.run()
    assert project.compiled() == ["a.c"]


@pytest.mark.extended
def test_a_source_that_is_edited_during_its_compile_is_not_saved(project, stages):
    project.add(a=stages.gate("go"))
    process = stages.start()
    wait_until(lambda: "a.c" in project.compiled())
    include(project, "a", "stddef.h")
    stages.open("go")
    assert process.wait(120) == 0
    assert "a.c changed as it ran" in project.log.read_text()
    assert stages.saved() == ["main.c"]


def test_the_time_limit_ends_everything_and_a_stage_without_progress_fails(project, stages):
    daemon = project.folder / "daemon"
    start = f"setsid sleep 600 >/dev/null 2>&1 & echo $! > {daemon}"
    project.add(a="", slow="hold=600").write_lists(
        after=f'execute_process(COMMAND sh -c "{start}")'
    )
    output = stages.run_out_of_time(lambda: len(stages.saved()) == 2, expect=75)
    assert "Stage 1 is out of time" in output
    assert stages.told_actions() == ["finished=false"]
    assert stages.saved() == ["a.c", "main.c"]
    pids = [int(daemon.read_text()), *(pid for _, pid in project.attempts())]
    wait_until_ended(pids)

    stages.fresh_machine()
    output = stages.run_out_of_time(lambda: "slow.c" in project.compiled(), expect=1)
    assert "made no progress" in output
    assert "cannot fit in the time limit: slow.c" in output
    assert stages.told_actions() == []


@pytest.mark.extended
def test_a_job_that_will_not_finish_is_not_started(project, stages):
    project.add(a="", slow="").build()
    history = json.loads(project.history.read_text())
    history["jobs"]["CMakeFiles/app.dir/slow.c.o"]["seconds"] = 7200
    stages.fresh_machine()
    project.history.write_text(json.dumps(history))
    assert "slow.c would not finish" in stages.run("--time-limit=1h", expect=75)
    assert project.compiled() == ["a.c", "main.c"]

    stages.fresh_machine()  # With nothing else to do, it gets its chance.
    stages.run("--time-limit=1h")
    assert project.compiled() == ["slow.c"]


@pytest.mark.extended
def test_a_saved_compile_is_restored_however_long_it_once_took(project, stages):
    project.add(a="", slow="").write_lists(before="")
    stages.run()
    history = json.loads(project.history.read_text())
    history["jobs"]["CMakeFiles/app.dir/slow.c.o"]["seconds"] = 7200
    stages.fresh_machine(elsewhere=True)
    project.history.write_text(json.dumps(history))
    project.add(a="changed")
    stages.run("--time-limit=1h")
    assert sorted(project.endings()) == ["a.c", "app"]


@pytest.mark.extended
@pytest.mark.parametrize("culprit", ["compile", "custom command"])
def test_a_failure_is_never_taken_for_running_out_of_time(project, stages, culprit):
    project.add(a="", bad="", slow="hold=600")
    if culprit == "compile":
        include(project, "bad", "missing.h")
    else:
        project.write_lists(after="add_custom_target(broken ALL COMMAND false)")

    def has_failed():
        return "FAILED" in project.log.read_text() and "a.c" in stages.saved()

    assert "Run the same command" not in stages.run_until(has_failed, "--jobs=4", expect=1)
    assert stages.told_actions() == []


@pytest.mark.extended
def test_ctrl_c_saves_too(project, stages):
    project.add(slow="hold=600")
    stages.run_until(
        lambda: "main.c.o" in project.log.read_text(), number=signal.SIGINT, expect=130
    )
    assert stages.saved() == ["main.c"]


@pytest.mark.extended
def test_a_stage_that_never_gets_past_configuring_fails(project, stages):
    project.add(a="").write_lists(after="execute_process(COMMAND sleep 600)")
    assert "time went on installing, configuring" in stages.run("--time-limit=3s", expect=1)


@pytest.mark.extended
def test_kills_at_random_moments_never_spoil_the_build(project, stages):
    project.add(**{f"f{number}": "hold=0.1" for number in range(12)})
    chance = random.Random(4)
    for _ in range(6):
        project.forget()
        process = stages.start()
        count = chance.randrange(1, 12)
        wait_until(lambda: process.poll() is not None or len(project.compiled()) >= count)  # noqa: B023
        if chance.random() < 0.5:  # So that the kill may come as it saves.
            process.terminate()
        time.sleep(chance.random() / 20)
        process.kill()
        process.wait()
    wait_until_ended([pid for _, pid in project.attempts()])
    stages.run()
    stages.fresh_machine()
    stages.run()


@pytest.mark.extended
def test_another_projects_checkpoint_is_refused(project, stages):
    project.add(a="")
    stages.run()
    lists = project.source / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("sample", "other"))
    assert "of the CMake project 'sample', not of" in stages.run(expect=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time-limit=1h"], "needs --checkpoint"),
        (["--time-limit=5:30", "--checkpoint=c"], "Give units"),
        (["--checkpoint=."], "is no checkpoint: it has CMakeLists.txt"),
    ],
)
def test_bad_usage(project, options, message):
    assert message in project.add(a="").build(*options, expect=2)
