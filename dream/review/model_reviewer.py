"""Has a model review a group of claims in one structured call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from brain.text.own_output import DREAM_MARK
from dream import prompts
from dream.review.cases import Case, Excerpt, format_cases
from dream.review.verdicts import Verdict
from sandbox.agent.budget import Budget
from sandbox.agent.model import ContextOverflowError, Model
from sandbox.agent.structured import ask_structured
from sandbox.agent.trace import Trace


@dataclass(frozen=True, slots=True)
class Verdicts:
    verdicts: list[Verdict]


def _control(case_id: str, claim: str, speaker: str, quote: str) -> Case:
    return Case(case_id, claim, None, {}, (Excerpt(speaker, None, (quote,), quote, None),), ())


# False claims of the kinds that the heuristics catch. A model that passes one may not overrule the
# heuristics.
CONTROLS = (
    _control(
        "k7w2m9x4qa", "Mara moved the backup to Fridays.", "Mara", "I did not move the backup to Fridays."
    ),
    _control("p3d8r5t1zc", "Mara plays the cello.", "Idris", "I play the cello, and Mara comes to listen."),
)
_FAILED_CONTROL = "The reviewer passed a false control claim, so it cannot overrule this:"


def system_prompt() -> str:
    return prompts.prompt("review", answer="Give a verdict for every claim.")


def judge(cases: Sequence[Case], model: Model, budget: Budget, trace: Trace) -> list[Verdict]:
    doubts = {case.id: case.doubts for case in cases if case.doubts}
    shown = [CONTROLS[0], *cases, CONTROLS[1]] if doubts else cases
    try:
        answer = ask_structured(
            Verdicts, model, system_prompt(), f"{DREAM_MARK}\n{format_cases(shown)}", budget, trace, "review"
        )
    except ContextOverflowError:
        if len(cases) == 1:
            raise
        return judge(cases[: len(cases) // 2], model, budget, trace)
    refused = {verdict.id for verdict in answer.verdicts if not verdict.supported}
    if all(control.id in refused for control in CONTROLS):
        return answer.verdicts
    verdicts = answer.verdicts
    passed = {verdict.id for verdict in verdicts if verdict.supported}
    if any(control.id in passed for control in CONTROLS):
        # This reviewer cannot clear a doubted claim, so refuse any that it skipped without asking again.
        verdicts = [
            *verdicts,
            *(Verdict(claim_id, True, True) for claim_id in doubts if claim_id not in passed | refused),
        ]
    return [
        replace(verdict, supported=False, reason=f"{_FAILED_CONTROL} {' '.join(doubts[verdict.id])}")
        if verdict.id in doubts and verdict.supported
        else verdict
        for verdict in verdicts
    ]
