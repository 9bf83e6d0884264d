"""`nox -s build_wheel`, with the real Bazel and zig."""

import io
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from lce_build.cache import cache_folder
from lce_build.drivers.bazel_pinned import prepare_bazel
from lce_build.toolchains.lock import read_lock
from lce_build.toolchains.provision import provision

from .support import ROOT, exported_symbols, miniature_project, nox

pytestmark = pytest.mark.slow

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
        ("zig.txt", "zig", "ziglang/LICENSE"),
    ],
)
def test_wheel_carries_the_licence_of_each_pinned_library(release_wheel, ours, tool, theirs):
    stem = "-".join(release_wheel.name.split("-")[:2])
    packed = zipfile.Path(release_wheel, f"{stem}.dist-info/licenses/licenses/{ours}")
    assert packed.read_bytes() == (provision(read_lock(ROOT).tool(tool)).root / theirs).read_bytes()


def link_or_copy(source, destination):
    # Links keep zig's cache valid, which a copy of its sources does not. The cache's own files are
    # rewritten in place, so those must not be shared.
    is_shareable = "/ziglang/cache/" not in source
    if is_shareable and Path(source).stat().st_dev == Path(destination).parent.stat().st_dev:
        os.link(source, destination)
    else:
        shutil.copy2(source, destination)


@pytest.fixture(scope="module")
def awkward_project(tmp_path_factory, release_wheel):
    """A miniature project and a filled cache, under a path with a space and an accent."""
    folder = tmp_path_factory.mktemp("awkward") / "Zoë's files"
    project = miniature_project(folder / "check out")
    tools = [provision(read_lock(ROOT).tool(name)).root for name in ("bazel", "zig", "headers")]
    for part in (*tools, cache_folder("environments"), cache_folder("wheels")):
        copy = folder / "caché" / part.relative_to(cache_folder(""))
        shutil.copytree(part, copy, symlinks=True, copy_function=link_or_copy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LCE_BUILD_CACHE", str(folder / "caché"))
        bazel = prepare_bazel(project, read_lock(project))
    yield project
    bazel.shutdown()


def build_offline(project, *arguments, **options):
    # Nothing is served from this folder, so any download would fail.
    nowhere = (project / "nowhere").as_uri()
    cache = str(project.parent / "caché")
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": nowhere, "CONDA_CHANNEL_ALIAS": nowhere}
    return nox(project, "build_wheel", *arguments, LCE_BUILD_CACHE=cache, **offline, **options)


@pytest.fixture
def delivered(awkward_project):
    """A good wheel in dist/. The test may break the library's source."""
    source = awkward_project / "larq_compute_engine/native/api.cc"
    original = source.read_text()
    build_offline(awkward_project)
    (wheel,) = (awkward_project / "dist").iterdir()
    yield wheel, source
    source.write_text(original)


def test_rebuilding_gives_the_same_bytes(awkward_project, delivered):
    wheel, source = delivered
    first = wheel.read_bytes()
    wheel.unlink()
    source.write_text(source.read_text() + "// Compiled again.\n")
    (awkward_project / "larq_compute_engine/__init__.py").touch()
    assert "sandbox" in build_offline(awkward_project).stdout
    assert wheel.read_bytes() == first


@pytest.mark.parametrize(
    ("replacement", "message"),
    [('"wrong"', "word is wrong with threads=1"), ("undeclared", "Bazel exited with code 1")],
)
def test_failed_build_leaves_dist_as_it_was(awkward_project, delivered, replacement, message):
    wheel, source = delivered
    good = wheel.read_bytes()
    source.write_text(source.read_text().replace('"right"', replacement))
    assert message in build_offline(awkward_project, expect=1).stderr
    assert list(wheel.parent.iterdir()) == [wheel]
    assert wheel.read_bytes() == good


def test_unknown_target_is_bad_usage():
    result = nox(ROOT, "build_wheel", "--", "--target", "linux-x86-64", expect=2)
    assert "Did you mean 'linux-x86_64'?" in result.stderr


def test_our_toolchain_is_governed_and_ignores_the_budget(awkward_project, delivered):
    _, source = delivered
    source.write_text(source.read_text() + "// Compiled under the governor.\n")
    assert "lce-build: finished " in build_offline(awkward_project).stderr
    rebuilt = build_offline(awkward_project, "--", "--memory=70%", "--jobs=1")
    assert "1 process: 1 internal" in rebuilt.stdout
