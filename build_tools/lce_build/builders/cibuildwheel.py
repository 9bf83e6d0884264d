"""Has cibuildwheel build and test wheels with the compilers of the target's own system."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

from lce_build.build.drivers.any_command import AnyCommand
from lce_build.build.governed_build import GovernedBuild
from lce_build.builders import Built, Context
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.wheel_names import is_made_for
from lce_build.system.console import say
from lce_build.system.disks import describe
from lce_build.system.errors import BuildError, OutOfTime, UsageError
from lce_build.system.files import remove_tree
from lce_build.system.process import Outcome, call, capture, echo
from lce_build.system.scratch import scratch_folder
from lce_build.wheels import cibuildwheel
from lce_build.wheels.assignment import assign


def artifacts(plan: Plan) -> Iterator[Artifact]:
    for wheel in assign(plan).cibuildwheel:
        yield Artifact(Kind.WHEEL, __name__, wheel.identifier, "", (wheel.platform,), wheel.python)


def build(artifacts: Sequence[Artifact], context: Context) -> None:
    """Runs cibuildwheel once for each target, so that it can share `before-all` and abi3 wheels."""
    for _, group in groupby(artifacts, lambda artifact: artifact.target):
        batch = list(group)
        say(f"==> Building {', '.join(artifact.identifier for artifact in batch)}")
        try:
            results = _build_batch(batch, context)
        except (OutOfTime, UsageError):
            raise
        except (BuildError, OSError) as error:
            results = [Built(artifact, failure=describe(error)) for artifact in batch]
        for built in results:
            context.submit(built)


def _build_batch(batch: Sequence[Artifact], context: Context) -> list[Built]:
    target, identifiers = batch[0].target, [artifact.identifier for artifact in batch]
    top, output = context.folder / "source", context.folder / identifiers[0]
    variables = cibuildwheel.variables(context.plan.wheels or WheelSettings(), target, identifiers)
    command = [*cibuildwheel.command(), *cibuildwheel.options(target), f"--output-dir={output}"]
    try:
        command.append(str(context.snapshot.copy_to(top)))
        if selected := _selection(command, top, variables):
            _run(command, top, variables, context)
    finally:
        remove_tree(top)
    wheels = sorted(output.glob("*.whl"))
    return [
        _result(artifact, wheels, context.plan)
        if artifact.identifier in selected
        # Such as by setup.py's `python_requires`. The gate still demands all that is supported.
        else Built(artifact, notes=("left out: cibuildwheel does not select it here",))
        for artifact in batch
    ]


def _selection(command: list[str], top: Path, variables: Mapping[str, str]) -> list[str]:
    environment = {**os.environ, **variables}
    outcome = capture([*command, "--print-build-identifiers"], cwd=top, env=environment)
    if not outcome.succeeded:
        raise UsageError(f"cibuildwheel refuses the project's settings:{outcome.tail}")
    return outcome.stdout.split()


def _run(command: list[str], top: Path, variables: Mapping[str, str], context: Context) -> None:
    options = context.options
    if options.checkpoint or options.memory or options.jobs:
        with (
            scratch_folder() as scratch,
            closing(_Driver(command, top, scratch, variables)) as driver,
            GovernedBuild(driver, options) as governed,
        ):
            governed.run()
        return
    echo(command)
    if code := call(command, cwd=top, env={**os.environ, **variables}):
        raise BuildError(f"cibuildwheel {Outcome(code).ending}. Its output is above.")


def _result(artifact: Artifact, wheels: Sequence[Path], plan: Plan) -> Built:
    serving = [wheel for wheel in wheels if is_made_for(wheel.name, artifact.identifier)]
    if not serving:
        made = ", ".join(wheel.name for wheel in wheels) or "nothing"
        return Built(artifact, failure=f"cibuildwheel made no wheel for it, but {made}.")
    wheel = serving[-1]
    # Two machines would otherwise deliver an abi3 wheel for the same Pythons, perhaps by one name.
    for other in assign(plan).backend:
        if is_made_for(wheel.name, other.identifier):
            return Built(artifact, notes=(f"served by the wheel for {other.identifier}",))
    return Built(artifact, wheel)


class _Driver(AnyCommand):
    """What `lce-build run` would use, with cibuildwheel's folder and variables."""

    def __init__(
        self, command: Sequence[str], top: Path, scratch: Path, variables: Mapping[str, str]
    ) -> None:
        super().__init__(command, top, scratch)
        self.name, self.cwd, self._variables = "cibuildwheel", top, variables

    def environment(self, jobs: int) -> dict[str, str]:
        return {**super().environment(jobs), **self._variables}
