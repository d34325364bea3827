"""Figures as a replay, a trial and a tuning run print them."""

from evals.intervals import Interval


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def spell(change: Interval, places: int) -> str:
    mean = f"{change.mean:+,.{places}f}"
    if change.low is None or change.high is None:
        return f"{mean} (too few for an interval)"
    return f"{mean} (95%: {change.low:+,.{places}f} to {change.high:+,.{places}f})"
