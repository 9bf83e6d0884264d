"""Derives from a record what the page shows."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lce_build.governor.record import Attempt, BuildRecord

Sample = tuple[float, int, int]


@dataclass(frozen=True)
class JobAttempts:
    attempts: tuple[Attempt, ...]
    """One job's attempts, in the order they ran."""

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def peak_bytes(self) -> int:
        return max(attempt.peak_bytes for attempt in self.attempts)

    @property
    def waited_seconds(self) -> float:
        waited = previous_end = 0.0
        for attempt in self.attempts:
            waited += max(0.0, attempt.start - max(attempt.queued, previous_end))
            previous_end = attempt.end
        return waited


def jobs_of(attempts: Sequence[Attempt]) -> list[JobAttempts]:
    """Groups attempts by job, the heaviest job first."""
    by_output = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.start):
        by_output[attempt.output].append(attempt)
    return sorted(
        (JobAttempts(tuple(each)) for each in by_output.values()), key=lambda job: -job.peak_bytes
    )


def span_of(record: BuildRecord) -> float:
    """Returns the length of the time axis, which is never zero."""
    ends = [attempt.end for attempt in record.attempts] + [each[0] for each in record.samples]
    return max(record.seconds, *ends, 0.1)


def peak_of(record: BuildRecord) -> int:
    """Returns the highest memory of any sample, or of a job that peaked between samples."""
    peaks = [total for _, total, _ in record.samples]
    peaks += [attempt.peak_bytes for attempt in record.attempts]
    return max(peaks, default=0)


def assign_lanes(attempts: Sequence[Attempt]) -> list[tuple[int, Attempt]]:
    """Gives each attempt the lowest lane that is free when it starts."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    placed = []
    for attempt in sorted(attempts, key=lambda attempt: (attempt.start, attempt.end)):
        while busy and busy[0][0] <= attempt.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (attempt.end, lane))
        placed.append((lane, attempt))
    return placed


def thin_samples(samples: Sequence[Sample], span: float, columns: int) -> list[Sample]:
    """Reduces the samples to one for each column, with its maxima, so that no spike is lost."""
    if len(samples) <= columns:
        return list(samples)
    slices = defaultdict(list)
    for sample in samples:
        slices[min(columns - 1, int(sample[0] / span * columns))].append(sample)
    return [
        (*max(members, key=lambda sample: sample[1])[:2], max(sample[2] for sample in members))
        for members in slices.values()
    ]
