"""The checks that every build runs first. They start no process, and import little."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from lce_build.console import say
from lce_build.doctor.folders import check_build_folder, check_cache, check_temporary_folder
from lce_build.doctor.resources import check_memory
from lce_build.errors import BuildError

if TYPE_CHECKING:
    from lce_build.memory.budget import Budget


def check_before_build(build_folder: Path, budget: Budget) -> None:
    """Raises BuildError if `build_folder` cannot be written, and warns of lesser trouble."""
    folder = check_build_folder(build_folder)
    if folder.status == "failed":
        raise BuildError(f"{folder.detail}. {folder.fix}")
    results = [folder, check_cache(), check_temporary_folder(), check_memory(budget)]
    if sys.platform == "win32":
        from lce_build.doctor.windows import judge_path_length
        from lce_build.doctor.windows_facts import long_paths_enabled

        results.append(judge_path_length(build_folder.absolute(), long_paths_enabled()))
    for result in results:
        if result.status != "ok":
            say(f"warning: {result.name}: {result.detail}. {result.fix}")
