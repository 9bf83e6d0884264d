"""Where zig's Clang stands in for another compiler, a wheel acts alike or is refused."""

import subprocess
import zipfile
from pathlib import Path

import pytest

from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.config.wheel_builds import WheelBuild
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import DEFAULT_PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.verify import macho
from lce_build.verify.binaries import read_binaries
from lce_build.verify.cxx_runtime import check_cxx_runtime
from lce_build.verify.report import Rejected
from lce_build.wheels.compilers.common import LINK_INPUTS, REFUSED
from lce_build.wheels.toolchain import Toolchain

pytestmark = [pytest.mark.slow, pytest.mark.extended]

PROJECTS = Path(__file__).with_name("projects")
WINDOWS, ARM, MUSL = "windows-x86_64", "linux-armv7", "musllinux-x86_64"


class Shell:
    """Runs commands in the environment of a wheel's build."""

    def __init__(self, target, folder):
        python = next(python for python in DEFAULT_PYTHONS if python.name == "3.11")
        build = WheelBuild(PLATFORMS[target], python, WheelSettings())
        self.work = folder / "Zoë's work"
        self.environment = Toolchain(build, read_lock(SHIPPED), self.work).prepare()
        (self.work / "one.c").write_text("int one(void) { return 1; }\n")

    def run(self, command, *, fails=False):
        done = subprocess.run(
            command, shell=True, cwd=self.work, env=self.environment, capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, done.stderr
        return done.stdout + done.stderr

    def binary(self, name):
        return read_binaries(name, self.work / name)[0]


@pytest.fixture
def shell(require, tmp_path):
    require(host_name() == "linux-x86_64", "x86-64 Linux")
    return lambda target: Shell(target, tmp_path)


def test_c_means_on_windows_what_it_means_to_msvc(example):
    (result,) = example(PROJECTS / "like_msvc", WINDOWS).build(f"--target={WINDOWS}").values()
    assert result["tested"]


def test_meson_names_a_dll_as_it_does_with_msvc(example):
    package = example("meson-python", WINDOWS)
    (package.root / "one.c").write_text("__declspec(dllexport) int one(void) { return 1; }\n")
    (package.root / "one.rc").write_text('STRINGTABLE { 1 "one" }\n')
    package.append(
        "meson.build",
        "shared_library('one', 'one.c', import('windows').compile_resources('one.rc'),\n"
        "  install: true, install_dir: import('python').find_installation().get_install_dir())\n",
    )
    package.build(f"--target={WINDOWS}")
    with zipfile.ZipFile(next(package.dist.glob("*.whl"))) as wheel:
        assert "one.dll" in (Path(name).name for name in wheel.namelist())


@pytest.mark.parametrize("target", [WINDOWS, ARM])
def test_cxx_passes_between_the_libraries_of_a_wheel(example, target):
    (result,) = example(PROJECTS / "two_libraries", target).build(f"--target={target}").values()
    assert result["tested"]


@pytest.mark.parametrize(
    ("target", "suffix", "private"),
    [
        (WINDOWS, "dll", "-static-libstdc++"),
        (ARM, "so", "-static-libstdc++ -Wl,--exclude-libs,ALL"),
    ],
)
def test_verification_notices_private_cxx_runtimes(shell, target, suffix, private):
    sh = shell(target)
    (sh.work / "core.cc").write_text('void fail() { throw 1; }\nextern "C" void plain() {}\n')
    caller = "void call() { try { %s(); } catch (int) {} }\n"
    (sh.work / "cxx.cc").write_text("void fail();\n" + caller % "fail")
    (sh.work / "c.cc").write_text('extern "C" void plain();\n' + caller % "plain")

    def check(source, flags):
        core, module = f"core.{suffix}", f"module.{suffix}"
        sh.run(f"c++ -shared {flags} core.cc -o {core}")
        sh.run(f"c++ -shared {flags} {source} {core} -o {module}")
        return check_cxx_runtime([sh.binary(core), sh.binary(module)])

    assert check("cxx.cc", "") and check("c.cc", private)
    with pytest.raises(Rejected, match=r"uses C\+\+ of core.* \(_Z4failv\)"):
        check("cxx.cc", private)


def test_a_module_that_replaces_new_has_its_own_libcxx_on_windows(shell):
    sh = shell(WINDOWS)
    (sh.work / "new.cc").write_text("void* operator new(unsigned long long) { throw 1; }\n")
    sh.run("c++ -shared new.cc -o new.dll")
    assert not any("libc++" in name for name in sh.binary("new.dll").libraries)


def test_what_cannot_be_honoured_is_refused_by_name(shell):
    sh = shell(MUSL)
    for flag in (
        "-fuse-ld=gold",
        "-stdlib=libstdc++",
        "-march=native",
        "-arch arm64",
        "-Wl,--no-such",
    ):
        assert flag.removeprefix("-Wl,") in sh.run(f"cc -shared one.c {flag}", fails=True)
    sh.run("LCE_BUILD_NO_OPENMP=1 cc -c -fopenmp one.c", fails=True)
    assert not (sh.work / REFUSED).exists()
    sh.run("cc -c -fopenmp one.c", fails=True)
    assert "OpenMP" in (sh.work / REFUSED).read_text()


def test_a_link_obeys_a_version_script_and_records_its_libraries(shell):
    sh = shell(MUSL)
    (sh.work / "two.c").write_text("int one(void);\nint two(void) { return one() + 1; }\n")
    (sh.work / "exports").write_text("{ global: two; absent; local: *; };\n")
    sh.run("cc -c one.c && ar rc libone.a one.o")
    sh.run("cc -shared two.c -L. -lone -lm -Wl,--version-script=exports -o two.so")
    sh.run("echo 'int main(void) {}' | cc -xc - -o program")
    assert sh.binary("two.so").exports == ("two",)
    assert str(sh.work / "libone.a") in (sh.work / LINK_INPUTS).read_text().splitlines()


def test_contraction_is_that_of_gcc(shell):
    sh = shell(MUSL)
    (sh.work / "f.c").write_text("double f(double a, double b) { double c = a * b; return c + a; }")
    flags = ("", "-std=gnu11", "-std=c11", "-ffp-contract=off")
    is_fused = ["vfmadd" in sh.run(f"cc -O2 -mfma {flag} -S f.c -o -") for flag in flags]
    assert is_fused == [True, True, False, False]


def test_a_binary_claims_the_macos_that_its_parts_need(shell):
    sh = shell("macos-x86_64")

    def oldest(command):
        sh.run(f"{command} -shared -o one.dylib")
        return macho.minimum_os(sh.binary("one.dylib"))[:2]

    old = "MACOSX_DEPLOYMENT_TARGET=10.13"
    assert oldest("cc one.c -Wl,--enable-new-dtags,-rpath,@loader_path") == (13, 0)
    assert oldest(f"{old} cc -arch x86_64 one.c") == (10, 13)
    assert oldest("cc -mmacosx-version-min=14.0 one.c") == (14, 0)
    assert oldest("c++ -mmacosx-version-min=10.9 one.c") == (11, 0)
    assert oldest("cc -c one.c && cc -mmacosx-version-min=11.0 one.o") == (13, 0)
    assert "one.o needs macOS 13.0" in sh.run(f"{old} cc -shared one.o", fails=True)
    assert "C++ needs macOS 11.0" in sh.run(f"{old} c++ -shared one.c", fails=True)


def test_the_tag_follows_the_deployment_target(example):
    package = example(PROJECTS / "two_libraries")
    package.append("pyproject.toml", 'environment = { MACOSX_DEPLOYMENT_TARGET = "12.0" }\n')
    package.build("--target=macos-arm64")
    assert package.wheels() == ["pair-1.0-cp311-cp311-macosx_12_0_arm64.whl"]
