"""95% confidence intervals for means and paired differences.

Questions put to one memory are not independent, so where there are several memories, whole memories are
resampled. A bootstrap over few units is too narrow; Student's t widens it.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from brain.errors import UsageError

_RESAMPLES = 2000
_FEW_DEGREES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}
_FEWEST_CHANGES = 6
"""With fewer, not even changes that all go one way pass a sign test at 5%."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Interval:
    mean: float
    low: float | None
    high: float | None
    """Neither bound exists for a single value."""
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference(Interval):
    higher: int
    lower: int
    """In how many pairs the first value was the higher, and the lower."""
    clear: bool
    """Whether the interval leaves out zero, and enough pairs differ for that to mean anything."""


def mean_of(values: Sequence[float], memories: Sequence[Hashable] = (), *, seed: int = 0) -> Interval:
    """`memories` names the memory of each value. With one or none, the values themselves are resampled."""
    if not values:
        raise UsageError("There is nothing to take a mean of.")
    units: dict[Hashable, list[float]] = {}
    for unit, value in zip(memories if len(set(memories)) > 1 else range(len(values)), values, strict=True):
        units.setdefault(unit, []).append(value)
    mean, count = fmean(values), len(units)
    if count == 1:
        return Interval(mean=mean, low=None, high=None, count=1)
    sums, sizes = (np.array([size(unit) for unit in units.values()]) for size in (math.fsum, len))
    drawn = np.random.default_rng(abs(seed)).integers(count, size=(_RESAMPLES, count))
    spread = float((sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)).std())
    reach = _student(count - 1) * spread * math.sqrt(count / (count - 1))
    return Interval(mean=mean, low=mean - reach, high=mean + reach, count=len(values))


def paired(
    first: Sequence[float], second: Sequence[float], memories: Sequence[Hashable] = (), *, seed: int = 0
) -> Difference:
    """`first` less `second`, question by question."""
    changes = [one - other for one, other in zip(first, second, strict=True)]
    found = mean_of(changes, memories, seed=seed)
    higher, lower = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    apart = found.low is not None and found.high is not None and (found.low > 0 or found.high < 0)
    return Difference(
        mean=found.mean,
        low=found.low,
        high=found.high,
        count=found.count,
        higher=higher,
        lower=lower,
        clear=apart and higher + lower >= _FEWEST_CHANGES,
    )


def unpaired(first: Interval, second: Interval) -> Interval:
    """`first` less `second`. They are independent, so their errors add in squares."""
    change, count = first.mean - second.mean, first.count + second.count
    if first.high is None or second.high is None:
        return Interval(mean=change, low=None, high=None, count=count)
    reach = math.hypot(first.high - first.mean, second.high - second.mean)
    return Interval(mean=change, low=change - reach, high=change + reach, count=count)


def spell_change(change: Interval, places: int) -> str:
    mean = f"{change.mean:+,.{places}f}"
    if change.low is None or change.high is None:
        return f"{mean} (too few for an interval)"
    return f"{mean} (95%: {change.low:+,.{places}f} to {change.high:+,.{places}f})"


def _student(degrees: int) -> float:
    """The 97.5th percentile, to within 0.01."""
    return _FEW_DEGREES.get(degrees, 1.96 + 2.372 / degrees + 3.1 / degrees**2)
