"""Small git checkouts whose dist/ is ready to publish."""

import shutil
import subprocess
import zipfile
from argparse import Namespace
from pathlib import Path

from lce_build.builders import artifacts_of
from lce_build.cli.release import run_manifest
from lce_build.config.release_file import read_plan
from lce_build.sources.snapshot import Snapshot
from lce_build.system.files import sha256_of, write_atomically
from lce_build.system.revision import revision_of
from lce_build.verify.records import write_record
from lce_build.verify.report import Check, Method, Report
from lce_build.wheels.packing import pack_wheel

ROOT = Path(__file__).resolve().parents[3]
TAG = "v1.0.0"
ARCHIVE = "tally-1.0.0.tar.gz"
WHEEL = "doubler-1.0.0-py3-none-manylinux_2_17_x86_64.whl"
OTHER_WHEEL = "doubler-1.0.0-py3-none-win_amd64.whl"

BACKEND = """\
import io, os, tarfile
METADATA = b"Metadata-Version: 2.1\\nName: NAME\\nVersion: 1.0.0\\n"
def build_sdist(folder, config_settings=None):
    member = tarfile.TarInfo("NAME-1.0.0/PKG-INFO")
    member.size = len(METADATA)
    with tarfile.open(f"{folder}/NAME-1.0.0.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(METADATA))
        archive.add("pyproject.toml", "NAME-1.0.0/pyproject.toml")
    return "NAME-1.0.0.tar.gz"
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(f"{folder}/NAME.dist-info")
    open(f"{folder}/NAME.dist-info/METADATA", "wb").write(METADATA)
    return "NAME.dist-info"
"""
DOUBLER = {
    ".gitignore": "/dist/\n__pycache__/\n",
    "LICENSE": "Do as you like.\n",
    "licenses/linked.txt": "Keep this notice.\n",
    "doubler/__init__.py": "",
    "library.so": "Stands in for what Bazel builds.",
    "check.py": "",
    "pyproject.toml": """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "doubler"
version = "1.0.0"
license-files = ["LICENSE", "licenses/*.txt"]
""",
    "backend.py": BACKEND.replace("NAME", "doubler"),
    "release.yaml": """\
version: 1
targets:
  linux-x86_64:
    bazel_platform: //:linux
    wheel_platform: manylinux_2_17_x86_64
    program: double
  windows-x86_64:
    bazel_platform: //:windows
    wheel_platform: win_amd64
wheel:
  sources: [doubler/*.py]
  libraries: [{label: "//:library", folder: doubler}]
cmake: {targets: [double], program: double}
verify: {known_answers: check.py, threads: [1], timeout: 1m}
""",
}

LINUX = "Fast_Sum-1.0.0-cp312-cp312-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
WINDOWS = "fast_sum-1.0.0-cp310-abi3-win_amd64.whl"
SDIST = "fast_sum-1.0.0.tar.gz"
FAST_SUM = {
    ".gitignore": DOUBLER[".gitignore"],
    "pyproject.toml": DOUBLER["pyproject.toml"].partition("[project]")[0]
    + '[project]\nname = "fast-sum"\ndynamic = ["version"]\n',
    "backend.py": BACKEND.replace("NAME", "fast_sum"),
    "release.yaml": """\
version: 1
project:
  name: fast-sum
publish:
  assets: ["*.whl"]
  wheels_for:
    - cp312-manylinux_x86_64
    - cp{311,312}-win_amd64
""",
}


class Checkout:
    def __init__(self, root):
        self.root, self.dist = root, root / "dist"

    @property
    def plan(self):
        return read_plan(self.root / "release.yaml")

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", "-c", "tag.gpgsign=false"]
        return subprocess.check_output([*command, *arguments], cwd=self.root, text=True).strip()

    def start(self):
        self.git("init", "--quiet", "--template=")
        return self.commit("Start")

    def commit(self, subject, tag=TAG):
        self.git("add", ".")
        self.git("commit", "--quiet", "--allow-empty", f"--message={subject}")
        if tag:
            self.git("tag", "--force", "--annotate", "--message=Release", tag)
        return self

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(text)
        return self

    def record(self, name, target, *, host=None, passed=True):
        """As the builder would, or else as `host` would on verifying the file again."""
        path = self.dist / name
        report = Report(
            file=name,
            sha256=sha256_of(path),
            size=path.stat().st_size,
            target=target,
            method=Method.NATIVE if host else Method.EMULATED,
            host=host or "linux-x86_64",
            checks=(Check("answers", passed, ""),),
            answers=(),
        )
        sources = Snapshot(self.root, self.root, revision_of(self.root), "", False)
        write_record(self.dist, report, None if host else sources)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))
        return self

    def add_wheel(self, name, code="", *, verified=True):
        """As another tool would build it."""
        project, version = name.split("-")[:2]
        metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
        self.dist.mkdir(exist_ok=True)
        with zipfile.ZipFile(self.dist / name, "w") as wheel:
            wheel.writestr(zipfile.ZipInfo(f"{project}-{version}.dist-info/METADATA"), metadata)
            wheel.writestr(zipfile.ZipInfo("module.py"), f"# {name}\n{code}")
        if verified:
            self.record(name, "linux-x86_64")
        return self

    def build(self):
        plan = self.plan
        for name in plan.publish.assets:
            write_atomically(self.dist / name, b"Stands in for " + name.encode())
        for name in (LINUX, WINDOWS) if plan.publish.wheels_for else ():
            self.add_wheel(name)
        for artifact in artifacts_of(plan):
            if artifact.file:
                content, built = b"program", {"//:library": self.root / "library.so"}
                if artifact.file.endswith(".whl"):
                    content = pack_wheel(self.root, plan.bazel, artifact.target, built)
                write_atomically(self.dist / artifact.file, content)
                self.record(artifact.file, artifact.target.name)
        run_manifest(Namespace(config=self.root / "release.yaml"))
        return self

    def files(self):
        return {path.name: path.read_bytes() for path in self.dist.iterdir() if path.is_file()}

    def copy(self, root):
        return Checkout(shutil.copytree(self.root, root))


def tally(root):
    """It releases a file that it makes by its own means."""
    stored = ROOT / "tests/pipeline/release/version-1/tally.yaml"
    files = {".gitignore": "/build/\n/dist/\n", "VERSION": "1.0.0\n", "tally.c": ""}
    return _written(root, {**files, "release.yaml": stored.read_text()})


def doubler(root):
    return _written(root, DOUBLER)


def fast_sum(root):
    """Its own backend builds its wheels, and works out its version."""
    return _written(root, FAST_SUM)


def _written(root, files):
    for name, text in files.items():
        write_atomically(root / name, text.encode())
    return Checkout(root).start()
