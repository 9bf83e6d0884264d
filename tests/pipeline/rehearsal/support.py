"""Runs `lce-build rehearse` as a user would, and reads what it printed and left."""

import re
import sys

from tests.engine.builds.support import ROOT, run


class Rehearsal:
    def __init__(self, project, *options, expect=0):
        pinned = ROOT / "build_tools/lce_build/pinned.py"
        result = run(sys.executable, pinned, "rehearse", *options, cwd=project, expect=expect)
        self.output, self.folder = result.stdout + result.stderr, project / "build/rehearsal"
        rows = (re.split(r"  +", line) for line in result.stdout.splitlines())
        self.jobs = {name: rest for name, *rest in rows}

    def results(self, *jobs):
        return " ".join(self.jobs[name][0] for name in jobs)

    def log(self, job):
        return (self.folder / "logs" / f"{job.replace(' ', '-')}.log").read_text()

    def released(self):
        return {path.name for path in (self.folder / "release").iterdir()}
