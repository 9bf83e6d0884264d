import os
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lce_build.publish import retries
from lce_build.rehearsal.github import REPOSITORY, TOKEN
from lce_build.rehearsal.servers import serving

from . import projects
from .github_server import Clock, FaultyGitHub


class Stray(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.strays.append(self.requestline)
        self.send_error(400, "This test gave no address")

    do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def tools_path(build_tools):
    """Its scope makes it install the tools before the network is cut off."""
    return os.pathsep.join(str(tool.parent) for tool in (build_tools.cmake, build_tools.ninja))


@pytest.fixture(scope="package")
def dead_end():
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Stray)) as server:
        yield server


@pytest.fixture(autouse=True)
def strays(dead_end, monkeypatch, tmp_path):
    """Every default address, and every proxy, leads to a server that fails the test."""
    dead_end.strays = []
    address = f"http://127.0.0.1:{dead_end.server_port}"
    for name in list(os.environ):
        is_ours = name.startswith(("GITHUB_", "GH_", "ACTIONS_", "TWINE_"))
        if is_ours or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("GITHUB_API_URL", "TWINE_REPOSITORY_URL", "http_proxy", "https_proxy"):
        monkeypatch.setenv(name, address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NETRC", os.devnull)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(projects.ROOT / "build_tools"))
    yield dead_end.strays
    assert dead_end.strays == []


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(retries, "sleep", clock.sleep)
    return clock


@pytest.fixture
def github(clock, monkeypatch):
    with serving(FaultyGitHub(clock)) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.model.api_url)
        monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield server
        assert server.offences == []


@pytest.fixture(scope="package")
def originals(tmp_path_factory, require):
    require(shutil.which("git"), "git")
    folder = tmp_path_factory.mktemp("originals")
    makers = (projects.tally, projects.doubler, projects.fast_sum)
    return {make: make(folder / make.__name__).build() for make in makers}


@pytest.fixture
def check_out(originals, github, tmp_path, monkeypatch):
    """Makes the working folder a project that is built and tagged, and whose tag is pushed."""

    def check_out(make):
        checkout = originals[make].copy(tmp_path / "Zoë's project")
        monkeypatch.chdir(checkout.root)
        github.model.tags[projects.TAG] = checkout.git("rev-parse", "HEAD")
        return checkout

    return check_out


@pytest.fixture
def tally(check_out):
    return check_out(projects.tally)


@pytest.fixture
def doubler(check_out):
    return check_out(projects.doubler)


@pytest.fixture
def fast_sum(check_out):
    return check_out(projects.fast_sum)


@pytest.fixture
def rebuild(github):
    """Commits, tags, pushes and builds a project that a test has changed."""

    def rebuild(checkout, subject="Change"):
        tag = checkout.plan.tag
        github.model.tags[tag] = checkout.commit(subject, tag).git("rev-parse", "HEAD")
        return checkout.build()

    return rebuild
