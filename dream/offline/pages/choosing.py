"""Which claims deserve the few places on a page."""

import math
from collections import Counter
from collections.abc import Sequence

from dream.offline.pages.standing import OTHER, Standing
from dream.offline.reading import themes

LASTING = 0.55
SELF_CONTAINED = 0.4
"""A lighter claim is of the moment, or leans on words outside its quote."""

_THEME_SESSIONS = 3
_THEME_BONUS = 0.06
_MOST_BONUS = 0.3
_AN_INTEREST = 2 * _THEME_BONUS
"""The worth of a theme that came up in four sessions."""
_THEME_FADING = 0.8
_CROWDING = 0.015
_UNFILED = 0.05
_YEARLY_DECAY = 0.1
_MOST_YEARS = 3
_YEAR_SECONDS = 365 * 86400


def best(ranked: Sequence[Standing], room: int) -> list[Standing]:
    """What lasts, and what the speaker keeps returning to, best first.

    Each choice lowers the worth of its themes and of its section, so that no one thing fills the page.
    """
    left = sorted((each for each in ranked if each.weight >= SELF_CONTAINED), key=_precedence)
    about = {each.held.id: _themes(each) for each in left}
    worth = _recurrence(left, about)
    newest = max((each.last for each in left), default=0)
    taken: Counter[str] = Counter()

    def lift(each: Standing) -> float:
        strongest = sorted((worth[theme] for theme in about[each.held.id] if theme in worth), reverse=True)
        return min(sum(strongest[:2]), _MOST_BONUS)

    def deserves(each: Standing) -> bool:
        """What has no topic is more often chatter, unless the speaker has made a topic of it."""
        interest = any(worth.get(theme, 0) >= _AN_INTEREST for theme in about[each.held.id])
        doubt = _UNFILED if each.section == OTHER and not interest else 0
        return round(each.weight + lift(each) - doubt, 3) >= LASTING

    def score(each: Standing) -> float:
        years = min((newest - each.last) / _YEAR_SECONDS, _MOST_YEARS)
        merit = each.weight + lift(each) - _UNFILED * (each.section == OTHER)
        return merit - _CROWDING * taken[each.section] - _YEARLY_DECAY * years

    chosen: list[Standing] = []
    while len(chosen) < room:
        left = [each for each in left if deserves(each)]
        if not left:
            break
        choice = max(left, key=score)
        chosen.append(choice)
        left = [each for each in left if each is not choice and not _retells(each, choice, about)]
        taken[choice.section] += 1
        for theme in about[choice.held.id] & worth.keys():
            worth[theme] *= _THEME_FADING
    return chosen


def weightiest(ranked: Sequence[Standing], room: int) -> list[Standing]:
    return sorted(ranked, key=_precedence)[: max(room, 0)]


def _retells(first: Standing, second: Standing, about: dict[str, frozenset[str]]) -> bool:
    """Each telling of a job or home is a claim of its own, but a page needs only one."""
    facts = first.held.claim.facts
    same_facts = bool(facts) and facts == second.held.claim.facts
    return (same_facts and about[first.held.id] <= about[second.held.id]) or _same_plan(first, second, about)


def _same_plan(first: Standing, second: Standing, about: dict[str, frozenset[str]]) -> bool:
    """People tell a plan many times over. Other claims with the same words may well be opposites."""
    one, other = about[first.held.id], about[second.held.id]
    plans = first.held.claim.kind == second.held.claim.kind == "plan"
    return plans and len(one & other) >= max(3, 0.75 * min(len(one), len(other)))


def _precedence(each: Standing) -> tuple[float, float, str]:
    return -each.weight, -each.last, each.held.id


def _themes(each: Standing) -> frozenset[str]:
    return themes(each.held.claim.citations[0].quote) if each.held.claim.citations else frozenset()


def _recurrence(ranked: Sequence[Standing], about: dict[str, frozenset[str]]) -> dict[str, float]:
    """What each theme adds to a claim, by the number of sessions in which it came up."""
    sessions: dict[str, set[str]] = {}
    for each in ranked:
        for theme in about[each.held.id]:
            sessions.setdefault(theme, set()).update(each.sessions)
    return {
        theme: _THEME_BONUS * math.log2(len(paths))
        for theme, paths in sessions.items()
        if len(paths) >= _THEME_SESSIONS
    }
