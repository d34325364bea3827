"""95% confidence intervals for means and paired differences.

Questions about one memory are not independent, so when there are several memories the bootstrap resamples
whole memories. A bootstrap over few units is too narrow, so Student's t widens it.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from brain.errors import UsageError

_RESAMPLES = 2000
_T_TABLE = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}
_MIN_CHANGED_PAIRS = 6
"""With fewer changed pairs, a sign test at 5% fails even if all change in the same direction."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Interval:
    mean: float
    low: float | None
    high: float | None
    """Both bounds are None for a single value."""
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference(Interval):
    higher: int
    lower: int
    """The numbers of pairs in which the first value was higher, and lower."""
    clear: bool
    """Whether the interval excludes zero, and enough pairs differ for that to be significant."""


def mean_of(values: Sequence[float], memories: Sequence[Hashable] = (), *, seed: int = 0) -> Interval:
    """`memories` gives each value's memory. With fewer than two, single values are resampled."""
    if not values:
        raise UsageError("There are no values to average.")
    units: dict[Hashable, list[float]] = {}
    for unit, value in zip(memories if len(set(memories)) > 1 else range(len(values)), values, strict=True):
        units.setdefault(unit, []).append(value)
    mean, count = fmean(values), len(units)
    if count == 1:
        return Interval(mean=mean, low=None, high=None, count=1)
    sums, sizes = (np.array([size(unit) for unit in units.values()]) for size in (math.fsum, len))
    drawn = np.random.default_rng(abs(seed)).integers(count, size=(_RESAMPLES, count))
    standard_error = float((sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)).std())
    margin = _t_quantile(count - 1) * standard_error * math.sqrt(count / (count - 1))
    return Interval(mean=mean, low=mean - margin, high=mean + margin, count=len(values))


def paired_difference(
    first: Sequence[float], second: Sequence[float], memories: Sequence[Hashable] = (), *, seed: int = 0
) -> Difference:
    """`first` minus `second`, question by question."""
    changes = [left - right for left, right in zip(first, second, strict=True)]
    interval = mean_of(changes, memories, seed=seed)
    higher, lower = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    excludes_zero = (
        interval.low is not None and interval.high is not None and (interval.low > 0 or interval.high < 0)
    )
    return Difference(
        mean=interval.mean,
        low=interval.low,
        high=interval.high,
        count=interval.count,
        higher=higher,
        lower=lower,
        clear=excludes_zero and higher + lower >= _MIN_CHANGED_PAIRS,
    )


def unpaired_difference(first: Interval, second: Interval) -> Interval:
    """`first` minus `second`, for independent samples: the errors add in quadrature."""
    change, count = first.mean - second.mean, first.count + second.count
    if first.high is None or second.high is None:
        return Interval(mean=change, low=None, high=None, count=count)
    margin = math.hypot(first.high - first.mean, second.high - second.mean)
    return Interval(mean=change, low=change - margin, high=change + margin, count=count)


def format_change(change: Interval, places: int) -> str:
    mean = f"{change.mean:+,.{places}f}"
    if change.low is None or change.high is None:
        return f"{mean} (too few for an interval)"
    return f"{mean} (95%: {change.low:+,.{places}f} to {change.high:+,.{places}f})"


def _t_quantile(degrees: int) -> float:
    """The 97.5th percentile of Student's t, to within 0.01."""
    return _T_TABLE.get(degrees, 1.96 + 2.372 / degrees + 3.1 / degrees**2)
