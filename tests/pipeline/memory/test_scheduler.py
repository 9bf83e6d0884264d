import sys

import pytest

from benchmarks.governor.simulation import least_seconds, make_tasks, simulate
from lce_build.governor.history import Entry, History
from lce_build.governor.scheduler import Estimate, Scheduler
from lce_build.system.units import GIB

ROOM = 1000


class Bench:
    """A job's name is its predicted peak and seconds, and anything else: "700 10 first"."""

    def __init__(self, slots, measured=True):
        def predict(key):
            return Estimate(int(key.split()[0]), float(key.split()[1]), measured)

        self.scheduler = Scheduler(slots, predict)
        self.jobs = {}

    def offer(self, *keys, now=0):
        self.jobs |= {key: self.scheduler.submit(key, now) for key in keys}
        return self.admit(now)

    def finish(self, key, now=0):
        self.scheduler.remove(self.jobs[key])
        return self.admit(now)

    def admit(self, now=0, **options):
        return [job.key for job in self.scheduler.admit(now, ROOM, **options)]

    def relieve(self, used, now, **options):
        for key, amount in used.items():
            self.jobs[key].used = self.jobs[key].peak = amount
        return [job.key for job in self.scheduler.relieve(now, ROOM, **options)]


def test_heavy_jobs_start_first_and_light_ones_fill_the_room():
    assert Bench(4).offer("100 1 a", "100 1 b", "700 10", "750 9") == [
        "700 10",
        "100 1 a",
        "100 1 b",
    ]


def test_never_more_jobs_than_slots():
    assert len(Bench(3).offer(*(f"1 1 {i}" for i in range(9)))) == 3


def test_a_stream_of_light_jobs_cannot_starve_a_heavy_one():
    bench = Bench(4, measured=False)
    running = bench.offer(*(f"250 1 {i}" for i in range(4)))
    bench.offer("900 1")
    for turn in range(4):
        assert bench.offer(f"250 1 later{turn}", now=turn + 1) == []
        started = bench.finish(running[turn], now=turn + 1)
    assert started == ["900 1"]


def test_a_job_overtakes_if_it_ends_before_the_heavy_one_could_start():
    bench = Bench(4)
    bench.offer("500 60")
    assert bench.offer("950 60", "300 50", "200 70") == ["300 50"]


def test_a_stream_of_heavy_jobs_cannot_starve_a_light_one():
    bench = Bench(1)
    running = bench.offer("900 100 first", "10 1")
    for turn in range(1, 5):
        bench.offer(f"900 100 {turn}", now=100 * turn)
        running = bench.finish(running[0], now=100 * turn)
        if running == ["10 1"]:
            return
    pytest.fail("the light job never started")


def test_a_job_predicted_over_the_room_is_tried_alone_unless_room_is_coming():
    bench = Bench(2)
    bench.jobs["huge"] = bench.scheduler.submit("5000 1", 0)
    assert bench.admit(room_will_grow=True) == []
    assert bench.admit() == ["5000 1"]
    assert bench.offer("1 1") == []


def test_stops_the_job_that_loses_least_work_and_expects_more_of_it():
    bench = Bench(3, measured=False)
    for now, key in enumerate(["100 1 old", "100 1 middle", "100 1 young"]):
        bench.offer(key, now=10 * now)
    assert bench.relieve({"100 1 old": 300, "100 1 middle": 300, "100 1 young": 300}, 25) == []
    assert bench.relieve({"100 1 old": 500}, 25) == ["100 1 young"]
    assert bench.relieve({}, 25) == []
    bench.scheduler.requeue(bench.jobs["100 1 young"])
    assert bench.jobs["100 1 young"].need == 450
    assert bench.admit(25) == []


def test_the_oldest_job_is_spared_unless_asked():
    bench = Bench(2)
    bench.offer("1 1")
    assert bench.relieve({"1 1": 2000}, 1) == []
    assert bench.relieve({}, 1, spare_oldest=False) == ["1 1"]


def test_a_job_retried_alone_has_the_machine_to_itself():
    bench = Bench(4, measured=False)
    bench.offer("1 1 killed", "1 1 other")
    bench.scheduler.requeue(bench.jobs["1 1 killed"], alone=True)
    assert bench.offer("1 1 later", now=5) == []
    assert bench.finish("1 1 other", now=5) == ["1 1 killed"]
    assert bench.finish("1 1 killed", now=6) == ["1 1 later"]


def knowing(tasks):
    return History({task.key: Entry(task.peak, task.seconds, 0) for task in tasks})


@pytest.mark.parametrize(("cores", "gibibytes"), [(1, 10), (2, 10), (8, 12), (64, 10), (64, 640)])
@pytest.mark.parametrize("seed", range(2))
def test_simulated_builds_finish_within_the_room(cores, gibibytes, seed):
    tasks = make_tasks(300, seed)
    for history in (History(), knowing(tasks)):
        result = simulate(tasks, cores, gibibytes * GIB, history)
        assert result.finished == len(tasks)
        assert result.most_used <= gibibytes * GIB
    assert result.stops == 0


@pytest.mark.slow
@pytest.mark.parametrize("has_history", [False, True])
def test_20000_jobs_on_64_cores_neither_deadlock_nor_starve(has_history):
    tasks = make_tasks(20_000, seed=0)
    result = simulate(tasks, 64, 64 * GIB, knowing(tasks) if has_history else History())
    assert result.finished == 20_000
    assert result.seconds < 1.1 * least_seconds(tasks, 64, 64 * GIB)
    # Whatever the length of the build, a job waits only for later ones' head start, and for the
    # 128 on offer with it. At worst, those are the costliest.
    costliest = sorted(tasks, key=lambda task: task.peak * task.seconds)[-128:]
    assert result.longest_wait < 300 + least_seconds(costliest, 64, 64 * GIB) < result.seconds / 2


def test_the_cost_of_a_decision_does_not_grow_with_the_queue():
    def calls_to_decide(waiting):
        bench = Bench(4, measured=False)
        bench.offer(*(f"600 1 {i}" for i in range(waiting)))
        calls = []
        sys.setprofile(lambda *event: calls.append(event))
        try:
            assert bench.admit() == []
        finally:
            sys.setprofile(None)
        return len(calls)

    assert calls_to_decide(20_000) == calls_to_decide(200)
