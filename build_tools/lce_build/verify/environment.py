"""A throwaway Python environment that holds one wheel and its dependencies, and nothing else."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging import tags

from lce_build.cache import cache_folder, fill_once
from lce_build.console import step
from lce_build.environments import PIP_OPTIONS, create_empty, python_of
from lce_build.files import fingerprint
from lce_build.host import host_name
from lce_build.process import Outcome, capture
from lce_build.toolchains.pypi import pip
from lce_build.verify.archive import platforms_of, read_metadata
from lce_build.verify.report import Rejected

# Anything else, such as PYTHONPATH or LCE_LIBRARY, could stand in for what the wheel lacks.
# LD_LIBRARY_PATH could too, but some Pythons do not start without it.
_INHERITED = {"HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR"}


@dataclass(frozen=True)
class CleanEnvironment:
    folder: Path
    working_folder: Path
    timeout_seconds: float

    def install(self, wheel: Path) -> str:
        if not set(platforms_of(wheel)) & set(tags.platform_tags()):
            raise Rejected(f"this {host_name()} machine cannot run it. Verify it on one that can.")
        offline = ["--no-index", "--no-compile", "--find-links", _dependency_wheels(wheel).as_uri()]
        target = ["--python", str(create_empty(self.folder))]
        outcome = capture(
            [sys.executable, "-m", "pip", *target, "install", *PIP_OPTIONS, *offline, wheel],
            env={**self._variables(), "PIP_CONFIG_FILE": os.devnull},
        )
        if not outcome.succeeded:
            raise Rejected(f"pip {outcome.ending}:{outcome.tail}")
        return f"into a clean environment of Python {sys.version.split()[0]}"

    def run_python(self, script: str, *arguments: str) -> Outcome:
        # -I keeps the checkout, which holds a package of the same name, off the import path.
        return self._run([python_of(self.folder), "-I", "-X", "faulthandler", script, *arguments])

    def check_command(self, command: Sequence[str]) -> str:
        """Runs a program that the wheel installed."""
        program = shutil.which(command[0], path=python_of(self.folder).parent)
        if program is None:
            raise Rejected(f"the wheel installs no program named {command[0]}")
        outcome = self._run([program, *command[1:]])
        if not outcome.succeeded:
            raise Rejected(f"{outcome.ending}{outcome.tail}")
        return outcome.ending

    def _run(self, command: Sequence[str | Path]) -> Outcome:
        return capture(
            command, cwd=self.working_folder, env=self._variables(), timeout=self.timeout_seconds
        )

    def _variables(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if name in _INHERITED}
        return {**kept, "PATH": f"{python_of(self.folder).parent}{os.pathsep}{os.defpath}"}


def _dependency_wheels(wheel: Path) -> Path:
    """A cached folder of what `wheel` depends on, so that later runs need no network."""
    requirements = sorted(
        str(requirement)
        for requirement in read_metadata(wheel).requires_dist or []
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""})
    )

    def download(folder: Path) -> None:
        if not requirements:
            return
        with step(f"Downloading {', '.join(requirements)} for verification"):
            outcome = pip("download", "--dest", folder, *requirements)
        if not outcome.succeeded:
            raise Rejected(f"cannot download its dependencies. Check the network.{outcome.tail}")

    key = fingerprint(requirements, next(iter(tags.sys_tags())), sysconfig.get_platform())
    return fill_once(cache_folder("wheels") / key, download)
