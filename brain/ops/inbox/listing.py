"""The `inbox` operation: the waiting items, each with its evidence in context."""

from collections.abc import Callable, Sequence
from functools import cache

from brain.formats import markup
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import Span, span_of
from brain.formats.times import format_instant
from brain.ops.definition import checked_limit, operation
from brain.ops.inbox import runs
from brain.ops.inbox.backlog import Backlog, Item, page_of
from brain.ops.list_claims import claim_info
from brain.ops.workspace import Workspace
from brain.results import Inbox, InboxGroup, InboxItem, QuoteInContext
from brain.store.history import Commit
from brain.text.words import clip_context, fold_space
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_CONTEXT_CHARACTERS = 160
_QUOTES = 3
_CITATIONS_READ = 8


@operation("reads")
def inbox(workspace: Workspace, *, group: str | None = None, limit: int | None = None) -> Inbox:
    """What Dream added, changed and closed that the owner has not decided on. Listing changes nothing.

    `group` picks one group's items, and `limit` the first few of each group. `groups` is always whole.
    """
    if limit:
        checked_limit(limit)
    with workspace.tree() as tree:
        backlog = Backlog(tree)
        chosen = backlog.groups if group is None else [backlog.group(group)]
        return describe(backlog, chosen, limit)


def describe(backlog: Backlog, chosen: Sequence[InboxGroup], limit: int | None) -> Inbox:
    """The inbox, with the first items of the chosen groups."""
    tree = backlog.tree
    was = _earlier_text(tree)
    runs_waiting = {run for item in backlog.items.values() for run, _ in item.log_keys}
    commits = [commit for commit in backlog.commits if runs.run_of(commit) in runs_waiting]
    times = [format_instant(commit.time) for commit in commits]
    return Inbox(
        commit=tree.commit,
        waiting=len(backlog.items),
        since=times[0] if times else None,
        until=times[-1] if times else None,
        groups=tuple(backlog.groups),
        items=tuple(_describe(tree, backlog.items[key], was) for g in chosen for key in g.ids[:limit]),
        routine=backlog.routine,
    )


def actions_of(stored: StoredClaim | None) -> tuple[str, ...]:
    """What the owner may do with a claim, or with an item that is none."""
    if stored is None:
        return ("keep",)
    if not stored.claim.closed:
        return ("keep", "reword", "drop", "pin", "promote")
    # Any other closed claim reopens when its reason goes, as when its successor is dropped.
    has_only_ended = stored.claim.closed == "ended" and not stored.claim.by
    return ("keep", "reopen", "drop") if has_only_ended else ("keep", "drop")


def wording_of(claim: Claim) -> str:
    """A claim's text as `reword` takes it."""
    return markup.rewrite(claim.text, lambda match: match[0][1:] if match["escape"] else match[0])


def _earlier_text(tree: Tree) -> Callable[[Commit, str], str | None]:
    """Old versions have no origin labels, so an audience that cannot see everything is given none."""
    versions = {}
    is_partial = cache(tree.filtered_paths)

    def text_before(commit: Commit, claim_id: str) -> str | None:
        if commit.id not in versions:
            versions[commit.id] = {} if is_partial() else runs.earlier_versions(tree, commit)
        old = versions[commit.id].get(claim_id)
        return pages.plain_text(tree, old.text) if old else None

    return text_before


def _describe(tree: Tree, item: Item, text_before: Callable[[Commit, str], str | None]) -> InboxItem:
    stored, is_owner = item.stored, tree.audience is None
    if stored is None:
        rivals = filter(None, (claims.get(tree, claim_id) for claim_id in item.rivals))
        return InboxItem(
            id=item.id,
            group=item.group,
            change=item.change,
            text=item.text,
            actions=actions_of(None) if is_owner else (),
            note=item.note,
            rivals=tuple(claim_info(tree, rival) for rival in rivals),
        )
    claim, info = stored.claim, claim_info(tree, stored)
    was = text_before(item.commit, item.id) if item.commit and item.change == "changed" else None
    return InboxItem(
        id=item.id,
        group=item.group,
        change=item.change,
        text=info.text,
        actions=actions_of(stored) if is_owner else (),
        claim=info,
        wording=wording_of(claim),
        page=page_of(stored),
        was=None if was == info.text else was,
        note=_closing_note(tree, claim),
        replaced=tuple(claim_info(tree, old) for old in item.replaced),
        evidence=evidence_of(tree, stored),
    )


def _closing_note(tree: Tree, claim: Claim) -> str | None:
    if claim.ended and not claim.has_own_note:
        return f"Ended {claim.ended[:10]}."
    return pages.plain_text(tree, claim.note) or None


def evidence_of(tree: Tree, stored: StoredClaim) -> tuple[QuoteInContext, ...]:
    citations = stored.claim.citations[:_CITATIONS_READ]
    quotes = filter(None, (_in_context(tree, citation) for citation in citations))
    return tuple(sorted(quotes, key=lambda quote: quote.role != "user")[:_QUOTES])


def _retracted(tree: Tree, session_id: str, turn: int) -> list[Span]:
    place = ("retracted", session_id, turn)
    return [e.span for e in tree.deletions if e.span and (e.action, e.session, e.turn) == place]


def _around(text: str, quote: Span, retracted: list[Span]) -> tuple[str, str]:
    """The text on each side of a quote. It stops at retracted words, which would read as evidence."""
    first = max((min(end, quote[0]) for start, end in retracted if start < quote[0]), default=0)
    last = min((max(start, quote[1]) for start, end in retracted if end > quote[1]), default=len(text))
    return "…" * (first > 0) + text[first : quote[0]], text[quote[1] : last] + "…" * (last < len(text))


def _in_context(tree: Tree, citation: Citation) -> QuoteInContext | None:
    info = sessions.by_path(tree, citation.path)
    session = tree.lazy_session(citation.path) if info else None
    turn = session.turn(citation.turn) if session else None
    if not (session and turn) or turn.forgotten:
        return None
    text, span = fold_space(turn.text), span_of(citation.quote, turn.text)
    before, after = _around(text, span, _retracted(tree, session.id, turn.number)) if span else ("", "")
    before, after = clip_context(before, after, _CONTEXT_CHARACTERS)
    time = session.time_of(turn)
    return QuoteInContext(
        session=session.id,
        path=citation.path,
        turn=turn.number,
        role=turn.role,
        speaker=turn.speaker or (turn.role == "user" and tree.policy.owner) or turn.role,
        time=format_instant(time) if time else None,
        before=before,
        quote=fold_space(citation.quote),
        after=after,
    )
