"""Every target's toolchains, on sources so small that zig need not compile libc++."""

import re
import shutil
import struct
import sys

import pytest
from packaging.tags import mac_platforms

from lce_build.config.plan import BazelPlatform
from lce_build.config.release_file import read_plan
from lce_build.config.tool_lock import read_lock
from lce_build.toolchains.provision import provision
from lce_build.toolchains.zig import cache_variables, runtime_of

from .support import ROOT, configure, run

TARGETS = read_plan(ROOT / "release.yaml").targets
# What each target's compiler must define, stated apart from targets.bzl.
MACROS = {
    "linux-x86_64": "__linux__ && __x86_64__ && !__SSE3__ && __GLIBC_MINOR__ == 17",
    "linux-aarch64": "__linux__ && __aarch64__ && !__ARM_FEATURE_ATOMICS && __GLIBC_MINOR__ == 17",
    "linux-armv7": "__ARM_ARCH == 7 && __ARM_PCS_VFP && __ARM_NEON && __GLIBC_MINOR__ == 17",
    "musllinux-x86_64": "__linux__ && __x86_64__ && !__SSE3__ && !__GLIBC__",
    "musllinux-aarch64": "__linux__ && __aarch64__ && !__GLIBC__",
    "windows-x86_64": "_WIN64 && __x86_64__ && !__SSE3__",
    "macos-arm64": "__APPLE__ && __aarch64__",
    "macos-x86_64": "__APPLE__ && __x86_64__ && !__AVX__",
}
PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(tiny LANGUAGES C)
add_library(archive STATIC word.c)
add_library(word SHARED word.c)
add_executable(speak speak.c)
target_link_libraries(speak PRIVATE word)
"""
CHECKS = """
cmake_minimum_required(VERSION 3.21)
project(checks LANGUAGES C)
include(CheckFunctionExists)
foreach(name fopen no_such_function getrandom)
  check_function_exists(${name} has_${name})
endforeach()
message("found: ${has_fopen},${has_no_such_function},${has_getrandom},${CMAKE_SIZEOF_VOID_P}")
"""


def insisting_on(target):
    return f"#include <stdio.h>\n#if !({MACROS[target]})\n#error not {target}\n#endif\n"


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_tag_promises_the_system_that_is_compiled_for(target):
    _, _, oldest = runtime_of(target.name).triple.partition(".")
    assert (ROOT / "cmake" / f"{target.name}.cmake").is_file()
    if target.name.startswith("linux"):
        assert f"manylinux_{oldest.replace('.', '_')}_" in BazelPlatform.of(target).tags
        assert "musl" in runtime_of(target.name, for_program=True).triple
    elif target.name.startswith("macos"):
        version = tuple(map(int, oldest.split(".")))
        assert BazelPlatform.of(target).tags == next(
            mac_platforms(version, target.name.partition("-")[2])
        )


@pytest.fixture
def cross_build(build_tools, tmp_path):
    """Builds a C project with plain CMake and a toolchain file, and returns the build folder."""

    def build(target, name, *options):
        source, folder = tmp_path / "Zoë's tiny", tmp_path / "out pút"
        source.mkdir()
        (source / "CMakeLists.txt").write_text(PROJECT)
        (source / "word.c").write_text(insisting_on(target) + 'void word(void) { puts("right"); }')
        (source / "speak.c").write_text("void word(void);\nint main(void) { word(); }\n")
        toolchain = ["--toolchain", ROOT / "cmake" / f"{target}.cmake"]
        configure(build_tools, source, folder, *toolchain, "-DCMAKE_BUILD_TYPE=Release", *options)
        run(build_tools.cmake, "--build", folder, "--target", name)
        return folder

    return build


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("target", [target.name for target in TARGETS])
def test_toolchain_file_keeps_its_target_under_the_users_flags(cross_build, build_tools, target):
    folder = cross_build(target, "archive", f"-DLCE_ZIG={build_tools.zig}", "-DCMAKE_C_FLAGS=-Wall")
    assert b"word" in (folder / "libarchive.a").read_bytes()


@pytest.mark.slow
@pytest.mark.extended
def test_toolchain_file_provisions_zig_and_links_for_a_raspberry_pi(cross_build, require):
    libc = "/usr/arm-linux-gnueabihf"
    found = shutil.which("qemu-arm") and shutil.which(f"{libc}/lib/ld-linux-armhf.so.3")
    require(found, "qemu-user and libc6-armhf-cross")
    program = cross_build("linux-armv7", "speak") / "speak"
    assert run("qemu-arm", "-cpu", "cortex-a7", "-L", libc, program).stdout == "right\n"


@pytest.mark.slow
@pytest.mark.extended
def test_toolchain_file_links_and_signs_for_macos(cross_build, build_tools):
    folder = cross_build("macos-arm64", "speak", f"-DLCE_ZIG={build_tools.zig}")
    library = (folder / "libword.dylib").read_bytes()
    assert struct.unpack_from("<2I", library) == (0xFEEDFACF, 0x0100000C)  # 64-bit Mach-O, Arm.
    assert struct.pack(">I", 0xFADE0CC0) in library  # The start of a signature.
    assert b"@rpath/libword.dylib" in (folder / "speak").read_bytes()


@pytest.mark.slow
@pytest.mark.extended
def test_link_checks_give_true_answers(bazel_host, build_tools, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CHECKS)
    toolchain = ["--toolchain", ROOT / "cmake/linux-x86_64.cmake", f"-DLCE_ZIG={build_tools.zig}"]
    result = configure(build_tools, tmp_path, tmp_path / "build", *toolchain)
    assert "found: 1,,,8" in result.stderr  # glibc 2.17 has no getrandom.


def test_wrong_zig_is_named(build_tools, tmp_path):
    options = ["--toolchain", ROOT / "cmake/linux-armv7.cmake", f"-DLCE_ZIG={tmp_path}"]
    result = configure(build_tools, ROOT, tmp_path, *options, expect=1)
    assert re.search(r"is\s+not\s+a\s+program", result.stderr)


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.xdist_group("engine-bazel")
@pytest.mark.parametrize("target", ["linux-armv7", "windows-x86_64", "macos-arm64"])
def test_bazel_compiles_for_each_system(awkward_project, delivered, target):
    _, source = delivered
    source.write_text(insisting_on(target))
    arguments = [f"--platforms=@lce_toolchains//:{target}", "//larq_compute_engine/native:engine"]
    result = run(
        *[sys.executable, "-m", "lce_build", "bazel", "--", *arguments],
        cwd=awkward_project,
        PYTHONPATH=str(awkward_project / "build_tools"),
        LCE_BUILD_CACHE=str(awkward_project.parent / "caché"),
    )
    assert f"bazel-out/{target}-opt/" in result.stdout


def test_a_first_cmake_build_uses_the_cache_that_bazel_does(build_tools, tmp_path):
    zig = tmp_path / "tool/ziglang/zig"
    zig.parent.mkdir(parents=True)
    for file in (zig, tmp_path / "tool/.complete"):
        file.touch()
    script = tmp_path / "ask.cmake"
    toolchain = ROOT / "cmake/linux-x86_64.cmake"
    script.write_text(f'include("{toolchain}")\nmessage("$ENV{{ZIG_GLOBAL_CACHE_DIR}}")\n')
    result = run(build_tools.cmake, f"-DLCE_ZIG={zig}", "-P", script)
    assert result.stderr.strip() == str(zig.with_name("cache"))


@pytest.mark.slow
@pytest.mark.extended
def test_libcxx_works_with_its_files_joined(bazel_host, tmp_path):
    zig = provision(read_lock(ROOT).tool("zig"))
    # If this fails after an upgrade of zig, see _CHECKED_ZIG in provision.py.
    assert (zig.root / "ziglang/lib/libcxx/src/locale.cpp.inc").is_file()
    source, program = ROOT / "tests/engine/builds/standard_library.cc", tmp_path / "program"
    run(*runtime_of("linux-x86_64").driver(zig), source, "-o", program, **cache_variables(zig))
    assert run(program, cwd=tmp_path).stdout == "4 1 a-b- 0.30000000000000004 caught 42 1\n"
