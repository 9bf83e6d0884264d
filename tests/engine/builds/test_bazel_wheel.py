"""`nox -s build_wheel`, with the real Bazel and zig."""

import io
import json
import shutil
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.toolchains.provision import provision

from .support import ROOT, exported_symbols, files_in, nox, offline

pytestmark = [pytest.mark.slow, pytest.mark.extended, pytest.mark.xdist_group("engine-bazel")]

LIBRARY = "larq_compute_engine/lib/liblce.so"


def member(wheel, name):
    return io.BytesIO(zipfile.Path(wheel, name).read_bytes())


def test_wheel_holds_the_package_and_its_binaries_alone(release_wheel):
    stem = release_wheel.name.removesuffix(
        "-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
    )
    with zipfile.ZipFile(release_wheel) as archive:
        names = {name for name in archive.namelist() if not name.startswith(f"{stem}.dist-info/")}
    assert names == {
        *(path.relative_to(ROOT).as_posix() for path in ROOT.glob("larq_compute_engine/**/*.py")),
        "larq_compute_engine/py.typed",
        LIBRARY,
        f"{stem}.data/scripts/lce_benchmark_model",
    }


def test_wheel_carries_the_sbom_of_its_target(release_wheel):
    stem = "-".join(release_wheel.name.split("-")[:2])
    sbom = json.load(member(release_wheel, f"{stem}.dist-info/sboms/lce-engine.cdx.json"))
    assert sbom["metadata"]["component"]["purl"].endswith(release_wheel.name)
    assert {"libc++", "glibc"} < {component["name"] for component in sbom["components"]}


def test_library_is_stripped_and_exports_only_the_c_api(release_wheel, c_api):
    library = member(release_wheel, LIBRARY)
    assert exported_symbols(library) == c_api
    assert ELFFile(library).get_section_by_name(".symtab") is None


@pytest.mark.parametrize(
    ("ours", "tool", "theirs"),
    [
        ("flatbuffers.txt", "headers", "licenses/flatbuffers/LICENSE"),
        ("highway.txt", "headers", "licenses/libhwy/LICENSE"),
        ("libcxx.txt", "zig", "ziglang/lib/libcxx/LICENSE.TXT"),
        ("libcxxabi.txt", "zig", "ziglang/lib/libcxxabi/LICENSE.TXT"),
        ("libunwind.txt", "zig", "ziglang/lib/libunwind/LICENSE.TXT"),
        ("mingw-w64.txt", "zig", "ziglang/lib/libc/mingw/COPYING"),
        ("musl.txt", "zig", "ziglang/lib/libc/musl/COPYRIGHT"),
        ("zig.txt", "zig", "ziglang/LICENSE"),
    ],
)
def test_wheel_carries_the_licence_of_each_pinned_library(release_wheel, ours, tool, theirs):
    stem = "-".join(release_wheel.name.split("-")[:2])
    packed = zipfile.Path(release_wheel, f"{stem}.dist-info/licenses/licenses/{ours}")
    assert packed.read_bytes() == (provision(read_lock(ROOT).tool(tool)).root / theirs).read_bytes()
    if tool == "zig":  # lce-build has copies for other projects' programs.
        assert packed.read_bytes() == (SHIPPED / "toolchains/licenses" / ours).read_bytes()


def test_rebuilding_is_governed_and_gives_the_same_bytes(awkward_project, delivered):
    wheel, source = delivered
    first = wheel.read_bytes()
    wheel.unlink()
    source.write_text(source.read_text() + "// Compiled again.\n")
    (awkward_project / "larq_compute_engine/__init__.py").touch()
    rebuilt = offline(awkward_project, "build_wheel")
    assert "sandbox" in rebuilt.stdout
    assert "lce-build: finished " in rebuilt.stderr
    assert wheel.read_bytes() == first

    within_budget = offline(awkward_project, "build_wheel", "--memory=70%", "--jobs=1")
    assert "INFO: 1 process: " in within_budget.stdout


def test_a_file_that_git_ignores_stays_out_of_the_wheel(awkward_project, delivered):
    wheel, _ = delivered
    first, secret = wheel.read_bytes(), awkward_project / "larq_compute_engine/local_secret.py"
    secret.write_text("TOKEN = 1\n")
    try:
        offline(awkward_project, "build_wheel")
    finally:
        secret.unlink()
    assert wheel.read_bytes() == first


def test_a_copy_of_zigs_cache_compiles_no_runtime_again(awkward_project, first_dist):
    (copy,) = awkward_project.parent.glob("caché/tools/zig-*/ziglang/cache")
    copied = (awkward_project.parent / "copied").stat().st_mtime
    runtimes = list(copy.glob("o/*/libc++.a"))
    assert runtimes
    assert [path for path in runtimes if path.stat().st_mtime > copied] == []


def test_lost_outputs_come_back_from_the_shared_objects(awkward_project, delivered):
    wheel, _ = delivered
    first = wheel.read_bytes()
    (outputs,) = awkward_project.parent.glob("caché/bazel/*/execroot/*/*/linux-x86_64-opt/bin")
    shutil.rmtree(outputs / "larq_compute_engine")
    rebuilt = offline(awkward_project, "build_wheel")
    assert "disk cache hit" in rebuilt.stdout
    assert "-sandbox" not in rebuilt.stdout.rpartition(" processes: ")[2]
    assert wheel.read_bytes() == first


@pytest.mark.parametrize(
    ("replacement", "message"),
    [('"wrong"', "word is wrong with threads=1"), ("undeclared", "Bazel exited with code 1")],
)
def test_failed_build_withdraws_the_earlier_wheel(awkward_project, delivered, replacement, message):
    wheel, source = delivered
    source.write_text(source.read_text().replace('"right"', replacement))
    assert message in offline(awkward_project, "build_wheel", expect=1).stderr
    assert files_in(wheel.parent) == {}


@pytest.mark.parametrize("session", ["build_wheel", "build_cmake", "release"])
def test_unknown_target_is_bad_usage(session):
    result = nox(ROOT, session, "--", "--target", "linux-x86-64", expect=2)
    assert "Did you mean 'linux-x86_64'?" in result.stderr
