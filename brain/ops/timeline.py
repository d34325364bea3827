"""The `timeline` operation: when facts began and ended."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

from brain.errors import UsageError
from brain.formats.times import format_instant
from brain.logic import demand
from brain.logic.syntax import Atom, Constant, Goal, Variable
from brain.logic.terms import Fact
from brain.ops import arguments
from brain.ops.definition import operation
from brain.ops.query import KnownAt, atom_matches
from brain.ops.workspace import Workspace
from brain.results import Period
from brain.truth.entities import symbol_of
from brain.truth.world import World, base_relation

_MAX_MOMENTS = 500


@operation("reads")
def timeline(
    workspace: Workspace,
    target: Annotated[str, "An atom such as works_at(nadia, X), or a subject's name."],
    *,
    known_at: KnownAt = None,
) -> list[Period]:
    """When the facts that match an atom, or name a subject, began and ended."""
    with workspace.world(known_at=known_at) as world:
        return periods_of(world, target)


@timeline.text
def _timeline_lines(workspace: Workspace, periods: list[Period]) -> list[str]:
    return [
        f"{p.fact} from {p.since or '?'} to {p.until or '…'}: {p.status}, {p.claim or 'derived'}"
        for p in periods
    ] or ["No fact matches."]


def periods_of(world: World, target: str) -> list[Period]:
    """The periods of the facts that match an atom, or that name a subject."""
    if "(" in target:
        goal = world.entities.canonicalize(arguments.goal(target))
        atom = goal.body[0]
        if len(goal.body) > 1 or not isinstance(atom, Atom):
            raise UsageError("Give one atom, such as works_at(nadia, X), or a subject's name.")
        if any(rule.head.signature == atom.signature for program in world.programs for rule in program.rules):
            return _derived_periods(world, atom)
        matching = [
            (atom.relation, span) for span in world.spans(atom.signature) if atom_matches(atom, span.args)
        ]
    else:
        subject = world.entities.symbol(symbol_of(target))
        spans = (
            (signature.name, span) for signature in sorted(world.stated) for span in world.spans(signature)
        )
        matching = [
            (name, span) for name, span in spans if subject in span.args or target in (name, *span.args)
        ]
    matching.sort(key=lambda pair: (pair[1].start, pair[1].end, pair[0], pair[1].claim))
    return [
        _period(
            world, Fact(name, span.args), span.start, span.end, span.claim, superseded=bool(span.successor)
        )
        for name, span in matching
    ]


def _period(
    world: World, fact: Fact, start: float, end: float, claim: str | None, *, superseded: bool = False
) -> Period:
    if start > world.moment:
        status = "future"
    elif world.moment < end:
        status = "current"
    else:
        status = "superseded" if superseded else "ended"
    return Period(
        fact=str(fact), since=_format_moment(start), until=_format_moment(end), claim=claim, status=status
    )


def _format_moment(moment: float) -> str | None:
    if not math.isfinite(moment):
        return None
    return format_instant(datetime.fromtimestamp(moment, UTC)).removesuffix("T00:00:00Z")


def _derived_periods(world: World, atom: Atom) -> list[Period]:
    """The periods of a derived atom, found by evaluating it whenever one of its inputs began or ended."""
    needed = demand.dependencies_of(world.programs, [atom.signature])
    stated = {*needed, *filter(None, map(base_relation, needed))}
    edges = {
        edge for signature in stated for span in world.spans(signature) for edge in (span.start, span.end)
    }
    moments = sorted(edge for edge in edges if -math.inf < edge <= world.moment)
    if len(moments) > _MAX_MOMENTS:
        raise UsageError(
            f"It depends on over {_MAX_MOMENTS} changes. Ask `query --as-of` for the times that matter."
        )
    began: dict[Fact, float] = {}
    periods = []
    for moment in (-math.inf, *moments):
        then = world.at(moment if math.isfinite(moment) else min(moments, default=world.moment) - 1)
        true_facts = set(_instances(then, atom))
        periods += [(began.pop(fact), moment, fact) for fact in list(began) if fact not in true_facts]
        began |= dict.fromkeys(true_facts - began.keys(), moment)
    periods += [(start, math.inf, fact) for fact, start in began.items()]
    return [
        _period(world, fact, start, end, None)
        for start, end, fact in sorted(periods, key=lambda p: (*p[:2], str(p[2])))
    ]


def _instances(world: World, atom: Atom) -> Iterator[Fact]:
    terms = tuple(
        term if isinstance(term, Constant) else Variable(f"V{index}") for index, term in enumerate(atom.args)
    )
    for answer in world.answer(Goal((replace(atom, args=terms),))):
        yield Fact(
            atom.relation,
            tuple(term.value if isinstance(term, Constant) else answer[str(term)] for term in terms),
        )
