"""Saves each finished job, and later gives it back in place of running its command.

Ninja and Make go by dates, which a new checkout does not keep. So they build from nothing, and each
job is looked up by its command. It is restored only on evidence that it would give the same again:
a trace of all that it did, or for a plain compile the compiler's own report.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lce_build.checkpoint.accesses import Unsavable
from lce_build.checkpoint.compiler_report import Report, read_report
from lce_build.checkpoint.evidence import Evidence, file_contains
from lce_build.checkpoint.moves import HOLDS_A_PATH, forbidden_text, holds_a_folder
from lce_build.checkpoint.paths import PortablePaths
from lce_build.checkpoint.premises import FILE_HAS_CHANGED, Premises
from lce_build.checkpoint.staged_job import StagedJob
from lce_build.checkpoint.store import Checkpoint, Member, Result
from lce_build.checkpoint.variables import only_guides_searches, secrets_in
from lce_build.governor.governor import Printed
from lce_build.system.files import write_atomically

REPORTS = "reports"
"""The folder, within the control folder, of what is known of this run's jobs."""
_RESTORED_INPUTS = f"{REPORTS}/restored-inputs"


def restored_inputs(control: Path) -> list[str]:
    """Lists the files that the jobs restored so far would have read. No tracer has seen that."""
    file = control / _RESTORED_INPUTS
    return os.fsdecode(file.read_bytes()).split("\0")[:-1] if file.exists() else []


@dataclass(frozen=True)
class Candidate:
    """A saved result whose inputs are unchanged."""

    premises: Premises
    outputs: dict[Path, Member]
    inputs: dict[str, str]
    needs_report: bool
    """Whether the compiler must confirm it."""
    forbidden: bytes = b""


class JobResults:
    """Saves jobs in a checkpoint and restores them. It is thread-safe."""

    def __init__(self, checkpoint: Checkpoint, added: Callable[[], None], control: Path) -> None:
        self._checkpoint, self._added, self._control = checkpoint, added, control
        self._restored_inputs, self._listing = set[str](), threading.Lock()
        self._evidence = Evidence()
        self.refused: Counter[str] = Counter()
        """How many saved jobs could not be restored, for each reason."""

    def candidate(self, job: StagedJob) -> Candidate | None:
        """Returns the job's saved result, unless that is known not to hold."""
        if (result := self._checkpoint.results.get(job.key)) is None:
            return None
        places = {name: path for name in result.outputs if (path := job.paths.output_path(name))}
        if len(places) < len(result.outputs):
            return None
        premises = Premises.decoded(self._checkpoint.path_of(result.details).read_bytes())
        try:
            return self._checked(job, premises, {places[n]: result.outputs[n] for n in places})
        except Unsavable as reason:
            self.refused[str(reason)] += 1
            return None

    def _checked(
        self, job: StagedJob, premises: Premises, outputs: dict[Path, Member]
    ) -> Candidate:
        changed = premises.changed_variables(job.variables(self._checkpoint.salt))
        for name in changed:
            if not job.plain or not only_guides_searches(name):
                raise Unsavable(f"the variable {name} has changed")
        if (inputs := premises.unchanged_inputs(self._evidence, job.paths)) is None:
            raise Unsavable(FILE_HAS_CHANGED)
        earlier = PortablePaths(premises.folders)
        objects = (outputs[path] for path in outputs.keys() - {job.depfile})
        files = [self._checkpoint.path_of(member.object) for member in objects]
        # A program may look for its libraries there, even if a tool made the folder's name up.
        gone = [old for name, old in earlier.folders.items() if job.paths.folders.get(name) != old]
        if not job.command.only_compiles and holds_a_folder(files, gone):
            raise Unsavable("they link, and hold the path of a folder that has moved")
        if not (changed or premises.report or job.paths.moves_since(earlier)):
            return Candidate(premises, outputs, inputs, needs_report=False)
        if not job.plain:
            raise Unsavable(f"a folder has moved, and {job.why_not_plain}")
        forbidden = forbidden_text(job.plain.options, earlier, job.paths, files)
        return Candidate(premises, outputs, inputs, needs_report=True, forbidden=forbidden)

    def command_for(self, job: StagedJob, saved: Candidate | None) -> list[str]:
        """Returns what to run in the job's place, so as to confirm `saved` or gather evidence."""
        if not saved:
            return job.observed_command()
        known = [] if saved.premises.report else [*saved.inputs]
        return job.inquiry(saved.premises.report, known, saved.forbidden)

    def confirmation(self, job: StagedJob) -> Report | None:
        """Returns the compiler's report if it confirms the candidate, which the job then awaits."""
        if (report := read_report(job.report_file)).holds:
            return report
        self.refused[
            HOLDS_A_PATH if report.is_forbidden else "their compiler reports a change"
        ] += 1
        return None

    def restore(self, job: StagedJob, saved: Candidate, report: Report | None = None) -> Printed:
        """Puts the job's outputs in place, and returns what it printed."""
        earlier, command = PortablePaths(saved.premises.folders), job.command
        has_moved = earlier.folders != job.paths.folders
        # The main output goes last, since Make takes it to mean that the others are there.
        for path in sorted(saved.outputs, key=lambda path: path == command.output):
            member = saved.outputs[path]
            if path != job.depfile or not has_moved:
                self._checkpoint.extract(member, path)
            elif not report:  # Or the preprocessor has written it.
                content = self._checkpoint.path_of(member.object).read_bytes()
                write_atomically(path, job.paths.carried_over(content, earlier))
        with self._listing, (self._control / _RESTORED_INPUTS).open("ab") as file:
            new = saved.inputs.keys() - self._restored_inputs
            file.write(os.fsencode("".join(f"{name}\0" for name in new)))
            self._restored_inputs |= new
        if report and job.plain and job.plain.header_list:
            lines = (os.fsencode(Path(name).as_posix()) + b"\n" for name in report.headers)
            write_atomically(command.cwd / job.plain.header_list, b"".join(lines))
            return b"", b""
        if report and any(word[1:] == "showIncludes" for word in command.words):
            return report.printed, b""  # In this machine's language and encoding.
        texts = (text.encode(errors="surrogateescape") for text in saved.premises.printed)
        stdout, stderr = (job.paths.carried_over(text, earlier) for text in texts)
        return stdout, stderr

    def save(self, job: StagedJob, started: float, printed: Printed) -> None:
        """Adds a finished job. Raises Unsavable if it could not be checked or restored later."""
        inputs, written, report = job.findings(self._evidence, started)
        outputs = {}
        for path in written:
            if (name := job.paths.output_name(path)) is None:
                raise Unsavable(f"it writes {path}, outside the build folder")
            with path.open("rb") as file:
                if file.read(4) == b"CPCH" and not job.added_flags:
                    raise Unsavable(f"Clang has put the dates of its sources in {path.name}")
            outputs[name] = path
        secrets = secrets_in(job.command.environment, [str(job.command.cwd), *inputs])
        if secrets and (
            any(map(secrets.search, printed))
            or any(file_contains(path, secrets) for path in written)
        ):
            raise Unsavable("it prints or writes the value of a variable that may be a secret")
        members = {
            name: Member(self._checkpoint.add_file(path), mode=path.stat().st_mode & 0o777)
            for name, path in outputs.items()
        }
        variables = job.variables(self._checkpoint.salt)
        premises = Premises.of(inputs, variables, job.paths, report, printed)
        self._checkpoint.results[job.key] = Result(
            members, self._checkpoint.add(premises.encoded())
        )
        self._added()
