"""Works out from a trace what a finished command depended on, and what it made."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.checkpoint.evidence import CPU, MISSING, SPECIAL, Evidence, listing_state
from lce_build.checkpoint.harmless import harmless_paths
from lce_build.checkpoint.tracing import (
    APPENDED,
    CHANGES,
    LOOKED,
    MADE_FOLDER,
    RAN,
    READ,
    WROTE,
    Trace,
    signature,
)

_NO_FILES = ("/proc/", "/sys/")


class Unsavable(Exception):
    """A result cannot be trusted in another stage. The message says why."""


@dataclass(frozen=True)
class Change:
    """What a command did to a path that is now different."""

    does: int
    existed: bool


@dataclass
class Usage:
    inputs: dict[str, str] = field(default_factory=dict)
    """The state of each file that was read or looked for. A listed folder ends in a slash."""
    changes: dict[Path, Change] = field(default_factory=dict)


def usage_of(trace: Trace, evidence: Evidence, is_left_out: Callable[[str], bool]) -> Usage:
    """Sorts a trace into inputs and changes. Raises Unsavable unless that covers all of it."""
    if trace.remarks:
        raise Unsavable(trace.remarks[0])
    harmless, usage, changed = harmless_paths(trace), Usage(), dict[Path, tuple[int, str]]()
    for name, (does, before) in trace.accesses.items():
        if name in harmless or is_left_out(name):
            continue
        if name.startswith(_NO_FILES) and name != CPU:
            raise Unsavable(f"it reads {name}, which cannot be recorded")
        # The state comes first, so that the signature vouches for it.
        state = evidence.state(name.rstrip("/") or "/.")
        if name == CPU or before == ("" if state == MISSING else signature(name)):
            usage.inputs[name.rstrip("/") or "/."] = state
            if state.endswith(SPECIAL) and does != LOOKED:
                raise Unsavable(f"it uses {name}, which is a pipe, a socket or a device")
            if does & RAN and before:
                usage.inputs |= {each: evidence.state(each) for each in evidence.loaders_of(name)}
            continue
        # One file may have gone by several names. The first to be used saw it as it was.
        real = Path(os.path.realpath(Path(name).parent), Path(name).name)
        if not does & CHANGES:
            real = real.resolve()
        earlier, first = changed.get(real, (0, before))
        changed[real] = earlier | (does if before == first else does & CHANGES), first
        if str(real) != name:
            links = (str(path) for path in Path(name).parents if path.is_symlink())
            usage.inputs |= {link: evidence.state(link) for link in links}
    for path, (does, before) in changed.items():
        if not does & CHANGES:
            raise Unsavable(f"{path} changed as it ran")
        usage.changes[path] = Change(does, bool(before))
    for name, entries in trace.listings.items():
        is_own = trace.accesses.get(name, (0, ""))[0] & MADE_FOLDER and not trace.accesses[name][1]
        if not (name in harmless or is_own or is_left_out(f"{name}/")):
            if f"{name}/".startswith(_NO_FILES):
                raise Unsavable(f"it lists {name}, which cannot be recorded")
            usage.inputs[f"{name}/"] = listing_state(entries)
    return usage


def outputs_of(
    usage: Usage, may_write: Callable[[Path], bool], named: Collection[Path]
) -> list[Path]:
    """Lists the files to restore, and adds what their absence beforehand meant to the inputs.

    `named` are the outputs that the command names, which a compiler looks at and then replaces.
    """
    outputs = []
    for path, change in usage.changes.items():
        if not os.path.lexists(path):
            raise Unsavable(f"it removes {path}")
        if not may_write(path):
            if change.does == APPENDED:
                continue  # A log, which the build does not read.
            raise Unsavable(f"it writes {path}, outside the build folder")
        if path.is_symlink() or not path.is_file():
            has_outputs = any(path in other.parents for other in usage.changes)
            if change.does & (MADE_FOLDER | WROTE) == MADE_FOLDER and has_outputs:
                continue  # It comes back with its files.
            raise Unsavable(f"it makes {path}, which is no plain file")
        was_consulted = change.does & (READ if path in named else READ | LOOKED)
        if change.does & APPENDED or (was_consulted and change.existed):
            raise Unsavable(f"it changes {path} in place")
        if was_consulted:
            usage.inputs[str(path)] = MISSING
        outputs.append(path)
    return outputs
