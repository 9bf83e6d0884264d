import functools
import http.server
import shutil
import threading

import pytest

from lce_build.system.cache import release_entries

from .support import PROJECT_FILES, ROOT


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache for each test, in a path that needs quoting."""
    release_entries()  # Or a command would take an earlier test's for its own, and prune.
    folder = tmp_path / "caché folder"
    monkeypatch.setenv("LCE_BUILD_CACHE", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a project that ships one C function."""
    root = tmp_path / "Zoë's project"
    for name, text in PROJECT_FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    shutil.copytree(ROOT / "toolchains", root / "toolchains")
    monkeypatch.chdir(root)
    return root


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.requested.set()
        self.server.open.wait()
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves `.folder` on loopback, as the only conda mirror and the only package index.

    Clearing `.open` holds every reply back.
    """
    folder = tmp_path / "mirror"
    folder.mkdir()
    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.folder, server.requests = folder, []
        server.requested, server.open = threading.Event(), threading.Event()
        server.open.set()
        server.handle_error = lambda *_: None  # Some tests kill the client.
        url = f"http://user:s3cret@127.0.0.1:{server.server_port}"
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", url)
        monkeypatch.setenv("PIP_INDEX_URL", f"{url}/simple")
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
            monkeypatch.delenv(variable, raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()
