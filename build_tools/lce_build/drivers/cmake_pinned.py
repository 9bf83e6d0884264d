"""Builds a release's targets with the pinned CMake and Ninja, and this machine's compiler."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from lce_build.drivers.cmake import CMakeBuild
from lce_build.errors import BuildError, UsageError, suggest
from lce_build.memory.governed_build import GovernedBuild
from lce_build.memory.wishes import Wishes
from lce_build.process import capture
from lce_build.toolchains.lock import Lock
from lce_build.toolchains.provision import provision

_FILE_API = ".cmake/api/v1"


def build_with_cmake(
    source: Path, build: Path, targets: Sequence[str], lock: Lock, wishes: Wishes
) -> list[Path]:
    """Returns the file that each of `targets` makes."""
    cmake, ninja, headers = (provision(lock.tool(it)).entry for it in ("cmake", "ninja", "headers"))
    tool = CMakeBuild(cmake, source, build, targets)
    with GovernedBuild(tool, wishes) as governed:
        query = build / _FILE_API / "query" / "codemodel-v2"
        query.parent.mkdir(parents=True, exist_ok=True)
        query.touch()
        options = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DLCE_HEADERS_DIR={headers}"]
        tool.configure([*options, "--fresh"] if _was_moved(build) else options)
        artifacts = _artifacts(build, targets)
        governed.run()
        check_up_to_date(ninja, build, artifacts)
    return artifacts


def _was_moved(build: Path) -> bool:
    """CMake refuses a build folder that was configured at another path."""
    cache = build / "CMakeCache.txt"
    expected = os.fsencode(f"CMAKE_CACHEFILE_DIR:INTERNAL={build.as_posix()}")
    return cache.exists() and expected not in cache.read_bytes().splitlines()


def _artifacts(build: Path, targets: Sequence[str]) -> list[Path]:
    """Asks CMake's file API, since file names differ between systems."""
    replies = build / _FILE_API / "reply"
    index = max(replies.glob("index-*.json"), default=None)
    if index is None:
        raise BuildError(f"cmake exited 0, but configured nothing in {build}. Delete that folder.")
    model_file = json.loads(index.read_bytes())["reply"]["codemodel-v2"]["jsonFile"]
    model = json.loads((replies / model_file).read_bytes())
    details = {
        target["name"]: json.loads((replies / target["jsonFile"]).read_bytes())
        for target in model["configurations"][0]["targets"]
    }
    made = {
        name: each["artifacts"][0]["path"] for name, each in details.items() if "artifacts" in each
    }
    for name in targets:
        if name not in made:
            raise UsageError(f"CMake has no library or program '{name}'. {suggest(name, made)}")
    return [build / made[name] for name in targets]


def check_up_to_date(ninja: Path, build: Path, artifacts: Sequence[Path]) -> None:
    for artifact in artifacts:
        if not artifact.is_file():
            raise BuildError(f"the build exited 0, but left no {artifact}. Check its rule.")
    names = [os.path.relpath(artifact, build) for artifact in artifacts]
    dry_run = capture([ninja, "-n", "-d", "explain", *names], cwd=build)
    if "no work to do" not in dry_run.stdout:
        raise BuildError(
            f"the build exited 0, but its results are stale:{dry_run.tail}\n"
            "A source changed meanwhile, or is dated in the future. Touch it, and build again."
        )
