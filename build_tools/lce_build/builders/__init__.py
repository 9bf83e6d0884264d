"""The builders. Every module of this package is one, and needs no other registration."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

from lce_build.build.drivers.bazel_remote import Remote
from lce_build.build.options import BuildOptions
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import Lock
from lce_build.sources.snapshot import Snapshot
from lce_build.system.console import say
from lce_build.system.disks import describe
from lce_build.system.errors import BuildError, OutOfTime, UsageError


@dataclass(frozen=True)
class Built:
    """A builder's result for one artifact. With no file and no failure, it was left out."""

    artifact: Artifact
    file: Path | None = None
    """Several artifacts may have the same, as Pythons do with an abi3 wheel."""
    failure: str = ""
    notes: tuple[str, ...] = ()
    inputs: Mapping[str, str] | None = None
    """The state of all that it was made from but the snapshot. Stages keep it only with this."""


@dataclass(frozen=True)
class Context:
    """The inputs and the callback that the release loop gives a builder."""

    plan: Plan
    """Its root is the snapshot, which a builder must not write in."""
    snapshot: Snapshot
    lock: Lock
    options: BuildOptions
    remote: Remote
    folder: Path
    """To build in. It starts empty, and has the same path in every run of a project."""
    logs: Path
    submit: Callable[[Built], None]
    """Has the loop verify and deliver a copy of the file, or report the failure."""

    def build_each(self, artifacts: Sequence[Artifact], make: Callable[[Artifact], Path]) -> None:
        """Builds one artifact after another. One that fails does not stop the others."""
        for artifact in artifacts:
            say(f"==> Building {artifact.file or artifact.identifier}")
            try:
                built = Built(artifact, make(artifact))
            except (OutOfTime, UsageError):
                raise
            except (BuildError, OSError) as error:
                built = Built(artifact, failure=describe(error))
            self.submit(built)


class Builder(Protocol):
    """The two functions of a builder's module."""

    def artifacts(self, plan: Plan) -> Iterable[Artifact]:
        """Lists what the plan asks of this builder, without building or downloading anything."""

    def build(self, artifacts: Sequence[Artifact], context: Context) -> None:
        """Builds some of those, and submits each."""


def builder_named(module: str) -> Builder:
    return cast(Builder, importlib.import_module(module))


def artifacts_of(plan: Plan) -> list[Artifact]:
    """Lists everything that a release of the plan builds, kind by kind."""
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    found = [each for module in modules for each in builder_named(module.name).artifacts(plan)]
    return sorted(found, key=lambda artifact: list(Kind).index(artifact.kind))
