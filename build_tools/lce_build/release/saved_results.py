"""Keeps finished artifacts in a checkpoint, or each stage would build and verify them again.

Only one whose builder knows all that it was made from is kept.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from lce_build import __version__
from lce_build.builders import Context
from lce_build.checkpoint import store, variables
from lce_build.checkpoint.evidence import Evidence, digest_of
from lce_build.checkpoint.premises import FILE_HAS_CHANGED, Premises
from lce_build.checkpoint.stage import current_stage
from lce_build.checkpoint.staged_job import paths_for
from lce_build.config.artifact import Artifact
from lce_build.config.plan import WorkflowPlan
from lce_build.config.wheel_builds import planned_builds
from lce_build.release.delivery import Result
from lce_build.system.console import say
from lce_build.verify.records import FOLDER_NAME
from lce_build.wheels.outside_inputs import withheld_variables


class SavedResults:
    """The verified files of earlier stages. Without a checkpoint, it holds and saves nothing."""

    def __init__(self, context: Context) -> None:
        self._stage, self._candidates = current_stage.get(), context.folder / "candidates"
        if not (self._stage and self._stage.checkpoint):
            return
        self._checkpoint, self._paths = self._stage.checkpoint, paths_for()
        plan, snapshot = context.plan, context.snapshot
        settings = replace(
            plan, dist=Path(), targets=(), workflow=WorkflowPlan(), project_section=None
        )
        # The snapshot's path differs between machines.
        portable = repr(settings).replace(repr(plan.root.as_posix())[1:-1], "")
        facts = [__version__, snapshot.digest, repr(snapshot.revision), repr(context.lock)]
        self._sources = digest_of([*facts, portable])
        left_out, salt = withheld_variables(planned_builds(plan)), self._checkpoint.salt
        self._variables = variables.digests_of(os.environ, left_out, self._paths, salt)

    def restore(self, artifacts: Sequence[Artifact]) -> dict[Artifact, tuple[Result, Path]]:
        """Returns the result and the file of each artifact that the checkpoint has."""
        restored, evidence = {}, Evidence()
        for artifact in artifacts if self._stage else ():
            if not (saved := self._checkpoint.results.get(_key(artifact))):
                continue
            premises = Premises.decoded(self._checkpoint.path_of(saved.details).read_bytes())
            if reason := self._why_stale(premises, evidence):
                say(f"Building {artifact.identifier} again: {reason}")
                continue
            for name, member in saved.outputs.items():
                self._checkpoint.extract(member, self._candidates / name)
            fields = json.loads(premises.printed[0])
            name = Path(fields["file"]).name
            result = Result(**{**fields, "file": name, "notes": tuple(fields["notes"])})
            restored[artifact] = result, self._candidates / name / name
        if count := sum(bool(result.method) for result, _ in restored.values()):
            say(f"Took {count} finished wheels from the checkpoint")
        return restored

    def save(
        self, results: Mapping[Artifact, Result | None], inputs: Mapping[str, Mapping[str, str]]
    ) -> None:
        """`inputs` has, by the name of a built file, what its build took from this machine."""
        for artifact, result in results.items():
            if self._stage and result and result.file in inputs:
                folder, checkpoint = self._candidates / result.file, self._checkpoint
                members = {
                    file.relative_to(self._candidates).as_posix(): store.Member(
                        checkpoint.add_file(file), bool(file.stat().st_mode & 0o100)
                    )
                    for file in [folder / result.file, *folder.glob(f"{FOLDER_NAME}/*")]
                }
                known = (inputs[result.file], self._variables, self._paths, self._sources)
                premises = Premises.of(*known, printed=[json.dumps(asdict(result)).encode()])
                details = checkpoint.add(premises.encoded())
                checkpoint.results[_key(artifact)] = store.Result(members, details)
                self._stage.count_progress()

    def _why_stale(self, premises: Premises, evidence: Evidence) -> str | None:
        if premises.report != self._sources:
            return "the sources or the settings have changed"
        if changed := premises.changed_variables(self._variables):
            return f"the variable {changed[0]} has changed"
        if premises.unchanged_inputs(evidence, self._paths) is None:
            return FILE_HAS_CHANGED.replace("they", "its build")
        return None


def _key(artifact: Artifact) -> str:
    return digest_of(["premises", repr(artifact)])
