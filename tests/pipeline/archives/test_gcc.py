"""Bazel and CMake with the pinned GCC, on two C++ libraries that must share one runtime."""

import json
import os
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from lce_build.archives.objects import read_members, read_object
from lce_build.build.drivers.bazel_pinned import prepare_bazel
from lce_build.build.drivers.bazel_server import BazelServer
from lce_build.build.drivers.cmake_pinned import build_targets
from lce_build.build.options import BuildOptions
from lce_build.config.plan import Compiler
from lce_build.config.release_file import compiler_of, read_plan
from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS
from lce_build.system.cache import cache_folder
from lce_build.system.errors import BuildError, UsageError
from lce_build.toolchains.gcc_projects import uses_gcc
from lce_build.toolchains.provision import provision
from lce_build.verify import elf
from lce_build.wheels.bazel_runtimes import refuse_zig_components
from tests.engine.builds.support import run
from tests.pipeline.core.support import ROOT

from .test_library import (
    CXX,
    HERE,
    LINUX,
    LOCK,
    C,
    archive_of,
    copy_of,
    details,
    install,
    output,
    unpacked,
    verify,
)

PAIR, ARM = HERE / "two_libraries", PLATFORMS["linux-aarch64"]
RIGHT = "1.5 caught 1 3 7"


@pytest.fixture
def builder(require):
    require(host_name() == LINUX.name and shutil.which("gcc"), "x86-64 Linux with GCC")


def lce_build(project, *arguments):
    path = str(ROOT / "build_tools")
    return run(sys.executable, "-m", "lce_build", *arguments, cwd=project, PYTHONPATH=path)


def test_release_yaml_chooses_the_compiler(tmp_path):
    assert compiler_of(tmp_path) is compiler_of(PAIR) is Compiler.GCC
    file = tmp_path / "release.yaml"
    file.write_text("version: 2\ncompiler: Clang\n")
    assert compiler_of(tmp_path) is read_plan(file).compiler is Compiler.CLANG
    file.write_text("version: 2\ncompiler: zig\n")
    with pytest.raises(UsageError, match="yaml:2: compiler: expected gcc or clang, not 'zig'"):
        read_plan(file)


def test_clang_builds_where_no_gcc_is_pinned():
    def pinned_for(host):
        return Lock(tuple(replace(tool, hosts={host: ()}) for tool in LOCK.tools))

    here = pinned_for(host_name())
    assert uses_gcc(here, ARM, Compiler.GCC)
    assert not uses_gcc(here, ARM, Compiler.CLANG)
    assert not uses_gcc(here, PLATFORMS["linux-armv7"], Compiler.GCC)
    assert not uses_gcc(pinned_for("linux-i686"), ARM, Compiler.GCC)


@pytest.mark.parametrize("name", ["libc++", "libc++abi", "libunwind", "Zig runtime"])
def test_a_gcc_wheel_cannot_claim_zigs_runtimes(name):
    wheels = read_plan(ROOT / "release.yaml").bazel
    chosen = {each.name: each for each in wheels.components}
    refuse_zig_components(replace(wheels, components=(chosen["Highway"], chosen["musl"])), ARM)
    with pytest.raises(UsageError, match=r"comes with zig.*`compiler: clang`"):
        refuse_zig_components(replace(wheels, components=(chosen[name],)), ARM)


@pytest.mark.slow
@pytest.mark.extended
def test_an_archive_for_arm_shares_one_runtime_and_links_with_another_gcc(
    builder, tmp_path, require
):
    compiler = "aarch64-linux-gnu-gcc"
    require(shutil.which(compiler) and shutil.which("qemu-aarch64"), f"{compiler} and qemu-user")
    file = archive_of(copy_of(PAIR, tmp_path), tmp_path, ARM)
    found = details(verify(file, ARM, PAIR))
    assert found["run shared"] == found["run static"] == RIGHT
    assert found["search paths"] == "$ORIGIN/../lib"

    prefix = unpacked(file, tmp_path / "unpacked")
    assert {path.name for path in prefix.glob("lib/*.so*")} == {
        *("libcore.so", "libfront.so", "libgomp.so.1", "libstdc++-lce.so")
    }
    assert "RUNTIME LIBRARY EXCEPTION" in (prefix / "share/licenses/toolchain/gcc.txt").read_text()
    assert '"-lm"' in (prefix / "lib/cmake/pair/pair.cmake").read_text()
    static = [prefix / "lib/libfront.a", prefix / "lib/libcore.a", "-fopenmp", "-static"]
    output(compiler, PAIR / "example.c", *static, "-o", tmp_path / "user")
    assert output("qemu-aarch64", tmp_path / "user") == f"{RIGHT}\n"


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("compiler", Compiler)
def test_a_build_in_place_needs_no_runtime_beside_it(builder, tmp_path, compiler):
    source = copy_of(CXX, tmp_path, "set(CMAKE_BUILD_TYPE Release)\n")
    options = BuildOptions(history=tmp_path / "history.json")
    (library,) = build_targets(source, tmp_path / "b", ["parse"], LINUX, LOCK, options, compiler)
    assert (b"GCC: (conda" in library.read_bytes()) == (compiler is Compiler.GCC)
    assert not [name for name in elf.read("", library).libraries if "c++" in name]
    assert not elf.search_paths(elf.read("", library))


@pytest.mark.slow
@pytest.mark.parametrize(("options", "name"), [((), "GNU"), (("--compiler=clang",), "Clang")])
def test_plain_cmake_takes_the_printed_toolchain_file(builder, tmp_path, options, name):
    file = lce_build(tmp_path, "toolchain", ARM.name, *options).stdout.splitlines()[-1]
    cmake, ninja = (provision(LOCK.tool(tool)).entry for tool in ("cmake", "ninja"))
    settings = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", f"--toolchain={file}"]
    assert f"identification is {name}" in output(cmake, "-S", C, "-B", tmp_path, *settings)
    output(ninja, "-C", tmp_path, "root")
    ((_, member),) = read_members((tmp_path / "libroot.a").read_bytes())
    assert read_object(member).platform == ARM.name


@pytest.mark.slow
def test_a_release_for_this_machines_cpu_is_refused(builder, tmp_path, capfd):
    source = copy_of(C, tmp_path, "target_compile_options(root PRIVATE -march=native)\n")
    with pytest.raises(BuildError):
        install(source, tmp_path)
    assert "would tie the release to this machine's CPU" in "".join(capfd.readouterr())


@pytest.mark.slow
def test_a_static_library_of_bytecode_is_refused(builder, tmp_path):
    more = "target_compile_options(root PRIVATE -flto -fno-fat-lto-objects)\n"
    with pytest.raises(BuildError, match=r"libroot\.a holds only bytecode"):
        archive_of(copy_of(C, tmp_path, more), tmp_path)


@pytest.mark.slow
def test_a_shared_library_without_a_c_api_is_refused(builder, tmp_path):
    source = copy_of(CXX, tmp_path, swap=("TARGETS parse parse_static", "TARGETS parse"))
    (source / "parse.h").write_text("")
    with pytest.raises(BuildError, match=r"libparse\.so has only C\+\+ functions"):
        archive_of(source, tmp_path)


@pytest.fixture
def workspace(builder, tmp_path):
    project = copy_of(PAIR, tmp_path).rename(tmp_path / "a checkout")
    yield project
    BazelServer(prepare_bazel(project, LOCK)).stop()


@pytest.mark.slow
@pytest.mark.extended
def test_a_bazel_wheel_holds_and_names_the_runtimes_that_it_needs(workspace):
    lce_build(workspace, "wheel")
    assert '"tests"' in next(workspace.glob("dist/records/*.built.json")).read_text()
    (file,) = workspace.glob("dist/*.whl")
    with zipfile.ZipFile(file) as wheel:
        top = workspace / "unpacked"
        wheel.extractall(top)
    sbom = json.loads((top / "pair-1.0.dist-info/sboms/pair.cdx.json").read_text())
    names = {each["name"] for each in sbom["components"]}
    assert names == {"glibc", "libgcc", "libgomp", "libstdc++"}
    assert (top / "pair-1.0.dist-info/licenses/toolchain/gcc.txt").is_file()
    front = elf.read("", top / "pair/libfront.so")
    assert set(elf.search_paths(front)) == {"$ORIGIN/inner", "$ORIGIN/../pair.libs"}
    (top / "pair.scripts/pair_example").chmod(0o755)
    assert output(top / "pair.scripts/pair_example") == f"{RIGHT}\n"


@pytest.mark.slow
@pytest.mark.extended
def test_bazel_itself_makes_programs_that_run_with_keys_that_any_machine_shares(workspace):
    lce_build(workspace, "bazel", "--", "//:pair_example")
    bazel = prepare_bazel(workspace, LOCK)
    root = bazel.ask("info", "execution_root").stdout.strip()
    program = bazel.ask("cquery", "--output=files", "//:pair_example").stdout.strip()
    assert output(f"{root}/{program}") == f"{RIGHT}\n"

    def actions(*options):
        return bazel.ask("aquery", *options, "mnemonic('Cpp.*', deps(//:pair_example))").stdout

    text, cache = actions(), str(cache_folder(""))
    lists = (line.partition("[")[2] for line in text.splitlines() if line.startswith("  Inputs"))
    inputs = {name for each in lists for name in each.rstrip("]").split(", ")}
    tools = [name for name in inputs if name.startswith("external/")]
    assert any(name.endswith("/ld") for name in tools) and cache not in text
    for name in tools:
        assert os.fsencode(cache) not in Path(root, name).read_bytes(), name
    assert "gcc.sh" in text and "zig.sh" not in text
    assert "gcc.sh" not in (clang := actions("--define=lce_compiler=clang")) and "zig.sh" in clang
