"""Results as lines of text, the same for a terminal and for an agent's tools."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brain.results import Changes, ClaimInfo, ProofStep


def claim_line(claim: ClaimInfo) -> str:
    closed = "" if claim.status == "current" else f"[{claim.status}] "
    edited = "[owner's edit] " if claim.by_hand else ""
    return f"{claim.id}  {closed}{edited}{claim.text}  ({claim.files[0]})"


def answer_lines(answers: Sequence[Mapping[str, object]]) -> list[str]:
    if not answers:
        return ["no"]
    return ["  ".join(f"{key} = {value}" for key, value in each.items()) or "yes" for each in answers]


def proof_lines(step: ProofStep) -> Iterator[str]:
    head = step.fact or claim_line(step.claims[0])
    sure = f"  (confidence {step.confidence:g})" if step.confidence not in (None, 0, 1) else ""
    yield head + sure + ("  does not hold" if step.fact and not step.holds else "")
    yield from (f"  {line}" for line in _grounds(step))


def _grounds(step: ProofStep) -> Iterator[str]:
    if step.rule:
        yield f"by {step.rule}"
    elif step.holds and not step.claims:
        yield "given by a rule file or the clock"
    # A step with no fact is a claim's own, and has that claim as its head.
    indent = "  " if step.fact else ""
    for claim in step.claims:
        if step.fact:
            yield f"claim {claim_line(claim)}"
        if claim.by_hand and claim.citations:
            yield f"{indent}the owner changed it by hand; before that, it rested on:"
        yield from (f"{indent}{each.session} t{each.turn}: “{each.quote}”" for each in claim.citations)
    yield from step.conditions
    for premise in step.premises:
        yield from proof_lines(premise)
    if step.elided:
        yield "…"


def change_lines(result: Changes) -> list[str]:
    return [
        *(f"+ {fact}" for fact in result.added),
        *(f"- {fact}" for fact in result.removed),
        *(f"+ claim {claim_line(claim)}" for claim in result.opened),
        *(f"- claim {claim_line(claim)}" for claim in result.closed),
        *(f"! {violation}" for violation in result.violations),
    ] or ["No change."]
