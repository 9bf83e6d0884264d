"""`--remote-cache`, against a real nginx."""

import argparse
import base64
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lce_build.build.drivers.bazel_remote import LOCAL
from lce_build.cli.options import add_remote_arguments, remote_of

from .support import bazel_of, miniature_project, nox, offline

LOGIN = "builder:open%2Fsesame"
SECRETS = ["sesame", base64.b64encode(b"builder:open/sesame").decode()]
NGINX = """
daemon off; master_process off; pid pid; events {}
http {
  access_log off; client_max_body_size 0;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {
    listen 127.0.0.1:%d;
    root store; dav_methods PUT; create_full_put_path on;
    auth_basic cache; auth_basic_user_file users;
  }
}
"""


def parse(*words):
    parser = argparse.ArgumentParser()
    add_remote_arguments(parser)
    return parser.parse_args(words)


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def nginx(require, tmp_path):
    """The address of an empty cache that asks for a password."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, "nginx")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = tmp_path / "nginx"
    folder.mkdir()
    (folder / "users").write_text("builder:{PLAIN}open/sesame\n")
    (folder / "nginx.conf").write_text(NGINX % port)
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "log"]) as server:
        while server.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
        server.terminate()


@pytest.mark.parametrize(("role", "scheme"), [("cache", "http"), ("executor", "grpc")])
def test_unreachable_server_is_left_out_with_a_warning(closed_port, capsys, role, scheme):
    address = f"127.0.0.1:{closed_port}"
    assert remote_of(parse(f"--remote-{role}={scheme}://{LOGIN}@{address}")) == LOCAL
    warning = capsys.readouterr().err
    assert f"warning: building without the remote {role} {scheme}://{address}" in warning


def test_executor_reaches_bazel_without_its_password():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        remote = remote_of(parse(f"--remote-executor=GRPC://{LOGIN}@{address}"))
    assert f"--remote_executor=grpc://{address}" in remote.options
    assert not any(secret in repr(remote) for secret in SECRETS)


@pytest.mark.parametrize(
    "argument",
    [
        "--remote-cache=builder:sesame@127.0.0.1",
        "--remote-cache=http://builder:sesame/x@127.0.0.1",
        "--remote-cache=http://builder:12/sesame@127.0.0.1",
        "--remote-cache=http://127.0.0.1/?key=sesame",
        "--remote-cache=http://builder:sesame@",
        "--remote-executor=http://builder:sesame@127.0.0.1",
    ],
)
def test_bad_url_is_refused_without_being_quoted(argument, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(argument)
    error = capsys.readouterr().err
    assert "expected SCHEME://" in error
    assert "sesame" not in error


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.xdist_group("engine-bazel")
def test_second_checkout_with_other_paths_runs_nothing(awkward_project, delivered, nginx, tmp_path):
    wheel, _ = delivered
    second = miniature_project(tmp_path / "second")
    option = f"--remote-cache=http://{LOGIN}@{nginx}"
    # Bazel uploads only what it runs.
    (outputs,) = awkward_project.parent.glob("caché/bazel/*/execroot/*/*/linux-x86_64-opt/bin")
    shutil.rmtree(outputs / "larq_compute_engine")
    try:
        filling = offline(awkward_project, "build_wheel", option)
        drawing = nox(second, "build_wheel", "--", option)
        output_base = Path(bazel_of(second).ask("info", "output_base").stdout.strip())
        logs = [*output_base.glob("*.log*"), *output_base.glob(".lce-build/*.log")]
        written = "".join(log.read_text(errors="replace") for log in logs)
    finally:
        bazel_of(second).ask("clean", "--expunge")

    ran = re.search(r"processes: .*?(\d+) [\w-]*sandbox", filling.stdout)[1]
    assert re.search(rf"processes: {ran} remote cache hit, \d+ internal\.", drawing.stdout)
    assert (second / "dist" / wheel.name).read_bytes() == wheel.read_bytes()
    assert f"--remote_cache=http://{nginx}" in written
    written += filling.stdout + filling.stderr + drawing.stdout + drawing.stderr
    assert not [secret for secret in SECRETS if secret in written]
