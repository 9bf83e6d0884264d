"""The checks that every build runs first. They start no process, and import little."""

import sys
from pathlib import Path

from lce_build.build.preflight.folders import (
    check_build_folder,
    check_cache,
    check_temporary_folder,
)
from lce_build.build.preflight.path_length import judge_path_length, long_paths_enabled
from lce_build.build.preflight.resources import check_memory
from lce_build.governor.budget import Budget
from lce_build.system.console import say
from lce_build.system.errors import BuildError


def check_before_build(build_folder: Path, budget: Budget) -> None:
    """Runs the checks. Raises BuildError if `build_folder` is unwritable, and else only warns."""
    folder = check_build_folder(build_folder)
    if folder.status == "failed":
        raise BuildError(f"{folder.detail}. {folder.fix}")
    results = [folder, check_cache(), check_temporary_folder(), check_memory(budget)]
    if sys.platform == "win32":
        results.append(judge_path_length(build_folder.absolute(), long_paths_enabled()))
    for result in results:
        if result.status != "ok":
            say(f"warning: {result.name}: {result.detail}. {result.fix}")
