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
from dream.offline.corrections import remainders
from dream.offline.corrections.elaborations import elaborations
from dream.offline.corrections.finishing import finishings
from dream.offline.reading import SINGLE, TASTES, Stance, assertions, implied, mood
from dream.offline.sayings import Saying, Telling, saying_of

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
        self.added: list[str] = []
        self._tree = tree
        self._held_back: list[Claim] = []
        self._remainders: dict[str | None, Claim] = {}
        """What is to stand in for a claim once it closes."""

    def weigh(self, ids: Iterable[str]) -> None:
        """Close what these claims correct, and those of them that something later corrects."""
        for claim_id in dict.fromkeys(ids):
            held = claims.get(self._tree, claim_id)
            new = saying_of(self._tree, held) if held else None
            if new is None:
                continue
            for stance in new.asserts.stances:
                for other in self._others(new, stance):
                    read = _read_for(other, stance)
                    if any(stance.overturns(each) for each in read.asserts.stances):
                        self._settle(read)
            self._settle(new)

    def catch_up(self, projects: Iterable[str]) -> None:
        """Weigh the newest corrections again, and close as much of the memory's own as the gate allows."""
        tree, projects = self._tree, sorted(projects)
        of_projects = [recalling.of_project(tree, each) for each in projects]
        for ids in (recalling.personal(tree), *of_projects):
            found = (held for held in recalling.current(tree, reversed(ids)) if _corrects(held))
            self.weigh(held.id for held in islice(found, _CORRECTIONS_REREAD))
        for project in projects:
            self._finish(project)
        waiting = {claim.id: claim for claim in self._held_back}
        for claim in list(waiting.values())[: self._room(len(waiting))]:
            if held := claims.get(tree, claim.id or ""):
                self._write(held.claim.closed_as(claim))

    def _finish(self, project: str) -> None:
        """Close each to-do by the first report that it is done."""
        found = [
            (held, _Correction(said.held.id, said.tellings[0]))
            for held, said in finishings(self._tree, project)
        ]
        latest_first = sorted(found, key=lambda each: each[1].order, reverse=True)
        for claim in {held.id: report.closing(held.claim) for held, report in latest_first}.values():
            self._close(claim)

    def _others(self, saying: Saying, stance: Stance) -> Iterator[Saying]:
        """The newest claims of the same speaker and project that take a stance on the same thing or job."""
        job = [tuple(stance.thing.scope)] if saying.held.claim.project and stance.relation == "uses" else []
        sought = (*stance.thing.spellings, *job)
        found = (claims.with_terms(self._tree, terms, _MENTIONS_READ) for terms in sought)
        for held in chain.from_iterable(found):
            claim = held.claim
            alike = claim.project == saying.held.claim.project and claim.closed in ONCE_TRUE
            if alike and held.id != saying.held.id and (_has_stances(held) or _has_mood(held)):
                other = saying_of(self._tree, held)
                if other and other.speaker == saying.speaker:
                    yield other

    def _settle(self, saying: Saying) -> None:
        """Close a claim if all that it says is overturned, or if part is and the rest can stand in for it."""
        held = claims.get(self._tree, saying.held.id)
        if (
            held is None
            or held.claim.closed not in (None, "superseded")
            or _has_authors_facts(self._tree, held)
        ):
            return
        found = {stance: self._correction(saying, stance) for stance in saying.asserts.standing}
        corrections = [each for each in found.values() if each]
        if not corrections:
            return
        last = max(corrections, key=lambda each: each.order)
        if self._was_superseded_before(held.claim, last):
            return
        if len(corrections) == len(found) and not saying.asserts.says_more:
            self._remainders.pop(held.id, None)
            self._close(last.closing(held.claim))
        elif rest := remainders.remainder(self._tree, held, [each for each in found if found[each]]):
            self._remainders[held.id] = rest
            self._close(last.closing(held.claim))
        if len(corrections) == len(found):
            for other in elaborations(self._tree, saying):
                if last.telling.follows(other.tellings[0], on_a_tie=True):
                    self._close(last.closing(other.held.claim))

    def _correction(self, saying: Saying, stance: Stance) -> _Correction | None:
        """The first thing said against a stance since it was last taken."""
        found = (
            _Correction(other.held.id, telling)
            for other in self._others(saying, stance)
            if not wording.is_remainder(other.held.claim)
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
        if rest := self._remainders.pop(claim.id, None):
            self.added.append(remainders.file(self._tree, rest, claim))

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
    return bool(_stances(held))


def _stances(held: Held) -> tuple[Stance, ...]:
    claim = held.claim
    return (
        assertions(claim.citations[0].quote, None, in_project=bool(claim.project)).stances
        if claim.citations
        else ()
    )


def _has_mood(held: Held) -> bool:
    return held.claim.kind == "preference" and any(mood(each.quote) for each in held.claim.citations[:1])


def _read_for(saying: Saying, later: Stance) -> Saying:
    """A correction names its thing, which an earlier preference may mention in words that no cue reads."""
    unread = later.relation in TASTES and not saying.asserts.stances and not saying.asserts.deeds
    stance = implied(saying.held.claim.citations[0].quote, later.thing) if unread else None
    if stance is None:
        return saying
    return replace(saying, asserts=replace(saying.asserts, stances=(stance,), says_more=False))


def _corrects(held: Held) -> bool:
    if held.claim.kind == "correction":
        return _has_stances(held)
    return bool(held.claim.project) and any(each.displaces for each in _stances(held))


def _has_authors_facts(tree: Tree, held: Held) -> bool:
    """Facts given to `remember` may say more than its words. Its turn records them."""
    claim = held.claim
    if wording.topic_of(held) != wording.REMEMBERED or not (claim.facts or claim.when):
        return False
    session = tree.session(claim.citations[0].path)
    read = session is not None and all(
        facts.is_single(each) and each not in session.turns[0].text for each in claim.facts
    )
    return bool(claim.when) or not read


def _supersedes(other: Saying, stance: Stance) -> bool:
    """A new job or home closes the old one on every write, without the engine."""
    given = stance.relation in map(facts.relation_of, other.held.claim.facts)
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
