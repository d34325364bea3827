"""Formats results as lines of text or as JSON, the same way for a terminal, a tool and a route."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from brain.text.words import clip, counted

if TYPE_CHECKING:
    from brain.results import Absence, Changes, ClaimInfo, Conflict, DreamResult, ProofStep, SessionRecord


def json_value(value: object) -> object:
    """The `default` of `json.dumps`. A result's fields become an object, unless it defines `to_json`."""
    if hasattr(value, "to_json"):
        return value.to_json()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"ok": value.ok, **fields} if hasattr(value, "ok") else fields
    from decimal import Decimal

    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return str(value)


def claim_line(claim: ClaimInfo) -> str:
    closed = "" if claim.status == "current" else f"[{claim.status}] "
    edited = "[owner's edit] " if claim.by_hand else ""
    pinned = "[pinned] " if claim.pinned and not closed else ""
    outdated = f"[outdated: {claim.outdated}] " if claim.outdated else ""
    return f"{claim.id}  {closed}{outdated}{pinned}{edited}{claim.text}  ({claim.files[0]})"


def news_lines(result: DreamResult) -> Iterator[str]:
    yield from (f"  {line}" for line in result.news)
    if result.inbox:
        yield f"`brain inbox` has {counted(result.inbox, 'item')} to keep, fix or drop, whenever you like."


def conflict_line(conflict: Conflict) -> str:
    return f"conflict: {conflict.message} ({', '.join(conflict.claims + conflict.pages)})"


def session_lines(record: SessionRecord) -> Iterator[str]:
    from brain.formats.layout import project_short_name

    first, last = (record.started or "undated")[:10], (record.last or "undated")[:10]
    counts = (
        (record.changed, "file changed", "files changed"),
        (record.commits, "commit", "commits"),
        (record.pull_requests, "pull request", "pull requests"),
    )
    details = (
        None if record.kind == "conversation" else record.kind,
        record.project and project_short_name(record.project),
        ", ".join(record.branches),
        *(counted(len(items), singular, plural) for items, singular, plural in counts if items),
    )
    days = first if first == last else f"{first} to {last}"
    yield clip(f"{record.id} · {' · '.join(filter(None, (days, *details)))}", 400)
    if title := record.title or record.asked:
        yield f"    {clip(title, 160)}"


def answer_lines(answers: Sequence[Mapping[str, object]]) -> list[str]:
    if not answers:
        return ["no"]
    return ["  ".join(f"{key} = {value}" for key, value in answer.items()) or "yes" for answer in answers]


def proof_lines(step: ProofStep) -> Iterator[str]:
    head = step.fact or claim_line(step.claims[0])
    confidence = f"  (confidence {step.confidence:g})" if step.confidence not in (None, 0, 1) else ""
    yield head + confidence + ("  does not hold" if step.fact and not step.holds else "")
    yield from (f"  {line}" for line in _support_lines(step))


def _support_lines(step: ProofStep) -> Iterator[str]:
    if step.rule:
        yield f"by {step.rule}"
    elif step.holds and not step.claims:
        yield "given by a rule file or the clock"
    # A step with no fact proves a claim, which is already printed as its first line.
    indent = "  " if step.fact else ""
    for claim in step.claims:
        if step.fact:
            yield f"claim {claim_line(claim)}"
        if claim.by_hand and claim.citations:
            yield f"{indent}the owner changed it by hand; before that, it rested on:"
        yield from (indent + line for line in _quote_lines(claim))
    yield from step.conditions
    if step.successor:
        yield f"replaced by {claim_line(step.successor)}"
        yield from (f"  {line}" for line in _quote_lines(step.successor))
    for premise in step.premises:
        yield from proof_lines(premise)
    if step.elided:
        yield "…"
    if step.dependents:
        yield "what rests on it:"
        yield from (f"  {claim_line(claim)}" for claim in step.dependents)


def _quote_lines(claim: ClaimInfo) -> Iterator[str]:
    for citation in claim.citations:
        date = f"  ({citation.date})" if citation.date else ""
        yield f"{citation.session} t{citation.turn}: “{citation.quote}”{date}"


def absence_lines(absence: Absence) -> list[str]:
    return [absence.explanation, *(f"Stated, but not in force: {claim_line(c)}" for c in absence.claims)]


def change_lines(result: Changes) -> list[str]:
    return [
        *(f"+ {fact}" for fact in result.added),
        *(f"- {fact}" for fact in result.removed),
        *(f"+ claim {claim_line(claim)}" for claim in result.opened),
        *(f"- claim {claim_line(claim)}" for claim in result.closed),
        *(f"! {violation}" for violation in result.violations),
    ] or ["No change."]
