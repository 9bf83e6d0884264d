"""Runs the stages of a small real project, each as if on a fresh machine."""

import json
import shutil
import signal
from pathlib import Path

from tests.pipeline.memory.projects import wait_until

MSVC_STAND_IN = Path(__file__).with_name("msvc_stand_in.py")
SHORT_OF_TIME = Path(__file__).with_name("short_of_time.py")


class Stages:
    def __init__(self, project):
        self.project = project
        self.checkpoint = project.folder / "check point é"
        self.options = [f"--checkpoint={self.checkpoint}"]
        self._outputs = project.folder / "github-output"
        self._machines = 0
        project.environment["GITHUB_OUTPUT"] = str(self._outputs)

    def gate(self, name):
        """An option that keeps a file's compile from finishing, until `open(name)`."""
        return f"until={self.project.folder / name}"

    def open(self, name):
        (self.project.folder / name).touch()

    def fresh_machine(self, *, elsewhere=False):
        """New dates, no build folder, no history, and what an artifact keeps of the checkpoint."""
        project, old = self.project, self.project.source
        self._machines += 1
        new = project.folder / f"source {self._machines}"
        shutil.copytree(old, new, copy_function=shutil.copyfile)
        shutil.rmtree(old)
        shutil.rmtree(project.output, ignore_errors=True)
        if elsewhere:
            project.source, project.output = new, project.folder / f"build {self._machines}"
            project.app = project.output / project.app.name
        else:
            new.rename(old)
        project.history.unlink(missing_ok=True)
        project.forget()
        self.upload()

    def upload(self):
        for path in list(self.checkpoint.rglob("*")):
            if path.name.startswith("."):
                path.unlink()
            elif path.is_file():
                path.chmod(0o644)

    def run(self, *options, expect=0, **settings):
        return self.project.build(*self.options, *options, expect=expect, memory="90%", **settings)

    def start(self, *options, **settings):
        return self.project.start(*self.options, *options, memory="90%", **settings)

    def run_until(self, condition, *options, expect=75, number=signal.SIGTERM, **settings):
        process = self.start(*options, **settings)
        try:
            wait_until(lambda: process.poll() is not None or condition())
            process.send_signal(number)
            assert process.wait(120) == expect, self.project.log.read_text()
        finally:
            process.terminate()
        assert "Traceback" not in self.project.log.read_text()
        return self.project.log.read_text()

    def run_out_of_time(self, condition, *, expect):
        """Runs a stage whose time limit comes as soon as `condition()` holds."""
        project, entry = self.project, self.project.entry
        project.entry = [str(SHORT_OF_TIME), str(project.gate(condition))]
        try:
            return self.run("--time-limit=1h", expect=expect)
        finally:
            project.entry = entry

    def content(self):
        index = self.checkpoint / "checkpoint.json"
        return json.loads(index.read_bytes())["content"] if index.exists() else {"results": {}}

    def saved(self):
        """The sources whose objects are in the checkpoint."""
        outputs = (name for job in self.content()["results"].values() for name in job["outputs"])
        return sorted({Path(name).stem for name in outputs if name.endswith((".o", ".obj"))})

    def told_actions(self):
        lines = self._outputs.read_text().split() if self._outputs.exists() else []
        self._outputs.unlink(missing_ok=True)
        return lines
