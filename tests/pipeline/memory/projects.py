"""Small real projects whose files need as much memory as a test says."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.governor.memory_cap import run_capped

ROOT = Path(__file__).resolve().parents[3]
HUNGRY = [sys.executable, "-IS", str(Path(__file__).with_name("hungry_compiler.py"))]
BUDGET_MIB = 480
HEAVY, TOO_HEAVY = "take=260", "take=600 hold=600"


class Project:
    def __init__(self, folder, environment):
        self.folder = folder
        self.source = folder / "source"
        self.source.mkdir(parents=True)
        self.history = folder / "history.json"
        self.environment = {**environment, "PYTHONPATH": str(ROOT / "build_tools")}
        self.log = folder / "output.log"
        self.entry = ["-m", "lce_build"]
        self.names = []

    def gate(self, condition):
        """The path of a file that appears once `condition()` holds."""
        path = self.folder.parent / f"gate-{uuid.uuid4().hex}"

        def open_in_time():
            with suppress(AssertionError):  # The test's own assertions will say more.
                wait_until(condition)
            path.touch()

        threading.Thread(target=open_in_time, daemon=True).start()
        return path

    def until_said(self, text):
        """An option that keeps a compile from finishing until lce-build has printed `text`."""
        self.log.write_bytes(b"")
        return f"until={self.gate(lambda: text.encode() in self.log.read_bytes())}"

    def add_rivals(self, heavy=HEAVY):
        """Adds a.c and b.c, which hold their memory until one of them has been requeued."""
        options = f"{heavy} {self.until_said('requeued')}"
        return self.add(a=options, b=options)

    def add(self, **files):
        """Each file defines a function that returns 1, and `app` exits 0 if they all do."""
        for name, options in files.items():
            (self.source / f"{name}.c").write_text(
                f"// {options}\nint {name}(void) {{ return 1; }}\n"
            )
        self.names = sorted({*self.names, *files})
        declarations = "".join(f"int {name}(void);\n" for name in self.names)
        total = " + ".join(f"{name}()" for name in self.names)
        main = f"//\n{declarations}int main(void) {{ return {total} != {len(self.names)}; }}\n"
        (self.source / "main.c").write_text(main)
        return self

    def command(self, *options, memory=f"{BUDGET_MIB}MiB", passing=()):
        governor = ["--jobs=2", f"--history={self.history}", f"--memory={memory}", *options]
        return [sys.executable, *self.entry, *self.subcommand(governor, list(passing))]

    def start(self, *options, **settings):
        """Its output goes to `self.log`."""
        with self.log.open("wb") as log:
            command = self.command(*options, **settings)
            return subprocess.Popen(
                command, cwd=self.source, env=self.environment, stdout=log, stderr=log
            )

    def build(self, *options, expect=0, **settings):
        process = self.start(*options, **settings)
        try:
            assert process.wait(300) == expect, self.log.read_text()
        finally:
            process.terminate()
        assert "Traceback" not in self.log.read_text()
        if expect == 0:
            assert self.run_app() == 0
        return self.log.read_text()

    def build_capped(self, **settings):
        """Builds under a stand-in for the kernel's memory limit. Returns how many it killed."""
        command = ["sh", "-c", 'GOVERNOR_PID=$$ exec "$@"', "sh", *self.command(**settings)]
        run = run_capped(command, BUDGET_MIB << 20, self.log, env=self.environment)
        assert run.exit_code == 0, self.log.read_text()
        return run.kills

    def run_app(self):
        return subprocess.run([self.app]).returncode

    def record(self):
        return json.loads((self.output / ".lce-build" / "record.json").read_text())

    def endings(self):
        """Such as {"a.c": ["requeued", "finished"]}."""
        endings = {}
        for attempt in self.record()["attempts"]:
            endings.setdefault(Path(attempt["name"]).name, []).append(attempt["ending"])
        return endings

    def forget(self):
        (self.folder / "attempts").unlink(missing_ok=True)

    def repeated(self):
        return {name: endings for name, endings in self.endings().items() if len(endings) > 1}


class CMakeProject(Project):
    def __init__(self, folder, environment):
        self._attempts = folder / "attempts"
        super().__init__(folder, {**environment, "ATTEMPTS": str(self._attempts)})
        self.output = folder / "build"
        self.app = self.output / "app"
        self.write_lists()

    def write_lists(self, before=None, after=""):
        """By default the project sets a launcher of its own, as one that uses ccache does."""
        launcher = f'set(CMAKE_C_COMPILER_LAUNCHER "{";".join(HUNGRY)}")'
        (self.source / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.24)\nproject(sample C)\n"
            f"{launcher if before is None else before}\n"
            f"file(GLOB sources *.c)\nadd_executable(app ${{sources}})\n{after}\n"
        )

    def subcommand(self, governor, passing):
        return ["cmake", str(self.source), "-B", str(self.output), *governor, "--", *passing]

    def attempts(self):
        """The file and pid of each compile that has started since the last call to forget()."""
        lines = self._attempts.read_text().splitlines() if self._attempts.exists() else []
        return [(name, int(pid)) for name, pid in map(str.split, lines)]

    def compiled(self):
        return sorted(name for name, _ in self.attempts())

    def objects(self):
        return sorted(path.name for path in self.output.rglob("*.c.o"))


class BazelProject(Project):
    def __init__(self, folder, environment):
        super().__init__(folder, environment)
        self.app = self.source / "bazel-bin" / "app"
        (self.source / "MODULE.bazel").touch()
        (self.source / "BUILD").write_text('cc_binary(name = "app", srcs = glob(["*.c"]))\n')
        self.compiler = folder / "hungry-gcc"
        self.compiler.write_text(f'#!/bin/sh\nexec {shlex.join(HUNGRY)} gcc "$@"\n')
        self.compiler.chmod(0o755)
        # The gates are in /tmp, and so may the checkout be.
        settings = f"build --repo_env=CC={self.compiler} --sandbox_add_mount_pair=/tmp\n"
        (self.source / ".bazelrc").write_text(settings)

    def subcommand(self, governor, passing):
        return ["bazel", *governor, "--", "build", *passing, "//:app"]


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def wait_until_ended(processes):
    """Takes psutil's processes, or pids."""

    def has_ended(process):
        try:
            process = psutil.Process(process) if isinstance(process, int) else process
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, processes)))


def environment_with(path, cache):
    return {**os.environ, "PATH": f"{path}:{os.environ['PATH']}", "LCE_BUILD_CACHE": str(cache)}
