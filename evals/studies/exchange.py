"""A study whose readers and judge are outside programs.

The study's folder holds the gold and whatever has come back. Readers get folders elsewhere, with neither
gold nor kinds, and with question ids that say nothing: LongMemEval's tell which are unanswerable.
"""

import json
import math
import random
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from brain import Memory
from brain.disk import write_atomically
from brain.errors import FormatError, NotFoundError, UsageError
from brain.progress import Progress, silent, track
from evals import arms
from evals.cases import Case, Question
from evals.readers import HistoryReader, Reading, prompt
from evals.sighting import Sighter
from evals.studies.data import Check, DataSet
from evals.studies.figures import Setting, Study, Trial, summarise
from evals.studies.judging import Item, item_for
from evals.studies.plan import BASELINES, Plan, content_of
from evals.studies.records import digest, places, plain, read_lines, reading_from, write_lines
from evals.studies.scoring import Prices, score

_STUDY = "study.json"


@dataclass(frozen=True, slots=True)
class Moved:
    """How many questions, answers, items or verdicts went out or came in, and how many are still missing."""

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
) -> Moved:
    plan.check(data)
    _require_apart(study, out)
    _require_empty(study)
    _require_empty(out)
    asked = [(case, question) for case in data.cases for question in case.questions]
    random.Random(plan.seed).shuffle(asked)
    ids = {question.id: f"q{number:03}" for number, (_, question) in enumerate(asked, 1)}
    lines: dict[str, dict[str, dict[str, str]]] = {arm: {} for arm in plan.arms}
    with tempfile.TemporaryDirectory() as temporary:
        for number, case in enumerate(track(data.cases, "Exporting memories", progress), 1):
            name = "memory" if len(data.cases) == 1 else f"memory-{number:03}"
            for arm in plan.arms:
                found = _lay_out(case, arm, plan, out / arm, name, workspace or Path(temporary))
                for question, where in zip(case.questions, found, strict=True):
                    line = {"question": question.text, "asked": str(question.asked.date()), **where}
                    lines[arm][ids[question.id]] = {"id": ids[question.id], **line}
    for arm, own in lines.items():
        write_lines(out / arm / "questions.jsonl", (own[name] for name in ids.values()))
        (out / arm / "TASK.md").write_text(f"{prompt('reader_task')}\n{prompt('form')}\n", encoding="utf-8")
    questions = {
        ids[question.id]: {
            "case": case.id,
            "question": plain(question),
            "checks": list(map(plain, data.checks_of(question))),
            "memories": {arm: lines[arm][ids[question.id]].get("memory") for arm in plan.arms},
        }
        for case, question in asked
    }
    about = {"title": title, "data": data.name, "seed": plan.seed, "engine": plan.engine, "arms": plan.arms}
    _save(study / _STUDY, {**about, "exported": str(out.absolute()), "questions": questions})
    return Moved(len(asked), folders=tuple(str(out / arm) for arm in plan.arms))


def _lay_out(
    case: Case, arm: str, plan: Plan, folder: Path, name: str, workspace: Path
) -> list[dict[str, str]]:
    """Writes what the arm's reader may use, and gives for each question where that is."""
    folder.mkdir(parents=True, exist_ok=True)
    if arm in BASELINES:
        reader, found = HistoryReader(case.sessions, plan.budget if arm == "bm25" else None), []
        for question in case.questions:
            text, _ = reader.gather(question.text)
            found.append({"context": f"context-{digest(text)[:10]}.txt"})
            (folder / found[-1]["context"]).write_text(text, encoding="utf-8", errors="replace")
        return found
    where = {"memory": name}
    with Memory.open(
        arms.copy_arm(plan.memory_of(case, workspace), folder / name, content_of(arm))
    ) as memory:
        if plan.mode == "hybrid":
            memory.reindex(embed=True)
        if plan.preloads(arm):
            where["index"] = f"{name}-index.txt"
            (folder / where["index"]).write_text(memory.context().text + "\n", encoding="utf-8")
    return [where] * len(case.questions)


class Exchange:
    def __init__(self, folder: Path) -> None:
        if not (folder / _STUDY).is_file():
            raise NotFoundError(f"{folder} is no study. Make one with --export and --study.")
        self._folder = folder
        self._about = _load(folder / _STUDY)
        self._questions: dict[str, Any] = self._about["questions"]

    def take_answers(self, arm: str, file: Path, reader: str, run: int = 1) -> Moved:
        """A file with any fault is refused whole. A later answer to a question replaces an earlier one."""
        if arm not in self._about["arms"]:
            raise UsageError(f"This study has no arm {arm!r}. Choose from {', '.join(self._about['arms'])}.")
        sighters: dict[str, Sighter] = {}
        taken = {}
        for where, record in _known(file, self._questions, "question"):
            reading = _reading(record, where)
            name = self._questions[record["id"]]["memories"][arm]
            if name and record.get("opened") is not None:
                if name not in sighters:
                    with Memory.open(Path(self._about["exported"], arm, name)) as memory:
                        sighters[name] = Sighter(memory)
                reading = replace(reading, seen=sighters[name].opened(record["opened"]))
            taken[record["id"]] = {"reader": reader, "reading": plain(reading)}
        held = self._add(f"answers-{arm}-{run}.json", taken)
        return Moved(len(taken), len(self._questions) - len(held))

    def export_judging(self, out: Path) -> Moved:
        """The items that have no verdict yet."""
        _require_apart(self._folder, out)
        _require_empty(out)
        waiting = self._unjudged()
        if not waiting:
            raise UsageError("There is nothing to judge: import answers first, or else report.")
        random.Random(self._about["seed"]).shuffle(waiting)
        out.mkdir(parents=True, exist_ok=True)
        write_lines(out / "items.jsonl", ({"id": item.id, **item.shown()} for item in waiting))
        (out / "TASK.md").write_text(
            f"# Task\n\n{prompt('judge')}\n\n{prompt('judge_task')}\n", encoding="utf-8"
        )
        return Moved(len(waiting), folders=(str(out),))

    def take_verdicts(self, file: Path, judge: str) -> Moved:
        taken = {}
        for where, record in _known(file, self._items(), "item"):
            verdict = {"yes": True, "true": True, "no": False, "false": False}.get(
                str(record.get("verdict")).lower()
            )
            if verdict is None:
                raise FormatError(f'{where}: "verdict" must be "yes" or "no".')
            taken[record["id"]] = {"judge": judge, "verdict": verdict}
        self._add("verdicts.json", taken)
        return Moved(len(taken), len(self._unjudged()))

    def report(self, prices: Prices | None = None) -> Study:
        """A question that a reader left out counts as wrong, so that skipping the hard ones gains nothing."""
        verdicts, about, trials, readers = self._held("verdicts.json"), self._about, [], set()
        if verdicts and (waiting := self._unjudged()):
            raise UsageError(
                f"{len(waiting)} replies have no verdict. Export them with `brain eval judging`."
            )
        for arm, run, answers in self._runs():
            readers |= {answer["reader"] for answer in answers.values()}
            for name, entry in self._questions.items():
                question, missing = (
                    _question(entry["question"]),
                    Reading(answer="", failure="No answer came."),
                )
                reading = reading_from(answers[name]["reading"]) if name in answers else missing
                judged = [
                    (check, bool(item.reply) and verdicts[item.id]["verdict"])
                    for check, item in (self._items_of(name, reading.answer or "") if verdicts else ())
                ]
                trials.append(
                    Trial(
                        case=entry["case"],
                        question=question.id,
                        kind=question.kind,
                        arm=arm,
                        run=run,
                        scores=score(about["data"], question, reading, judged, prices),
                        answer=reading.answer,
                        failure=reading.failure,
                    )
                )
        if not trials:
            raise UsageError("No answers have been imported. See `brain eval answers`.")
        by_code = "code" if any("accuracy" in trial.scores for trial in trials) else None
        setting = Setting(
            data=about["data"],
            seed=about["seed"],
            engine=about["engine"],
            reader=" and ".join(sorted(readers)),
            judge=" and ".join(sorted({each["judge"] for each in verdicts.values()})) or by_code,
            runs=max(trial.run for trial in trials),
        )
        note = "What was opened, tokens and seconds are as the readers reported them."
        return summarise(about["title"], setting, trials, [note])

    def _runs(self) -> Iterator[tuple[str, int, dict[str, Any]]]:
        for arm in self._about["arms"]:
            for file in sorted(self._folder.glob(f"answers-{arm}-[0-9]*.json")):
                yield arm, int(file.stem.rpartition("-")[2]), _load(file)

    def _items_of(self, name: str, answer: str) -> list[tuple[Check, Item]]:
        entry = self._questions[name]
        checks = (Check(**check) for check in entry["checks"])
        return [(check, item_for(_question(entry["question"]), check, answer)) for check in checks]

    def _items(self) -> dict[str, Item]:
        return {
            item.id: item
            for _, _, answers in self._runs()
            for name, answer in answers.items()
            for _, item in self._items_of(name, answer["reading"]["answer"])
            if item.reply
        }

    def _unjudged(self) -> list[Item]:
        verdicts = self._held("verdicts.json")
        return [item for name, item in sorted(self._items().items()) if name not in verdicts]

    def _held(self, name: str) -> dict[str, Any]:
        return _load(self._folder / name) if (self._folder / name).exists() else {}

    def _add(self, name: str, records: dict[str, Any]) -> dict[str, Any]:
        _save(self._folder / name, held := self._held(name) | records)
        return held


def _known(file: Path, ids: Mapping[str, object], what: str) -> list[tuple[str, dict[str, Any]]]:
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for where, record in read_lines(file):
        if record["id"] not in ids:
            raise FormatError(f"{where}: this study has no {what} {record['id']!r}.")
        if record["id"] in found:
            raise FormatError(f"{where}: {record['id']} comes twice.")
        found[record["id"]] = where, record
    if not found:
        raise FormatError(f"{file} is empty.")
    return list(found.values())


def _reading(record: Mapping[str, Any], where: str) -> Reading:
    answer, opened = record.get("answer"), record.get("opened")
    if type(answer) not in (str, int, float):
        raise FormatError(f'{where}: "answer" must be text.')
    if opened is not None and not (
        isinstance(opened, list) and all(isinstance(each, str) for each in opened)
    ):
        raise FormatError(f'{where}: "opened" must be a list of strings.')
    amounts = {name: record.get(name) for name in ("tokens", "output_tokens", "seconds")}
    for name, amount in amounts.items():
        if amount is not None and not (type(amount) in (int, float) and 0 <= amount < math.inf):
            raise FormatError(f'{where}: "{name}" must be a number, and not negative.')
    return Reading(answer=str(answer), seen=None, evidence=None, failure=None, **amounts)


def _question(record: Mapping[str, Any]) -> Question:
    typed = {
        "asked": datetime.fromisoformat(record["asked"]),
        "evidence": tuple(map(places, record["evidence"])),
        "outdated_evidence": places(record["outdated_evidence"]),
    }
    return Question(**{**record, **typed})


def _require_apart(study: Path, out: Path) -> None:
    one, other = study.resolve(), out.resolve()
    if one.is_relative_to(other) or other.is_relative_to(one):
        raise UsageError(
            f"{study} holds the gold and the arms' names. Neither it nor {out} may be in the other."
        )


def _require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use. Name a new or empty folder.")


def _load(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise FormatError(f"{file} is damaged: {error}.") from None


def _save(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps(value, indent=1).encode(), sync=False)
