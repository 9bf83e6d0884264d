"""The errors for a build that does not fit in memory, and their prediction from history."""

from lce_build.governor.budget import Budget
from lce_build.governor.commands import JobCommand
from lce_build.governor.history import Entry
from lce_build.governor.overhead import Overhead, UngovernedProcess
from lce_build.system.errors import BuildError
from lce_build.system.units import format_size

_LIGHTEN = {
    "compile": "Make the file lighter: split it, or compile it with -O1 or without -g.",
    "link": "Make the link lighter: turn off LTO, or use -gsplit-dwarf or a leaner linker (lld).",
}
# The default budget drifts from run to run.
_SAME_BUDGET = 1.02
# Before a build, the launchers and the tool have yet to take their part of the room.
_SAME_ROOM = 1.25


class DoesNotFit(BuildError):
    def __init__(
        self,
        name: str,
        kind: str,
        need: int,
        room: int,
        budget: Budget,
        *,
        remembered: bool = False,
    ) -> None:
        remedies = [
            f"Raise --memory, or free some (the budget is {budget.memory.source}).",
            "Build on a larger machine.",
            _LIGHTEN.get(kind, "Make that step of the build lighter."),
        ]
        if remembered:
            remedies.append("This is from history. If it has become lighter, pass --remeasure.")
        super().__init__(
            f"{name} does not fit in memory: it needs at least {format_size(need)}, and the budget "
            f"of {format_size(budget.memory.value)} leaves {format_size(max(room, 0))} for jobs.\n"
            "Fewer jobs would not help. Do one of these:"
            + "".join(f"\n  - {remedy}" for remedy in remedies)
        )


class NoRoom(BuildError):
    def __init__(self, what: str, ungoverned: list[UngovernedProcess], budget: Budget) -> None:
        names = ", ".join(sorted({process.name for process in ungoverned}))
        super().__init__(
            f"out of memory: {what}. Processes that the build runs without asking ({names}) hold "
            f"{format_size(sum(process.used for process in ungoverned))} of the budget of "
            f"{format_size(budget.memory.value)}.\nRaise --memory, or have fewer of them run."
        )


class OverheadTooLarge(BuildError):
    """The build tool, or files on a tmpfs, grew until no room was left for jobs."""

    def __init__(self, tool: str, overhead: Overhead, budget: Budget) -> None:
        files = overhead.in_memory.added
        if sum(files.values()) > overhead.growth / 2:
            folders, size = " and ".join(map(str, files)), format_size(sum(files.values()))
            cause = f"files in memory, on the tmpfs of {folders}, take {size}"
            remedy = "put the build folder and TMPDIR on a disk"
        else:
            cause = f"{tool} itself, with the governor, has grown to {format_size(overhead.fixed)}"
            remedy = "have the jobs print less, since a build tool may keep all of that"
        super().__init__(
            f"out of memory: {cause} of the budget of {format_size(budget.memory.value)}.\n"
            f"Raise --memory, or {remedy}."
        )


def may_not_fit(entry: Entry, room: int, budget: Budget) -> bool:
    """Whether a measurement, not an extrapolation, shows that the job exceeds `room`."""
    if entry.finished:
        return bool(entry.signature) and entry.peak_bytes > room
    no_larger = budget.memory.value <= entry.outgrew_bytes * _SAME_BUDGET
    return no_larger and entry.peak_bytes * _SAME_ROOM > room


def refuse_if_unchanged(job: JobCommand, entry: Entry, room: int, budget: Budget) -> None:
    if may_not_fit(entry, room, budget) and job.is_compiler and job.signature() == entry.signature:
        need = entry.peak_bytes
        raise DoesNotFit(job.name, job.kind, need, min(room, need), budget, remembered=True)
