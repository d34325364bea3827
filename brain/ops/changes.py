"""The `changes` and `what_if` operations, which compare the facts of two states of a memory."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

from brain.errors import UsageError
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.times import format_instant
from brain.formatting import change_lines
from brain.gate.consistency import new_violations
from brain.logic.engine import Engine
from brain.logic.syntax import signature_of
from brain.logic.terms import Fact
from brain.ops import arguments
from brain.ops.definition import ToolSpec, as_strings, operation
from brain.ops.list_claims import claim_info
from brain.ops.retract import close_claim, find_claims
from brain.ops.workspace import Workspace
from brain.results import Changes
from brain.truth.effects import is_current
from brain.truth.maintenance import reconcile_claims
from brain.truth.world import World, is_time_relation
from brain.wiki import claims
from brain.wiki.tree import Tree

_SUPPOSED = "notes/what-if.md"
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
    from brain.ops.log_and_diff import log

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
    for stored in [match for target in remove for match in find_claims(tree, target)]:
        close_claim(tree, stored, None)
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
