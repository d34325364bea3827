"""What a speaker went straight on to say of a taste, and which is outdated with it."""

from collections.abc import Iterator

from brain.wiki import claims
from brain.wiki.tree import Tree
from dream.offline.reading import TASTES
from dream.offline.sayings import Saying, saying_of


def elaborations(tree: Tree, saying: Saying) -> Iterator[Saying]:
    """Such as "I love how she writes", in the same turn or in answer to a reply that takes the taste up."""
    stance, *others = saying.asserts.standing
    first = saying.tellings[0]
    session = tree.session(first.transcript)
    if others or session is None or stance.relation not in TASTES or not stance.holds:
        return
    reply = session.turn(first.place[0] + 1)
    taken_up = reply is not None and stance.thing.is_taken_up(reply.text)
    asked = reply is not None and stance.thing.is_asked_about(reply.text)
    for other in _following(tree, saying):
        said, turns_on = other.asserts, other.tellings[0].place[0] - first.place[0]
        if turns_on > 2 or any(each.thing.core != stance.thing.core for each in said.standing):
            # From here on, a pronoun may stand for something else.
            return
        about_it = (said.leans and (taken_up or not turns_on)) or (said.describes and asked and turns_on == 2)
        if about_it and len(other.tellings) == 1 and not other.held.claim.closed:
            yield other


def _following(tree: Tree, saying: Saying) -> list[Saying]:
    """The speaker's claims that were first told later in the same session, in order."""
    first = saying.tellings[0]
    found = filter(None, (saying_of(tree, held) for held in claims.citing(tree, first.transcript)))
    later = (
        each
        for each in found
        if each.speaker == saying.speaker
        and each.tellings[0].transcript == first.transcript
        and each.tellings[0].follows(first)
    )
    return sorted(later, key=lambda each: each.tellings[0].place)
