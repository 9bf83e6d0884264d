"""`lce-build wheel` on each example, with the real backends, compilers and emulators."""

import zipfile

import pytest

from tests.pipeline.core.support import edit

pytestmark = [pytest.mark.slow, pytest.mark.extended]

ARM, WINDOWS = "linux-aarch64", "windows-x86_64"
LINUX_TAGS = "manylinux2014_{0}.manylinux_2_17_{0}"


def methods(results):
    return [(it["method"], it["tested"]) for it in results.values()]


def test_setuptools_builds_an_abi3_wheel_once_for_each_target(example):
    package = example("setuptools", ARM, WINDOWS)
    results = package.build(f"--target={ARM},{WINDOWS}", python="3.11,3.12,3.14t")
    assert methods(results) == [("emulated", True), ("", False)] * 2
    tags = [LINUX_TAGS.format("aarch64"), "win_amd64"]
    assert package.wheels() == [f"adder-1.0-cp310-abi3-{tag}.whl" for tag in tags]
    assert len(list(package.dist.glob("records/*.json"))) >= 2


def test_scikit_build_core_throws_on_windows_and_knows_what_each_system_has(example):
    package = example("scikit-build-core", WINDOWS)
    package.append(
        "CMakeLists.txt",
        "include(CheckFunctionExists)\ncheck_function_exists(fork has_fork)\n"
        "if((has_fork AND WIN32) OR NOT (has_fork OR WIN32))\nmessage(SEND_ERROR no)\nendif()\n",
    )
    test = 'python -Ic "import adder; adder.add(2**62, 2**62)" 2>&1 | grep "the sum is too large"'
    results = package.build(f"--target=linux-x86_64,{WINDOWS}", f"--test-command={test}")
    assert methods(results) == [("native", True), ("emulated", True)]


def test_cmake_finds_a_free_threaded_python_in_a_cross_build(example):
    package = example("scikit-build-core", WINDOWS)
    package.append(
        "CMakeLists.txt", "if(NOT Python_FREE_THREADED)\nmessage(SEND_ERROR no)\nendif()"
    )
    assert methods(package.build(f"--target={WINDOWS}", python="3.14t")) == [("emulated", True)]
    assert package.wheels() == ["adder-1.0-cp314-cp314t-win_amd64.whl"]


def test_meson_python(example):
    package = example("meson-python")
    results = package.build("--target=musllinux-x86_64,macos-arm64")
    assert methods(results) == [("native", True), ("inspected", False)]
    tags = ["macosx_13_0_arm64", "musllinux_1_2_x86_64"]
    assert package.wheels() == [f"adder-1.0-cp311-cp311-{tag}.whl" for tag in tags]


def test_a_shared_library_is_bundled_and_the_bytes_are_reproducible(example, tmp_path):
    package = example("setuptools", ARM)
    (package.root / "helper.c").write_text("int helper(void) { return __LINE__; }\n")
    package.append(
        "adder.c", "int helper(void);\nconst char* use(void) { return __FILE__ + helper(); }\n"
    )
    setup = package.root / "setup.py"
    setup.write_text(setup.read_text().replace('"adder.c"],', '"adder.c"], libraries=["helper"],'))
    package.append(
        "pyproject.toml",
        "before-build = 'mkdir $LCE_BUILD_PREFIX/lib && $CC -shared helper.c "
        "-Wl,-soname,libhelper.so -o $LCE_BUILD_PREFIX/lib/libhelper.so'\n",
    )
    package.build(f"--target={ARM}")
    package.build(f"--target={ARM}", f"--output={tmp_path / 'again'}")
    (wheel,) = package.dist.glob("*.whl")
    assert any(it.startswith("adder.libs/libhelper-") for it in zipfile.ZipFile(wheel).namelist())
    assert wheel.read_bytes() == (tmp_path / "again" / wheel.name).read_bytes()


def test_a_later_stage_takes_finished_wheels_only_from_the_same_sources(example, tmp_path):
    package, checkpoint = example("setuptools"), f"--checkpoint={tmp_path / 'saved'}"
    package.prepend("adder.c", "#if __APPLE__\n#error not yet\n#endif\n")
    options = ["--target=musllinux-x86_64,macos-arm64", checkpoint]
    package.build(*options, expect=1)
    next(package.dist.glob("*.whl")).unlink()
    package.build(*options, expect=1)
    assert "Took 1 finished wheels" in package.result.stderr and len(package.wheels()) == 1
    package.prepend("adder.c", "#error broken\n")
    assert all(it["failure"] for it in package.build(*options, expect=1).values())


def test_a_finished_wheel_is_not_taken_once_a_linked_header_has_changed(example, tmp_path):
    package, checkpoint = example("setuptools"), f"--checkpoint={tmp_path / 'saved'}"
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "word.h").write_text(f'char word[] = "word {name}";\n')
    (current := tmp_path / "current").symlink_to("one")
    (package.root / "linked").symlink_to(current)
    package.append("adder.c", '#include "linked/word.h"\n')
    package.build(checkpoint)
    package.append("MANIFEST.in", "")  # So the next wheel is made of a restored job.
    package.build(checkpoint)
    assert "took 1 finished jobs" in package.result.stderr
    package.build(checkpoint)
    assert "Took 1 finished wheels" in package.result.stderr
    current.unlink()
    current.symlink_to("two")
    package.build(checkpoint)
    (wheel,) = package.dist.glob("*.whl")
    assert b"word two" in zipfile.ZipFile(wheel).read("adder.abi3.so")


@pytest.mark.extended
def test_a_wheel_is_not_kept_if_a_build_requirement_is_a_folder(example, tmp_path):
    package, tool = example("setuptools"), tmp_path / "tool"
    tool.mkdir()
    (tool / "pyproject.toml").write_text('[project]\nname = "tool"\nversion = "1"\n')
    settings = package.root / "pyproject.toml"
    required = f'["setuptools", "tool @ {tool.as_uri()}"]'
    settings.write_text(settings.read_text().replace('["setuptools"]', required))
    for result in package.build(f"--checkpoint={tmp_path / 'saved'}").values():
        assert f"builds a requirement from the folder {tool}" in " ".join(result["notes"])


MEET = """\
case "$*" in *" -c "*)
  mkdir -p started; touch started/$$; tries=0
  until [ $(ls started | wc -l) = 2 ]; do [ $((tries += 1)) -lt 600 ] || exit 1; sleep 0.1; done
esac
exec cc "$@"
"""
OWN_STEP = """\
import threading
from setuptools.command.build_ext import build_ext

class Patching(build_ext):
    def build_extensions(self):
        stock = self.compiler._compile
        def own(*step):
            assert threading.current_thread() is threading.main_thread()
            stock(*step)
        self.compiler._compile = own
        super().build_extensions()
"""


@pytest.mark.parametrize("is_patched", [False, True])
def test_setuptools_compiles_side_by_side_unless_its_steps_are_the_projects(example, is_patched):
    package = example("setuptools")
    package.append("more.c", "int more;\n")
    edit(package.root / "setup.py", '["adder.c"]', '["adder.c", "more.c"]')
    if is_patched:
        edit(package.root / "setup.py", "setup(\n", 'setup(\n    cmdclass={"build_ext": Patching},')
        package.prepend("setup.py", OWN_STEP)
    else:
        package.append("meet.sh", MEET)
        package.prepend("setup.py", 'import os\nos.environ["CC"] = "sh meet.sh"\n')
    package.build("--jobs=2")
