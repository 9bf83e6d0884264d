"""What the manylinux toolchains give a wheel, and what they refuse."""

import shutil
import zipfile
from pathlib import Path

import pytest

from lce_build.platforms.table import PLATFORMS
from lce_build.system.cache import cache_folder
from lce_build.verify import elf
from lce_build.wheels.uname import uname_scripts
from tests.engine.builds.support import run
from tests.pipeline.core.support import edit

ARM = "linux-aarch64"
CHECK = 'python -c "import probes; probes.check()"'


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("target", ["linux-x86_64", ARM])
def test_one_runtime_openmp_fortran_and_lto(example, tmp_path, target):
    package = example("scikit-build-core", ARM)
    shutil.rmtree(package.root)
    shutil.copytree(Path(__file__).with_name("projects") / "gcc", package.root)
    command = f"{CHECK} && {CHECK} RTLD_LOCAL && {CHECK} RTLD_GLOBAL"
    (result,) = package.build(f"--target={target}", f"--test-command={command}").values()
    assert result["tested"]
    with zipfile.ZipFile(package.dist / result["wheel"]) as wheel:
        wheel.extractall(unpacked := tmp_path / "unpacked")
    for library in unpacked.rglob("lib*.so*"):
        folders = elf.search_paths(elf.read(library.name, library))
        assert all(folder.startswith("$ORIGIN") for folder in folders), library
        assert bytes(cache_folder("tools")) not in library.read_bytes(), library


@pytest.mark.slow
@pytest.mark.extended
def test_what_a_new_libc_has_needs_no_other_library(example):
    package = example("setuptools", ARM)
    package.append("adder.c", "#include <pthread.h>\n")
    package.append("adder.c", "int prepare(void) { return pthread_atfork(0, 0, 0); }\n")
    (result,) = package.build(f"--target={ARM}").values()
    assert result["tested"]


@pytest.mark.slow
def test_the_users_flags_come_after_pythons_own(example):
    package = example("setuptools")
    package.append("pyproject.toml", 'environment = {CFLAGS = "-std=c99 -UNDEBUG"}\n')
    package.append(
        "adder.c",
        "#if !__OPTIMIZE__ || defined NDEBUG || __STDC_VERSION__ != 199901\n#error\n#endif\n"
        '__attribute__((error("pointers do not wrap"))) void unexpected(void);\n'
        "void check(const char* start) {\n"
        "  if (__builtin_constant_p(start + 8 < start)) unexpected();\n}\n",
    )
    edit(package.root / "setup.py", '.c"],', '.c"], extra_link_args=["-Wl,-rpath,/here:$ORIGIN"],')
    (result,) = package.build().values()
    with zipfile.ZipFile(package.dist / result["wheel"]) as wheel:
        module = Path(wheel.extract("adder.abi3.so", package.root))
    assert elf.search_paths(elf.read(module.name, module)) == ["/here", "$ORIGIN"]


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ('extra_compile_args=["-march=native"]', "tie the wheel to this machine's CPU"),
        ('include_dirs=["/usr/share"]', "/usr/share is this machine's"),
        ('extra_compile_args=["-I/usr/include", "-include", "zlib.h"]', "it needs zlib.h"),
        ('libraries=["absent"]', "it needs the library absent"),
    ],
)
def test_refusals(example, option, reason):
    package = example("setuptools")
    edit(package.root / "setup.py", '.c"],', f'.c"], {option},')
    (result,) = package.build(f"--target={ARM}", expect=1).values()
    assert reason in result["failure"]


@pytest.mark.parametrize(
    ("target", "command", "answer"),
    [
        (ARM, "uname", "Linux"),
        (ARM, "uname -m -s", "Linux aarch64"),
        ("linux-armv7", "uname --machine; getconf LONG_BIT; arch", "armv7l\n32\narmv7l"),
        ("macos-arm64", "uname -smp", "Darwin arm64 arm"),
        ("windows-x86_64", "uname -sm", "MINGW64_NT-10.0 x86_64"),
        ("macos-arm64", "sh config.guess", "Linux"),
    ],
)
def test_uname_describes_the_target(require, tmp_path, target, command, answer):
    require(Path("/proc/self/cmdline").exists(), "Linux")
    for name, text in uname_scripts(PLATFORMS[target]).items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "config.guess").write_text("echo `(uname -s) 2>/dev/null`")
    assert run("sh", "-c", f"PATH=.:$PATH; {command}", cwd=tmp_path).stdout == f"{answer}\n"


@pytest.mark.slow
@pytest.mark.extended
def test_cython_and_mypyc_compile_for_the_target(example):
    package = example("setuptools", "windows-x86_64")
    edit(package.root / "pyproject.toml", '["setuptools"]', '["setuptools", "cython", "mypy"]')
    package.append("by_cython.pyx", "DEF SYSTEM = UNAME_SYSNAME\nsystem = SYSTEM\n")
    package.append(
        "by_mypyc.py", "import sys\nif sys.platform == 'win32':\n    system = 'Windows'\n"
    )
    (package.root / "setup.py").write_text(
        "from Cython.Build import cythonize\nfrom mypyc.build import mypycify\n"
        "from setuptools import setup\n"
        "modules = cythonize('by_cython.pyx') + mypycify(['by_mypyc.py'], opt_level='0')\n"
        "setup(py_modules=[], ext_modules=modules)\n"
    )
    check = "import by_cython as a, by_mypyc as b; assert a.system == b.system == 'Windows'"
    results = package.build("--target=windows-x86_64", f'--test-command=python -c "{check}"')
    assert results["cp311-win_amd64"]["tested"]


USES_YAML = """
#include <sstream>
#include <yaml-cpp/yaml.h>
extern "C" int works() {
  std::ostringstream out;
  out << YAML::Load("[1, 2]");
  try {
    YAML::Load("[");
  } catch (const std::runtime_error&) {
    return out.str() == "[1, 2]";
  }
  return 0;
}
"""


@pytest.mark.slow
@pytest.mark.extended
def test_a_cxx_library_of_conda_shares_the_wheels_runtime(example):
    package = example("setuptools", ARM)
    package.append("use.cc", USES_YAML)
    package.append("release.yaml", "version: 2\nwheels: {libraries: [yaml-cpp]}\n")
    edit(package.root / "setup.py", '.c"],', '.c", "use.cc"], libraries=["yaml-cpp"],')
    check = "import adder, ctypes; assert ctypes.CDLL(adder.__file__).works()"
    (result,) = package.build(f"--target={ARM}", f'--test-command=python -c "{check}"').values()
    assert result["tested"]


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ('libraries=["theirs"], library_dirs=["."],', "needs the system's libstdc++"),
        ("", "uses C++ from outside the wheel (_Z4Makev)"),
    ],
)
def test_cxx_on_the_systems_runtime_is_refused(example, require, options, reason):
    require(shutil.which("g++"), "g++")
    package = example("setuptools")
    package.append("theirs.cc", "int* Make() { return new int; }\n")
    package.append("ours.cc", "int* Make();\nvoid Use() { throw Make(); }\n")
    run("g++", "-shared", "-fPIC", "theirs.cc", "-o", "libtheirs.so", cwd=package.root)
    package.append("release.yaml", "version: 2\nwheels: {environment: {LD_LIBRARY_PATH: .}}\n")
    edit(package.root / "setup.py", '.c"],', f'.c", "ours.cc"], {options}')
    (result,) = package.build(expect=1).values()
    assert reason in result["failure"]
