"""The CMake project, as `nox -s build_cmake` and outside projects use it."""

import os
import shlex
import shutil
import time

import pytest

from lce_build.build.options import BuildOptions
from lce_build.config.release_file import read_plan
from lce_build.release.in_place import build_cmake

from .support import MODEL, ROOT, configure, exported_symbols, miniature_project, nox, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("host_compiler"),
    pytest.mark.xdist_group("engine-cmake"),
]

CONSUMER = """
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)
find_package(lce 0.1 REQUIRED)
add_executable(consumer "${SOURCE}")
target_link_libraries(consumer PRIVATE ${LIBRARY})
"""


@pytest.fixture(scope="module")
def host_build():
    return build_cmake(read_plan(ROOT / "release.yaml"), BuildOptions())


@pytest.fixture(scope="module")
def prefix(host_build, build_tools, tmp_path_factory):
    """An installation that was moved afterwards, as package managers do."""
    folder = tmp_path_factory.mktemp("install")
    run(build_tools.cmake, "--install", host_build, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "movéd prefix")


def test_shared_library_exports_only_the_c_api(host_build, c_api):
    with (host_build / "liblce.so").open("rb") as library:
        assert exported_symbols(library) == c_api


@pytest.mark.parametrize("library", ["lce::lce", "lce::lce_static"])
def test_c_project_uses_the_installation(library, prefix, host_build, build_tools, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    options = [f"-DSOURCE={ROOT / 'examples/c/run_model.c'}", f"-DLIBRARY={library}"]
    configure(build_tools, tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    run(build_tools.cmake, "--build", tmp_path / "build")
    expected = run(host_build / "run_model", MODEL).stdout
    assert expected.strip()
    assert run(tmp_path / "build" / "consumer", MODEL).stdout == expected


def test_installation_has_a_versioned_soname_and_the_program(prefix):
    (library,) = prefix.glob("lib*/liblce.so")
    assert "[liblce.so.0]" in run("readelf", "-d", library).stdout
    assert (prefix / "bin/lce_benchmark_model").is_file()


def test_pkg_config_finds_the_moved_static_library(prefix, host_build, require, tmp_path):
    require(shutil.which("pkgconf"), "pkgconf")
    moved = shutil.copytree(prefix, tmp_path / "moved", ignore=shutil.ignore_patterns("*.so*"))
    (folder,) = moved.glob("lib*/pkgconfig")
    flags = run("pkgconf", "--static", "--cflags", "--libs", "lce", PKG_CONFIG_PATH=str(folder))
    program = tmp_path / "program"
    run("cc", ROOT / "examples/c/run_model.c", *shlex.split(flags.stdout), "-o", program)
    assert run(program, MODEL).stdout == run(host_build / "run_model", MODEL).stdout


def test_plain_cmake_provisions_the_pinned_headers(build_tools, tmp_path):
    project = miniature_project(tmp_path / "chëck out")
    configure(build_tools, project, tmp_path / "build")
    run(build_tools.cmake, "--build", tmp_path / "build")
    assert build_tools.headers.parent.name in (tmp_path / "build" / "build.ninja").read_text()


def test_wrong_headers_folder_is_named(build_tools, tmp_path):
    result = configure(build_tools, ROOT, tmp_path, f"-DLCE_HEADERS_DIR={tmp_path}", expect=1)
    assert "holds no flatbuffers/flatbuffers.h" in " ".join(result.stderr.split())


def test_session_survives_a_moved_checkout_and_refuses_stale_results(tmp_path):
    project = miniature_project(tmp_path / "before")
    nox(project, "build_cmake")
    project = project.rename(tmp_path / "aftér the move")
    nox(project, "build_cmake")
    built = {path.name for path in (project / "build/cmake/host").iterdir()}
    assert {"liblce.so", "liblce.a", "lce_benchmark_model", "run_model"} <= built

    tomorrow = time.time() + 24 * 3600
    os.utime(project / "larq_compute_engine/native/api.cc", (tomorrow, tomorrow))
    assert "its results are stale" in nox(project, "build_cmake", expect=1).stderr
