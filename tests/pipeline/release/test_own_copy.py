"""The workflow runs the lce-build that release.yaml pins, and installs nothing by a bare name."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement

from lce_build.cli import main
from lce_build.config.lce_build_source import LceBuildSource
from lce_build.config.release_file import read_plan
from lce_build.config.toml_file import read_toml
from lce_build.config.tool_lock import SHIPPED
from lce_build.system.files import write_atomically
from lce_build.workflow import own_copy
from tests.pipeline.publish.projects import ROOT, Checkout

URL = "https://example.invalid/us/lce"
COMMIT = "a" * 40


@pytest.fixture
def project(tmp_path, monkeypatch, require):
    require(shutil.which("git"), "git")
    root = shutil.copytree(ROOT / "examples/wheels/setuptools", tmp_path / "Zoë's adder")
    monkeypatch.chdir(root)
    return root


def source_of(project):
    return read_plan(project / "release.yaml").lce_build


def prepare(checkout):
    """Runs the shell steps of the generated action, as a job would."""
    action = yaml.safe_load((checkout / ".github/actions/prepare/action.yml").read_text())
    script = "\n".join(step.get("run", "") for step in action["runs"]["steps"])
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
    (checkout / ".git/info").mkdir(exist_ok=True)
    return subprocess.call(["bash", "-ec", script], cwd=checkout, env={**os.environ, "PATH": path})


def launcher_of(checkout):
    workflow = (checkout / ".github/workflows/release.yml").read_text()
    (launcher,) = set(re.findall(r"\S+/pinned\.py", workflow))
    return checkout / launcher


def test_a_clone_holds_this_very_copy_though_git_ignores_wheels(project, tmp_path):
    (project / ".gitignore").write_text("*.whl\n")
    (project / ".gitattributes").write_text("* text eol=crlf\n*.yml eol=lf\n")
    assert main(["init"]) == 0
    Checkout(project).start().git("clone", "--quiet", ".", tmp_path / "clone")
    clone = tmp_path / "clone"
    assert prepare(clone) == 0
    assert launcher_of(clone).read_bytes() == (SHIPPED / "pinned.py").read_bytes()
    assert Checkout(clone).git("status", "--porcelain") == ""
    assert not any("pip" in file.read_text().split() for file in clone.glob(".github/*/*.yml"))


def test_another_wheel_stops_the_job(project):
    main(["init"])
    with zipfile.ZipFile(project / source_of(project).wheel, "a") as wheel:
        wheel.writestr("lce_build/planted.py", "")
    assert prepare(Checkout(project).start().root) == 1
    assert not launcher_of(project).exists()
    assert main(["init", "--check"]) == 1


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    """Has this copy seem installed from a commit, which only URL serves."""
    repository = tmp_path / "lce"
    write_atomically(repository / "tools/lce_build/pinned.py", b"the pinned commit")
    commit = Checkout(repository).start().git("rev-parse", "HEAD")
    Checkout(repository).append("tools/lce_build/pinned.py", ", and a later one").commit("Later")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{repository.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", URL)

    def install(url):
        site = tmp_path / "site"
        shutil.copytree(SHIPPED / "requirements", site / "lce_build/requirements")
        origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}}
        text = json.dumps({**origin, "subdirectory": "tools"})
        write_atomically(site / "lce_build-0.1.0.dist-info/direct_url.json", text.encode())
        monkeypatch.setattr(own_copy, "SHIPPED", site / "lce_build")
        return commit

    return install


def test_a_copy_from_a_public_repository_is_pinned_by_its_commit(project, installed_from):
    commit = installed_from(URL)
    main(["init"])
    assert source_of(project) == LceBuildSource(git=URL, commit=commit, folder="tools")
    assert prepare(Checkout(project).start().root) == 0
    assert launcher_of(project).read_text() == "the pinned commit"


@pytest.mark.parametrize("url", [f"{URL}-private", "ssh://git@example.invalid/a", "file:///a"])
def test_a_repository_that_a_runner_cannot_fetch_gives_a_wheel(project, installed_from, url):
    installed_from(url)
    main(["init"])
    assert (project / source_of(project).wheel).is_file()


@pytest.mark.parametrize(
    "source", [f"{{git: '{URL}', commit: {COMMIT}, folder: tools}}", "{folder: vendor/lce}"]
)
def test_force_keeps_the_source_that_the_user_chose(project, source):
    text = f"version: 1\nlce_build: {source}\nworkflow: {{builder: ubuntu-24.04}}\n"
    (project / "release.yaml").write_text(text)
    assert main(["init", "--force"]) == 0
    assert (project / "release.yaml").read_text() == text
    assert not list(project.rglob("*.whl"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "# Zoë's\r\nversion: 1\r\nworkflow: {builder: a}  # Mine\r\n",
        "{version: 1, workflow: {builder: a}}  # Mine, Zoë's",
        f"# Zoë's\nversion: 1\nLCE-Build:\n  wheel: a.whl\n  sha256: {'0' * 64}\n# Mine\n"
        "workflow: {builder: a}",
    ],
    ids=["crlf", "flow", "replaced"],
)
def test_the_source_is_added_to_a_file_and_the_rest_is_kept(project, text, encoding):
    (project / "release.yaml").write_bytes(text.encode(encoding))
    assert main(["init"]) == main(["init", "--check"]) == 0
    written = (project / "release.yaml").read_text(encoding)
    assert all(part in written for part in ("Zoë's", "# Mine", "workflow: {builder: a}"))
    assert (project / source_of(project).wheel).is_file()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"{{git: '{URL}', commit: main, folder: a}}", "a commit's whole hash"),
        (f"{{git: '{URL}/$(id)', commit: {COMMIT}, folder: a}}", "without spaces or quotes"),
        ("{wheel: a.whl}", "'sha256' is missing"),
        ("lce-build==0.1.0", "expected `key: value` lines"),
    ],
)
def test_a_source_that_could_change_is_refused(project, capsys, source, message):
    (project / "release.yaml").write_text(f"version: 1\nlce_build: {source}\n")
    assert main(["init"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("lock", "extras"), [("lce-build", []), ("publish", ["publish"])])
def test_the_shipped_locks_pin_every_dependency_by_hash(lock, extras):
    text = (SHIPPED / "requirements" / f"{lock}.txt").read_text()
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+).*\\\n +--hash=sha256:", text))
    project = read_toml(ROOT / "build_tools/pyproject.toml")["project"]
    more = [line for extra in extras for line in project["optional-dependencies"][extra]]
    for requirement in map(Requirement, project["dependencies"] + more):
        assert pins[requirement.name.replace(".", "-")] in requirement.specifier
    assert "--only-binary :all:" in text and "://" not in text
