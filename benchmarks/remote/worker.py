"""A worker for BuildGrid, which comes with none: `python worker.py ADDRESS FOLDER`.

It runs one action at a time in a folder that holds only that action's inputs, and prints a line of
JSON as each starts and ends. It does not confine them, so it is for trials alone.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import grpc
from buildgrid._protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid._protos.google.devtools.remoteworkers.v1test2 import bots_pb2 as bots
from buildgrid._protos.google.devtools.remoteworkers.v1test2.bots_pb2_grpc import BotsStub
from buildgrid.server.client.cas import download, upload

_HEARTBEAT_SECONDS = 2


def serve(channel: Any, folder: Path) -> None:
    service, thread = BotsStub(channel), ThreadPoolExecutor(1)
    session = bots.BotSession(bot_id=folder.name, status=bots.OK)
    session = service.CreateBotSession(bots.CreateBotSessionRequest(bot_session=session))
    running = {}
    while True:
        for lease in (each for each in session.leases if each.state in (bots.PENDING, bots.ACTIVE)):
            if lease.id not in running:
                lease.payload.Unpack(action := api.Action())
                running[lease.id] = thread.submit(_execute, action, channel, folder)
                lease.state = bots.ACTIVE
            elif wait([running[lease.id]], _HEARTBEAT_SECONDS).done:
                lease.result.Pack(running.pop(lease.id).result())
                lease.state = bots.COMPLETED
        request = bots.UpdateBotSessionRequest(name=session.name, bot_session=session)
        session = service.UpdateBotSession(request)


def _execute(action: Any, channel: Any, folder: Path) -> Any:
    with tempfile.TemporaryDirectory(dir=folder) as root:
        with download(channel) as storage:
            command = storage.get_message(action.command_digest, api.Command())
            _stage(action.input_root_digest, Path(root), storage, folder / "files")
        cwd = Path(root, command.working_directory)
        outputs = [*(command.output_paths or command.output_files)]
        for name in outputs:
            (cwd / name).parent.mkdir(parents=True, exist_ok=True)
        properties = {each.name: each.value for each in command.platform.properties}
        print(json.dumps({"outputs": outputs, "properties": properties}), flush=True)
        variables = {each.name: each.value for each in command.environment_variables}
        started = time.monotonic()
        ran = subprocess.run(command.arguments, cwd=cwd, env=variables, capture_output=True)
        seconds = time.monotonic() - started
        result = api.ActionResult(exit_code=ran.returncode)
        with upload(channel) as storage:
            result.stdout_digest.CopyFrom(storage.put_blob(io.BytesIO(ran.stdout)))
            result.stderr_digest.CopyFrom(storage.put_blob(io.BytesIO(ran.stderr)))
            for name in (name for name in outputs if (cwd / name).is_file()):
                digest, runs = storage.upload_file(str(cwd / name)), os.access(cwd / name, os.X_OK)
                result.output_files.add(path=name, digest=digest, is_executable=runs)
        print(json.dumps({"outputs": outputs, "seconds": seconds}), flush=True)
        return result


def _stage(digest: Any, root: Path, storage: Any, store: Path) -> None:
    """Fills `root` with hard links to the files in `store`, which fetches each only once."""
    links, folders = dict[Path, Any](), [(root, digest)]
    for folder, each in folders:
        folder.mkdir(exist_ok=True)
        listing = api.Directory.FromString(_listing(each, storage, store))
        folders += [(folder / node.name, node.digest) for node in listing.directories]
        links |= {folder / node.name: node for node in listing.files}
        for node in listing.symlinks:
            (folder / node.name).symlink_to(node.target)
    files = {store / f"{node.digest.hash}-{node.is_executable}": node for node in links.values()}
    for path, node in files.items():
        if not path.exists():
            storage.download_file(node.digest, str(path), node.is_executable)
    storage.flush()
    for path, node in links.items():
        path.hardlink_to(store / f"{node.digest.hash}-{node.is_executable}")


def _listing(digest: Any, storage: Any, store: Path) -> bytes:
    file: Path = store / digest.hash
    if not file.exists():
        file.write_bytes(storage.get_blob(digest) if digest.size_bytes else b"")
    return file.read_bytes()


if __name__ == "__main__":
    (Path(sys.argv[2]) / "files").mkdir(parents=True)
    serve(
        grpc.insecure_channel(sys.argv[1], [("grpc.max_receive_message_length", -1)]),
        Path(sys.argv[2]),
    )
