"""The governor's driver for any Bazel workspace."""

import json
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.build.drivers.bazel_options import build_options, disk_cache_options
from lce_build.build.drivers.bazel_server import (
    TOP_FILES,
    Bazel,
    BazelServer,
    printed_path,
    workspace_of,
)
from lce_build.governor import control
from lce_build.governor.actions import is_action, read_action
from lce_build.governor.commands import JobCommand, read_command
from lce_build.governor.driver import Root
from lce_build.system.process import Command

_REMOTE_JOBS = 200


def bazel_project_name(folder: Path) -> str:
    """Returns the name of the module or workspace that `folder` is in, which may be empty."""
    files = filter(Path.is_file, (workspace_of(folder) / name for name in TOP_FILES))
    call = r"""(?m)^\ufeff?(?:module|workspace)\([^)]*?\bname\s*=\s*["']([^"']*)"""
    named = re.search(call, "\n".join(file.read_text(errors="replace") for file in files))
    return named[1] if named else ""


class BazelBuild:
    name = "Bazel"
    sandboxed = True
    hooked = sys.platform != "win32"  # There, Bazel starts its actions with no helper.

    def __init__(self, bazel: Bazel, arguments: Sequence[str], verb: str = "build") -> None:
        self._bazel, self._verb, self.cwd = bazel, verb, bazel.folder
        end = arguments.index("--") if "--" in arguments else len(arguments)
        self._options, self._after_options = list(arguments[:end]), list(arguments[end:])
        self.server = BazelServer(bazel)
        self.project, self.folder = Path(self.server.facts.workspace), self.server.folder
        self.work_folders = [self.folder]

    def environment(self, jobs: int) -> dict[str, str]:
        return self._bazel.environment

    def use_disk_cache(self) -> Path:
        folder = self.folder / control.FOLDER_NAME / "disk-cache"
        self._options += disk_cache_options(folder)
        return folder

    def command(self, offered: int) -> Command:
        resources = build_options(offered, self.server.facts.release)
        if any(option.startswith("--remote_executor=") for option in self._options):
            resources.append(f"--jobs={max(offered, _REMOTE_JOBS)}")
        launcher = [*self._bazel.launcher, *self.server.options]
        return [*launcher, self._verb, *self._options, *resources, *self._after_options]

    def job(self, arguments: list[str], cwd: Path) -> JobCommand | None:
        return read_action(arguments, cwd) if is_action(arguments) else None

    def roots(self, job: JobCommand) -> list[Root]:
        return []  # Its disk cache is saved instead.

    def pending_jobs(self, keys: list[str]) -> Iterator[JobCommand]:
        patterns, settings = self._analyze()
        if re.search(r"--(disk|remote)_(cache|executor)[= ]\S", settings):
            return  # Any job may turn out not to run here.
        targets = " ".join(
            f'- "{pattern[1:]}"' if pattern.startswith("-") else f'+ "{pattern}"'
            for pattern in patterns
        )
        outputs = "|".join(re.sub(r"[^\w/-]", ".", key) for key in keys)
        query = f'outputs("{outputs}", deps(set() {targets}))'
        options = [option for option in self._options if option not in patterns]
        answer = self.server.ask("aquery", *options, "--output=jsonproto", query)
        root = printed_path(self.server.ask("info", "execution_root").stdout.strip())
        for action in json.loads(answer.stdout or "{}").get("actions", []):
            job = read_command(action.get("arguments", []), root, root, root)
            if job.source and not job.source.exists():  # Before the first build links it in.
                job = replace(job, source=self.project / job.source.relative_to(root))
            if job.key in keys and job.is_due():
                yield job

    def should_have_asked(self, folder: str) -> bool:
        return "execroot" in Path(folder).parts

    def _analyze(self) -> tuple[list[str], str]:
        """Asks Bazel for the target patterns among its arguments, and for its rc files' options."""
        with tempfile.TemporaryDirectory() as scratch:
            events = Path(scratch, "events.json")
            options = [*self._options, "--nobuild", f"--build_event_json_file={events}"]
            answer = self.server.ask("build", "--announce_rc", *options, *self._after_options)
            lines = events.read_bytes().splitlines() if events.exists() else []
        ids = (json.loads(line)["id"] for line in lines)
        patterns: list[str] = next(
            (each["pattern"]["pattern"] for each in ids if "pattern" in each), []
        )
        return patterns, " ".join([answer.stderr, *self._options])
