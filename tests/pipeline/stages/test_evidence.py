"""A resumed build equals a clean one, whatever its jobs read and write."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from lce_build.checkpoint.tracing import can_trace
from tests.pipeline.memory.projects import CMakeProject, environment_with

from .support import Stages

pytestmark = pytest.mark.slow

LISTS = """
set(CMAKE_C_ARCHIVE_CREATE "<CMAKE_AR> crTD <TARGET> <LINK_FLAGS> <OBJECTS>")
add_library(thin STATIC lib/thin.c)
target_include_directories(app PRIVATE first second)
target_compile_options(app PRIVATE -fstack-usage -fcallgraph-info -Wa,-I${CMAKE_SOURCE_DIR}
  -specs=${CMAKE_SOURCE_DIR}/top.specs -B${CMAKE_SOURCE_DIR})
target_link_options(app PRIVATE -L${CMAKE_SOURCE_DIR} -Wl,-T,top.ld -Wl,-Map,app.map)
target_link_libraries(app thin)
"""
SOURCE = """
#include <shadowed.h>
#if __has_include("optional.h")
#include "optional.h"
#endif
int thin(void), (*kept)(void) = thin, from_specs = SPECS;
__asm__(".data; .incbin \\"key.bin\\"; .text");
"""
FIXED = {
    "top.ld": "INCLUDE sizes.ld\nSECTIONS { .unused : { *(.unused) } } INSERT AFTER .text;\n",
    "top.specs": "%include <more.specs>\n",
    "second/shadowed.h": "int second;\n",
}
# No depfile names any of these. Each takes a number.
EDITS = {
    "lib/thin.c": "int thin(void) { return %d; }\n",
    "key.bin": "%d",
    "sizes.ld": "flash_size = %d;\n",
    "more.specs": "*cpp:\n+ -DSPECS=%d\n\n",
}
MAPPED = "-ffile-prefix-map=${CMAKE_BINARY_DIR}=. -ffile-prefix-map=${CMAKE_SOURCE_DIR}=."
ADDITIONS = {"optional.h": "int optional = %d;\n", "first/shadowed.h": "int first = %d;\n"}


@pytest.fixture
def project(require, tools_path, tmp_path):
    require(shutil.which("cc") and can_trace(), "a C compiler, and seccomp's notifications")
    return CMakeProject(tmp_path, environment_with(tools_path, tmp_path / "cache"))


@pytest.fixture
def stages(project):
    return Stages(project)


def write(project, name, text):
    (project.source / name).parent.mkdir(exist_ok=True)
    (project.source / name).write_text(text)


def made_files(folder):
    logs = (".ninja_", ".lce-build", "CMakeConfigureLog")
    files = filter(Path.is_file, folder.rglob("*"))
    paths = (path for path in files if not any(map(str(path).count, logs)))
    own = (path for path in paths if path.suffix in ("", ".o", ".a", ".su", ".ci", ".map"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in own}


@pytest.mark.extended
def test_any_edit_between_stages_gives_a_clean_builds_bytes(project, stages):
    project.add(a="", untouched="").write_lists(before="", after=LISTS)
    for name, text in {**FIXED, **{name: text % 0 for name, text in EDITS.items()}}.items():
        write(project, name, text)
    write(project, "a.c", (project.source / "a.c").read_text() + SOURCE)
    stages.run()
    chance, edits = random.Random(12), {**EDITS, **ADDITIONS}
    for name in chance.sample(sorted(edits), len(edits)):
        before = project.app.read_bytes()
        stages.fresh_machine()
        write(project, name, edits[name] % chance.randrange(1, 10**6))
        output, resumed = stages.run(), made_files(project.output)
        assert "took " in output
        assert "saved jobs again: a file that they read" in output
        assert resumed["app"] != before, name

        shutil.rmtree(project.output)
        clean = f"cmake -GNinja -B {project.output} {project.source}; ninja -C {project.output}"
        subprocess.run(clean, shell=True, env=project.environment, check=True, capture_output=True)
        assert resumed == made_files(project.output), name


@pytest.mark.extended
@pytest.mark.parametrize(
    ("flags", "compiled"),
    [("--coverage", True), ("-g -gz", True), (f"-g {MAPPED}", False)],
)
def test_an_object_that_holds_its_folder_stays_there(project, stages, flags, compiled):
    options = f"target_compile_options(app PRIVATE {flags})\ntarget_link_libraries(app gcov)"
    project.add(a="").write_lists(before="", after=options)
    stages.run()
    stages.fresh_machine(elsewhere=True)
    assert ("took 2 finished jobs" in stages.run()) != compiled


@pytest.mark.extended
def test_a_job_goes_without_the_machines_variables_and_any_other_counts(project, stages):
    write(project, "wrap.sh", 'exec "$@" -DFLAVOUR=$FLAVOUR ${RUNNER_NAME:+--refuse}\n')
    launcher = 'set(CMAKE_C_COMPILER_LAUNCHER sh "${CMAKE_SOURCE_DIR}/wrap.sh")'
    project.add(a="").write_lists(before=launcher)
    stages.run()
    stages.fresh_machine()
    project.environment["RUNNER_NAME"] = "second"
    assert "took 3 finished jobs" in stages.run()
    stages.fresh_machine()
    project.environment["FLAVOUR"] = "2"
    assert "compiled 3 saved jobs again: the variable FLAVOUR has changed" in stages.run()


@pytest.mark.extended
def test_clangs_precompiled_header_resumes_on_a_fresh_checkout(project, stages, require):
    require(shutil.which("clang"), "Clang")
    write(project, "all.h", "#include <stddef.h>\n")
    project.add(a="").write_lists(before="", after="target_precompile_headers(app PRIVATE all.h)")
    stages.run(passing=["-DCMAKE_C_COMPILER=clang"])
    stages.fresh_machine()
    write(project, "a.c", "int a(void) { return sizeof(size_t) > 0; }\n")
    stages.run(passing=["-DCMAKE_C_COMPILER=clang"])
    assert project.endings().keys() - {"app"} == {"a.c"}


@pytest.mark.extended
def test_a_job_that_writes_elsewhere_is_not_saved(project, stages):
    link = f"target_link_options(app PRIVATE -Wl,-Map,{project.folder}/app.map)"
    project.add(a="").write_lists(after=link)
    assert "app.map, outside the build folder" in stages.run()


@pytest.mark.parametrize("version, jobs", [(1, 2), (2, 1)])
def test_an_older_checkpoint_opens_and_proves_nothing(project, stages, version, jobs):
    shutil.copytree(Path(__file__).with_name(f"checkpoint-v{version}"), stages.checkpoint)
    project.add(a="")
    assert f"compiled {jobs} saved jobs again: an older lce-build" in stages.run()
    assert project.compiled() == ["a.c", "main.c"]
