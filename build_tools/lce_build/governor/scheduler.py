"""Decides which jobs start and which stop. It sees no process and no clock.

A job starts when its predicted peak fits beside the others'. If the job whose turn it is does not
fit, it takes a reservation: others may overtake it only where they cannot delay it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

# Only this many of the longest waiting are considered, so that no decision's cost grows with
# the size of the build.
WINDOW = 128

# A job goes ahead of those that arrived up to this many of its own durations earlier.
_HEAD_START = 8
# This bounds how long later jobs can keep one from its turn.
_LONGEST_HEAD_START_SECONDS = 300
# A stopped job's peak is only known to be above what it had reached.
ESCALATION = 1.5


@dataclass(frozen=True)
class Estimate:
    peak: int
    seconds: float
    measured: bool
    """Whether it comes from this job's own history, and is not a guess from other jobs."""


@dataclass(eq=False)
class Job:
    key: str
    arrived: float
    estimate: Estimate
    started: float = 0
    used: int = 0
    """Its memory at the last measurement."""
    peak: int = 0
    """The most that it has used in this attempt."""
    floor: int = 0
    """The least memory that it needs, going by its earlier attempts."""
    alone: bool = False
    stopping: bool = False

    @property
    def need(self) -> int:
        return max(self.estimate.peak, self.floor)

    @property
    def claim(self) -> int:
        """The memory to set aside for it: its prediction, or more if it has outgrown that."""
        excess = self.used - self.need
        return self.need if excess <= 0 else self.used + min(excess, self.used // 4)


@dataclass(frozen=True)
class _Reservation:
    job: Job
    blockers: frozenset[Job]
    """The running jobs after whose end it starts, at the latest."""
    deadline: float
    """The time at which it is expected to fit."""


class Scheduler:
    def __init__(self, slots: int, predict: Callable[[str], Estimate]) -> None:
        self._slots = slots
        self._predict = predict
        # Dictionaries, as sets that keep their order.
        self.waiting: dict[Job, None] = {}
        self.running: dict[Job, None] = {}
        self._requeued: dict[Job, None] = {}
        self._reservation: _Reservation | None = None

    def submit(self, key: str, now: float) -> Job:
        job = Job(key, now, self._predict(key))
        self.waiting[job] = None
        return job

    def remove(self, job: Job) -> None:
        for jobs in (self.waiting, self.running, self._requeued):
            jobs.pop(job, None)
        if self._reservation and self._reservation.job is job:
            self._reservation = None

    def requeue(self, job: Job, *, alone: bool = False) -> None:
        """Puts back a job that was cut short. It keeps its place in line."""
        del self.running[job]
        if not job.estimate.measured or job.peak > job.need:
            job.floor = max(job.floor, int(job.peak * ESCALATION))
        job.alone = job.alone or alone
        job.stopping = False
        self.waiting[job] = self._requeued[job] = None

    def admit(self, now: float, room: int, *, room_will_grow: bool = False) -> list[Job]:
        """Starts what fits in `room`, the memory for all jobs together.

        With nothing running, a job starts whether it seems to fit or not, since a prediction may
        be wrong. `room_will_grow` has it wait instead, unless the prediction is a mere guess.
        """
        if not self.waiting or len(self.running) >= self._slots:
            return []
        queue = self._by_priority(room)
        started = []
        while queue and len(self.running) < self._slots:
            job = self._choose(queue, now, room, room_will_grow)
            if job is None:
                break
            queue.remove(job)
            self.remove(job)
            job.started, job.used, job.peak = now, 0, 0
            self.running[job] = None
            started.append(job)
        return started

    def relieve(self, now: float, room: int, *, spare_oldest: bool = True) -> list[Job]:
        """Chooses jobs to stop until the rest are within `room`: least work lost for each byte.

        Sparing the oldest ensures that some job always finishes.
        """
        active = [job for job in self.running if not job.stopping]
        excess = sum(job.used for job in active) - room
        if excess <= 0:
            return []
        candidates = [job for job in (active[1:] if spare_oldest else active) if job.used]
        victims = []
        for job in sorted(candidates, key=lambda job: (now - job.started) / job.used):
            if excess > 0:
                job.stopping = True
                excess -= job.used
                victims.append(job)
        return victims

    def _by_priority(self, room: int) -> list[Job]:
        """Orders the queue with long and heavy jobs first, so that they do not end up last."""
        queue = list(self._requeued | dict.fromkeys(islice(self.waiting, WINDOW)))
        for job in queue:
            if not job.estimate.measured:
                job.estimate = self._predict(job.key)
        share = max(room, 1) / self._slots

        def turn(job: Job) -> float:
            slots_taken = min(max(job.need / share, 1), self._slots)
            head_start = _HEAD_START * job.estimate.seconds * slots_taken
            return job.arrived - min(head_start, _LONGEST_HEAD_START_SECONDS)

        return sorted(queue, key=turn)

    def _choose(self, queue: list[Job], now: float, room: int, room_will_grow: bool) -> Job | None:
        first = self._reservation.job if self._reservation else queue[0]
        if not self.running:
            is_known = first.estimate.measured or first.floor > 0
            return None if room_will_grow and is_known and first.need > room else first
        if any(job.alone for job in self.running):
            return None
        free = room - sum(job.claim for job in self.running)
        if first.need <= free and not first.alone:
            return first

        reservation = self._reservation = self._reservation or self._reserve(first, room)
        overtakers = sum(job.claim for job in self.running if job not in reservation.blockers)
        spare = -1 if first.alone else room - first.need - overtakers
        for job in queue:
            if job.need <= free and job is not first and not job.alone:
                ends_in_time = now + job.estimate.seconds <= reservation.deadline
                if job.need <= spare or (job.estimate.measured and ends_in_time):
                    return job
        return None

    def _reserve(self, first: Job, room: int) -> _Reservation:
        """Works out when enough of the running jobs should have ended for `first` to fit."""

        def end(job: Job) -> float:
            return job.started + job.estimate.seconds if job.estimate.measured else -math.inf

        taken = sum(job.claim for job in self.running)
        deadline = -math.inf
        for job in sorted(self.running, key=end):
            if first.alone or taken + first.need > room:
                taken -= job.claim
                deadline = end(job)
        return _Reservation(first, frozenset(self.running), deadline)
