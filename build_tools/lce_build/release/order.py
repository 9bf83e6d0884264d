"""`nox -s release`: every target's artifacts, built one by one and verified meanwhile."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from lce_build.build.drivers.bazel_remote import Remote
from lce_build.build.options import BuildOptions
from lce_build.checkpoint.stage import current_stage
from lce_build.config.plan import Plan, Target
from lce_build.platforms.host import host_name
from lce_build.publish.manifest import assemble
from lce_build.publish.manifest_file import CHECKSUMS, MANIFEST
from lce_build.release import delivery
from lce_build.release.builds import (
    CANDIDATES_LOCK,
    has_memory_to_spare,
    head_start,
    make_program,
    make_wheel,
)
from lce_build.system.background import BackgroundCommands
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, OutOfTime, UsageError
from lce_build.system.files import exclusive, sha256_of
from lce_build.system.process import Outcome
from lce_build.system.revision import revision_of
from lce_build.toolchains.refresh import read_current_lock
from lce_build.verify.records import Record, read_records

KINDS = ("wheels", "programs")
_VERIFIERS = 2


@dataclass(frozen=True)
class Artifact:
    name: str
    target: Target

    @property
    def kind(self) -> str:
        return "programs" if self.name == self.target.program else "wheels"


def build_release(
    plan: Plan, target_names: Sequence[str], only: str | None, options: BuildOptions, remote: Remote
) -> None:
    """No `target_names` means all. Only a whole release gets sdists and a manifest."""
    artifacts = select(plan, target_names, only)
    read_current_lock(plan.root)  # A stale lock would fail every target alike.
    with exclusive(plan.root / CANDIDATES_LOCK):
        for name in (MANIFEST, CHECKSUMS):
            (plan.dist / name).unlink(missing_ok=True)
        due = [it for it in artifacts if not (options.checkpoint and _is_current(it, plan))]
        failures = _build_and_deliver(due, plan, options, remote)
        show(_summary(artifacts, failures, plan))
        if failures:
            raise BuildError(
                f"{len(failures)} of {len(artifacts)} files failed, and are not in dist/. Each "
                "cause is given in full above. Use --target to build one target again."
            )
        if artifacts == select(plan, (), None):
            assemble(plan)


def select(plan: Plan, target_names: Sequence[str], only: str | None) -> list[Artifact]:
    """Wheels come first, so that Bazel's work is in one stretch."""
    named = {plan.target(name) for name in target_names}
    targets = [target for target in plan.targets if target in named or not named]
    artifacts = [Artifact(name, target) for target in targets for name in plan.artifacts(target)]
    chosen = [it for kind in KINDS if only in (kind, None) for it in artifacts if it.kind == kind]
    if not chosen and (only or named):
        raise UsageError(
            f"release.yaml has no {only or 'files'} for {', '.join(it.name for it in targets)}. "
            "`lce-build plan` lists what it has."
        )
    return chosen


def _build_and_deliver(
    artifacts: Sequence[Artifact], plan: Plan, options: BuildOptions, remote: Remote
) -> dict[Artifact, str]:
    """Returns the cause of each failure."""
    failures: dict[Artifact, str] = {}
    deliveries: dict[Artifact, Future[Outcome]] = {}
    overlaps = has_memory_to_spare(options)

    def fail(artifact: Artifact, cause: str) -> None:
        failures[artifact] = cause
        if stage := current_stage.get():
            stage.has_failed = True
        delivery.withdraw(artifact.name, plan)

    def collect(*, wait: bool) -> None:
        for artifact in [it for it in deliveries if wait or deliveries[it].done()]:
            outcome = deliveries.pop(artifact).result()
            say(outcome.stderr.rstrip())
            if not outcome.succeeded:
                _, found, error = f"\n{outcome.stderr}".rpartition("\nerror: ")
                fail(artifact, error if found else f"verification {outcome.ending}")

    wheels, programs = ([it.target for it in artifacts if it.kind == kind] for kind in KINDS)
    with (
        head_start(plan, wheels, programs, options, remote) as finish_head_start,
        BackgroundCommands(_VERIFIERS) as verifiers,
    ):
        for number, artifact in enumerate(artifacts, 1):
            say(f"==> Building {artifact.name} ({number} of {len(artifacts)})")
            try:
                if artifact.kind == "wheels":
                    candidate = make_wheel(plan, artifact.target, options, remote)
                else:
                    finish_head_start()  # The governor would take it for a part of CMake's build.
                    candidate = make_program(plan, artifact.target, options)
            except OutOfTime:
                raise
            except (BuildError, OSError) as error:
                say(f"error: {error}")
                fail(artifact, str(error))
                continue
            deliveries[artifact] = _start_delivery(candidate, plan, verifiers)
            collect(wait=not overlaps)
        if not failures:
            finish_head_start()  # If every link came from a cache, zig's own is not whole yet.
        collect(wait=True)
    return failures


def _start_delivery(candidate: Path, plan: Plan, verifiers: BackgroundCommands) -> Future[Outcome]:
    """Not in a thread: auditwheel changes the working folder, and would hold up the governor."""
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PYTHONIOENCODING": "utf-8",
    }
    return verifiers.start(
        [sys.executable, "-m", delivery.__name__, plan.root, candidate], environment
    )


def _record_of(artifact: Artifact, plan: Plan) -> Record | None:
    """What this machine found when it delivered the file that is now in dist/."""
    path = plan.dist / artifact.name
    wanted = (artifact.name, path.is_file() and sha256_of(path), host_name(), True)
    records = read_records(plan.dist)
    return next((it for it in records if (it.file, it.sha256, it.host, it.passed) == wanted), None)


def _is_current(artifact: Artifact, plan: Plan) -> bool:
    """Whether an earlier stage delivered it from these very sources."""
    record, revision = _record_of(artifact, plan), revision_of(plan.root)
    return bool(record and revision and not revision.modified and record.built_from == revision)


def _summary(artifacts: Sequence[Artifact], failures: dict[Artifact, str], plan: Plan) -> str:
    rows = [("File", "Bytes", "Verification")]
    for artifact in artifacts:
        if artifact in failures:
            cause = failures[artifact].partition("\n")[0]
            rows.append((artifact.name, "", f"FAILED: {cause}"))
        elif record := _record_of(artifact, plan):
            size = (plan.dist / artifact.name).stat().st_size
            rows.append((artifact.name, f"{size:,}", record.method.value))
        else:
            raise BuildError(f"{artifact.name} has changed in dist/ meanwhile. Build it again.")
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    return "\n".join(f"{a:{widths[0]}}  {b:>{widths[1]}}  {c}" for a, b, c in rows)
