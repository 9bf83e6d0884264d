"""Wheels that Bazel builds: by `wheels.bazel`, and for a setup.py that runs it."""

import json
import re
import shlex
import sys
import zipfile

import psutil
import pytest

from lce_build.build.drivers.bazel_support import offline_modules
from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.system.files import fingerprint
from lce_build.toolchains.provision import provision
from tests.engine.builds.support import ROOT, run
from tests.pipeline.core.support import edit

pytestmark = [pytest.mark.slow, pytest.mark.extended]

LINUX_TAGS = "manylinux2014_{0}.manylinux_2_17_{0}"
SETUP = """\
import shutil, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class WithBazel(build_ext):
    def build_extension(self, extension):
        subprocess.check_call(["bazel", "build", "//:module"])
        shutil.copyfile("bazel-bin/libmodule.so", self.get_ext_fullpath(extension.name))

modules = [Extension("adder", [])]
setup(py_modules=["nothing"], ext_modules=modules, cmdclass={"build_ext": WithBazel})
"""
RULES = """\
cc_binary(name = "module", srcs = ["adder.c"], linkshared = True, deps = ["@headers"])
"""
# Only this module asks for our toolchains, so the project's own knows nothing of them.
HEADERS = {
    "MODULE.bazel": 'module(name = "headers", version = "1")\nbazel_dep(name = "lce_toolchains")\n',
    "BUILD": 'alias(name = "headers", actual = "@lce_toolchains//:python_headers", '
    'visibility = ["//visibility:public"])\n',
}


def registry_with_headers(registry):
    """Returns the .bazelrc for it, with stand-ins for the modules that Bazel itself needs."""
    (folder := registry / "modules/headers/1").mkdir(parents=True)
    source = json.dumps({"type": "local_path", "path": str(folder)})
    for name, text in {**HEADERS, "source.json": source}.items():
        (folder / name).write_text(text)
    others = offline_modules(provision(read_lock(SHIPPED).tool("bazel")).root)
    options = [f"--override_module={module.name}={module}" for module in others]
    return f"common {shlex.join([f'--registry={registry.as_uri()}', *options])}\n"


def test_the_snapshot_is_built_from_any_folder_and_no_server_stays(example, tmp_path):
    package = example("bazel")
    edit(package.root / "BUILD.bazel", '["sum.c"]', 'glob(["*.c"])')
    package.append("ignored.c", "#error this is no source\n")
    package.append(".gitignore", "ignored.c\n")
    run("git", "init", "--quiet", package.root)
    command = [sys.executable, "-m", "lce_build", "wheel", package.root, "--target=all"]
    run(*command, cwd=tmp_path, PYTHONPATH=str(ROOT / "build_tools"))
    tags = [LINUX_TAGS.format("x86_64"), "musllinux_1_2_x86_64"]
    assert package.wheels() == [f"adder-1.0-py3-none-{tag}.whl" for tag in tags]
    record = next(package.dist.glob("records/*manylinux*.built.json")).read_text()
    assert '"tests"' in record
    commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    assert not [text for text in commands if f"/{fingerprint(package.root)}/sources" in text]


def compiles_of(package):
    return sorted(re.findall(r"\[action 'Compiling (\S+)'", package.result.stderr))


def test_an_extension_is_built_for_each_python_and_its_core_once(example, tmp_path):
    package = example("bazel-extension")
    package.append(".bazelrc", "build --subcommands\n")
    results = package.build(python="3.11,3.13")
    assert [(each["method"], each["tested"]) for each in results.values()] == [("native", True)] * 2
    tags = LINUX_TAGS.format("x86_64")
    assert package.wheels() == [f"spread-1.0-{abi}-{abi}-{tags}.whl" for abi in ("cp311", "cp313")]
    assert compiles_of(package) == ["module.cc", "module.cc", "statistics.cc"]

    # In another checkout the objects come from the shared cache, and are then as good as its own.
    package.root = package.root.rename(tmp_path / "moved")
    package.build(python="3.11,3.13")
    assert "disk cache hit" in package.result.stderr
    assert compiles_of(package) == ["module.cc", "module.cc", "statistics.cc"]


def test_setup_py_gets_a_governed_and_staged_bazel_with_a_registry(example, tmp_path):
    package = example("setuptools", "linux-aarch64")
    files = {"setup.py": SETUP, "BUILD": RULES, "nothing.py": ""}
    files["MODULE.bazel"] = 'bazel_dep(name = "headers", version = "1")\n'
    files[".bazelrc"] = registry_with_headers(tmp_path / "registry")
    for name, text in files.items():
        (package.root / name).write_text(text)
    options = ["--target=linux-aarch64", f"--checkpoint={tmp_path / 'saved'}"]
    (result,) = package.build(*options).values()
    assert (result["method"], result["tested"]) == ("emulated", True)
    assert "lce-build: finished 2 jobs" in package.result.stderr
    saved = json.loads((tmp_path / "saved/checkpoint.json").read_text())["content"]["results"]
    assert sum(key.startswith("bazel:") for key in saved) == 2
    with zipfile.ZipFile(package.dist / result["wheel"]) as wheel:
        assert "adder-1.0.dist-info/licenses/toolchain/gcc.txt" in wheel.namelist()

    (package.root / ".bazelversion").write_text("6.5.0\n")
    (result,) = package.build(*options, expect=1).values()
    assert ".bazelversion asks for Bazel 6.5.0, and lce-build has 7." in result["failure"]
