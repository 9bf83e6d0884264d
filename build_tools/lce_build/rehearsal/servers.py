"""A rehearsal's servers, all on loopback: a stand-in for GitHub, a pypiserver and a mirror."""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseServer
from typing import TypeVar

from lce_build.rehearsal.github import GitHubModel, Reply
from lce_build.system.errors import BuildError
from lce_build.system.process import background

LOOPBACK = "127.0.0.1"
_Server = TypeVar("_Server", bound=BaseServer)


@contextmanager
def serving(server: _Server) -> Iterator[_Server]:
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class GitHubHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "GitHubServer"

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send(self.server.model.handle(self.command, self.path, self.headers, body))

    do_POST = do_PATCH = do_DELETE = do_GET

    def send(self, reply: Reply) -> None:
        self.wfile.write(self.send_head(reply))

    def send_head(self, reply: Reply) -> bytes:
        """Sends a reply's status and headers, and returns the body that must follow."""
        body = reply.body
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        self.send_response_only(reply.status)
        standard = [("Date", self.date_time_string()), ("Content-Length", len(body))]
        for name, value in [*reply.headers, *standard]:
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        return body


class GitHubServer(ThreadingHTTPServer):
    def __init__(self, handler: type[GitHubHandler] = GitHubHandler) -> None:
        super().__init__((LOOPBACK, 0), handler)
        self.model = GitHubModel(f"http://{LOOPBACK}:{self.server_port}")


@contextmanager
def package_index(folder: Path) -> Iterator[str]:
    """Serves `folder`, takes any password, and yields its address."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    options = [f"--port={port}", f"--interface={LOOPBACK}", "--disable-fallback"]
    options += ["--hash-algo=sha256", "--passwords=.", "--authenticate=.", "--backend=simple-dir"]
    command = [sys.executable, "-m", "pypiserver", "run", *options, str(folder)]
    with background(command, env=os.environ) as server:
        while not _is_listening(port):
            if server.poll() is not None:
                raise BuildError(f"pypiserver does not start. Try `{' '.join(command)}`.")
            time.sleep(0.05)
        yield f"http://{LOOPBACK}:{port}/"


@contextmanager
def mirror_of(folder: Path) -> Iterator[str]:
    """Serves each file of `folder` under any path that ends in its name, and yields the address."""

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            return str(folder / Path(super().translate_path(path)).name)

        def log_message(self, *_: object) -> None:
            pass

    with serving(ThreadingHTTPServer((LOOPBACK, 0), Handler)) as server:
        yield f"http://{LOOPBACK}:{server.server_port}"


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0
