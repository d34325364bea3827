"""What still holds of a claim that is corrected in part.

A claim never loses a fact. It closes whole, so that retracting the correction restores it, and a new
claim on the same quote keeps the rest.
"""

from collections.abc import Sequence
from dataclasses import replace

from brain.formats.claim import Claim
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import facts, wording
from dream.offline.admitting import admitted
from dream.offline.reading import Stance


def remainder(tree: Tree, held: Held, overturned: Sequence[Stance]) -> Claim | None:
    """None if the claim has no fact to lose, or if the rest may not be written."""
    claim = held.claim
    gone = {facts.fact_of(each, wording.speaker_of(claim), claim.project) for each in overturned}
    kept = tuple(fact for fact in claim.facts if fact not in gone)
    note = wording.note_of(held)
    if claim.closed or kept == claim.facts or note is None:
        return None
    text = wording.apart_from(claim, [each.thing.name for each in overturned])
    rest = replace(claim, id=None, text=text, facts=kept, since=claim.since if kept else None)
    return admitted(tree, rest, note)


def file(tree: Tree, rest: Claim, whole: Claim) -> str:
    """Add the rest to the note of the claim that it stands in for, and give its id."""
    held = claims.get(tree, whole.id or "")
    path = wording.note_of(held) if held else None
    note = tree.document(path) if path else None
    if note and not claims.copies(tree, rest.id or ""):
        note.add(rest)
        tree.save(note)
    return rest.id or ""
