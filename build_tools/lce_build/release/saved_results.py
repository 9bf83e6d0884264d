"""Keeps finished artifacts in a checkpoint, or each stage would build and verify them again."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from lce_build import __version__
from lce_build.builders import Context
from lce_build.checkpoint import store
from lce_build.checkpoint.evidence import digest_of
from lce_build.checkpoint.stage import current_stage
from lce_build.config.artifact import Artifact
from lce_build.config.plan import WorkflowPlan
from lce_build.config.wheel_builds import planned_builds
from lce_build.release.delivery import Result
from lce_build.system.console import say
from lce_build.verify.records import FOLDER_NAME
from lce_build.wheels import shell_variables


class SavedResults:
    """The verified files of earlier stages. Without a checkpoint, it holds and saves nothing."""

    def __init__(self, context: Context) -> None:
        self._stage, self._candidates = current_stage.get(), context.folder / "candidates"
        self._checkpoint = self._stage.checkpoint if self._stage else None
        plan, snapshot = context.plan, context.snapshot
        settings = replace(
            plan, dist=Path(), targets=(), workflow=WorkflowPlan(), project_section=None
        )
        # The snapshot's path differs between machines.
        portable = repr(settings).replace(repr(plan.root.as_posix())[1:-1], "")
        self._facts = [__version__, snapshot.digest, repr(snapshot.revision), repr(context.lock)]
        self._facts.append(portable)
        passed = (wheel.settings.environment_pass or () for wheel in planned_builds(plan))
        self._facts += shell_variables.chosen({name for names in passed for name in names})

    def restore(self, artifacts: Sequence[Artifact]) -> dict[Artifact, tuple[Result, Path]]:
        """Returns the result and the file of each artifact that the checkpoint has."""
        restored = {}
        for artifact in artifacts:
            if self._checkpoint and (saved := self._checkpoint.results.get(self._key(artifact))):
                for name, member in saved.outputs.items():
                    self._checkpoint.extract(member, self._candidates / name)
                fields = json.loads(self._checkpoint.path_of(saved.details).read_bytes())
                name = Path(fields["file"]).name
                result = Result(**{**fields, "file": name, "notes": tuple(fields["notes"])})
                restored[artifact] = result, self._candidates / name / name
        if count := sum(bool(result.method) for result, _ in restored.values()):
            say(f"Took {count} finished wheels or other files from the checkpoint")
        return restored

    def save(self, results: Mapping[Artifact, Result | None]) -> None:
        if not (self._stage and (checkpoint := self._checkpoint)):
            return
        for artifact, result in results.items():
            if result and result.file and self._key(artifact) not in checkpoint.results:
                folder = self._candidates / result.file
                members = {
                    file.relative_to(self._candidates).as_posix(): store.Member(
                        checkpoint.add_file(file), bool(file.stat().st_mode & 0o100)
                    )
                    for file in [folder / result.file, *folder.glob(f"{FOLDER_NAME}/*")]
                }
                details = checkpoint.add(json.dumps(asdict(result)).encode())
                checkpoint.results[self._key(artifact)] = store.Result(members, details)
                self._stage.count_progress()

    def _key(self, artifact: Artifact) -> str:
        return digest_of([*self._facts, repr(artifact)])
