"""Closing a claim that its own speaker has since corrected. When unsure, both stand.

A new claim is weighed against earlier and later ones alike, so the order of dreaming does not matter.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from brain.formats import layout
from brain.formats.claim import Claim
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import facts, recalling, wording
from dream.offline.reading import SINGLE, Stance, assertions
from dream.offline.sayings import Saying, Telling, saying_of
from dream.offline.standing import topic_of

_MENTIONS_READ = 60
_CORRECTIONS_REREAD = 30


@dataclass(frozen=True, slots=True)
class _Correction:
    by: str
    telling: Telling

    @property
    def order(self) -> tuple[float, tuple[int, int], str]:
        return self.telling.moment or 0, self.telling.place, self.by

    def closing(self, claim: Claim) -> Claim:
        day = self.telling.day.isoformat() if self.telling.day else None
        return replace(claim.close("ended", f"Ended {day}." if day else "", self.by), ended=day)


class Closer:
    """Closes no more in one Dream than the gate allows. `catch_up` finds the rest in a later one."""

    def __init__(self, tree: Tree) -> None:
        self.closed: list[str] = []
        self._tree = tree
        self._held_back: list[Claim] = []

    def weigh(self, ids: Iterable[str]) -> None:
        """Close what these claims correct, and those of them that something later corrects."""
        for claim_id in dict.fromkeys(ids):
            held = claims.get(self._tree, claim_id)
            new = saying_of(self._tree, held) if held else None
            if new is None:
                continue
            for stance in new.asserts.stances:
                for other in self._others(new, stance):
                    if any(stance.overturns(each) for each in other.asserts.stances):
                        self._settle(other)
            self._settle(new)

    def catch_up(self, projects: Iterable[str]) -> None:
        """Weigh the newest corrections again, and close as much of the memory's own as the gate allows."""
        tree = self._tree
        for ids in (
            recalling.personal(tree),
            *(recalling.of_project(tree, each) for each in sorted(projects)),
        ):
            found = (held for held in recalling.current(tree, reversed(ids)) if _corrects(held))
            self.weigh(held.id for held in islice(found, _CORRECTIONS_REREAD))
        waiting = {claim.id: claim for claim in self._held_back}
        for claim in list(waiting.values())[: self._room(len(waiting))]:
            if held := claims.get(tree, claim.id or ""):
                self._write(held.claim.closed_as(claim))

    def _others(self, saying: Saying, stance: Stance) -> Iterator[Saying]:
        """The newest claims of the same speaker and project that take a stance on the same thing."""
        found = (claims.with_terms(self._tree, terms, _MENTIONS_READ) for terms in stance.thing.spellings)
        for held in chain.from_iterable(found):
            claim = held.claim
            alike = claim.project == saying.held.claim.project and claim.closed in ONCE_TRUE
            if alike and held.id != saying.held.id and _has_stances(held):
                other = saying_of(self._tree, held)
                if other and other.speaker == saying.speaker:
                    yield other

    def _settle(self, saying: Saying) -> None:
        """Close a claim if all that it says is overturned. If only part is, it loses that part's facts."""
        held = claims.get(self._tree, saying.held.id)
        if held is None or held.claim.closed not in (None, "superseded") or _has_authors_facts(held):
            return
        found = {stance: self._correction(saying, stance) for stance in saying.asserts.standing}
        corrections = [each for each in found.values() if each]
        if corrections and len(corrections) == len(found) and not saying.asserts.says_more:
            last = max(corrections, key=lambda each: each.order)
            if not self._was_superseded_before(held.claim, last):
                for claim in (held.claim, *self._leaning_on(saying, last)):
                    self._close(last.closing(claim))
        elif corrections and not held.claim.closed:
            speaker = wording.speaker_of(held.claim)
            gone = {facts.fact_of(each, speaker, held.claim.project) for each in found if found[each]}
            kept = tuple(fact for fact in held.claim.facts if fact not in gone)
            claims.update(
                self._tree, replace(held.claim, facts=kept, since=held.claim.since if kept else None)
            )

    def _correction(self, saying: Saying, stance: Stance) -> _Correction | None:
        """The first thing said against a stance since it was last taken."""
        found = (
            _Correction(other.held.id, telling)
            for other in self._others(saying, stance)
            for later in other.asserts.stances
            if later.overturns(stance)
            and not _supersedes(other, stance)
            and not _is_older_news(later, saying)
            for telling in other.tellings
            if all(telling.follows(each, on_a_tie=_presumes(later, saying)) for each in saying.tellings)
        )
        return min(found, key=lambda each: each.order, default=None)

    def _was_superseded_before(self, claim: Claim, correction: _Correction) -> bool:
        successor = claims.get(self._tree, claim.by) if claim.closed and claim.by else None
        return bool(successor and (successor.claim.since or "") <= str(correction.telling.day or ""))

    def _leaning_on(self, saying: Saying, correction: _Correction) -> Iterator[Claim]:
        """What the speaker went straight on to say of the thing, as in "I love how she writes"."""
        stance, *others = saying.asserts.standing
        first = saying.tellings[0]
        session = self._tree.session(first.transcript)
        if others or session is None or stance.relation not in ("likes", "dislikes") or not stance.holds:
            return
        reply = session.turn(first.place[0] + 1)
        taken_up = reply is not None and stance.thing.is_taken_up(reply.text)
        for held in claims.citing(self._tree, first.transcript):
            other = None if held.claim.closed else saying_of(self._tree, held)
            if other and other.speaker == saying.speaker and other.asserts.leans and len(other.tellings) == 1:
                (telling,) = other.tellings
                near = telling.place[0] - first.place[0] in ((0, 2) if taken_up else (0,))
                if near and telling.follows(first) and correction.telling.follows(telling, on_a_tie=True):
                    yield held.claim

    def _close(self, claim: Claim) -> None:
        """The gate counts only the claims that were current before this Dream."""
        before = claims.get(self._tree.base, claim.id or "")
        if before and not before.claim.closed:
            self._held_back.append(claim)
        else:
            self._write(claim)

    def _write(self, claim: Claim) -> None:
        claims.update(self._tree, claim)
        self.closed.append(claim.id or "")

    def _room(self, wanted: int) -> int:
        """How many more the gate allows, given the lines on pages that a growing session has closed."""
        tree, policy = self._tree, self._tree.policy
        query = "SELECT id FROM {db}.claims WHERE path = ? AND {seen} AND closed IS NOT NULL"
        paths = [path for path in tree.change if layout.is_page(path)] if wanted else []
        closed = {claim_id for path in paths for (claim_id,) in tree.rows(query, path)}
        used = len(recalling.current(tree.base, closed))
        if used + wanted <= policy.closed_allowance:
            return wanted
        share = int(policy.max_closed_share * claims.count_current(tree.base, summaries=False))
        return max(max(policy.closed_allowance, share) - used, 0)


def _has_stances(held: Held) -> bool:
    """A first look, which reads no transcript."""
    return any(assertions(each.quote, None).stances for each in held.claim.citations[:1])


def _corrects(held: Held) -> bool:
    return held.claim.kind == "correction" and _has_stances(held)


def _has_authors_facts(held: Held) -> bool:
    """Facts given to `remember` may say more than its words."""
    return topic_of(held) == wording.REMEMBERED and bool(held.claim.facts or held.claim.when)


def _supersedes(other: Saying, stance: Stance) -> bool:
    """A new job or home closes the old one on every write, without the engine."""
    given = any(fact.startswith(f"{stance.relation}(") for fact in other.held.claim.facts)
    return stance.holds and stance.relation in SINGLE and given


def _is_older_news(later: Stance, saying: Saying) -> bool:
    """Giving something up in 2015 does not correct what was said in 2020."""
    period = later.when.period if later.when else None
    return period is not None and any(each.day and each.day >= period.end for each in saying.tellings)


def _presumes(later: Stance, saying: Saying) -> bool:
    """Sessions may share a date and have no time. "No longer" comes second, unless the other says it too."""
    return not later.holds and not any(
        not each.holds and each.thing.core == later.thing.core for each in saying.asserts.stances
    )
