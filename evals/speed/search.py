"""Time search against Whoosh and against Python's start-up, all in one run."""

import multiprocessing
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from brain import BrainError, Memory
from brain.progress import Progress, track
from brain.search.model_choice import model_name
from evals import baselines
from evals.scratch import fail_on_warning, scratch_memory, write_sessions
from evals.speed.synthetic import SyntheticHistory, questions_for
from evals.speed.timing import as_installed, run_brain, run_interleaved, run_python, timed

_T = TypeVar("_T")

_TURNS_PER_SESSION = 20
_COLD_RUNS = 15
_NOTE = (
    "Invented sessions, not dreamt. Times are medians. Hybrid search embeds each question with the real"
    " model, and compares it with random vectors of the model's shape, one for each turn."
)


@dataclass(frozen=True, slots=True)
class Row:
    turns: int
    index_seconds: float
    index_disk_megabytes: float
    index_megabytes: float | None
    """Peak resident size, like the `_megabytes` fields below."""
    whoosh_ms: float
    lexical_ms: float
    lexical_p95_ms: float
    hybrid_ms: float | None
    """None without the embedding model."""
    hybrid_megabytes: float | None
    cold_ms: float
    cold_megabytes: float | None
    bare_start_ms: float
    """`python -c "import typer, tantivy"`"""


@dataclass(frozen=True, slots=True)
class Report:
    rows: tuple[Row, ...]
    lexical_times_faster_than_whoosh: float
    hybrid_times_faster_than_whoosh: float | None
    cold_times_bare_start: float
    lexical_growth: float
    """The larger memory's time divided by that of the memory with a tenth of the turns."""
    hybrid_growth: float | None
    cold_growth: float
    note: str = _NOTE


def measure(turns: int, seed: int, progress: Progress) -> Report:
    baselines.require_whoosh()
    small, large = (_row(size, seed) for size in track((turns // 10, turns), "Timing", progress))
    return Report(
        rows=(small, large),
        lexical_times_faster_than_whoosh=round(large.whoosh_ms / large.lexical_ms, 1),
        hybrid_times_faster_than_whoosh=large.hybrid_ms and round(large.whoosh_ms / large.hybrid_ms, 1),
        cold_times_bare_start=round(large.cold_ms / large.bare_start_ms, 2),
        lexical_growth=round(large.lexical_ms / small.lexical_ms, 2),
        hybrid_growth=large.hybrid_ms and small.hybrid_ms and round(large.hybrid_ms / small.hybrid_ms, 2),
        cold_growth=round(large.cold_ms / small.cold_ms, 2),
    )


def _sessions(turns: int, seed: int) -> Iterator[dict[str, object]]:
    return SyntheticHistory(seed).sessions(0, max(turns // _TURNS_PER_SESSION, 1), _TURNS_PER_SESSION)


def _row(turns: int, seed: int) -> Row:
    questions = questions_for(seed)
    with scratch_memory() as memory:
        path, folder = memory.path, memory.path.parent
        run_brain(path, "import", write_sessions(folder / "sessions.jsonl", _sessions(turns, seed)))
        indexing = run_brain(path, "reindex", "--no-embed")
        disk = sum(file.stat().st_size for file in path.glob(".brain/search-*/*/*"))
        with as_installed(folder):
            cold, bare = run_interleaved(
                _COLD_RUNS,
                lambda number: run_brain(path, "search", "--mode", "lexical", questions[number]),
                lambda _: run_python("-c", "import typer, tantivy"),
            )
        lexical = _in_subprocess(_time_warm, path, "lexical", questions)
        embedded = model_name() and _in_subprocess(_store_random_vectors, path, seed)
        hybrid = _in_subprocess(_time_warm, path, "hybrid", questions) if embedded else None
        peak = run_brain(path, "search", "--mode", "hybrid", questions[0]).megabytes if embedded else None
    return Row(
        turns=turns,
        index_seconds=round(indexing.seconds, 1),
        index_disk_megabytes=round(disk / 2**20, 1),
        index_megabytes=indexing.megabytes,
        whoosh_ms=_median_ms(_in_subprocess(_time_whoosh, turns, seed, questions)),
        lexical_ms=_median_ms(lexical),
        lexical_p95_ms=round(statistics.quantiles(lexical, n=20)[-1] * 1000, 2),
        hybrid_ms=_median_ms(hybrid) if hybrid else None,
        hybrid_megabytes=peak,
        cold_ms=_median_ms([cost.seconds for cost in cold]),
        cold_megabytes=cold[-1].megabytes,
        bare_start_ms=_median_ms([cost.seconds for cost in bare]),
    )


def _median_ms(seconds: Sequence[float]) -> float:
    return round(statistics.median(seconds) * 1000, 2)


def _in_subprocess(work: Callable[..., _T], *arguments: object) -> _T:
    """Run `work` in a new process. A child's peak size starts at its parent's, which must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _time_each(search: Callable[[str], Sequence[object]], questions: Sequence[str]) -> list[float]:
    """Time each question once, after a warm-up with the first."""
    first, *rest = questions
    if not search(first):
        raise BrainError(f"Nothing was found for {first!r}, so there is no search to time.")
    return [timed(partial(search, question))[0] for question in rest]


def _time_warm(path: Path, mode: str, questions: Sequence[str]) -> list[float]:
    with Memory.open(path, warn=fail_on_warning) as memory:
        return _time_each(lambda question: memory.search(question, mode=mode), questions)


def _time_whoosh(turns: int, seed: int, questions: Sequence[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        # Whoosh sorts in a temporary folder of a fixed name, which another run would delete.
        tempfile.tempdir = folder
        whoosh = baselines.Whoosh(baselines.passages(_sessions(turns, seed), per_session=False))
    tempfile.tempdir = None
    return _time_each(lambda question: whoosh.search(question, 10), questions)


def _store_random_vectors(path: Path, seed: int) -> bool:
    """Store random vectors: real ones take many minutes to compute, and are no slower to search."""
    import numpy as np

    from brain.search import embedding, model, schema, state
    from brain.search.index_view import IndexView

    name, local = model_name(), path / ".brain"
    index_state = state.read(local / state.FOLDER)
    if not (name and index_state):
        return False
    try:
        store = embedding.VectorStore(local, name, model.find(name) or model.fetch(name, None))
    except model.ModelError:
        return False
    store.folder.mkdir(parents=True)
    random = np.random.default_rng(seed)
    contents = {
        content
        for _, content, _ in embedding.embeddable_passages(
            IndexView(local / state.FOLDER, index_state).turns, 0
        )
    }
    vectors = random.standard_normal((len(contents), store.model.dimensions), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    store.files[schema.TURNS].append(dict(zip(contents, vectors, strict=True)))
    return True
