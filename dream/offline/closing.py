"""Closing a statement that its own speaker has since reversed, in the same words for the same thing.

All statements are weighed each time, so the order in which sessions are dreamt does not matter.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.formats import layout
from brain.formats.claim import Claim
from brain.statements.grammar import Assertion
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims
from brain.wiki.tree import Tree
from dream.offline import facts, wording
from dream.offline.sayings import REMEMBERED, Saying
from dream.record.lines import admitted


def close_reversed(tree: Tree, sayings: Sequence[Saying]) -> None:
    for claim, rest in reversed_claims(tree, sayings):
        note = next(filter(layout.is_note, claims.copies(tree, claim.id or "")))
        claims.update(tree, claim)
        new, document = rest and admitted(tree, rest, note), tree.document(note)
        if new and document and not document.problems and not claims.copies(tree, new.id or ""):
            document.add(new)
            tree.save(document)


def reversed_claims(tree: Tree, sayings: Sequence[Saying]) -> list[tuple[Claim, Claim | None]]:
    """Each as it is to be closed, with what is left of it.

    No more than the gate allows one Dream: the next closes the rest.
    """
    about: defaultdict[object, list[tuple[Saying, Assertion]]] = defaultdict(list)
    for saying in (saying for saying in sayings if saying.claim.closed in ONCE_TRUE):
        for said in saying.statement.asserts if saying.statement else ():
            about[_subject(saying, said)].append((saying, said))
    closed = []
    for saying in sayings:
        if saying.statement and not saying.claim.closed and not _has_given_facts(saying):
            # "We switched from X to Y" stands or falls with Y.
            asserts = [said for said in saying.statement.asserts if said.holds] or saying.statement.asserts
            found = [
                (later, said)
                for said in asserts
                for later in _reversals(saying, said, about[_subject(saying, said)])
            ]
            if found:
                later = min((later for later, _ in found), key=lambda later: later.order)
                day = later.day.isoformat() if later.day else None
                ended = saying.claim.close("ended", f"Ended {day}." if day else "", later.held.id)
                closed.append(
                    (replace(ended, ended=day), _rest(saying, asserts, {said for _, said in found}))
                )
    new = [pair for pair in closed if not claims.get(tree.base, pair[0].id or "")]
    landed = [pair for pair in closed if claims.get(tree.base, pair[0].id or "")]
    return new + (landed and landed[: _allowance(tree)])


def _rest(saying: Saying, asserts: Sequence[Assertion], reversed_: set[Assertion]) -> Claim | None:
    """Going off jazz leaves “I love” … “opera” of “I love jazz and opera”."""
    if len(reversed_) == len(asserts):
        return None
    claim = saying.claim
    text = claim.text if saying.sort != REMEMBERED else f"“{claim.text}”"
    for said in sorted(reversed_, key=asserts.index):
        text = wording.without(text, said.thing)
    paired = zip(asserts, claim.facts, strict=True) if len(asserts) == len(claim.facts) else ()
    kept = tuple(fact for said, fact in paired if said not in reversed_)
    return replace(claim, id=None, text=text, facts=kept, extra=((wording.QUOTED, "taste"),))


def _subject(saying: Saying, said: Assertion) -> object:
    """What two statements must share for one to reverse the other."""
    relation, thing = said.key
    relation = "likes" if relation == "dislikes" else relation
    return saying.speaker, saying.claim.project, relation, None if relation in facts.SINGLE else thing


def _reversals(saying: Saying, said: Assertion, others: list[tuple[Saying, Assertion]]) -> Iterator[Saying]:
    for other, later in others if said.amount is None else ():
        if not (other.statement and other.follows(saying)):
            continue
        # Giving something up in 2015 does not reverse what was said in 2020.
        period = facts.stated_period(other.statement, other.day)
        if period and saying.day and saying.day >= period.end:
            continue
        if later.key[1] != said.key[1]:
            # Supersession goes by `since`, and so cannot order two homes told on one day.
            same_day = saying.claim.facts and other.claim.facts and saying.claim.since == other.claim.since
            is_reversal = bool(same_day) and said.holds and later.holds
        elif later.relation == said.relation:
            is_reversal = later.holds != said.holds
        else:
            is_reversal = later.holds and said.holds
        if is_reversal:
            yield other


def _has_given_facts(saying: Saying) -> bool:
    """Facts given to `remember` may say more than its words."""
    given = any(fact.partition("(")[0] not in facts.SINGLE for fact in saying.claim.facts)
    return saying.sort == REMEMBERED and bool(given or saying.claim.when)


def _allowance(tree: Tree) -> int:
    share = tree.policy.max_closed_share * claims.count_current(tree.base, summaries=False)
    return max(tree.policy.closed_allowance, int(share))
