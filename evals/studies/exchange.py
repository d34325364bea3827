"""What comes back to a study that was exported: answers, then a judge's verdicts, and their report."""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from brain import Memory
from brain.errors import FormatError, UsageError
from evals.datasets.cases import Check
from evals.readers import Reading, prompt
from evals.sighting import Sighter
from evals.studies.exporting import Moved, require_apart
from evals.studies.figures import Setting, Study, Trial, summarise
from evals.studies.judging import Item, item_for
from evals.studies.manifest import Entry, Manifest
from evals.studies.records import (
    plain,
    read_lines,
    read_object,
    reading_from,
    write_lines,
    write_object,
)
from evals.studies.scoring import Prices, score
from evals.usage import require_empty, require_known

_VERDICTS = "verdicts.json"
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_UNANSWERED = Reading(answer="", failure="No answer came.")


class Exchange:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._about = Manifest.load(folder)
        self._questions = self._about.questions

    def take_answers(self, arm: str, file: Path, reader: str, run: int = 1) -> Moved:
        """A file with any fault is refused whole. A later answer to a question replaces an earlier one."""
        require_known("arm", [arm], self._about.arms)
        sighters: dict[str, Sighter] = {}
        taken = {}
        for where, record in _known(file, self._questions, "question"):
            reading = _reading(record, where)
            name = self._questions[record["id"]].memories[arm]
            if name and record.get("opened") is not None:
                if name not in sighters:
                    with Memory.open(Path(self._about.exported, arm, name)) as memory:
                        sighters[name] = Sighter(memory)
                reading = replace(reading, seen=sighters[name].opened(record["opened"]))
            taken[record["id"]] = {"reader": reader, "reading": plain(reading)}
        held = self._add(f"answers-{arm}-{run}.json", taken)
        return Moved(len(taken), len(self._questions) - len(held))

    def export_judging(self, out: Path) -> Moved:
        """The items that have no verdict yet."""
        require_apart(self._folder, out)
        require_empty(out)
        waiting = self._unjudged()
        if not waiting:
            raise UsageError("There is nothing to judge: import answers first, or else report.")
        random.Random(self._about.seed).shuffle(waiting)
        out.mkdir(parents=True, exist_ok=True)
        write_lines(out / "items.jsonl", ({"id": item.id, **item.shown()} for item in waiting))
        (out / "TASK.md").write_text(
            f"# Task\n\n{prompt('judge')}\n\n{prompt('judge_task')}\n", encoding="utf-8"
        )
        return Moved(len(waiting), folders=(str(out),))

    def take_verdicts(self, file: Path, judge: str) -> Moved:
        taken = {}
        for where, record in _known(file, self._items(), "item"):
            verdict = _YES_OR_NO.get(str(record.get("verdict")).lower())
            if verdict is None:
                raise FormatError(f'{where}: "verdict" must be "yes" or "no".')
            taken[record["id"]] = {"judge": judge, "verdict": verdict}
        self._add(_VERDICTS, taken)
        return Moved(len(taken), len(self._unjudged()))

    def report(self, prices: Prices | None = None) -> Study:
        """A question that a reader left out counts as wrong, so that skipping the hard ones gains nothing."""
        verdicts, about, trials, readers = self._held(_VERDICTS), self._about, [], set()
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
                scores = score(about.data, entry.question, reading, judged, prices)
                trials.append(Trial.of(entry.case, entry.question, arm, run, reading, scores))
        if not trials:
            raise UsageError("No answers have been imported. See `brain eval answers`.")
        by_code = "code" if any("accuracy" in trial.scores for trial in trials) else None
        setting = Setting(
            data=about.data,
            seed=about.seed,
            engine=about.engine,
            reader=" and ".join(sorted(readers)),
            judge=" and ".join(sorted({each["judge"] for each in verdicts.values()})) or by_code,
            runs=max(trial.run for trial in trials),
        )
        note = "What was opened, tokens and seconds are as the readers reported them."
        return summarise(about.title, setting, trials, [note])

    def _runs(self) -> Iterator[tuple[str, int, dict[str, Any]]]:
        for arm in self._about.arms:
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
        verdicts = self._held(_VERDICTS)
        return [item for name, item in sorted(self._items().items()) if name not in verdicts]

    def _held(self, name: str) -> dict[str, Any]:
        return read_object(self._folder / name) if (self._folder / name).exists() else {}

    def _add(self, name: str, records: dict[str, Any]) -> dict[str, Any]:
        write_object(self._folder / name, held := self._held(name) | records)
        return held


def _items_of(entry: Entry, answer: str) -> list[tuple[Check, Item]]:
    return [(check, item_for(entry.question, check, answer)) for check in entry.checks]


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
