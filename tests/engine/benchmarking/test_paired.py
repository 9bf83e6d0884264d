"""The regression test, on seeded samples that behave like a shared machine's times."""

import math
import random

import pytest

from benchmarks.engine import paired

ROUNDS = 30


def rounds(rng, slowdown, noise=0.03, disturbed=0.05):
    """Both builds share a wide drift. Each has noise of its own, and is sometimes disturbed."""

    def time(speed):
        spike = rng.uniform(1.3, 3) if rng.random() < disturbed else 1
        return speed * spike * math.exp(rng.gauss(0, noise))

    drift = [rng.uniform(0.01, 0.02) for _ in range(ROUNDS)]
    return [time(it * slowdown) for it in drift], [time(it) for it in drift]


def failing_runs(runs, slowdown, comparisons=1, **machine):
    rng = random.Random(0)
    failed = 0
    for _ in range(runs):
        samples = [rounds(rng, slowdown, **machine) for _ in range(comparisons)]
        failed += any(paired.is_regression(paired.change(*it, comparisons)) for it in samples)
    return failed / runs


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.3])
def test_equal_builds_rarely_raise_an_alarm(noise):
    assert failing_runs(300, 1, comparisons=3, noise=noise) <= paired.FALSE_ALARMS


@pytest.mark.parametrize("comparisons", [1, 4])
def test_at_the_floor_the_stated_risk_holds_for_a_whole_run(comparisons):
    runs, risk = 1000, paired.FALSE_ALARMS
    sampling_error = 3 * math.sqrt(risk / runs)
    assert 0 < failing_runs(runs, paired.FLOOR, comparisons) <= risk + sampling_error


@pytest.mark.parametrize(
    ("slowdown", "machine"),
    [(1.03, {"noise": 0.005, "disturbed": 0}), (1.15, {}), (1.4, {"noise": 0.15})],
)
def test_a_real_slowdown_is_rarely_missed(slowdown, machine):
    assert failing_runs(300, slowdown, **machine) >= 0.95


@pytest.mark.parametrize("slowdown", [0.5, 1.015])
def test_a_gain_or_a_loss_under_the_floor_passes_however_clear(slowdown):
    assert failing_runs(20, slowdown, noise=0.0001, disturbed=0) == 0


def test_the_estimate_and_interval_are_the_textbook_ones():
    # With 10 pairs, Wilcoxon's two-sided 5% critical value is 8, so the bounds are the 9th
    # pairwise mean from each end. Of 1 to 10 those are 3 and 8.
    found = paired.ratio([math.exp(it) for it in range(1, 11)], [1] * 10)
    assert [math.log(it) for it in (found.low, found.value, found.high)] == pytest.approx(
        [3, 5.5, 8]
    )


@pytest.mark.parametrize("comparisons", [1, 3, 12])
def test_the_fewest_rounds_are_just_enough(comparisons):
    fewest = paired.fewest_rounds(comparisons)
    for count in (fewest - 1, fewest):
        found = paired.change([2] * count, [1] * count, comparisons)
        assert paired.is_regression(found) == (count == fewest)
