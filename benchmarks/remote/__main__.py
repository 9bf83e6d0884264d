"""Builds the engine's wheel here and on BuildGrid with two workers, and compares the bytes."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from lce_build.system.environments import pinned_python
from lce_build.system.errors import BuildError, exit_code_of
from lce_build.system.files import sha256_of
from lce_build.system.process import Command, module_command
from lce_build.system.process_tree import ProcessTree

_HERE = Path(__file__).resolve().parent
_ROOT = _HERE.parents[1]
_WORKERS = ("first", "second")
_CREATE_TABLES = """
import sqlalchemy
from buildgrid.server.sql.models import Base
Base.metadata.create_all(sqlalchemy.create_engine("sqlite:///jobs.db"))
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s remote --", description=__doc__)
    parser.add_argument("--kill", action="store_true", help="kill a worker while it compiles")
    kills = parser.parse_args().kill
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        history = f"--history={folder / 'history.json'}"
        # A copy has no objects yet. The local one also measures the actions' memory.
        local, remote = (_copy_of_project(folder / name) for name in ("local", "remote"))
        with _building(local, history, f"--checkpoint={folder / 'checkpoint'}") as build:
            build.wait()
        with _service(folder) as (address, workers):
            options = [f"--remote-executor=grpc://{address}", "--remote-memory=memory={MiB}MiB"]
            started = time.monotonic()
            with _building(remote, history, *options) as build:
                if kills:
                    _kill_a_busy_worker(workers, folder, build)
                while build.poll() is None:
                    if all(worker.poll() is not None for worker in workers.values()):
                        build.terminate()  # It would wait for ever.
                    time.sleep(0.1)
            seconds = time.monotonic() - started
        _report(folder, seconds)
        ours, theirs = (next(project.glob("dist/*.whl")) for project in (local, remote))
        if sha256_of(ours) != sha256_of(theirs):
            raise BuildError("the remotely built wheel differs from the local one.")
        print(f"Both wheels have the SHA-256 {sha256_of(ours)}.")


def _copy_of_project(destination: Path) -> Path:
    def outputs(folder: str, names: list[str]) -> list[str]:
        return ["build", "dist", ".nox", ".venv"] if Path(folder) == _ROOT else []

    return Path(shutil.copytree(_ROOT, destination, symlinks=True, ignore=outputs))


@contextmanager
def _building(project: Path, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([*module_command("lce_build"), "wheel", str(project), *options]) as build:
        yield build
    if build.returncode:
        raise BuildError(f"the {project.name} build failed.")


@contextmanager
def _service(folder: Path) -> Iterator[tuple[str, dict[str, ProcessTree]]]:
    """Yields the address of a new BuildGrid, and its workers."""
    python = pinned_python(_ROOT / "requirements" / "buildgrid.txt")
    subprocess.run([python, "-c", _CREATE_TABLES], cwd=folder, check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:

        def start(name: str, command: Command) -> ProcessTree:
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            variables = {**os.environ, "PORT": str(port)}
            process = stack.enter_context(
                ProcessTree(command, cwd=folder, env=variables, stdout=log)
            )
            stack.callback(process.kill_all)
            return process

        server = start(
            "server", [python.with_name("bgd"), "server", "start", _HERE / "buildgrid.yml"]
        )
        while not _is_open(port):
            if server.poll() is not None:
                raise BuildError(f"BuildGrid ended:\n{(folder / 'server.log').read_text()}")
            time.sleep(0.1)
        address = f"127.0.0.1:{port}"
        worker: Command = [python, "-I", _HERE / "worker.py", address]
        yield address, {name: start(name, [*worker, folder / name]) for name in _WORKERS}


def _is_open(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def _events(folder: Path, worker: str) -> list[dict[str, Any]]:
    return [*map(json.loads, (folder / f"{worker}.log").read_bytes().split(b"\n")[:-1])]


def _kill_a_busy_worker(
    workers: dict[str, ProcessTree], folder: Path, build: "subprocess.Popen[bytes]"
) -> None:
    while build.poll() is None and all(worker.poll() is None for worker in workers.values()):
        for name, worker in workers.items():
            *earlier, last = _events(folder, name) or [{"seconds": 0}]
            if earlier and "seconds" not in last and any(n.endswith(".o") for n in last["outputs"]):
                worker.kill_all()
                print(f"Killed the {name} worker, as it made {last['outputs'][-1]}", flush=True)
                return
        time.sleep(0.1)
    build.terminate()
    raise BuildError("the build or a worker ended before one could be killed.")


def _report(folder: Path, seconds: float) -> None:
    events = [(name, event) for name in _WORKERS for event in _events(folder, name)]
    ended = [
        (event["seconds"], name, event["outputs"]) for name, event in events if "seconds" in event
    ]
    for taken, worker, outputs in sorted(ended, reverse=True):
        print(f"{taken:6.1f} s  {worker:6}  {Path(outputs[-1]).name}")
    told = {event["properties"].get("memory") for _, event in events if "properties" in event}
    print(f"The build took {seconds:.0f} s. Its actions asked for {', '.join(map(str, told))}.")
    runtime = next(taken for taken, _, outputs in ended if outputs[-1].endswith("_runtime.tar"))
    links = (taken for taken, _, outputs in ended if not outputs[-1].endswith((".o", ".tar")))
    if max(links) > runtime / 4:
        raise BuildError("a link has compiled libc++ again.")
    # Bazel falls back to this machine, whose wheel would prove nothing.
    jobs = json.loads((folder / "history.json").read_bytes())["jobs"]
    measured = {Path(key).name for key in jobs if key.startswith("bazel-out/")}
    made = {Path(name).name for _, _, outputs in ended for name in outputs}
    if measured - made:
        raise BuildError("some actions ran here, and not on the service.")


if __name__ == "__main__":
    sys.exit(exit_code_of(main))
