"""Follows quotes and retractions from a withdrawn turn to the turn that replaced it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from brain.formats import deletions, layout
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import Deletion, span_of
from brain.formats.session import Session, Turn, is_same_message
from brain.text.words import fold_space, words
from brain.wiki import sessions
from brain.wiki.tree import Tree

EVIDENCE_WITHDRAWN = "Its evidence was withdrawn."

_MIN_SHARED_CHARACTERS = 12


def follow_quote(session: Session, citation: Citation) -> Citation | None:
    """The citation of a live turn: its own, or a newer one that has the quote. None if there is none.

    The speaker may differ only if the newer turn is the same message, read again.
    """
    old, quote = session.turn(citation.turn), fold_space(citation.quote)
    if old is None or old.live:
        return citation
    newer = [turn for turn in session.turns[citation.turn :] if turn.live and quote in fold_space(turn.text)]
    found = [turn for turn in newer if is_same_message(old, turn)] or [
        turn for turn in newer if (turn.role, turn.speaker) == (old.role, old.speaker)
    ]
    return replace(citation, turn=found[-1].number) if found else None


def loses_the_owners_word(tree: Tree, claim: Claim, citations: Iterable[Citation]) -> bool:
    """Whether a claim names the owner and cited a user's turn, but would cite none with these citations.

    Grounding cannot tell: it finds the same words in the turn, whoever is now said to have written them.
    """

    def cites_a_user(cited: Iterable[Citation]) -> bool:
        turns = (session.turn(one.turn) for one in cited if (session := tree.session(one.path)))
        return any(turn and turn.role == "user" for turn in turns)

    names_owner = not {*words(tree.policy.owner or "owner")}.isdisjoint(words(claim.text))
    return names_owner and not claim.by_hand and cites_a_user(claim.citations) and not cites_a_user(citations)


def carry_retractions(tree: Tree, transcript: str, shared: int | None = None) -> None:
    """Log retracted words again for each added turn that has them and was not said later.

    A retraction names a turn and offsets in it, so it would not cover the same words under another number.
    In a sync, `shared` is how many turns both clones had: either may have added the rest.
    """
    before = sessions.by_path(tree.base, transcript) if tree.deletions else None
    session = tree.session(transcript) if before else None
    if not (before and session):
        return
    entries = [
        carried
        for entry in tree.deletions
        if entry.action == "retracted" and entry.session == session.id and entry.turn
        for carried in _carried(session, entry, before.turns if shared is None else max(shared, entry.turn))
        if carried not in tree.deletions
    ]
    if entries:
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=dict.fromkeys(entries)))


def _carried(session: Session, entry: Deletion, stored: int) -> Iterator[Deletion]:
    old = session.turn(entry.turn or 0)
    if old is None or old.number > stored or session.kind != "conversation":
        return
    retracted = fold_space(old.text)[slice(*entry.span or (None,))]
    last = max(map(session.order.position, range(1, stored + 1)))
    for turn in session.turns[stored:] if retracted else ():
        if old.withdrawn and is_same_message(old, turn):
            span = span_of(retracted, turn.text) or _shared_span(retracted, turn)
        else:
            span = span_of(retracted, turn.text) if session.order.position(turn.number) < last else None
        if span:
            yield replace(entry, turn=turn.number, span=span)


def _shared_span(retracted: str, turn: Turn) -> tuple[int, int] | None:
    """What is left of the words in a turn that was trimmed."""
    text = fold_space(turn.text)
    _, start, size = SequenceMatcher(None, retracted, text, autojunk=False).find_longest_match()
    return (start, start + size) if size and size >= min(_MIN_SHARED_CHARACTERS, len(text)) else None
