"""Import outside readers' answers and a judge's verdicts into an exported study, and report on them."""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from brain import Memory
from brain.errors import FormatError, UsageError
from evals.cases import Check
from evals.readers import Reading, prompt
from evals.seen import SeenTracker
from evals.studies.export import Entry, Manifest, Transfer, require_not_nested
from evals.studies.figures import Setting, Study, Trial, summarise
from evals.studies.records import read_lines, read_object, reading_from, to_json, write_lines, write_object
from evals.studies.scoring import Item, Prices, item_for, score
from evals.validation import require_empty, require_known

_VERDICTS = "verdicts.json"
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_UNANSWERED = Reading(answer="", failure="No answer came.")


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
        setting = Setting(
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
