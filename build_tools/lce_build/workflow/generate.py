"""The workflow's files, from a plan."""

from pathlib import Path, PurePosixPath

import jinja2

from lce_build import __version__
from lce_build.config.lce_build_source import LceBuildSource
from lce_build.config.plan import Plan
from lce_build.release.describe import leg_key
from lce_build.system.errors import UsageError

_STAGES = 3
_UNPACKED = ".github/lce-build"
_FILES = {
    "release.yml": ".github/workflows/release.yml",
    "stage.yml": ".github/workflows/stage.yml",
    "prepare.yml": ".github/actions/prepare/action.yml",
    "cache.yml": ".github/actions/cache/action.yml",
}


def runs_from_checkout(plan: Plan) -> bool:
    """Whether the project holds lce-build's own sources, as the engine does."""
    return (plan.root / "bootstrap.py").is_file() and (plan.root / "noxfile.py").is_file()


def workflow_files(plan: Plan, source: LceBuildSource) -> dict[Path, bytes]:
    if not plan.workflow:
        raise UsageError("release.yaml names no runners. Add `workflow: {builder: ubuntu-24.04}`.")
    is_own = runs_from_checkout(plan)
    if not is_own and any(target.program for target in plan.targets):
        raise UsageError("this workflow builds only wheels. Remove `program` from the targets.")
    legs = [
        {"key": leg_key(number), "suffix": f"-{leg.target}" if number else ""}
        for number, leg in enumerate(plan.workflow.legs)
    ]
    # GitHub's own expressions have the usual braces.
    templates = jinja2.Environment(
        "<%",
        "%>",
        "<<",
        ">>",
        "<#",
        "#>",
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    home = PurePosixPath(_UNPACKED if source.wheel or source.git else "", source.folder)
    values = {
        "own": is_own,
        "lce_build": f"python {home}/lce_build/pinned.py",
        "source": source,
        "unpacked": _UNPACKED,
        "version": __version__,
        "tags": plan.publish.tag.format(version="[0-9]*"),
        "legs": legs,
        "stages": _STAGES,
        "has_submodules": (plan.root / ".gitmodules").exists(),
    }
    return {
        plan.root / path: templates.get_template(name).render(values).encode()
        for name, path in _FILES.items()
        if legs or name != "stage.yml"
    }
