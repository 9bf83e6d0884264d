"""Runs a project's build backend in an environment that holds only pinned packages."""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from lce_build.config.pins import read_pins
from lce_build.system.environments import pinned_python
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import Outcome, capture


def build_with_pins(source: Path, folder: Path, requirements: Path) -> None:
    """Builds the sdist of `source` into `folder`, with the backend that `requirements` pins."""
    import build

    pins = read_pins(requirements)
    python = pinned_python(requirements)
    environment = python.parents[1]
    sites = [*environment.glob("lib/*/site-packages"), environment / "Lib/site-packages"]
    installed = {
        str(canonicalize_name(each.name)): [Requirement(text) for text in each.requires or []]
        for each in distributions(path=list(map(str, sites)))
    }

    def run_hook(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        # PYTHONPATH would offer packages that are not pinned.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        variables["PATH"] = f"{python.parent}{os.pathsep}{os.getenv('PATH', os.defpath)}"
        outcome = capture(cmd, cwd=Path(cwd or source), env={**variables, **(extra_environ or {})})
        if not outcome.succeeded:
            raise no_sdist(outcome)

    def check(needs: set[str]) -> None:
        pins.follow(map(Requirement, sorted(needs)), "the build backend", lambda _: installed)

    try:
        builder = build.ProjectBuilder(source, str(python), run_hook)
        check(builder.build_system_requires)
        check(builder.get_requires_for_build("sdist"))
        builder.build("sdist", folder)
    except build.BuildBackendException as error:
        if isinstance(error.exception, BuildError):
            raise error.exception from None
        raise no_sdist(Outcome(1, str(error))) from None
    except (build.BuildException, InvalidRequirement) as error:
        raise UsageError(f"pyproject.toml: {error}") from None


def no_sdist(outcome: Outcome) -> BuildError:
    return BuildError(
        f"the build backend gave no sdist:{outcome.tail}\n"
        "Check its pyproject.toml, and that pip can reach its index."
    )
