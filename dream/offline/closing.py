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


def close_reversed(tree: Tree, statements: Sequence[Saying]) -> None:
    """Close each statement that its speaker later reversed, using the same words for the same thing.

    All statements are compared every time, so the order in which sessions are dreamt does not matter.
    """
    for claim, rest in reversed_claims(tree, statements):
        note = next(filter(layout.is_note, claims.copies(tree, claim.id or "")))
        claims.update(tree, claim)
        new, document = rest and admitted(tree, rest, note), tree.document(note)
        if new and document and not document.problems and not claims.copies(tree, new.id or ""):
            document.add(new)
            tree.save(document)


def reversed_claims(tree: Tree, statements: Sequence[Saying]) -> list[tuple[Claim, Claim | None]]:
    """Each reversed claim in its closed form, with a claim for any part that still holds.

    Returns no more than the gate lets one Dream close. The next Dream closes the rest.
    """
    by_subject: defaultdict[object, list[tuple[Saying, Assertion]]] = defaultdict(list)
    for filed in (filed for filed in statements if filed.claim.closed in ONCE_TRUE):
        for assertion in filed.statement.asserts if filed.statement else ():
            by_subject[_subject(filed, assertion)].append((filed, assertion))
    closed = []
    for filed in statements:
        if filed.statement and not filed.claim.closed and not _has_explicit_facts(filed):
            # "We switched from X to Y" holds as long as Y does.
            asserts = [
                assertion for assertion in filed.statement.asserts if assertion.holds
            ] or filed.statement.asserts
            reversals = [
                (later, assertion)
                for assertion in asserts
                for later in _reversals(filed, assertion, by_subject[_subject(filed, assertion)])
            ]
            if reversals:
                later = min((later for later, _ in reversals), key=lambda later: later.order)
                day = later.day.isoformat() if later.day else None
                ended = filed.claim.close("ended", f"Ended {day}." if day else "", later.stored.id)
                closed.append(
                    (
                        replace(ended, ended=day),
                        _remainder(filed, asserts, {assertion for _, assertion in reversals}),
                    )
                )
    new = [pair for pair in closed if not claims.get(tree.base, pair[0].id or "")]
    landed = [pair for pair in closed if claims.get(tree.base, pair[0].id or "")]
    return new + (landed and landed[: _max_closings(tree)])


def _remainder(filed: Saying, asserts: Sequence[Assertion], reversed_: set[Assertion]) -> Claim | None:
    """The part of a list that still holds: disliking jazz leaves “I love” … “opera”."""
    if len(reversed_) == len(asserts):
        return None
    claim = filed.claim
    text = claim.text if filed.sort != REMEMBERED else f"“{claim.text}”"
    for assertion in sorted(reversed_, key=asserts.index):
        text = wording.without_item(text, assertion.thing)
    paired = zip(asserts, claim.facts, strict=True) if len(asserts) == len(claim.facts) else ()
    remaining = tuple(fact for assertion, fact in paired if assertion not in reversed_)
    return replace(claim, id=None, text=text, facts=remaining, extra=((wording.QUOTED, "taste"),))


def _subject(filed: Saying, assertion: Assertion) -> object:
    """The key that two statements must share for one to reverse the other."""
    relation, thing = assertion.key
    relation = "likes" if relation == "dislikes" else relation
    return filed.speaker, filed.claim.project, relation, None if relation in facts.SINGLE else thing


def _reversals(
    filed: Saying, assertion: Assertion, others: list[tuple[Saying, Assertion]]
) -> Iterator[Saying]:
    for other, later in others if assertion.amount is None else ():
        if not (other.statement and other.follows(filed)):
            continue
        # Giving something up in 2015 does not reverse a statement made in 2020.
        period = facts.stated_period(other.statement, other.day)
        if period and filed.day and filed.day >= period.end:
            continue
        if later.key[1] != assertion.key[1]:
            # Supersession compares `since`, so it cannot order two homes stated on the same day.
            same_day = filed.claim.facts and other.claim.facts and filed.claim.since == other.claim.since
            is_reversal = bool(same_day) and assertion.holds and later.holds
        elif later.relation == assertion.relation:
            is_reversal = later.holds != assertion.holds
        else:
            is_reversal = later.holds and assertion.holds
        if is_reversal:
            yield other


def _has_explicit_facts(filed: Saying) -> bool:
    """Whether `remember` was given explicit facts, which may say more than the claim's words."""
    explicit = any(fact.partition("(")[0] not in facts.SINGLE for fact in filed.claim.facts)
    return filed.sort == REMEMBERED and bool(explicit or filed.claim.when)


def _max_closings(tree: Tree) -> int:
    share = tree.policy.max_closed_share * claims.count_current(tree.base, summaries=False)
    return max(tree.policy.closed_allowance, int(share))
