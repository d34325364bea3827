"""`brain eval suite`: the ablation and the investigations, without a model, in one report."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from brain.errors import FormatError, UsageError
from brain.progress import Progress, silent
from evals.cases import DataSet
from evals.datasets import loading
from evals.investigation.runner import measure as investigate
from evals.studies.figures import Study, StudyConditions
from evals.studies.html_report import Counts, page
from evals.studies.plan import Plan
from evals.studies.runner import run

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
    # Fail on a missing data set or on missing clingo before the long part of the run.
    data_sets = list(_public_data_sets(public, size.public_cases)) if public else []
    if public and not data_sets:
        raise UsageError(f"{public} holds no LoCoMo, LongMemEval or Memora, itself or one folder down.")
    report = investigate(size.retractions, seed, progress, jobs=1 if small else 2)
    data_sets.insert(0, loading.load_named(loading.PERSONAS, seed, size.personas, size.questions))
    studies = [run("Ablation", data, plan, workspace, None, progress) for data in data_sets]
    scores = {"Brain": report.brain, "retrieval alone": report.retrieval}
    counts = Counts(
        title="Retractions",
        setting=StudyConditions(
            data="investigations", seed=seed, engine="none", reader="none", judge=report.judge
        ),
        about=f"After each of {report.brain.retractions:,} retractions: statements that were served though "
        "false (stale), and true ones that were not served (lost). Lower is better.",
        systems={name: {"stale": score.stale, "lost": score.lost} for name, score in scores.items()},
    )
    return Suite(small=small, studies=tuple(studies), investigation=asdict(report), counts=counts)


def _public_data_sets(folder: Path, cases: int | None) -> Iterator[DataSet]:
    """Find data sets by name, such as `locomo/locomo10.json`. An unreadable one is an error."""
    for path in sorted((*folder.glob("*"), *folder.glob("*/*"))):
        name = path.name.lower()
        is_file = name.startswith(("locomo", "longmemeval")) and name.endswith((".json", ".json.gz"))
        if is_file or (name == "memora" and path.is_dir()):
            data = loading.load(path)
            if not (case_ids := [case.id for case in data.cases if case.questions]):
                raise FormatError(f"{path} has no questions.")
            yield loading.select(data, cases=case_ids[:cases])
