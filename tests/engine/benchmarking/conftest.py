import getpass
import importlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def lce_benchmark(engine_build, monkeypatch, capsys):
    """Runs `lce benchmark`, and returns its exit code, output and errors."""
    monkeypatch.setenv("LCE_LIBRARY", str(engine_build / "liblce.so"))
    monkeypatch.delenv("LCE_ISA", raising=False)
    main = importlib.import_module("larq_compute_engine._cli").main
    return lambda *arguments: (main(["benchmark", *map(str, arguments)]), *capsys.readouterr())


@pytest.fixture(scope="session")
def sshd(require, tmp_path_factory):
    """A server on loopback, known as `board` to `.config`, whose logins have `.tmp` as TMPDIR."""
    server = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(server and shutil.which("ssh"), "OpenSSH's server and client")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, it insists; its service would make this.
    folder = tmp_path_factory.mktemp("sshd")
    (folder / "tmp").mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / ".bashrc").write_text("echo Welcome to the board\n")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        StrictModes no
        PidFile none
        PermitUserRC no
        SetEnv HOME={folder} TMPDIR={folder}/tmp
    """)
    (folder / "ssh_config").write_text(f"""
        Host stranger
            User lce-no-such-user
        Host *
            HostName 127.0.0.1
            Port {port}
            User {getpass.getuser()}
            IdentityFile {folder}/user
            IdentityAgent none
            UserKnownHostsFile {folder}/known_hosts
            KexAlgorithms curve25519-sha256
            BatchMode yes
    """)
    log = folder / "log"
    log.touch()
    with subprocess.Popen([server, "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        try:
            deadline = time.monotonic() + 60
            while "Server listening" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield SimpleNamespace(config=folder / "ssh_config", tmp=folder / "tmp")
        finally:
            process.terminate()
