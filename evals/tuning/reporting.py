"""A tuning run, for a person to read."""

from collections.abc import Iterator

from brain.text.words import counted
from evals.intervals import format_change
from evals.tuning.contest import Check, Outcome


def lines(outcome: Outcome) -> Iterator[str]:
    kept = [trial for trial in outcome.trials if trial.kept]
    yield f"{outcome.data}; seed {outcome.seed}."
    yield f"Search split: {outcome.baseline:.4f} on {counted(outcome.questions, 'question')}."
    cost = f"{outcome.seconds:,.0f} s of asking and {outcome.tokens:,} tokens"
    yield f"{counted(len(outcome.trials), 'trial')} and the checks took {cost}. Gains there: {len(kept)}."
    for trial in outcome.trials:
        if trial.kept or trial.score is None:
            yield f"{trial.number:5}  {f'{trial.gain:+.4f}' if trial.kept else '':7}  {trial.change}"
    for finalist in outcome.finalists:
        yield f"\nFinalist: {finalist.change}"
        yield f"  search split: {finalist.search_gain:+.4f}"
        yield f"  held back, {_format_check(finalist.held_back)}"
        yield from (f"  guard, {_format_check(guard)}" for guard in finalist.guards)
        yield f"  Verdict: {finalist.verdict}."
    yield f"\nWinner: {outcome.winner}" if outcome.winner else "\nNo winner: the installed version is best."
    yield f"The record is in {outcome.out}. Nothing installed was changed."


def _format_check(check: Check) -> str:
    effect = f"{format_change(check.effect, 4)}, resampling {check.resampled}"
    return f"{check.data}: {check.before:.4f} to {check.after:.4f}, {effect}"
