"""Export a study for outside readers and a judge, import their answers and verdicts, and report on them.

The study's folder holds the gold answers and everything imported later. Readers get separate folders without
gold answers or kinds. Question ids are replaced, since LongMemEval's reveal which are unanswerable.
"""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from brain import Memory
from brain.errors import FormatError, NotFoundError, UsageError
from brain.progress import Progress, silent, track
from evals import arms
from evals.cases import Case, Check, DataSet, Question
from evals.readers import HistoryReader, Reading, SeenTracker, prompt
from evals.scratch import working_folder
from evals.studies.figures import Study, StudyConditions, Trial, summarise
from evals.studies.plan import BASELINES, Plan, memory_arm_of
from evals.studies.records import (
    digest,
    places,
    read_lines,
    read_object,
    reading_from,
    to_json,
    write_lines,
    write_object,
)
from evals.studies.scoring import Item, Prices, item_for, score
from evals.validation import require_empty, require_known

_MANIFEST = "study.json"

_VERDICTS = "verdicts.json"
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_UNANSWERED = Reading(answer="", failure="No answer came.")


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
        write_object(folder / _MANIFEST, to_json(self))

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        if not (folder / _MANIFEST).is_file():
            raise NotFoundError(f"{folder} is not a study. Make one with --export and --study.")
        record = read_object(folder / _MANIFEST)
        try:
            questions = {name: _entry(entry) for name, entry in record["questions"].items()}
            return cls(**{**record, "arms": tuple(record["arms"]), "questions": questions})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FormatError(f"{folder / _MANIFEST} is damaged: {error!r}.") from None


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
        arms.copy_arm(plan.memory_of(case, workspace), folder / name, memory_arm_of(arm))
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


class Exchange:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = Manifest.load(folder)
        self._questions = self._manifest.questions

    def import_answers(self, arm: str, file: Path, reader: str, run: int = 1) -> Transfer:
        """One invalid line rejects the whole file. A later answer to a question replaces an earlier one."""
        require_known("arm", [arm], self._manifest.arms)
        trackers: dict[str, SeenTracker] = {}
        records = {}
        for where, record in _read_known_ids(file, self._questions, "question"):
            reading = _reading(record, where)
            name = self._questions[record["id"]].memories[arm]
            if name and record.get("opened") is not None:
                if name not in trackers:
                    with Memory.open(Path(self._manifest.exported, arm, name)) as memory:
                        trackers[name] = SeenTracker(memory)
                reading = replace(reading, seen=trackers[name].opened(record["opened"]))
            records[record["id"]] = {"reader": reader, "reading": to_json(reading)}
        answers = self._add(f"answers-{arm}-{run}.json", records)
        return Transfer(len(records), len(self._questions) - len(answers))

    def export_judging(self, out: Path) -> Transfer:
        """Export the items that have no verdict yet, shuffled."""
        require_not_nested(self._folder, out)
        require_empty(out)
        waiting = self._unjudged()
        if not waiting:
            raise UsageError("Nothing awaits a verdict. Run `brain eval answers` or `brain eval report`.")
        random.Random(self._manifest.seed).shuffle(waiting)
        out.mkdir(parents=True, exist_ok=True)
        write_lines(out / "items.jsonl", ({"id": item.id, **item.shown()} for item in waiting))
        (out / "TASK.md").write_text(
            f"# Task\n\n{prompt('judge')}\n\n{prompt('judge_task')}\n", encoding="utf-8"
        )
        return Transfer(len(waiting), folders=(str(out),))

    def import_verdicts(self, file: Path, judge: str) -> Transfer:
        records = {}
        for where, record in _read_known_ids(file, self._items(), "item"):
            verdict = _YES_OR_NO.get(str(record.get("verdict")).lower())
            if verdict is None:
                raise FormatError(f'{where}: "verdict" must be "yes" or "no".')
            records[record["id"]] = {"judge": judge, "verdict": verdict}
        self._add(_VERDICTS, records)
        return Transfer(len(records), len(self._unjudged()))

    def report(self, prices: Prices | None = None) -> Study:
        """An unanswered question counts as wrong, so that skipping hard questions gains nothing."""
        verdicts, manifest, trials, readers = self._read(_VERDICTS), self._manifest, [], set()
        if verdicts and (waiting := self._unjudged()):
            raise UsageError(
                f"{len(waiting)} replies have no verdict. Export them with `brain eval judging`."
            )
        for arm, run, answers in self._runs():
            readers |= {answer["reader"] for answer in answers.values()}
            for name, entry in self._questions.items():
                reading = reading_from(answers[name]["reading"]) if name in answers else _UNANSWERED
                judged = [
                    (check, bool(item.reply) and verdicts[item.id]["verdict"])
                    for check, item in (_items_of(entry, reading.answer or "") if verdicts else ())
                ]
                scores = score(manifest.data, entry.question, reading, judged, prices)
                trials.append(Trial.of(entry.case, entry.question, arm, run, reading, scores))
        if not trials:
            raise UsageError("No answers have been imported. See `brain eval answers`.")
        by_code = "code" if any("accuracy" in trial.scores for trial in trials) else None
        setting = StudyConditions(
            data=manifest.data,
            seed=manifest.seed,
            engine=manifest.engine,
            reader=" and ".join(sorted(readers)),
            judge=" and ".join(sorted({record["judge"] for record in verdicts.values()})) or by_code,
            runs=max(trial.run for trial in trials),
        )
        note = "What was opened, tokens and seconds are as the readers reported them."
        return summarise(manifest.title, setting, trials, [note])

    def _runs(self) -> Iterator[tuple[str, int, dict[str, Any]]]:
        for arm in self._manifest.arms:
            for file in sorted(self._folder.glob(f"answers-{arm}-[0-9]*.json")):
                yield arm, int(file.stem.rpartition("-")[2]), read_object(file)

    def _items(self) -> dict[str, Item]:
        return {
            item.id: item
            for _, _, answers in self._runs()
            for name, answer in answers.items()
            for _, item in _items_of(self._questions[name], answer["reading"]["answer"])
            if item.reply
        }

    def _unjudged(self) -> list[Item]:
        verdicts = self._read(_VERDICTS)
        return [item for name, item in sorted(self._items().items()) if name not in verdicts]

    def _read(self, name: str) -> dict[str, Any]:
        return read_object(self._folder / name) if (self._folder / name).exists() else {}

    def _add(self, name: str, records: dict[str, Any]) -> dict[str, Any]:
        write_object(self._folder / name, merged := self._read(name) | records)
        return merged


def _items_of(entry: Entry, answer: str) -> list[tuple[Check, Item]]:
    return [(check, item_for(entry.question, check, answer)) for check in entry.checks]


def _read_known_ids(file: Path, ids: Mapping[str, object], noun: str) -> list[tuple[str, dict[str, Any]]]:
    records: dict[str, tuple[str, dict[str, Any]]] = {}
    for where, record in read_lines(file):
        if record["id"] not in ids:
            raise FormatError(f"{where}: this study has no {noun} {record['id']!r}.")
        if record["id"] in records:
            raise FormatError(f"{where}: {record['id']} appears twice.")
        records[record["id"]] = where, record
    if not records:
        raise FormatError(f"{file} is empty.")
    return list(records.values())


def _reading(record: Mapping[str, Any], where: str) -> Reading:
    answer, opened = record.get("answer"), record.get("opened")
    if type(answer) not in (str, int, float):
        raise FormatError(f'{where}: "answer" must be text.')
    if opened is not None and not (
        isinstance(opened, list) and all(isinstance(item, str) for item in opened)
    ):
        raise FormatError(f'{where}: "opened" must be a list of strings.')
    amounts = {name: record.get(name) for name in ("tokens", "output_tokens", "seconds")}
    for name, amount in amounts.items():
        if amount is not None and not (type(amount) in (int, float) and 0 <= amount < math.inf):
            raise FormatError(f'{where}: "{name}" must be a number, and not negative.')
    return Reading(answer=str(answer), seen=None, evidence=None, failure=None, **amounts)
