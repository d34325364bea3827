"""Laying out a study for readers that are outside programs.

The study's folder holds the gold and whatever has come back. Readers get folders elsewhere, with neither
gold nor kinds, and with question ids that say nothing: LongMemEval's tell which are unanswerable.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from brain import Memory
from brain.errors import UsageError
from brain.progress import Progress, silent, track
from evals import arms
from evals.datasets.cases import Case, DataSet
from evals.readers import HistoryReader, prompt
from evals.scratch import working_folder
from evals.studies.manifest import Entry, Manifest
from evals.studies.plan import BASELINES, Plan, content_of
from evals.studies.records import digest, write_lines
from evals.usage import require_empty


@dataclass(frozen=True, slots=True)
class Transfer:
    """How many records were exported or imported, and how many are still missing."""

    count: int
    missing: int = 0
    folders: tuple[str, ...] = ()


def export(
    title: str,
    data: DataSet,
    plan: Plan,
    study: Path,
    out: Path,
    workspace: Path | None,
    progress: Progress = silent,
) -> Transfer:
    plan.check(data)
    require_not_nested(study, out)
    require_empty(study)
    require_empty(out)
    asked = [(case, question) for case in data.cases for question in case.questions]
    random.Random(plan.seed).shuffle(asked)
    ids = {question.id: f"q{number:03}" for number, (_, question) in enumerate(asked, 1)}
    lines: dict[str, dict[str, dict[str, str]]] = {arm: {} for arm in plan.arms}
    with working_folder(workspace) as folder:
        for number, case in enumerate(track(data.cases, "Exporting memories", progress), 1):
            name = "memory" if len(data.cases) == 1 else f"memory-{number:03}"
            for arm in plan.arms:
                locations = _write_arm(case, arm, plan, out / arm, name, folder)
                for question, location in zip(case.questions, locations, strict=True):
                    line = {"question": question.text, "asked": str(question.asked.date()), **location}
                    lines[arm][ids[question.id]] = {"id": ids[question.id], **line}
    for arm, arm_lines in lines.items():
        write_lines(out / arm / "questions.jsonl", (arm_lines[name] for name in ids.values()))
        (out / arm / "TASK.md").write_text(f"{prompt('reader_task')}\n{prompt('form')}\n", encoding="utf-8")
    questions = {
        ids[question.id]: Entry(
            case=case.id,
            question=question,
            checks=data.checks_of(question),
            memories={arm: lines[arm][ids[question.id]].get("memory") for arm in plan.arms},
        )
        for case, question in asked
    }
    Manifest(
        title=title,
        data=data.name,
        seed=plan.seed,
        engine=plan.engine,
        arms=tuple(plan.arms),
        exported=str(out.absolute()),
        questions=questions,
    ).save(study)
    return Transfer(len(asked), folders=tuple(str(out / arm) for arm in plan.arms))


def _write_arm(
    case: Case, arm: str, plan: Plan, folder: Path, name: str, workspace: Path
) -> list[dict[str, str]]:
    """Write the material for an arm's reader, and return its location for each question."""
    folder.mkdir(parents=True, exist_ok=True)
    if arm in BASELINES:
        reader, locations = HistoryReader(case.sessions, plan.budget_of(arm)), []
        for question in case.questions:
            text, _ = reader.gather(question.text)
            locations.append({"context": f"context-{digest(text)[:10]}.txt"})
            (folder / locations[-1]["context"]).write_text(text, encoding="utf-8", errors="replace")
        return locations
    location = {"memory": name}
    with Memory.open(
        arms.copy_arm(plan.memory_of(case, workspace), folder / name, content_of(arm))
    ) as memory:
        if plan.mode == "hybrid":
            memory.reindex(embed=True)
        if plan.preloads(arm):
            location["index"] = f"{name}-index.txt"
            (folder / location["index"]).write_text(memory.context().text + "\n", encoding="utf-8")
    return [location] * len(case.questions)


def require_not_nested(study: Path, out: Path) -> None:
    study_path, out_path = study.resolve(), out.resolve()
    if study_path.is_relative_to(out_path) or out_path.is_relative_to(study_path):
        raise UsageError(f"{study} holds the gold answers and arm names, so it and {out} must not be nested.")
