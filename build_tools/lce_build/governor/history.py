"""What each job needed in earlier builds, and guesses for the jobs that have never run."""

import json
import math
import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import asdict, dataclass, fields, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from lce_build.governor.scheduler import Estimate, Job
from lce_build.system.cache import cache_folder
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.system.files import exclusive, fingerprint, write_atomically
from lce_build.system.units import MIB

_FORMAT = "lce-build memory history"
_FORMAT_VERSION = 1
_MOST_JOBS = 200_000
_MOST_CONFIGURATIONS = 12
_SLOWDOWN = 1.1  # A job may take this much longer than it did.
_LARGEST_FILE = 256 * MIB
_FIRST_GUESS = Estimate(128 * MIB, 1, measured=False)


@dataclass(frozen=True)
class Entry:
    peak_bytes: int
    seconds: float
    position: int
    """How many jobs the build tool had offered before this one."""
    finished: bool = True
    """Whether the job ran to its end. If not, the peak is an extrapolation."""
    outgrew_bytes: int = 0
    """The budget that the job exceeded even alone, or 0."""
    signature: str = ""
    """The `JobCommand.signature` for which the measurement holds."""
    configuration: str = ""
    """The `JobCommand.configuration`. Empty in files that did not record it."""


class _GeometricMean:
    """The geometric mean of jobs' peaks and times, which a few outliers hardly move."""

    def __init__(self) -> None:
        self.count = 0
        self._log_peak = self._log_seconds = 0.0

    def add(self, entry: Entry, times: int) -> None:
        self.count += times
        self._log_peak += times * math.log(max(entry.peak_bytes, MIB))
        self._log_seconds += times * math.log(max(entry.seconds, 0.01))

    def estimate(self) -> Estimate:
        peak, seconds = (math.exp(log / self.count) for log in (self._log_peak, self._log_seconds))
        return Estimate(int(peak), seconds, measured=False)


class History:
    def __init__(self, entries: dict[str, Entry] | None = None, ungoverned_bytes: int = 0) -> None:
        self.entries: dict[str, Entry] = {}
        self.ungoverned_bytes = ungoverned_bytes
        """The peak of the largest compiler that ran without a launcher."""
        self._everywhere = _GeometricMean()
        self._by_folder: defaultdict[str, _GeometricMean] = defaultdict(_GeometricMean)
        self._changed: set[str] = set()
        self._configurations: dict[str, str] = {}
        self.others: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        """Each job's entries for the configurations that it was not last built in."""
        self._custom_peaks: dict[str, int] = {}
        self._heaviest_custom: defaultdict[str, int] = defaultdict(int)
        for key, entry in (entries or {}).items():
            self._put(key, entry)

    @property
    def has_other_measurements(self) -> bool:
        """Whether it holds measurements of custom commands or ungoverned compilers."""
        return bool(self.ungoverned_bytes or self._custom_peaks)

    def select(self, key: str, configuration: str) -> None:
        """Makes the job's entry for `configuration` current, or else a guess from another's."""
        self._configurations[key] = configuration
        known = self.entries.get(key)
        if known and known.configuration not in ("", configuration):
            guess = Entry(known.peak_bytes, known.seconds, known.position, finished=False)
            own = self.others[key].get(configuration, guess)
            self._put(key, replace(own, configuration=configuration))

    def predict(self, key: str) -> Estimate:
        if entry := self.entries.get(key):
            return Estimate(entry.peak_bytes, entry.seconds, measured=entry.finished)
        # The files of one target resemble each other more than they do the rest.
        for typical in (self._by_folder[posixpath.dirname(key)], self._everywhere):
            if typical.count:
                return typical.estimate()
        return _FIRST_GUESS

    def predict_custom(self, key: str) -> int:
        """Returns a custom command's peak, or else the highest for outputs of the same suffix."""
        return self._custom_peaks.get(key, self._heaviest_custom[posixpath.splitext(key)[1]])

    def learn_custom(self, key: str, peak: int) -> None:
        self._custom_peaks[key], kind = peak, posixpath.splitext(key)[1]
        self._heaviest_custom[kind] = max(self._heaviest_custom[kind], peak)

    def lookahead(self, jobs: int, room: int) -> int:
        """Returns how many jobs should wait beside the running ones. Each costs a process."""
        if not self.entries:
            return max(6, jobs // 2)
        heavy = sorted(
            job.position for job in self.entries.values() if job.peak_bytes * jobs > room
        )
        # Each heavy job must be in sight by its turn, and light ones beyond all that wait.
        reach = max((position // turn for turn, position in enumerate(heavy, 1)), default=0)
        return max(2, jobs // 2, len(heavy), reach + 1 - jobs, self._lookahead_for_long_jobs(jobs))

    def _lookahead_for_long_jobs(self, jobs: int) -> int:
        """Returns the lookahead that lets each long job start in time to end with the rest."""
        in_order = sorted(self.entries.values(), key=lambda entry: entry.position)
        starts = [0.0, *accumulate(entry.seconds / jobs for entry in in_order)]
        end = max(starts[-1], *(entry.seconds for entry in in_order))
        in_time = (bisect_right(starts, end - entry.seconds * _SLOWDOWN) for entry in in_order)
        return max(index + 2 - jobs - started for index, started in enumerate(in_time))

    def learn(self, key: str, entry: Entry, *, may_be_cached: bool = False) -> None:
        if known := self.entries.get(key):
            entry = replace(entry, position=max(entry.position, known.position))
            looks_cached = max(
                entry.peak_bytes / max(known.peak_bytes, 1),
                entry.seconds / max(known.seconds, 0.01),
            )
            if may_be_cached and entry.finished and looks_cached < 0.5:
                # A hit in ccache says nothing of the next miss, so forget only slowly.
                entry = Entry(int(known.peak_bytes * 0.95), known.seconds * 0.95, entry.position)
        configuration = self._configurations.get(key, entry.configuration)
        self._put(key, replace(entry, configuration=configuration))
        self._changed.add(key)

    def learn_from_stop(self, job: Job, seconds: float, position: int) -> None:
        """Records a stopped job's raised estimate, if it had outgrown the earlier one."""
        if job.floor > job.estimate.peak:
            self.learn(job.key, Entry(job.floor, round(seconds, 3), position, finished=False))

    def _put(self, key: str, entry: Entry) -> None:
        replaced = self.entries.pop(key, None)
        if replaced and replaced.configuration not in ("", entry.configuration):
            others = self.others[key]
            others.pop(entry.configuration, None)
            others[replaced.configuration] = replaced
            if len(others) > _MOST_CONFIGURATIONS:
                del others[next(iter(others))]
        for typical in (self._by_folder[posixpath.dirname(key)], self._everywhere):
            if replaced:
                typical.add(replaced, -1)
            typical.add(entry, 1)
        self.entries[key] = entry

    def absorb(self, path: Path) -> None:
        """Takes in another machine's history, for the jobs that this one has not measured."""
        other = _read(path)
        self.ungoverned_bytes = max(self.ungoverned_bytes, other.ungoverned_bytes)
        for key in other._custom_peaks.keys() - self._custom_peaks.keys():
            self.learn_custom(key, other._custom_peaks[key])
        for key, entry in other.entries.items():
            if key not in self.entries or not self.entries[key].finished:
                self.learn(key, entry)

    def save(self, path: Path) -> None:
        """Adds what this build learned to the file, which another build may have changed since."""
        with exclusive(cache_folder("history") / fingerprint(path)):
            stored = _read(path)
            stored.ungoverned_bytes = self.ungoverned_bytes
            stored._custom_peaks |= self._custom_peaks
            for key in filter(self._changed.__contains__, self.entries):
                stored._put(key, self.entries[key])
            write_atomically(path, stored.to_json())

    def to_json(self) -> bytes:
        keys = list(self.entries)[-_MOST_JOBS:]
        others = {key: [*map(asdict, self.others[key].values())] for key in keys}
        document = {
            "format": _FORMAT,
            "format_version": _FORMAT_VERSION,
            "ungoverned_bytes": self.ungoverned_bytes,
            "jobs": {key: asdict(self.entries[key]) for key in keys},
            "other_configurations": {key: entries for key, entries in others.items() if entries},
            "custom_commands": dict(list(self._custom_peaks.items())[-_MOST_JOBS:]),
        }
        return json.dumps(document, indent=1).encode()


def default_history(project: Path, tool: str) -> Path:
    """Returns the project's history file, kept in the cache to survive a clean build."""
    return cache_folder("history") / f"{tool.lower()}-{fingerprint(project)}.json"


def load_history(path: Path) -> History:
    if path.exists() and not path.is_file():
        raise UsageError(f"the history {path} is not a file. Name one, such as history.json.")
    return _read(path)


def _read(path: Path) -> History:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UsageError(f"{path} is over 256 MiB, so it is no history. Check --history.")
        content = path.read_bytes()
    except FileNotFoundError:
        return History()
    # A mistyped --history must not carry off one of the user's own files.
    if re.match(rb"\s*[\w#<\[/-]", content) and _FORMAT.encode() not in content:
        raise _foreign(path)
    try:
        return _parse(json.loads(content), path) if content.strip() else History()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        aside = path.with_name(f"{path.name}.damaged-{fingerprint(content)}")
        path.replace(aside)
        say(f"warning: the history {path} is damaged. It is kept as {aside.name}, and begun anew.")
        return History()


def _foreign(path: Path) -> UsageError:
    return UsageError(f"{path} is not a memory history. Give --history a new file, or delete it.")


def _parse(document: Any, path: Path) -> History:
    if not isinstance(document, dict) or "format" not in document or document["format"] != _FORMAT:
        raise _foreign(path)
    if document["format_version"] > _FORMAT_VERSION:
        raise UsageError(
            f"{path} is from a newer lce-build. Upgrade this one, or give --history a new file."
        )
    entries = {key: _entry(job) for key, job in document["jobs"].items()}
    history = History(entries, _checked(document["ungoverned_bytes"], int))
    for key, jobs in document.get("other_configurations", {}).items():
        history.others[key] = {entry.configuration: entry for entry in map(_entry, jobs)}
    for key, peak in document.get("custom_commands", {}).items():
        history.learn_custom(key, _checked(peak, int))
    return history


def _entry(job: Any) -> Entry:
    job = {"configuration": "", **job}
    return Entry(*(_checked(job[field.name], field.type) for field in fields(Entry)))


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, int | float if kind is float else kind):
        raise TypeError(value)
    if kind is not str and not 0 <= value < 2**60:
        raise ValueError(value)
    return value
