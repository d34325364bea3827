"""Export a study for outside programs to answer.

The study's folder holds the gold answers and everything imported later. Readers get separate folders without
gold answers or kinds. Question ids are replaced, since LongMemEval's reveal which are unanswerable.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from brain import Memory
from brain.errors import FormatError, NotFoundError, UsageError
from brain.progress import Progress, silent, track
from evals import arms
from evals.cases import Case, Check, DataSet, Question
from evals.readers import HistoryReader, prompt
from evals.scratch import working_folder
from evals.studies.plan import BASELINES, Plan, content_of
from evals.studies.records import digest, places, read_object, to_json, write_lines, write_object
from evals.validation import require_empty

_FILE = "study.json"


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    case: str
    question: Question
    checks: tuple[Check, ...]
    memories: dict[str, str | None]
    """For each arm, the name of the memory in its folder. A baseline has none."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    """The part of an exported study that readers must not see: the questions with their gold answers."""

    title: str
    data: str
    seed: int
    engine: str
    arms: tuple[str, ...]
    exported: str
    """The folder that has a subfolder for each arm."""
    questions: dict[str, Entry]
    """Keyed by the id that readers see."""

    def save(self, folder: Path) -> None:
        write_object(folder / _FILE, to_json(self))

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        if not (folder / _FILE).is_file():
            raise NotFoundError(f"{folder} is not a study. Make one with --export and --study.")
        record = read_object(folder / _FILE)
        try:
            questions = {name: _entry(entry) for name, entry in record["questions"].items()}
            return cls(**{**record, "arms": tuple(record["arms"]), "questions": questions})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FormatError(f"{folder / _FILE} is damaged: {error!r}.") from None


def _entry(record: Mapping[str, Any]) -> Entry:
    return Entry(
        case=record["case"],
        question=_question(record["question"]),
        checks=tuple(Check(**check) for check in record["checks"]),
        memories=record["memories"],
    )


def _question(record: Mapping[str, Any]) -> Question:
    typed = {
        "asked": datetime.fromisoformat(record["asked"]),
        "evidence": tuple(map(places, record["evidence"])),
        "outdated_evidence": places(record["outdated_evidence"]),
    }
    return Question(**{**record, **typed})


@dataclass(frozen=True, slots=True)
class Transfer:
    """How many records were exported or imported, and how many are still missing."""

    count: int
    missing: int = 0
    folders: tuple[str, ...] = ()


def export_study(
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
