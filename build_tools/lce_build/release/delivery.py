"""Verifies each built file, and copies those that pass into dist/ with their records.

Verification runs this module as a program. In a thread, auditwheel would change the working
folder of the build beside it, and would hold up the governor.
"""

import os
import pickle
import signal
import sys
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from lce_build.config.artifact import Artifact
from lce_build.config.plan import Plan
from lce_build.config.version_source import Unstated
from lce_build.platforms.wheel_names import is_made_for
from lce_build.publish.contents import package_of
from lce_build.release.workspace import Workspace
from lce_build.system.background import BackgroundCommands
from lce_build.system.console import say
from lce_build.system.errors import exit_code_of
from lce_build.system.files import exclusive, write_atomically
from lce_build.system.process import Outcome, module_command, on_termination, stop_with
from lce_build.system.scratch import scratch_folder
from lce_build.verify.records import FOLDER_NAME, write_record
from lce_build.verify.report import Report


@dataclass(frozen=True)
class Result:
    """The outcome for one artifact. With no file and no failure, the artifact was left out."""

    file: str = ""
    method: str = ""
    """How its file was verified. It is empty if another artifact's file serves this one too."""
    tested: bool = False
    """Whether the project's own tests ran."""
    failure: str = ""
    notes: tuple[str, ...] = ()

    def shared(self) -> "Result":
        return Result(self.file, failure=self.failure)


def start_verifying(
    candidate: Path, artifact: Artifact, plan: Plan, workspace: Workspace, jobs: BackgroundCommands
) -> Future[Outcome]:
    """Starts to verify a file that is alone in its folder."""
    request = candidate.with_name(".request")
    request.write_bytes(pickle.dumps((candidate, artifact, plan, workspace)))
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    return jobs.start([*module_command(__name__), request, str(os.getpid())], environment)


def verdict_on(candidate: Path, outcome: Outcome) -> Result:
    if not outcome.succeeded:
        return Result(failure=f"its verification {outcome.ending}:{outcome.tail}")
    report: Report = pickle.loads(candidate.with_name(".report").read_bytes())
    say(report.as_text())
    if failed := next((check for check in report.checks if check.passed is False), None):
        cause = f"verification failed at {failed.name}: {failed.detail}"
        return Result(failure=f"{cause}\nThe file is kept as {candidate}")
    tested = any(check.name == "tests" and check.passed for check in report.checks)
    notes = (f"{check.name}: {check.detail}" for check in report.checks if check.is_noteworthy)
    return Result(candidate.name, report.method.value, tested, notes=tuple(notes))


def deliver(candidate: Path, dist: Path) -> None:
    """Copies a verified file to `dist`, and only then its record of verification."""
    for file in [candidate, *candidate.parent.glob(f"{FOLDER_NAME}/*")]:
        write_atomically(dist / file.relative_to(candidate.parent), file.read_bytes())
    (dist / candidate.name).chmod(candidate.stat().st_mode)
    say(f"Built {dist / candidate.name}")


def withdraw(artifact: Artifact, built: Path | None, plan: Plan, keep: Collection[str]) -> None:
    """Removes an earlier build of a failed artifact from dist/, lest it pass for this one."""
    names = {artifact.file, built.name if built else ""}
    project = plan.project_section
    # A version that no file states may have been read from the very wheels that are there.
    if artifact.python and project and not isinstance(project.version_source, Unstated):
        own = (canonicalize_name(project.name), Version(project.version))
        records = (plan.dist / FOLDER_NAME).glob("*.whl.built.json")
        wheels = (record.name.removesuffix(".built.json") for record in records)
        names |= {
            name
            for name in wheels
            if package_of(name) == own and is_made_for(name, artifact.identifier)
        }
    for name in names - {"", *keep}:
        if (plan.dist / name).is_file():
            (plan.dist / name).unlink()
            say(f"Removed the earlier {plan.dist / name}")
        for record in (plan.dist / FOLDER_NAME).glob("*.json"):
            # A failure stays with the bytes that failed.
            if record.name.rsplit(".", 2)[0] == name and ".failed-" not in record.name:
                record.unlink()


def _verify(candidate: Path, artifact: Artifact, plan: Plan, workspace: Workspace) -> None:
    from lce_build.verify.artifact import runs_project_tests, verify_built

    snapshot = workspace.snapshot
    with on_termination(signal.default_int_handler), ExitStack() as stack:
        log = workspace.folder / "logs" / f"{artifact.identifier}.log"
        stack.enter_context(redirect_stderr(stack.enter_context(log.open("a", encoding="utf-8"))))
        if runs_project_tests(artifact, plan):
            # They may use a fixed port or file, so a target's Pythons take turns.
            stack.enter_context(exclusive(workspace.folder / "tests" / artifact.target.name))
        # Whatever runs may write in the sources.
        top = stack.enter_context(scratch_folder()) / "source"
        report = verify_built(candidate, artifact, replace(plan, root=snapshot.copy_to(top)), top)
    write_record(candidate.parent, report, snapshot, artifact.builder_name)
    candidate.with_name(".report").write_bytes(pickle.dumps(report))


if __name__ == "__main__":
    stop_with(int(sys.argv[2]))
    sys.exit(exit_code_of(lambda: _verify(*pickle.loads(Path(sys.argv[1]).read_bytes()))))
