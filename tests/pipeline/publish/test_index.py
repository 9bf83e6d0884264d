"""Uploads go through the real twine, to a real pypiserver."""

import email
import hashlib
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from packaging.tags import platform_tags

from lce_build.cli import main
from lce_build.config.artifact import Kind
from lce_build.config.plan import BazelPlatform
from lce_build.config.release_file import read_plan
from lce_build.publish.gate import ReadyRelease
from lce_build.publish.index_listing import Listing
from lce_build.publish.package_index import PackageIndex, check_tags_for_pypi
from lce_build.publish.survey import entry_of
from lce_build.rehearsal.servers import package_index, serving
from lce_build.system.errors import UsageError
from lce_build.wheels.packing import pack_wheel
from tests.known_answers import compare

from .projects import LINUX, OTHER_WHEEL, ROOT, SDIST, WHEEL, WINDOWS

pytestmark = pytest.mark.slow

RUN_MODEL = """\
import sys, numpy, larq_compute_engine as lce
site, model, known, result = sys.argv[1:]
assert lce.__file__.startswith(site)
numpy.save(result, lce.Interpreter(model).predict(numpy.load(known)["x"]))
"""
# Signing for real takes Sigstore.
SIGNER = """\
import hashlib, json, pathlib, sys
assert sys.argv[1] == "sign"
for name in sys.argv[2:]:
    digest = hashlib.sha256(pathlib.Path(name).read_bytes()).hexdigest()
    pathlib.Path(f"{name}.publish.attestation").write_text(json.dumps({"of": digest}))
"""
MINTED = """\
from keyring.backends import null
class Keyring(null.Keyring):
    def get_password(self, service, username):
        return "a-minted-token"
"""


@pytest.fixture(scope="module")
def pypiserver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    with package_index(folder) as url:
        yield SimpleNamespace(url=url, folder=folder)


@pytest.fixture
def index(pypiserver, monkeypatch):
    for file in pypiserver.folder.iterdir():
        file.unlink()
    monkeypatch.setenv("TWINE_USERNAME", "uploader")
    monkeypatch.setenv("TWINE_PASSWORD", "a-password")
    return pypiserver


class Front(BaseHTTPRequestHandler):
    """Stands before the index, or in its place, and does as `server.respond` says."""

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if reply := self.server.respond(self):
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET


@pytest.fixture
def front():
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Front)) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/"
        yield server


def test_only_what_is_missing_is_sent_despite_a_lost_reply(doubler, github, index, front):
    posts = []

    def relay(request):
        url, headers = index.url + request.path[1:], dict(request.headers)
        reply = requests.request(request.command, url, data=request.body, headers=headers)
        if request.command == "POST":
            posts.append([name for name in (WHEEL, OTHER_WHEEL) if name.encode() in request.body])
            assert github.first_seen == {}
            if len(posts) == 1:
                return None
        return reply.status_code, {}, reply.content

    front.respond = relay
    for _ in range(2):
        assert main(["publish", f"--index={front.url}"]) == 0
        assert posts == [[WHEEL], [OTHER_WHEEL]]
    stored = {path.name: path.read_bytes() for path in index.folder.iterdir()}
    assert stored == {name: doubler.files()[name] for name in (WHEEL, OTHER_WHEEL)}


def test_another_backends_wheels_and_sdist_are_published(fast_sum, rebuild, github, index):
    rebuild(fast_sum.append("release.yaml", "  sdists: [.]\n"))
    assert main(["publish", f"--index={index.url}"]) == 0
    (release,) = github.first_seen.values()
    assert release.files() == fast_sum.files()
    assert {path.name for path in index.folder.iterdir()} == {LINUX, WINDOWS, SDIST}


def test_a_wheel_replaced_during_the_upload_does_not_reach_the_index(fast_sum, index, front):
    verified, bodies = fast_sum.files()[WINDOWS], []

    def respond(request):
        if request.command != "POST":
            return 404, {}, b""
        bodies.append(request.body)
        fast_sum.add_wheel(WINDOWS, "unchecked", verified=False)
        return 200, {}, b""

    front.respond = respond
    assert main(["publish", f"--index={front.url}"]) == 0
    assert verified in bodies[1]


def test_a_different_file_stops_everything(doubler, github, index, capsys):
    (index.folder / OTHER_WHEEL).write_bytes(b"an earlier build")
    assert main(["publish", f"--index={index.url}"]) == 1
    assert f"other bytes under the name {OTHER_WHEEL}" in capsys.readouterr().err
    assert github.requests == []
    assert len(list(index.folder.iterdir())) == 1


def test_a_refused_password_leaves_only_a_draft(doubler, github, index, front, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("TWINE_USERNAME", "sesame" * 300)  # As some indexes take their tokens.
    page = b"<script>setTimeout(login, 1)</script>"
    front.respond = lambda request: (403 if request.command == "POST" else 404, {}, page)
    assert main(["publish", f"--index={front.url}"]) == 1
    error = capsys.readouterr().err
    assert "403 Forbidden" in error
    assert "write `id-token`" in error
    assert "sesame" not in error
    assert "a-password" not in error
    assert github.first_seen == {}


@pytest.mark.parametrize(
    ("reason", "remedy"),
    [
        ("Uploading new files to releases older than 14 days is not allowed.", "release a new one"),
        ("Non-user identities cannot create new projects.", "a pending publisher"),
    ],
)
def test_pypis_reason_is_read_from_the_body_of_its_refusal(
    doubler, github, index, front, capsys, reason, remedy
):
    front.respond = lambda it: (
        (400, {}, reason.encode()) if it.command == "POST" else (404, {}, b"")
    )
    assert main(["publish", f"--index={front.url}"]) == 1
    error = capsys.readouterr().err
    assert reason in error
    assert remedy in error
    assert "a-password" not in error
    assert "uploader" not in error
    assert github.first_seen == {}


@pytest.fixture
def trusted(doubler, github, front, tmp_path, monkeypatch):
    """The front passes for PyPI in a workflow, and a keyring for the token that PyPI would mint."""
    (tmp_path / "minted.py").write_text(MINTED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "minted.Keyring")
    monkeypatch.setenv("TWINE_USERNAME", "__token__")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{front.url}identity")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "a-request-token")
    monkeypatch.setattr("twine.utils.TEST_REPOSITORY", front.url)
    front.posts, front.paths = [], []

    def respond(request):
        front.paths.append(request.path)
        if request.command != "POST":
            return 404, {}, b""
        head = f"Content-Type: {request.headers['Content-Type']}\n\n".encode()
        parts = email.message_from_bytes(head + request.body).get_payload()
        front.posts.append({it.get_param("name", header="content-disposition"): it for it in parts})
        return 200, {}, b""

    front.respond = respond
    return front


def test_each_file_goes_up_with_its_own_attestation(trusted, doubler, tmp_path):
    (tmp_path / "pypi_attestations.py").write_text(SIGNER)
    before = doubler.files()
    assert main(["publish", f"--index={trusted.url}"]) == 0
    assert [json.loads(post["attestations"].get_payload()) for post in trusted.posts] == [
        [{"of": hashlib.sha256(before[name]).hexdigest()}] for name in (WHEEL, OTHER_WHEEL)
    ]
    assert not list(doubler.root.rglob("*.attestation"))


def test_nothing_goes_up_if_the_real_signer_gets_no_identity(trusted, github, capsys):
    assert main(["publish", f"--index={trusted.url}"]) == 1
    error = capsys.readouterr().err
    assert "/identity?audience=sigstore" in trusted.paths
    assert "--no-attestations" in error
    assert "Traceback" not in error
    assert "a-request-token" not in error
    assert (trusted.posts, github.first_seen) == ([], {})


@pytest.mark.parametrize("reason", ["flag", "password", "other index", "no identity"])
def test_only_a_trusted_publisher_of_pypi_attests(trusted, monkeypatch, reason):
    flags = ["--no-attestations"] if reason == "flag" else []
    if reason == "password":
        monkeypatch.setenv("TWINE_PASSWORD", "a-token")
    elif reason == "other index":
        monkeypatch.setattr("twine.utils.TEST_REPOSITORY", f"{trusted.url}elsewhere/")
    elif reason == "no identity":
        monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL")
    assert main(["publish", f"--index={trusted.url}", *flags]) == 0
    assert ["attestations" in post for post in trusted.posts] == [False, False]


@pytest.mark.parametrize(("link", "warns"), [("docs/a.md", True), ("https://a.example", False)])
def test_links_that_pypi_would_break_get_a_warning(
    front, tmp_path, monkeypatch, capsys, link, warns
):
    monkeypatch.setattr("twine.utils.TEST_REPOSITORY", front.url)
    with zipfile.ZipFile(wheel := tmp_path / "a-1-py3-none-any.whl", "w") as archive:
        metadata = f"Name: a\nDescription-Content-Type: text/markdown\n\n[A]({link})"
        archive.writestr("a-1.dist-info/METADATA", metadata)
    ready = ReadyRelease("a", "v1", "", False, "", tmp_path, (entry_of(wheel, Kind.WHEEL),))
    PackageIndex(front.url, None, ready)
    assert ("relative links" in capsys.readouterr().err) == warns


def test_a_private_listing_without_hashes_is_read_and_its_files_are_hashed(front):
    def respond(request):
        if "Authorization" not in request.headers:
            return 401, {}, b""
        return {
            "/old/": (301, {"Location": "/new/"}, b""),
            "/new/": (200, {}, b'<A HREF="../a%2B1.whl#md5=0">a</A><a href="b.whl">b</a>'),
            "/a%2B1.whl": (200, {}, b"abc"),
        }[request.path]

    front.respond = respond
    hashes = Listing(f"{front.url}old/", ("user", "password")).hashes({"a+1.whl", "c.whl"})
    assert hashes == {"a+1.whl": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}


def test_an_index_that_falls_back_on_another_has_nothing(front):
    dead_end = os.environ["TWINE_REPOSITORY_URL"]
    front.respond = lambda request: (303, {"Location": dead_end}, b"")
    assert Listing(front.url, None).hashes({WHEEL}) == {}


def test_tags_that_pypi_refuses_are_caught_first():
    plan = read_plan(ROOT / "release.yaml")
    check_tags_for_pypi([*map(plan.bazel.file_name, plan.targets), "a-1-py3-none-linux_armv7l.whl"])
    with pytest.raises(UsageError, match="refuses the tag linux_x86_64"):
        check_tags_for_pypi(["a-1-py3-none-linux_x86_64.whl"])


def test_the_engine_installs_from_the_index_and_runs_a_model(engine_build, index, tmp_path):
    plan = read_plan(ROOT / "release.yaml")
    target = plan.targets[0]
    platforms = {target.name: BazelPlatform(target.bazel_platform, next(iter(platform_tags())))}
    built = [engine_build / "liblce.so", engine_build / "lce_benchmark_model"]
    contents = replace(plan.bazel, platforms=platforms, components=())  # Zig did not link these.
    wheel = tmp_path / contents.file_name(target)
    wheel.write_bytes(
        pack_wheel(ROOT, contents, target, dict(zip(plan.bazel.labels, built, strict=True)))
    )
    files = (entry_of(wheel, Kind.WHEEL),)
    ready = ReadyRelease(plan.project.name, plan.tag, "", False, "", tmp_path, files)
    PackageIndex(index.url, None, ready).upload()

    site, result = tmp_path / "site", tmp_path / "result.npy"
    # The engine's dependencies are this environment's.
    options = [f"--index-url={index.url}simple", f"--target={site}", "--no-deps", "--no-compile"]
    options += ["--no-cache-dir", "--disable-pip-version-check"]
    environment = {**os.environ, "PIP_CONFIG_FILE": os.devnull, "PYTHONPATH": str(site)}
    environment.pop("LCE_LIBRARY", None)
    pip = [sys.executable, "-m", "pip", "--isolated", "install", *options, plan.project.name]
    subprocess.run(pip, env=environment, check=True)
    model, known = (ROOT / "tests/models" / f"residual.{suffix}" for suffix in ("tflite", "npz"))
    script = [sys.executable, "-c", RUN_MODEL, site, model, known, result]
    subprocess.run(script, cwd=tmp_path, env=environment, check=True)
    error, passed = compare("residual", np.load(result), np.load(known)["y"])
    assert passed, error
