"""Compares two series that were timed in the same rounds.

A machine's speed drifts, so only each round's own ratio counts. The estimate is Hodges and
Lehmann's, with the exact interval of Wilcoxon's signed-rank test: neither assumes normal noise,
and a few disturbed rounds move neither.
"""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement

FALSE_ALARMS = 0.01
"""The most that a whole run risks of calling noise a regression."""
FLOOR = 1.02
"""A slowdown under this is not one: moving code about in a binary can cost as much."""


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float | None
    high: float | None
    """The bounds are None if the rounds are too few for any."""


def ratio(times: Sequence[float], base: Sequence[float], risk: float = 0.025) -> Ratio:
    """`times` over `base`. Each bound is wrong with a chance of at most `risk`."""
    logs = [math.log(time / other) for time, other in zip(times, base, strict=True)]
    means = sorted(math.exp((a + b) / 2) for a, b in combinations_with_replacement(logs, 2))
    rank = _critical_rank(len(logs), risk)
    bounds = (means[rank - 1], means[-rank]) if rank else (None, None)
    return Ratio(statistics.median(means), *bounds)


def change(new: Sequence[float], old: Sequence[float], comparisons: int) -> Ratio:
    """The ratio, with bounds that allow for a run making this many `comparisons`."""
    return ratio(new, old, FALSE_ALARMS / comparisons)


def is_regression(found: Ratio) -> bool:
    return found.low is not None and found.low > FLOOR


def fewest_rounds(comparisons: int) -> int:
    """With fewer, even losing every round could be chance."""
    return math.ceil(math.log2(comparisons / FALSE_ALARMS))


@functools.cache
def _critical_rank(count: int, risk: float) -> int:
    """How many of the lowest rank sums have, together, a chance of at most `risk`."""
    ways = [1] + [0] * (count * (count + 1) // 2)
    for rank in range(1, count + 1):
        ways[rank:] = [a + b for a, b in zip(ways[rank:], ways, strict=False)]
    return sum(total <= risk * 2**count for total in accumulate(ways))
