"""The options that any Bazel is given, to keep to the budget and to cache only what is right."""

import re
from pathlib import Path

# With every output in the output base, no later build depends on what a cache still holds. Bazel
# would keep dependency lists in memory, miss them on disk, and repeat their actions in each build
# (https://github.com/bazelbuild/bazel/issues/29313).
KEEP_ALL_OUTPUTS = (
    "--remote_download_outputs=all",
    "--noexperimental_inmemory_dotd_files",
    "--noexperimental_inmemory_jdeps_files",
)


def memory_options(budget: int) -> list[str]:
    """Returns the startup options that have Bazel's JVM take the budget for the machine's size."""
    flags = [f"-XX:MaxRAM={budget}", "-XX:MaxRAMPercentage=40"]
    if budget < 1792 << 20:  # Then a JVM would choose its most frugal collector and compiler.
        flags.append("-XX:+NeverActAsServerClassMachine")
    return [f"--host_jvm_args={flag}" for flag in ("-XX:+IgnoreUnrecognizedVMOptions", *flags)]


def build_options(offered: int, release: str) -> list[str]:
    """Has Bazel offer that many actions, whatever it thinks that they need."""
    version = [int(number) for number in re.findall(r"\d+", release)[:2]] or [99]
    resources = (
        [f"--local_resources=cpu={offered}", f"--local_resources=memory={2**30}"]
        if version >= [7, 1]
        else [f"--local_cpu_resources={offered}", f"--local_ram_resources={2**30}"]
    )
    # An input that is saved while its action runs must not file the result under the old key.
    guard = f"--{'' if version >= [8, 3] else 'experimental_'}guard_against_concurrent_changes"
    return [f"--jobs={offered}", *resources, guard]


def disk_cache_options(folder: Path) -> list[str]:
    return [f"--disk_cache={folder}", *KEEP_ALL_OUTPUTS]
