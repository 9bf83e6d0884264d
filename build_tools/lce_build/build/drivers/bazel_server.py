"""A workspace's Bazel: how it is run, and its server."""

import json
import os
import re
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from lce_build.build.drivers.bazel_hook import hooked_install_base
from lce_build.build.drivers.bazel_options import memory_options
from lce_build.governor import control, processes
from lce_build.governor.watchdog import tool_process
from lce_build.system.cache import cache_entry
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, write_atomically
from lce_build.system.process import Outcome, background, capture

TOP_FILES = ("MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE")
_FACTS = ("workspace", "output_base", "install_base", "release")
# The default budget drifts from run to run, and a restart would lose the server's analysis.
_SAME_BUDGET = 0.25


@dataclass(frozen=True)
class Facts:
    """What `bazel info` says."""

    workspace: str
    output_base: str
    install_base: str
    release: str


@dataclass(frozen=True)
class Bazel:
    folder: Path
    """Where it runs, which may be below the workspace's top."""
    launcher: tuple[str | Path, ...]
    """The program and its startup options."""
    environment: dict[str, str]
    facts: Facts | None = None
    """They are known beforehand for the pinned Bazel."""

    def ask(self, *arguments: str) -> Outcome:
        return capture([*self.launcher, *arguments], cwd=self.folder, env=self.environment)


def workspace_of(folder: Path) -> Path:
    """Returns the top of the workspace that `folder` is in, or else `folder`."""
    tops = (top for top in (folder, *folder.parents) for n in TOP_FILES if (top / n).is_file())
    return next(tops, folder)


def printed_path(text: str) -> Path:
    """Decodes a path that Bazel printed. Bazel 7 takes a path's bytes for Latin-1."""
    with suppress(UnicodeEncodeError):
        if not Path(text).exists():
            return Path(os.fsdecode(text.encode("latin-1")))
    return Path(text)


class BazelServer:
    """Knows where the server will be without starting it, since that must wait for the lock."""

    def __init__(self, bazel: Bazel) -> None:
        self._bazel, self.options = bazel, list[str]()
        """The startup options that it was started with, besides the launcher's."""
        top = workspace_of(bazel.folder)
        self._hook = cache_entry("bazel", f"hook-{fingerprint(top, *bazel.launcher)}", checkout=top)
        self.facts = self._remembered() or bazel.facts or self._learn()
        self.folder = Path(self.facts.output_base)

    @property
    def pid_file(self) -> Path:
        return Path(self.facts.output_base, "server", "server.pid.txt")

    def pid(self) -> int | None:
        return process.pid if (process := self._process()) else None

    def ask(self, *arguments: str) -> Outcome:
        return self._bazel.ask(*self.options, *arguments)

    def start(self, budget: int) -> None:
        if not self._answers(budget).succeeded:  # Bazel may have been upgraded, or removed.
            self.facts = self._learn()
            self._facts_in(self._answers(budget))

    def stop(self) -> None:
        """Ends the server, once it has finished any command of someone else's."""
        if self.pid():
            # With another, Bazel would first replace the server.
            base = [word for word in self._command_line() if word.startswith("--install_base=")]
            command = [*self._bazel.launcher, *base, "shutdown"]
            with background(command, cwd=self._bazel.folder, env=self._bazel.environment) as client:
                while client.poll() is None and self.pid():  # The client would wait for a zombie.
                    time.sleep(0.02)
        self._forget_if_dead()

    def _answers(self, budget: int) -> Outcome:
        """Has a server with our options answer `bazel info`."""
        running = " ".join(self._command_line())
        if (told := re.search(r"-XX:MaxRAM=(\d+)", running)) and (
            abs(int(told[1]) / budget - 1) <= _SAME_BUDGET
        ):
            budget = int(told[1])
        self.options = memory_options(budget)
        if sys.platform != "win32":
            socket = control.private_socket(self.folder / control.FOLDER_NAME)
            base = hooked_install_base(Path(self.facts.install_base), self._hook, socket)
            self.options.append(f"--install_base={base}")
        if f"-XX:MaxRAM={budget}" not in running or self._hook.name not in running:
            self.stop()
        self._forget_if_dead()
        bazel, is_ours = self._bazel, not self.pid()
        command = [*bazel.launcher, *self.options, "info", *_FACTS]
        try:
            with tool_process(command, bazel.folder, bazel.environment, self.pid_file) as client:
                said = client.communicate()[0].decode(errors="replace")
        except BaseException:
            if is_ours and (pid := self.pid()):
                processes.kill([pid])
            raise
        answer = Outcome(client.returncode, said)
        # An rc file may have moved the output base.
        if answer.succeeded and self._facts_in(answer).output_base != self.facts.output_base:
            return Outcome(1, f"{said}\nThe output base differs from one run to the next.")
        return answer

    def _learn(self) -> Facts:
        facts = self._facts_in(self._bazel.ask("--batch", "info", *_FACTS))
        write_atomically(self._hook / "facts.json", json.dumps(asdict(facts)).encode())
        return facts

    def _remembered(self) -> Facts | None:
        with suppress(FileNotFoundError):
            return Facts(**json.loads((self._hook / "facts.json").read_bytes()))
        return None

    @staticmethod
    def _facts_in(answer: Outcome) -> Facts:
        said = dict(re.findall(r"(?m)^(\w+): (.*?)\r?$", answer.stdout))
        if not answer.succeeded or not said.keys() >= {*_FACTS}:
            raise BuildError(
                f"`bazel info` {answer.ending}:{answer.tail}\n"
                "Run this in a Bazel workspace, and check that plain `bazel info` works there."
            )
        return Facts(*(str(printed_path(said[name])) for name in _FACTS))

    def _process(self) -> psutil.Process | None:
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self.pid_file.read_bytes()))
            if any(word.endswith("A-server.jar") for word in process.cmdline()):
                return process
        return None

    def _command_line(self) -> list[str]:
        with suppress(psutil.Error):
            return process.cmdline() if (process := self._process()) else []
        return []

    def _forget_if_dead(self) -> None:
        """Where nothing reaps orphans, Bazel would wait for a dead server to die, and give up."""
        if not self.pid():
            self.pid_file.unlink(missing_ok=True)
