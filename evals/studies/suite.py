"""Everything that needs no model, in one run."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from brain.errors import FormatError, UsageError
from brain.progress import Progress, silent
from evals import investigation
from evals.datasets import loading
from evals.datasets.cases import DataSet
from evals.studies.figures import Setting, Study
from evals.studies.page import Counts, page
from evals.studies.plan import Plan
from evals.studies.running import run

_ARMS = ("wiki", "no-wiki", "transcripts", "bm25")


@dataclass(frozen=True, slots=True)
class _Size:
    personas: int
    questions: int
    retractions: int
    public_cases: int | None


_FULL, _SMALL = _Size(44, 640, 1000, None), _Size(1, 6, 1, 1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Suite:
    small: bool
    studies: tuple[Study, ...]
    investigation: dict[str, Any]
    counts: Counts

    def page(self) -> str:
        return page(self.studies, [self.counts])


def measure(
    *, small: bool, seed: int, public: Path | None, workspace: Path | None, progress: Progress = silent
) -> Suite:
    size, plan = _SMALL if small else _FULL, Plan(arms=_ARMS, seed=seed)
    # What may be missing, a data set or the judge, is found out before the long part.
    sets = list(_public(public, size.public_cases)) if public else []
    if public and not sets:
        raise UsageError(f"{public} holds no LoCoMo, LongMemEval or Memora, itself or one folder down.")
    found = investigation.measure(size.retractions, seed, progress, jobs=1 if small else 2)
    sets.insert(0, loading.named(loading.PERSONAS, seed, size.personas, size.questions))
    studies = [run("Ablation", each, plan, workspace, None, progress) for each in sets]
    scores = {"Brain": found.brain, "retrieval alone": found.retrieval}
    counts = Counts(
        title="Retractions",
        setting=Setting(data="investigations", seed=seed, engine="none", reader="none", judge=found.judge),
        about=f"After each of {found.brain.retractions:,} retractions: statements that were served though "
        "false (stale), and true ones that were not served (lost). Lower is better.",
        systems={name: {"stale": score.stale, "lost": score.lost} for name, score in scores.items()},
    )
    return Suite(small=small, studies=tuple(studies), investigation=asdict(found), counts=counts)


def _public(folder: Path, cases: int | None) -> Iterator[DataSet]:
    """Found by name, such as `locomo/locomo10.json`. One that is found and cannot be read is an error."""
    for path in sorted((*folder.glob("*"), *folder.glob("*/*"))):
        name = path.name.lower()
        is_file = name.startswith(("locomo", "longmemeval")) and name.endswith((".json", ".json.gz"))
        if is_file or (name == "memora" and path.is_dir()):
            data = loading.load(path)
            if not (asked := [case.id for case in data.cases if case.questions]):
                raise FormatError(f"{path} has no questions.")
            yield loading.select(data, cases=asked[:cases])
