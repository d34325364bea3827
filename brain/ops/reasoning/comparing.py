"""The `changes`, `what_if` and `timeline` operations, which compare the facts of two or more states."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

from brain.errors import UsageError
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.times import format_instant
from brain.formatting import change_lines
from brain.gate.consistency import new_violations
from brain.logic import demand
from brain.logic.engine import Engine
from brain.logic.syntax import Atom, Constant, Goal, Variable, signature_of
from brain.logic.terms import Fact
from brain.ops import arguments, retracting
from brain.ops.definition import ToolSpec, as_strings, operation
from brain.ops.reading import claim_info
from brain.ops.reasoning.querying import KnownAt, matches
from brain.ops.workspace import Workspace
from brain.results import Changes, Period
from brain.truth.effects import is_current
from brain.truth.entities import symbol_of
from brain.truth.maintenance import reconcile_claims
from brain.truth.world import World, base_relation, is_time_relation
from brain.wiki import claims
from brain.wiki.tree import Tree

_SUPPOSED = "notes/what-if.md"
_MAX_MOMENTS = 500
_RECENT_COMMITS = 10


@operation("reads")
def changes(workspace: Workspace, since: str = "HEAD~1") -> Changes:
    """What became true, and what stopped being true, since a commit or time."""
    with workspace.world(known_at=since) as before, workspace.world() as after:
        return _difference(before, after)


@operation("reads", name="changes", tool=ToolSpec("Show what changed", paging="lines"))
def recent_changes(
    workspace: Workspace,
    since: Annotated[str | None, "A time, such as 2026-06-01, or a commit. Default: the last write."] = None,
) -> str:
    """What the memory has come to believe (+) and stopped believing (-) since, and its latest commits."""
    from brain.ops.commits import log

    commits = log(workspace, limit=_RECENT_COMMITS)
    lines = change_lines(changes(workspace, since or "HEAD~1")) if since or commits[1:] else ["No change."]
    latest = (f"  {entry.commit[:10]} {entry.time} {entry.subject}" for entry in commits)
    return "\n".join((*lines, "Latest commits:", *latest))


@operation(
    "reads",
    tool=ToolSpec(
        "Suppose a change",
        "What would start (+) and stop (-) holding if facts were added or retracted. Changes nothing.",
        paging="lines",
    ),
)
def what_if(
    workspace: Workspace,
    *,
    add: Annotated[Sequence[str], "Facts to suppose."] = (),
    remove: Annotated[Sequence[str], "Facts or claims' ids to suppose retracted."] = (),
) -> Changes:
    """What adding facts, and retracting facts or claims, would do. Changes nothing."""
    with workspace.world() as world, workspace.tree() as scratch:
        return _suppose(world, scratch, as_strings(add), as_strings(remove))


@what_if.text
def _what_if_lines(workspace: Workspace, result: Changes) -> list[str]:
    return change_lines(result)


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


def _difference(before: World, after: World) -> Changes:
    wanted = before.signatures | after.signatures
    old, new = (set(world.base_facts(wanted)) for world in (before, after))
    engine = Engine(before.programs, old)
    if before.programs == after.programs:
        delta = engine.update(new - old, old - new)
        added, removed = set(delta.added), set(delta.removed)
    else:
        old_facts, new_facts = set(engine.facts()), set(Engine(after.programs, new).facts())
        added, removed = new_facts - old_facts, old_facts - new_facts
    earlier, later = (
        {stored.id: stored for stored in claims.list_all(world.tree)} for world in (before, after)
    )
    closed = (
        later.get(key, stored)
        for key, stored in earlier.items()
        if is_current(stored) and not is_current(later.get(key))
    )
    return Changes(
        added=_format_facts(added, after),
        removed=_format_facts(removed, after),
        opened=tuple(
            claim_info(after.tree, stored)
            for key, stored in later.items()
            if is_current(stored) and not is_current(earlier.get(key))
        ),
        closed=tuple(claim_info(after.tree, stored) for stored in closed),
    )


def _format_facts(facts: set[Fact], world: World) -> tuple[str, ...]:
    """The facts as sorted text, without the internal relations through which rules read the time."""
    hidden = {signature for signature in world.signatures - world.stated if is_time_relation(signature)}
    return tuple(sorted(str(fact) for fact in facts if signature_of(fact) not in hidden))


def _suppose(before: World, tree: Tree, add: Sequence[str], remove: Sequence[str]) -> Changes:
    """Apply the change to `tree`, a scratch copy of the world's tree, and compare. Commits nothing."""
    if not (add or remove):
        raise UsageError("Say what to suppose: facts to `add`, or facts or claims to `remove`.")
    for stored in [match for target in remove for match in retracting.find_claims(tree, target)]:
        retracting.close(tree, stored, None)
    supposed = Document.new(_SUPPOSED, {"title": "What if"})
    for fact in dict.fromkeys(str(arguments.fact(text)) for text in add):
        claim = Claim(
            "Supposed.",
            facts=(fact,),
            project=tree.audience.project if tree.audience else None,
            since=format_instant(datetime.fromtimestamp(before.moment, UTC)),
        )
        supposed.add(replace(claim, id=claim.fresh_id()))
    tree.save(supposed)
    reconcile_claims(tree, everything=True)
    result = _difference(before, World(tree))
    return replace(
        result,
        opened=tuple(info for info in result.opened if info.files != (_SUPPOSED,)),
        violations=tuple(finding.message for finding in new_violations(tree)),
    )


def periods_of(world: World, target: str) -> list[Period]:
    """The periods of the facts that match an atom, or that name a subject."""
    if "(" in target:
        goal = world.entities.canonicalize(arguments.goal(target))
        atom = goal.body[0]
        if len(goal.body) > 1 or not isinstance(atom, Atom):
            raise UsageError("Give one atom, such as works_at(nadia, X), or a subject's name.")
        if any(rule.head.signature == atom.signature for program in world.programs for rule in program.rules):
            return _derived_periods(world, atom)
        matching = [(atom.relation, span) for span in world.spans(atom.signature) if matches(atom, span.args)]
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
