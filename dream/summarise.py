"""Summarises a session and extracts its observations, in one structured model call.

Answers are cached until the session's Dream lands, so a retry does not pay for them again.
"""

import contextlib
import hashlib
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from brain.disk import write_atomically
from brain.formats import layout, markup
from brain.store.paths import local_folder
from brain.text.own_output import DREAM_MARK
from brain.wiki.tree import Tree
from dream import prompts
from dream.backlog import PendingSession
from dream.brief import speaker_guidance
from dream.digest import Digest
from sandbox.agent.budget import Budget
from sandbox.agent.loop import ask_structured
from sandbox.agent.model import ContextOverflowError, Model
from sandbox.agent.schemas import parse_as
from sandbox.agent.trace import Trace

PART_CHARACTERS = 80_000


@dataclass(frozen=True, slots=True)
class Quote:
    turn: int
    quote: str


@dataclass(frozen=True, slots=True)
class Observation:
    kind: Literal["instruction", "preference", "decision", "lesson", "procedure", "plan", "outcome", "fact"]
    text: str
    evidence: list[Quote]


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    turn: int
    quote: str


@dataclass(frozen=True, slots=True)
class Report:
    title: Annotated[str, "In sentence case."]
    summary: Annotated[list[Line], "Up to three."]
    observations: list[Observation]


@dataclass(frozen=True, slots=True)
class Task:
    """A summariser's input, read from the tree in advance so that threads need not share the tree."""

    preface: str
    digest: Digest
    cache: Path


def system_prompt() -> str:
    return prompts.prompt("summarise", keep=prompts.skill_section("What to keep"))


def task_for(tree: Tree, pending: PendingSession, instructions: str) -> Task:
    preface = [DREAM_MARK, speaker_guidance(tree)]
    if instructions:
        preface.append(f"The owner's standing instructions to you:\n{instructions}")
    if pending.first > 1 and (summary := tree.parsed(layout.summary_of(pending.path))):
        earlier = " ".join(markup.plain(claim.text) for claim in summary.claims()[-4:] if not claim.closed)
        preface.append(f"The session's earlier turns were summarised as: {summary.title}. {earlier}")
    return Task("\n".join(preface), pending.digest(tree), _cache_folder(tree.git.root, pending))


def summarise(task: Task, model: Model, budget: Budget, trace: Trace, size: int = PART_CHARACTERS) -> Report:
    """Make one call for each part of the digest, halving any part that overflows the model's context."""
    reports = []
    for part in task.digest.parts(size):
        try:
            reports.append(_summarise_part(task, part, model, budget, trace))
        except ContextOverflowError:
            if len(part.entries) < 2:
                raise
            half = sum(len(entry) for _, entry in part.entries) // 2
            reports.append(summarise(Task(task.preface, part, task.cache), model, budget, trace, half))
    return Report(
        reports[0].title,
        [line for report in reports for line in report.summary[:3]],
        [observation for report in reports for observation in report.observations],
    )


def _summarise_part(task: Task, part: Digest, model: Model, budget: Budget, trace: Trace) -> Report:
    system, prompt = system_prompt(), f"{task.preface}\n\n{part.text}"
    key = hashlib.sha256(json.dumps((model.name, system, prompt)).encode()).hexdigest()
    file = task.cache / f"{key[:32]}.json"
    with contextlib.suppress(OSError, ValueError):
        return parse_as(Report, json.loads(file.read_bytes()))
    report = ask_structured(Report, model, system, prompt, budget, trace, "summary")
    task.cache.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps(asdict(report)).encode(), scratch=file.with_suffix(".tmp"), sync=False)
    return report


def _cache_folder(root: Path, pending: PendingSession) -> Path:
    return local_folder(root) / "summaries" / layout.short_hash(pending.id, 16)


def drop_cached(root: Path, pending: PendingSession) -> None:
    shutil.rmtree(_cache_folder(root, pending), ignore_errors=True)
