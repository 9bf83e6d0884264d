"""Runs a static program on a model on another Linux machine, and leaves nothing there.

Both files get fixed names on the board, so their own names never reach its shell.
"""

import io
import shlex
import shutil
import subprocess
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

REMOTE_PROGRAM = "lce_benchmark_model"
REMOTE_MODEL = "model.tflite"

# The release's programs, by `uname -m`.
PROGRAMS = {
    "x86_64": "lce_benchmark_model_x86_64",
    "aarch64": "lce_benchmark_model_aarch64",
    "armv7l": "lce_benchmark_model_aarch32",
    "armv8l": "lce_benchmark_model_aarch32",
}

Finished = subprocess.CompletedProcess[bytes]


def output_of(finished: Finished, failure: str) -> str:
    """Raises `failure`, with what the process said of it, unless it succeeded."""
    if finished.returncode == 0:
        return finished.stdout.decode(errors="replace")
    lines = (finished.stderr or finished.stdout).decode(errors="replace").splitlines()
    reasons = [
        line.removeprefix("ERROR: ")
        for line in lines
        if line.strip() and not line.startswith(("INFO: ", "ERROR: Benchmarking failed"))
    ]
    raise RuntimeError(f"{failure}: {' '.join(reasons) or f'exit code {finished.returncode}'}")


class Board(ABC):
    def __init__(self, name: str, client: Sequence[str], package: str) -> None:
        if not name or name.startswith("-"):
            raise ValueError(f"'{name}' cannot name a board, since it is empty or begins with '-'")
        if not shutil.which(client[0]):
            raise RuntimeError(f"{client[0]} is not on PATH; install {package}")
        self.name = name
        self._client = client

    def program_name(self) -> str:
        """The name of the release's program that suits the board."""
        system = self._ask("uname -sm", "cannot reach")
        kernel, _, machine = system.partition(" ")
        if kernel != "Linux" or machine not in PROGRAMS:
            raise RuntimeError(
                f"{self.name} is {system!r}, and releases serve Linux on {', '.join(PROGRAMS)}; "
                f"build {REMOTE_PROGRAM} for it, and name that with --program"
            )
        return PROGRAMS[machine]

    @abstractmethod
    def run(self, program: Path, model: Path, command: Sequence[str]) -> Finished:
        """Runs `command` in a temporary folder that holds REMOTE_PROGRAM and REMOTE_MODEL."""

    @abstractmethod
    def _shell(self, script: str) -> Finished: ...

    def _call(self, *arguments: str, stdin: bytes = b"") -> Finished:
        return subprocess.run([*self._client, *arguments], input=stdin, capture_output=True)

    def _ask(self, script: str, failure: str) -> str:
        """The last line of the answer, since a login script may print before it."""
        answer = output_of(self._shell(script), f"{failure} {self.name}")
        return answer.strip().rpartition("\n")[2]


class SshBoard(Board):
    def __init__(self, host: str, config: Path | None = None) -> None:
        options = ["-F", str(config.expanduser())] if config else []
        client = ["ssh", "-T", "-o", "ConnectTimeout=20", *options, "--", host]
        super().__init__(host, client, "OpenSSH's client")

    def run(self, program: Path, model: Path, command: Sequence[str]) -> Finished:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, path in ((REMOTE_PROGRAM, program), (REMOTE_MODEL, model)):
                contents = path.read_bytes()
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(contents), 0o700
                tar.addfile(member, io.BytesIO(contents))
        # One connection asks for a password once, and the board tidies up even if it breaks.
        script = (
            "folder=$(mktemp -d) || exit; trap 'rm -rf \"$folder\"' EXIT; "
            "trap 'exit 1' HUP INT PIPE TERM; "
            f'cd "$folder" && tar -xmof - && {shlex.join(command)}'
        )
        return self._shell(script, archive.getvalue())

    def _shell(self, script: str, stdin: bytes = b"") -> Finished:
        # The login shell may be of another family.
        return self._call(shlex.join(["sh", "-c", script]), stdin=stdin)


class AdbBoard(Board):
    def __init__(self, serial: str) -> None:
        """With an empty `serial`, adb takes the only device."""
        client = ["adb", "-s", serial] if serial else ["adb"]
        super().__init__(serial or "the adb device", client, "Android's platform tools")

    def run(self, program: Path, model: Path, command: Sequence[str]) -> Finished:
        folder = self._ask("mktemp -d /data/local/tmp/lce.XXXXXX", "cannot make a folder on")
        if "/lce." not in folder:  # Before Android 7, adb hides a command's failure.
            raise RuntimeError(f"cannot make a folder on {self.name}: {folder}")
        try:
            for name, path in ((REMOTE_PROGRAM, program), (REMOTE_MODEL, model)):
                pushed = self._call("push", str(path.resolve()), f"{folder}/{name}")
                output_of(pushed, f"cannot copy {path} to {self.name}")
            prepare = f"cd {shlex.quote(folder)} && chmod 700 {REMOTE_PROGRAM}"
            return self._shell(f"{prepare} && {shlex.join(command)}")
        finally:
            self._shell(shlex.join(["rm", "-rf", folder]))

    def _shell(self, script: str) -> Finished:
        return self._call("shell", script)
