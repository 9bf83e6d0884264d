"""Traces a staged wheel's build, to learn what it took from outside the snapshot of its sources."""

import os
import re
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

from lce_build.checkpoint import variables
from lce_build.checkpoint.accesses import Unsavable, usage_of
from lce_build.checkpoint.evidence import Evidence
from lce_build.checkpoint.job_results import restored_inputs
from lce_build.checkpoint.tracing import READ, Trace, can_trace, take_trace, traced
from lce_build.config.wheel_builds import WheelBuild
from lce_build.governor.launcher import GOVERNOR_VARIABLE
from lce_build.system.cache import cache_folder
from lce_build.wheels.gcc_tools import host_header_folders
from lce_build.wheels.toolchain import Toolchain

TRACES = "traces"
"""The folder, within a wheel's own, of the tracer's reports."""
_NOTED = "noted-inputs"
_RUNS_A_COMMAND = re.compile(r"\$\((?!pwd\))|`")
_MOST_LINKS = 40


def withheld_variables(builds: Sequence[WheelBuild]) -> list[str]:
    """Lists the variables that staged wheels are built without, unless their settings name one."""
    named = set(re.findall(r"\w+", repr([build.settings for build in builds])))
    return [name for name in ["PWD", *variables.withheld(os.environ)] if name not in named]


def observed(command: Sequence[str], toolchain: Toolchain) -> Sequence[str]:
    """Returns the command to run in place of one of the project's."""
    if not toolchain.is_staged or not can_trace():
        return command
    (folder := toolchain.work / TRACES).mkdir(exist_ok=True)
    (report := folder / uuid.uuid4().hex).touch()  # If it stays empty, the trace has failed.
    return traced(command, report)


def note_inputs(names: Iterable[str], toolchain: Toolchain) -> None:
    """Adds files that a command has used which is not traced, since it needs the network."""
    with (toolchain.work / _NOTED).open("ab") as file:
        file.write(os.fsencode("".join(f"{name}\0" for name in names)))


def outside_inputs(toolchain: Toolchain) -> dict[str, str]:
    """Returns the state of each such file. Raises Unsavable if they are not all known."""
    if not can_trace():
        raise Unsavable("its build is not traced")
    if _RUNS_A_COMMAND.search(toolchain.build.settings.environment or ""):
        raise Unsavable("its `environment` runs a command, which is not traced")
    scratch, evidence = toolchain.work.parent, Evidence()
    control = Path(os.environ["LCE_BUILD_LAUNCH"]).parent
    ours = [scratch, control, Path(os.environ[GOVERNOR_VARIABLE]).parent]
    # The lock and the settings stand for these, which the next machine may not have yet.
    ours += map(cache_folder, ("tools", "launchers", "dependencies"))
    prefixes = tuple(f"{folder}/" for folder in ours)
    above = {str(folder) for own in ours for folder in (own, *own.parents)}

    def is_ours(name: str) -> bool:
        return name in above or name.startswith(prefixes)

    (file := toolchain.work / _NOTED).touch()
    noted = os.fsdecode(file.read_bytes()).split("\0")[:-1]
    for name in noted:
        if not name.endswith("/") and not is_ours(_beyond(scratch, name)) and Path(name).is_dir():
            raise Unsavable(f"pip builds a requirement from the folder {name}, which is not traced")
    untraced = (_beyond(scratch, name) for name in [*noted, *restored_inputs(control)])
    inputs = {name: evidence.state(name) for name in untraced if not is_ours(name)}
    for report in sorted((toolchain.work / TRACES).iterdir()):
        trace = take_trace(report)
        accesses = {_beyond(scratch, name): access for name, access in trace.accesses.items()}
        listings = {_beyond(scratch, name): entries for name, entries in trace.listings.items()}
        usage = usage_of(Trace(accesses, listings, trace.remarks), evidence, is_ours)
        for path, change in usage.changes.items():
            if change.existed and change.does & READ:
                raise Unsavable(f"its build changes {path}")
        inputs |= usage.inputs
    if toolchain.build.is_native:  # The build was given a link to each of their entries.
        listed = (f"{folder}/" for folder in host_header_folders())
        inputs |= {name: evidence.state(name) for name in listed}
    return inputs


def _beyond(scratch: Path, name: str) -> str:
    """Follows a path's links for as long as it stays in `scratch`. Those outside may change."""
    if not name.startswith(f"{scratch}/"):
        return name
    place, rest, links = scratch, list(Path(name).relative_to(scratch).parts), 0
    while rest and place.is_relative_to(scratch) and links < _MOST_LINKS:
        place = place.parent if (part := rest.pop(0)) == ".." else place / part
        if place.is_relative_to(scratch) and place.is_symlink():
            target, links = place.parent / place.readlink(), links + 1
            place = scratch if target.is_relative_to(scratch) else Path("/")
            rest[:0] = target.relative_to(place).parts
    return str(place.joinpath(*rest)) + ("/" if name.endswith("/") else "")
