"""Both distributions install with pip from outside the checkout."""

import json
import shutil
import sys
import tarfile
import zipfile

import pytest
from packaging.metadata import parse_email

from lce_build.config.release_file import read_plan
from lce_build.system.environments import create_empty
from lce_build.verify.artifact import verify_artifact

from .support import ROOT, miniature_project, pip, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.extended,
    pytest.mark.usefixtures("host_compiler"),
    pytest.mark.xdist_group("engine-bazel"),
]


def build_sdist(source, folder):
    run(sys.executable, "-m", "build", "--installer=uv", "--sdist", "--outdir", folder, source)
    (sdist,) = folder.glob("*.tar.gz")
    return sdist


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """In miniature, since test_cmake.py has compiled the real engine from the same build files."""
    return miniature_project(tmp_path_factory.mktemp("pip") / "project")


@pytest.fixture(scope="module")
def sdist(project, tmp_path_factory):
    return build_sdist(project, tmp_path_factory.mktemp("sdist"))


@pytest.fixture(scope="module")
def pip_wheel(sdist):
    """Built with an empty cache of tools."""
    folder = sdist.parent
    options = ["--no-deps", "--no-cache-dir", "--wheel-dir", folder]
    pip("wheel", *options, sdist, cwd=folder, LCE_BUILD_CACHE=str(folder / "cache"))
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def git_url(project, require):
    require(shutil.which("git"), "git")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        run(*git, *arguments, cwd=project)
    return f"git+{project.as_uri()}"


def test_sdist_holds_every_source_of_the_real_engine(sdist):
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    sources = [it for it in (ROOT / "larq_compute_engine/native").rglob("*") if it.is_file()]
    assert {it.relative_to(ROOT).as_posix() for it in sources} <= packed


def test_wheel_from_the_sdist_passes_verification(pip_wheel, project):
    report = verify_artifact(pip_wheel, read_plan(project / "release.yaml"))
    assert report.passed, report.as_text()


def test_pip_and_bazel_give_the_same_files_and_metadata(pip_wheel, release_wheel):
    def contents(wheel):
        with zipfile.ZipFile(wheel) as archive:
            names = {name for name in archive.namelist() if not name.endswith("/")}
            (metadata,) = (name for name in names if name.endswith("/METADATA"))
            fields, _ = parse_email(archive.read(metadata))
        return names, {**fields, "license_files": sorted(fields["license_files"])}

    assert "-py3-none-" in pip_wheel.name
    (pip_names, pip_fields), (names, fields) = contents(pip_wheel), contents(release_wheel)
    # The SBOM names zig's runtimes, which another compiler does not link.
    (sbom,) = (name for name in names if ".dist-info/sboms/" in name)
    assert pip_names == names - {sbom}
    assert pip_fields == fields


def test_engine_installs_from_a_git_url(git_url, tmp_path):
    python = create_empty(tmp_path / "environment")
    pip("--python", python, "install", "--no-deps", git_url, cwd=tmp_path)
    code = "import larq_compute_engine as e; print(e.library.lce_version().decode())"
    assert run(python, "-c", code, cwd=tmp_path).stdout == "right\n"
    run(python.with_name("lce_benchmark_model"))


def test_lce_build_installs_from_its_sdist_and_from_a_git_url(git_url, tmp_path):
    python = create_empty(tmp_path / "environment")
    install = ["--python", python, "install", "--no-compile"]
    plan = [python.with_name("lce-build"), "plan", "--json", "--config", ROOT / "release.yaml"]

    pip(*install, build_sdist(ROOT / "build_tools", tmp_path), cwd=tmp_path)
    assert json.loads(run(*plan, cwd=tmp_path).stdout)["wheel"]["name"] == "lce-engine"

    pip("--python", python, "uninstall", "--yes", "lce-build")
    pip(*install, f"{git_url}#subdirectory=build_tools", cwd=tmp_path)
    assert json.loads(run(*plan, cwd=tmp_path).stdout)["wheel"]["name"] == "lce-engine"
