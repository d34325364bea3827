"""The `retract` operation: closes claims that were wrong or are no longer true, or a whole session's."""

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
from brain.ops.list_claims import labelled_claim_lines
from brain.ops.suggestions import claim_hint, claim_not_found, session_hint
from brain.ops.workspace import Workspace
from brain.results import Effects
from brain.store import history
from brain.store.git import Git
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

_WRITE_POLICY = WritePolicy("retract", lambda path: layout.holds_claims(path) or path == layout.DELETIONS)


@operation(
    "destroys",
    tool=ToolSpec(
        "Retract a claim",
        "Strike through a claim that is wrong or over, and all that was concluded from it.\n\n"
        "Retract what the user said only if they tell you to. "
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
    from brain.ops.importing import captures

    if (target is None) == (session is None):
        raise UsageError("Name one claim or fact, or else one session.")
    if session is not None and (ended or at):
        raise UsageError("A session cannot have ended. Name the claims that are no longer true.")
    if (arguments.moment(at) or 0) > datetime.now(UTC).timestamp():
        raise UsageError(f"{at} is in the future. To state a future end, use `remember --until`.")
    with workspace.git() as git:
        captures.drain(git, workspace.progress)
        return _retract(
            git,
            workspace,
            target,
            session,
            (at or format_instant(datetime.now(UTC))) if ended or at else None,
        )


def _retract(
    git: Git, workspace: Workspace, target: str | None, session: str | None, time: str | None
) -> Effects:
    from brain.write.writer import open_writer

    audience = workspace.audience
    with open_writer(git, workspace.progress) as writer:
        tree, visible = writer.tree, scoped_to(writer.tree, audience)
        if session is not None:
            _retract_session(tree, _find_session(visible, session))
            subject = f"Retract session {session}"
        else:
            matches = [claims.get(tree, stored.id) or stored for stored in find_claims(visible, target or "")]
            for stored in matches:
                close_claim(tree, stored, time)
            subject = f"{'End' if time else 'Retract'} {', '.join(stored.id for stored in matches)}"
        return effects_of(tree, writer.land(replace(_WRITE_POLICY, audience=audience), Message(subject)))


@retract.text
def _retracted_lines(workspace: Workspace, result: Effects) -> list[str]:
    groups = {
        "Closed": result.closed,
        "Reopened": result.reopened,
        "Standing on other support": result.survived,
    }
    nothing_closed = "Done; no claim fell." if result.commit else "Nothing changed."
    return list(labelled_claim_lines(workspace, groups)) or [nothing_closed]


def find_claims(tree: Tree, target: str) -> list[StoredClaim]:
    """The claim with this id, or every claim that states this fact."""
    if stored := claims.lookup(tree, target):
        return [stored]
    world = World(tree)
    try:
        fact = world.entities.fact(arguments.fact(target))
    except UsageError:
        if "(" in target:
            raise
        raise claim_not_found(tree, target) from None
    ids = [span.claim for span in world.spans(signature_of(fact)) if span.args == fact.args]
    ids += [
        key for key, candidate in world.conditionals.items() if fact in map(world.fact, candidate.claim.facts)
    ]
    matches = [
        candidate
        for key in dict.fromkeys(ids)
        if (candidate := claims.get(tree, key)) and is_revivable(candidate.claim)
    ]
    if matches:
        # "I no longer work there" is about the current period, not an earlier one at the same place.
        return [candidate for candidate in matches if not candidate.claim.closed] or matches
    if premises := Explainer(world, {signature_of(fact)}).supporting_claims(fact):
        listed = ", ".join(premise.id for premise in premises)
        raise BrainError(f"{fact} is derived, not stated. Retract what it rests on: {listed}.")
    hint = "" if fact.args else claim_hint(tree, target)
    raise NotFoundError(
        f"No claim has the id or states the fact {target!r}.{hint} `brain claims` lists them."
    )


def close_claim(tree: Tree, stored: StoredClaim, ended: str | None) -> None:
    """Close a claim as ended at the time `ended`, or with None as never true."""
    claim = stored.claim
    # A `since` with a time of day is when the claim was stated, not when it began to hold.
    if ended and claim.since and "T" not in claim.since and start_of(ended) < start_of(claim.since):
        raise UsageError(
            f"Claim {stored.id} began on {claim.since}, so it cannot have ended on {ended[:10]}."
        )
    if ended and is_revivable(claim) and claim.closed != "ended":
        claim = replace(claim.close("ended", f"Ended {ended[:10]}."), ended=ended)
    elif not ended and not claim.owner_retracted:
        claim = replace(claim.close("retracted"), ended=None)
    if claim != stored.claim and not claims.update(tree, claim):
        raise BrainError(
            f"{stored.files[0]} does not parse, so the claim in it cannot be closed. Run `brain lint`."
        )


def _find_session(tree: Tree, session_id: str) -> SessionInfo:
    info = sessions.by_id(tree, session_id)
    if info is None:
        hint = session_hint(tree, session_id)
        raise NotFoundError(f"There is no session {session_id!r}.{hint} sessions/index.md lists them.")
    return info


def _retract_session(tree: Tree, info: SessionInfo) -> None:
    """Log the session as retracted, and close the claims that have no other evidence."""
    from brain.write.normalize import keep_or_close

    if not any(entry.covers(info.id, 0, None) for entry in tree.deletions):
        entry = Deletion(today(), "retracted", session=info.id)
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=[entry]))
    for stored in claims.citing(tree, info.path):
        if remaining := [citation for citation in stored.claim.citations if citation.path != info.path]:
            keep_or_close(tree, stored, remaining, "Some of its evidence was retracted.")
        else:
            close_claim(tree, stored, None)
    _remove_links(tree, info)


def _remove_links(tree: Tree, info: SessionInfo) -> None:
    """Remove the links that Brain wrote to the session, such as a branch's. A link cannot be closed."""
    for path in filter(layout.is_page, pages.linking_to(tree, info.path)):
        page, old = tree.document(path), tree.base.parsed(path)
        if page is None or old is None or page.problems:
            continue
        links = [
            block
            for block in old.blocks
            if block.kind == "links"
            and {f"{link.target}.md" for link in markup.links(block.prose)} == {info.path}
        ]
        hand_written = history.hand_written_lines(tree.git, tree.commit, path) if links else set()
        generated = {block.raw for block in links} - {
            block.raw for block in links if block.line in hand_written
        }
        if not generated:
            continue
        # A page whose layout cannot be edited safely is left unchanged.
        with contextlib.suppress(FormatError), page.editing():
            for block in [block for block in page.blocks if block.raw in generated]:
                page.remove_at(page.position_of(block))
        tree.save(page)
