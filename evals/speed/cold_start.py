"""What `brain search` and `brain context` cost from a cold start, with embeddings on."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brain import Memory
from brain.progress import Progress
from evals.scratch import build_memory, fail_on_warning
from evals.speed.filler import SyntheticHistory, questions_for
from evals.speed.timing import Cost, as_installed, run_brain, run_interleaved, run_python

_BASELINE = "import typer, tantivy"
_INVENTED_SESSIONS = 100


@dataclass(frozen=True, slots=True)
class Row:
    command: str
    ms: float
    """The median of the runs."""
    ratio: float
    """The median over rounds of the command's time divided by the baseline's in that round."""
    cpu_ratio: float | None
    """The same ratio for CPU time, including Git and every thread. None on Windows."""


def measure(
    source: Path | None, questions: Sequence[str], runs: int, seed: int, progress: Progress
) -> list[Row]:
    """Time the memory at `source`, or else a synthetic one. Missing embeddings are computed first."""
    questions = questions or questions_for(seed)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        path = source or build_memory(
            list(SyntheticHistory(seed).sessions(0, _INVENTED_SESSIONS)), folder, engine="offline"
        )
        with Memory.open(path, progress=progress, warn=fail_on_warning) as memory:
            memory.reindex(embed=True)
            # If the embedding model is unavailable, this warns and so stops the run.
            memory.search(questions[0], mode="hybrid")

        def ask(command: str, number: int) -> Cost:
            progress("Timing", number, runs)
            return run_brain(path, command, questions[number % len(questions)], "--all-projects")

        with as_installed(folder):
            baseline, search, context = run_interleaved(
                runs,
                lambda _: run_python("-c", _BASELINE),
                lambda number: ask("search", number),
                lambda number: ask("context", number),
            )
    costs_by_command = {_BASELINE: baseline, "brain search": search, "brain context": context}
    return [_row(command, costs, baseline) for command, costs in costs_by_command.items()]


def _row(command: str, costs: Sequence[Cost], baseline: Sequence[Cost]) -> Row:
    rounds = list(zip(costs, baseline, strict=True))
    cpu = [
        cost.cpu_seconds / base.cpu_seconds for cost, base in rounds if cost.cpu_seconds and base.cpu_seconds
    ]
    return Row(
        command=command,
        ms=round(statistics.median(cost.seconds for cost in costs) * 1000),
        ratio=round(statistics.median(cost.seconds / base.seconds for cost, base in rounds), 2),
        cpu_ratio=round(statistics.median(cpu), 2) if cpu else None,
    )
