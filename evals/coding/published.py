"""Measure what `brain publish` wrote: tasks for a reader who has only those files, and for a judge."""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brain.errors import FormatError, NotFoundError, UsageError
from brain.formats.published import PAGES
from brain.ops.context.tokens import tokens_in
from brain.ops.publishing.files import Folder
from brain.text.words import fold_space
from evals.cases import read_json
from evals.coding.labels import read_labels
from evals.readers import prompt
from evals.studies.records import digest, read_lines


@dataclass(frozen=True, slots=True, kw_only=True)
class PublishedScores:
    questions: int
    block_tokens: int
    key_points: int | None = None
    met: int | None = None
    share: float | None = None
    """The mean, over the questions, of the share of key points that were met."""

    def lines(self) -> list[str]:
        first = f"{self.questions} task questions; a block of {self.block_tokens:,} tokens."
        judged = (
            f"Key points: {self.share:.2f} a question ({self.met} of {self.key_points})."
            if self.key_points
            else ""
        )
        return list(filter(None, (first, judged)))


class Trial:
    def __init__(self, labels: Path, repository: Path) -> None:
        read_labels(labels)
        records = read_json(labels / "labels.json" if labels.is_dir() else labels)["questions"]
        self._questions: dict[str, dict[str, Any]] = {
            "t" + digest(record["id"], record["question"])[:8]: record
            for record in records
            if record.get("kind") == "task"
        }
        if not self._questions:
            raise FormatError(f'{labels} has no question whose "kind" is "task".')
        folder = Folder(repository.resolve(), overwrite=False)
        if (block := folder.read("AGENTS.md").block) is None:
            raise NotFoundError(f"Nothing is published in {repository}. Run `brain publish` first.")
        self._root, self._block = folder.root, block.inside + block.last
        self._pages = [file.name for file in folder.published(PAGES, "*.md").values()]

    def write_readers_task(self, file: Path) -> None:
        """Copy only the block and its pages, so that the rest of a repository cannot help."""
        copy = file.parent / "repository"
        if copy.exists():
            raise UsageError(f"{copy} already exists. Export the task to a new folder.")
        (copy / PAGES).mkdir(parents=True)
        (copy / "AGENTS.md").write_text(f"{self._block}\n", encoding="utf-8")
        for name in self._pages:
            shutil.copy(self._root / name, copy / PAGES)
        items = (f"\n## {name}\n{fold_space(record['question'])}" for name, record in self._questions.items())
        file.write_text("\n".join((prompt("published_reader"), *items, "")), encoding="utf-8")

    def write_judges_task(self, file: Path, answers: Path) -> None:
        lines = [prompt("published_judge")]
        for name, (where, given) in _by_id(answers, self._questions).items():
            if not isinstance(given.get("answer"), str):
                raise FormatError(f'{where}: "answer" must be text.')
            record = self._questions[name]
            reference = {
                key: record[key] for key in record if key not in ("id", "kind", "question", "evidence")
            }
            if not reference:
                raise FormatError(f'The question {record["id"]} has no "answer" or "key_points".')
            lines += [
                f"\n## {name}\nTask: {fold_space(record['question'])}",
                f"Reference: {json.dumps(reference, ensure_ascii=False)}",
                f"Answer: {fold_space(given['answer'])}",
            ]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join((*lines, "")), encoding="utf-8", errors="replace")

    def score(self, verdicts: Path | None) -> PublishedScores:
        questions, tokens = len(self._questions), tokens_in(self._block)
        if verdicts is None:
            return PublishedScores(questions=questions, block_tokens=tokens)
        marks = []
        for name, (where, verdict) in _by_id(verdicts, self._questions).items():
            met, listed = verdict.get("met"), self._questions[name].get("key_points")
            if not (isinstance(met, list) and met and all(isinstance(mark, bool) for mark in met)):
                raise FormatError(f'{where}: "met" must list true or false for each key point.')
            if isinstance(listed, list) and len(listed) != len(met):
                raise FormatError(f"{where}: the question has {len(listed)} key points, not {len(met)}.")
            marks.append(met)
        return PublishedScores(
            questions=questions,
            block_tokens=tokens,
            key_points=sum(map(len, marks)),
            met=sum(map(sum, marks)),
            share=sum(sum(met) / len(met) for met in marks) / questions,
        )


def _by_id(file: Path, names: Collection[str]) -> dict[str, tuple[str, dict[str, Any]]]:
    records = [(record["id"], (where, record)) for where, record in read_lines(file)]
    if sorted(name for name, _ in records) != sorted(names):
        raise FormatError(f"{file} must have one line for each of: {', '.join(names)}.")
    return dict(records)
