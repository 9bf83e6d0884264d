"""The lock and the provisioner, with real pip and py-rattler against a mirror on loopback."""

import io
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from lce_build.cli import main
from lce_build.config.tool_lock import read_lock
from lce_build.platforms.host import host_name
from lce_build.system.files import sha256_of

from .packages import publish_conda, publish_wheel
from .support import ROOT, edit

pytestmark = pytest.mark.slow

PROGRAM = "#!/bin/sh\necho hello\n"
TOOLS = """
version = 1
[tools.hammer]
source = "{source}"
requires = ["hammer==1.0"]
entry = "{entry}"
hosts = ["linux-x86_64"]
"""


@pytest.fixture(params=["pypi", "conda", "debian"])
def package(request, project, mirror, require, monkeypatch):
    """The served file of the one tool in the project's freshly resolved lock."""
    require(host_name() == "linux-x86_64", "x86-64 Linux")
    if request.param == "pypi":
        file = publish_wheel(mirror, "hammer", {"hammer-1.0.data/scripts/hammer": PROGRAM})
    elif request.param == "conda":
        file = publish_conda(mirror, "hammer", {"bin/hammer": PROGRAM})
    else:
        monkeypatch.setenv("DEBIAN_MIRROR", f"http://127.0.0.1:{mirror.server_port}/")
        file = publish_deb(mirror, "hammer", "bin/hammer", PROGRAM)
    lock_tools(project, request.param, "bin/hammer")
    mirror.requests.clear()
    mirror.requested.clear()
    return file


def publish_deb(mirror, name, path, text):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz") as archive:
        program, link = tarfile.TarInfo(f"./{path}"), tarfile.TarInfo("./outside")
        program.size, program.mode = len(text), 0o755
        link.type, link.linkname = tarfile.SYMTYPE, "/etc"
        archive.addfile(program, io.BytesIO(text.encode()))
        archive.addfile(link)
    members = {"debian-binary": b"2.0\n", "control.tar": b"odd", "data.tar.xz": data.getvalue()}
    package = mirror.folder / f"{name}_1.0_amd64.deb"
    with package.open("wb") as file:
        file.write(b"!<arch>\n")
        for member, content in members.items():
            file.write(f"{member:16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(content):<10}`\n".encode())
            file.write(content + b"\n" * (len(content) % 2))

    index = mirror.folder / "dists/bookworm/main/binary-amd64/Packages.xz"
    index.parent.mkdir(parents=True)
    fields = f"Version: 1.0\nFilename: {package.name}\nSHA256: {sha256_of(package)}\n"
    index.write_bytes(lzma.compress(f"Package: {name}\n{fields}".encode()))
    return package


def lock_tools(project, source, entry):
    tools = TOOLS.format(source=source, entry=entry)
    # Debian has one version of each package.
    tools = tools.replace("==1.0", "") if source == "debian" else tools
    (project / "toolchains/tools.toml").write_text(tools)
    assert main(["lock"]) == 0


def provisioned(capfd):
    assert main(["provision"]) == 0
    return capfd.readouterr().out.strip()


def start_provisioning():
    return subprocess.Popen(
        [sys.executable, "-m", "lce_build.toolchains", ".", "hammer"],
        env={**os.environ, "PYTHONPATH": str(ROOT / "build_tools")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def says_hello(program):
    return subprocess.check_output([program], text=True) == "hello\n"


def test_tool_is_installed_once_and_then_needs_no_server(package, project, mirror, capfd):
    assert "127.0.0.1" not in (project / "toolchains/lock.json").read_text()
    program = provisioned(capfd)
    assert says_hello(program)
    mirror.requests.clear()
    assert provisioned(capfd) == program
    assert mirror.requests == []


def test_deleted_program_is_installed_again(package, capfd):
    Path(provisioned(capfd)).unlink()
    assert says_hello(provisioned(capfd))


def test_wrong_hash_installs_nothing(package, cache, capfd):
    pinned = package.read_bytes()
    package.write_bytes(pinned + b"\0")
    assert main(["provision"]) == 1
    assert f"checksum mismatch for {package.name}" in capfd.readouterr().err
    assert not [path for path in (cache / "tools").iterdir() if path.is_dir()]
    package.write_bytes(pinned)
    assert says_hello(provisioned(capfd))


def test_failed_download_gives_a_remedy_and_no_password(package, capfd):
    package.unlink()
    assert main(["provision"]) == 1
    error = capfd.readouterr().err
    assert "first use needs the network" in error
    assert "s3cret" not in error


def on_a_small_disk(require, folder, options, *arguments, **variables):
    """Runs lce-build with a private tmpfs at `folder`, and returns its errors."""
    require(shutil.which("unshare"), "unshare")
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system gives users no namespaces")
    folder.mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o "$1" none "$2" && shift 2 && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", options, folder, sys.executable]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "build_tools"), **variables}
    command += ["-m", "lce_build", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("source", ["pypi", "conda", "debian"])
@pytest.mark.parametrize("strikes", ["downloading", "unpacking"])
def test_full_cache_is_not_blamed_on_the_network(
    source, strikes, project, mirror, cache, require, monkeypatch
):
    require(host_name() == "linux-x86_64", "x86-64 Linux")
    # Zeros take room only once they are unpacked.
    text = os.urandom(1 << 18).hex() if strikes == "downloading" else "0" * (1 << 19)
    monkeypatch.setenv("DEBIAN_MIRROR", f"http://127.0.0.1:{mirror.server_port}/")
    if source == "debian":
        publish_deb(mirror, "hammer", "bin/hammer", text)
    else:
        {"pypi": publish_wheel, "conda": publish_conda}[source](
            mirror, "hammer", {"bin/hammer": text}
        )
    lock_tools(project, source, "bin/hammer")
    error = on_a_small_disk(require, cache, "size=128k", "provision")
    assert f"cannot write in the cache {cache} (" in error
    assert "No space left on device" in error and "LCE_BUILD_CACHE" in error
    assert "network" not in error


def test_pip_that_fills_the_temporary_folder_names_it(project, mirror, require, tmp_path):
    require(host_name() == "linux-x86_64", "x86-64 Linux")
    publish_wheel(mirror, "hammer", {"bin/hammer": os.urandom(1 << 18).hex()})
    lock_tools(project, "pypi", "bin/hammer")
    small = tmp_path / "small"
    error = on_a_small_disk(require, small, "size=128k", "provision", TMPDIR=str(small))
    assert f"the temporary folder {small} (" in error and "set TMPDIR" in error
    assert "network" not in error


@pytest.mark.parametrize("package", ["conda"], indirect=True)
def test_silent_server_is_given_up_on(package, mirror, monkeypatch, capfd):
    monkeypatch.setattr("lce_build.toolchains.downloads._STALL_SECONDS", 1)
    mirror.open.clear()
    assert main(["provision"]) == 1
    assert "sent nothing for 1 s" in capfd.readouterr().err


@pytest.mark.parametrize("package", ["pypi", "conda"], indirect=True)
def test_concurrent_runs_download_once(package, mirror):
    mirror.open.clear()
    with start_provisioning() as first:
        assert mirror.requested.wait(120)
        with start_provisioning() as second:
            waiting = second.stderr.readline()
            mirror.open.set()
            programs = {child.communicate()[0].strip() for child in (first, second)}
    assert "Waiting for another lce-build" in waiting
    assert len(programs) == 1
    assert says_hello(programs.pop())
    assert sum(path.endswith(package.name) for path in mirror.requests) == 1


@pytest.mark.parametrize(("stop", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
@pytest.mark.parametrize("package", ["pypi", "conda"], indirect=True)
def test_interrupted_run_is_finished_by_the_next(package, mirror, capfd, stop, exit_code):
    mirror.open.clear()
    with start_provisioning() as child:
        assert mirror.requested.wait(120)
        child.send_signal(stop)
        assert "Traceback" not in child.communicate()[1]
    assert child.returncode == exit_code
    mirror.open.set()
    assert says_hello(provisioned(capfd))


def test_failed_refresh_keeps_the_old_lock(package, project, capfd):
    before = (project / "toolchains/lock.json").read_bytes()
    edit(project / "toolchains/tools.toml", '["hammer', '["hammer==2.0", "hammer')
    assert main(["lock"]) == 1
    assert "hammer==2.0" in capfd.readouterr().err
    assert (project / "toolchains/lock.json").read_bytes() == before


@pytest.mark.parametrize(
    ("source", "pinned"), [("conda", ["hammer", "nail"]), ("conda-headers", ["hammer"])]
)
def test_only_whole_prefixes_take_dependencies(project, mirror, source, pinned):
    publish_conda(mirror, "nail", {"lib/nail": ""})
    publish_conda(mirror, "hammer", {"include/hammer.h": ""}, depends=["nail"])
    lock_tools(project, source, "include")
    assert [each.name for each in read_lock(project).tools[0].hosts["linux-x86_64"]] == pinned


def test_tool_named_after_its_host_is_installed_on_any_machine(project, mirror, capfd):
    publish_wheel(mirror, "hammer", {"hammer.exe": PROGRAM})
    tools = TOOLS.format(source="pypi", entry="hammer").replace("linux", "windows")
    (project / "toolchains/tools.toml").write_text(tools.replace("hammer]", "x-windows-x86_64]"))
    assert main(["lock"]) == 0
    assert provisioned(capfd).endswith("hammer.exe")


@pytest.mark.parametrize("package", ["debian"], indirect=True)
def test_debian_mirror_is_found_on_ubuntu_and_asked_for_elsewhere(
    package, project, monkeypatch, capfd
):
    url = os.environ["DEBIAN_MIRROR"]
    monkeypatch.delenv("DEBIAN_MIRROR")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("lce_build.toolchains.debian._APT_DEFAULTS", project / "Debian.info")
    assert main(["provision"]) == 1
    assert "Set DEBIAN_MIRROR" in capfd.readouterr().err
    (project / "Debian.info").write_text(f"Suite: stable\nBaseURI: {url}\n")
    assert says_hello(provisioned(capfd))


def test_unknown_tool_and_unpinned_host_are_explained(project, capfd):
    assert main(["provision", "bazle"]) == 2
    assert "Did you mean 'bazel'?" in capfd.readouterr().err
    edit(project / "toolchains/lock.json", host_name(), "plan9-mips")
    assert main(["provision", "zig"]) == 2
    assert f"this machine is {host_name()}" in capfd.readouterr().err


def test_unusable_cache_names_its_variable(project, cache, capfd):
    shutil.copy(project / "LICENSE", cache)
    assert main(["provision", "headers"]) == 2
    assert "Set LCE_BUILD_CACHE to a writable folder" in capfd.readouterr().err
