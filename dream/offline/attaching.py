"""Dream's third phase: each observation goes into its topic's note, or onto the claim that it repeats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from brain.formats.citation import Citation
from brain.formats.claim import Claim
from brain.formats.session import Session
from brain.gate import evidence
from brain.text.words import fold_space, stem, stems, words
from brain.wiki import claims, notes, pages
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import facts, recalling, wording
from dream.offline.admitting import admitted, with_grounded_facts
from dream.offline.reading import (
    CODING_TOPIC,
    FALLBACK_TOPIC,
    Observation,
    assertions,
    fillers,
    project_name,
    read,
)
from dream.offline.sayings import moment_of

_MOST_CITATIONS = 12
_CANDIDATES = 8
_LASTING_PLAN = 0.6


@dataclass(frozen=True, slots=True)
class Attached:
    claim_id: str
    seen: Observation


def attach(
    tree: Tree, session: Session, path: str, observations: Sequence[Observation]
) -> Iterator[Attached]:
    held = _noted(tree, path)
    if session.kind == "remember":
        seen = observations[0] if observations else Observation(1, "", "fact", FALLBACK_TOPIC)
        if session.turns[0].role == "user":
            yield from (Attached(each.id, seen) for each in held if not each.claim.closed)
        return
    cited = {citation: each.id for each in held for citation in each.claim.citations}
    # An outcome tells of one session, so its place is the summary.
    for seen in (each for each in observations if each.kind != "outcome"):
        claim = facts.with_facts(wording.claim_for(session, path, seen), session, seen)
        # A session is dreamt again when its summary has been deleted.
        known = next((cited[other] for other in cited if _overlap(claim.citations[0], other)), None)
        date = wording.date_of(session, session.turns[seen.turn - 1])
        if claim_id := known or _file(tree, claim, seen, date):
            yield Attached(claim_id, seen)


def read_remembered(tree: Tree, session: Session, path: str) -> list[str]:
    """Give what the owner had remembered the facts that let it supersede. Gives the ids that gained any."""
    if session.kind != "remember" or session.turns[0].role != "user":
        return []
    gained = []
    for held in claims.citing(tree, path):
        claim = held.claim
        # On another subject's page, "I" may be that subject.
        home = wording.note_of(held) or next(
            (each for each in held.files if each == pages.of_owner(tree)), None
        )
        if home and not claim.closed and claim.citations[0].path == path:
            read = facts.with_remembered_facts(claim, session)
            if read != claim and not evidence.faults(tree, read, home) and claims.update(tree, read):
                gained.append(held.id)
    return gained


def reattach(tree: Tree) -> Iterator[tuple[Session, tuple[Attached, ...]]]:
    """Learn again what was said more than once, where its claim closed for the loss of the first telling.

    That claim has the words and date of the first, which the others may not carry.
    """
    for held in recalling.unsupported(tree):
        for citation in held.claim.citations[1:]:
            session = tree.session(citation.path)
            turn = session.turn(citation.turn) if session else None
            if session and turn and turn.live and _is_unclaimed(tree, citation):
                found = [
                    seen
                    for seen in read(session).observations
                    if _overlap(citation, Citation(citation.path, seen.turn, fold_space(seen.quote)))
                ]
                if attached := tuple(attach(tree, session, citation.path, found)):
                    yield session, attached


def _noted(tree: Tree, path: str) -> list[Held]:
    """The claims in notes that cite a transcript, less those that their evidence no longer carries."""
    citing = claims.citing(tree, path)
    return [held for held in citing if wording.note_of(held) and held.claim.closed != "unsupported"]


def _is_unclaimed(tree: Tree, citation: Citation) -> bool:
    """Whether the words were not retracted, and no claim rests on them."""
    if claims.barred_by(tree, citation):
        return False
    return not any(citation in held.claim.citations for held in _noted(tree, citation.path))


def _overlap(first: Citation, second: Citation) -> bool:
    same_turn = (first.path, first.turn) == (second.path, second.turn)
    return same_turn and (first.quote in second.quote or second.quote in first.quote)


def _file(tree: Tree, claim: Claim, seen: Observation, date: str | None) -> str | None:
    project = claim.project and project_name(claim.project)
    note = notes.note_for(tree, CODING_TOPIC if project else seen.topic, date, project)
    new = admitted(tree, with_grounded_facts(tree, claim, note.path), note.path)
    if new is None or claims.copies(tree, new.id or ""):
        return None
    if old := _repeated(tree, new, seen, date):
        # A session that is dreamt as it grows runs the same command many times over.
        if seen.kind != "command" or new.citations[0].path not in {each.path for each in old.citations}:
            claims.update(tree, _repeating(tree, old, new.citations[0]))
        return old.id
    note.add(new)
    tree.save(note)
    return new.id


def _repeating(tree: Tree, old: Claim, citation: Citation) -> Claim:
    """A full claim keeps its latest telling, so that a correction from before that does not close it."""
    if len(old.citations) < _MOST_CITATIONS:
        return old.citing(citation)
    latest = max(moment_of(tree, each) or 0 for each in old.citations)
    if (moment_of(tree, citation) or 0) <= latest or not assertions(citation.quote, None).stances:
        return old
    return replace(old, citations=(*old.citations[:-1], citation))


def _gist(quote: str, seen: Observation) -> list[str]:
    """A quote less its filler. Order and negations stay: they are the meaning. A command has no filler."""
    if seen.kind == "command":
        return quote.split()
    return [stem(word) for word in words(re.sub(r"\W+$", "", quote)) if word not in fillers()]


def _repeated(tree: Tree, claim: Claim, seen: Observation, date: str | None) -> Claim | None:
    """The current claim that says the same. Coffee on two days is two things: events must share a date."""
    passing = seen.kind == "event" or (seen.kind == "plan" and seen.weight < _LASTING_PLAN)
    if passing and date is None:
        return None
    day = date if passing and date else ""
    gist = _gist(seen.quote, seen)
    terms = stems(seen.quote) if seen.kind == "command" else gist
    for held in claims.with_terms(tree, [*terms, *stems(day)], _CANDIDATES):
        old = held.claim
        if _can_repeat(claim, held) and _gist(old.citations[0].quote, seen) == gist and day in old.text:
            return old
    return None


def _can_repeat(claim: Claim, held: Held) -> bool:
    """Whether the two differ in nothing but their words, and the older is the engine's to add to."""
    old = held.claim
    if old.closed or not old.citations or wording.is_remainder(old):
        return False
    alike = (wording.speaker_of(old), old.project) == (wording.speaker_of(claim), claim.project)
    filed = wording.note_of(held) is not None and wording.is_own(held)
    return alike and filed and facts.occasions(old) == facts.occasions(claim)
