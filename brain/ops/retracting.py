"""`retract`: a claim, a fact or a session was wrong, or is no longer true."""

import contextlib
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

from brain.errors import BrainError, FormatError, NotFoundError, UsageError
from brain.formats import deletions, layout, markup
from brain.formats.deletions import Deletion
from brain.formats.times import format_instant, start_of, today
from brain.gate.edits import WritePolicy
from brain.logic.syntax import signature_of
from brain.ops import arguments
from brain.ops.definition import ToolSpec, operation
from brain.ops.importing import captures
from brain.ops.near_misses import claim_hint, session_hint
from brain.ops.reading import labelled_claim_lines
from brain.ops.workspace import Workspace
from brain.results import Effects
from brain.store import history
from brain.store.history import Message
from brain.truth.conditions import is_revivable
from brain.truth.effects import effects_of
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import scoped_to
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from brain.write.normalize import keep_or_close
from brain.write.writer import open_writer

_MANDATE = WritePolicy("retract", lambda path: layout.holds_claims(path) or path == layout.DELETIONS)


@operation(
    "destroys",
    tool=ToolSpec(
        "Retract a claim",
        "Strike through a claim that is wrong or over, and all that was concluded from it.\n\n"
        "Retract what the user said only if they tell you to. `what_if` shows beforehand what would fall. "
        "The words stay in the history: only the user can erase them.",
    ),
)
def retract(
    workspace: Workspace,
    target: Annotated[str | None, "A claim's id, or a fact: then every claim that states it."] = None,
    *,
    session: Annotated[str | None, "Instead, a session's id: all that rests on that conversation."] = None,
    ended: Annotated[bool, "It was true and no longer is. Default: it was never true."] = False,
    at: Annotated[str | None, "When it ended. Default: now."] = None,
) -> Effects:
    """Close a claim by id, the claims that state a fact, or everything that depends on a session.

    The claims count as never true, unless they have `ended`, now or `at` a time.
    """
    if (target is None) == (session is None):
        raise UsageError("Name one claim or fact, or else one session.")
    if session is not None and (ended or at):
        raise UsageError("A session cannot have ended. Name the claims that are no longer true.")
    if (arguments.moment(at) or 0) > datetime.now(UTC).timestamp():
        raise UsageError(f"{at} is still to come. To state a future end, use `remember --until`.")
    with workspace.git() as git:
        captures.drain(git, workspace.progress)
    audience = workspace.audience
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        tree, given = writer.tree, scoped_to(writer.tree, audience)
        if session is not None:
            _withdraw_session(tree, _session_meant(given, session))
            subject = f"Retract session {session}"
        else:
            found = [claims.get(tree, held.id) or held for held in claims_meant(given, target or "")]
            time = (at or format_instant(datetime.now(UTC))) if ended or at else None
            for held in found:
                close(tree, held, time)
            subject = f"{'End' if time else 'Retract'} {', '.join(held.id for held in found)}"
        return effects_of(tree, writer.land(replace(_MANDATE, audience=audience), Message(subject)))


@retract.text
def _retracted_lines(workspace: Workspace, result: Effects) -> list[str]:
    groups = {
        "Closed": result.closed,
        "Reopened": result.reopened,
        "Standing on other support": result.survived,
    }
    nothing_closed = "Done; no claim fell." if result.commit else "Nothing changed."
    return list(labelled_claim_lines(workspace, groups)) or [nothing_closed]


def claims_meant(tree: Tree, target: str) -> list[StoredClaim]:
    """The claim with this id, or every claim that states this fact."""
    if held := claims.lookup(tree, target):
        return [held]
    world = World(tree)
    try:
        fact = world.entities.fact(arguments.fact(target))
    except UsageError:
        if "(" in target:
            raise
        hint = claim_hint(tree, target)
        raise NotFoundError(f"There is no claim {target!r}.{hint} `brain claims` lists their ids.") from None
    ids = [span.claim for span in world.spans(signature_of(fact)) if span.args == fact.args]
    ids += [key for key, each in world.conditionals.items() if fact in map(world.fact, each.claim.facts)]
    found = [
        each for key in dict.fromkeys(ids) if (each := claims.get(tree, key)) and is_revivable(each.claim)
    ]
    if found:
        # "I no longer work there" is about the present spell, not an earlier one at the same place.
        return [each for each in found if not each.claim.closed] or found
    if under := Explainer(world, {signature_of(fact)}).claims_under(fact):
        raise BrainError(
            f"{fact} is derived, not stated. Retract what it rests on: {', '.join(h.id for h in under)}."
        )
    hint = "" if fact.args else claim_hint(tree, target)
    raise NotFoundError(
        f"No claim has the id or states the fact {target!r}.{hint} `brain claims` lists them."
    )


def close(tree: Tree, held: StoredClaim, ended: str | None) -> None:
    """As ended at that time, or else as never true."""
    claim = held.claim
    # An instant is when the claim was made, which says little of when it began.
    if ended and claim.since and "T" not in claim.since and start_of(ended) < start_of(claim.since):
        raise UsageError(f"Claim {held.id} began on {claim.since}, so it cannot have ended on {ended[:10]}.")
    if ended and is_revivable(claim) and claim.closed != "ended":
        claim = replace(claim.close("ended", f"Ended {ended[:10]}."), ended=ended)
    elif not ended and not claim.owner_retracted:
        claim = replace(claim.close("retracted"), ended=None)
    if claim != held.claim and not claims.update(tree, claim):
        raise BrainError(
            f"{held.files[0]} does not parse, so the claim in it cannot be closed. Run `brain lint`."
        )


def _session_meant(tree: Tree, session_id: str) -> SessionInfo:
    info = sessions.by_id(tree, session_id)
    if info is None:
        hint = session_hint(tree, session_id)
        raise NotFoundError(f"There is no session {session_id!r}.{hint} sessions/index.md lists them.")
    return info


def _withdraw_session(tree: Tree, info: SessionInfo) -> None:
    if not any(entry.bars(info.id, 0, None) for entry in tree.deletions):
        entry = Deletion(today(), "retracted", session=info.id)
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=[entry]))
    for held in claims.citing(tree, info.path):
        if rest := [each for each in held.claim.citations if each.path != info.path]:
            keep_or_close(tree, held, rest, "Some of its evidence was retracted.")
        else:
            close(tree, held, None)
    _unlink(tree, info)


def _unlink(tree: Tree, info: SessionInfo) -> None:
    """Take out Brain's own links to the session, such as a branch's: a link cannot be closed."""
    for path in filter(layout.is_page, pages.linking_to(tree, info.path)):
        page, old = tree.document(path), tree.base.parsed(path)
        if page is None or old is None or page.problems:
            continue
        leading = [
            block
            for block in old.blocks
            if block.kind == "links"
            and {f"{link.target}.md" for link in markup.links(block.prose)} == {info.path}
        ]
        theirs = history.hand_written_lines(tree.git, tree.commit, path) if leading else set()
        own = {block.raw for block in leading} - {block.raw for block in leading if block.line in theirs}
        if not own:
            continue
        # A page that is too oddly laid out to edit stays as it is.
        with contextlib.suppress(FormatError), page.editing():
            for block in [block for block in page.blocks if block.raw in own]:
                page.remove_at(page.position_of(block))
        tree.save(page)
