"""What a user's quote asserts, as far as cues can tell. It reads nothing round the quote."""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

from dream.offline.reading.choices import choices
from dream.offline.reading.clauses import Clause, clauses, project_clauses
from dream.offline.reading.deeds import Deed, deed
from dream.offline.reading.language import Language, detect
from dream.offline.reading.stances import OF_TOOLS, SINGLE, TASTES, Stance, stances
from dream.offline.reading.things import Thing, things


@dataclass(frozen=True, slots=True)
class Assertions:
    stances: tuple[Stance, ...] = ()
    deeds: tuple[Deed, ...] = ()
    says_more: bool = True
    """Whether it states anything besides its stances, which would be lost if it were closed."""
    leans: bool = False
    """Whether it only says what is liked, or not, about something named before it."""
    describes: bool = False
    """Whether it only praises or blames a quality, without saying whose."""

    @property
    def standing(self) -> tuple[Stance, ...]:
        """What must be overturned to outdate the quote. Beside what holds, an ending is history."""
        return tuple(each for each in self.stances if each.holds) or self.stances


@lru_cache(maxsize=8192)
def assertions(quote: str, today: date | None, *, in_project: bool = False) -> Assertions:
    spoken = detect(quote)
    cut = project_clauses if in_project else clauses
    found = list(cut(quote, today, spoken)) if spoken.stance_cues else []
    taken: list[Stance] = []
    deeds: list[Deed] = []
    unread: list[tuple[Clause, list[Stance | None]]] = []
    for index, clause in enumerate(found):
        if _is_unsure(found[: index + 1], spoken):
            unread.append((clause, []))
            continue
        last = _antecedent(taken, found[:index], spoken)
        read = (
            choices(found[: index + 1], last, today, spoken)
            if in_project
            else stances(clause, last, today, spoken)
        )
        taken += filter(None, read)
        if not read and today and (done := deed(found, index, today, spoken)):
            deeds.append(done)
        if not (read and all(read)):
            unread.append((clause, read))
    if in_project and all(each.joint and not each.is_fact for each in taken):
        # The reason for a decision goes with it.
        unread = [(each, read) for each, read in unread if read or not each.is_reason]
    of_taste = all(each.relation in (*TASTES, "mind") for each in taken)
    says_more = not taken or any(any(read) or not _is_remark(each, of_taste, spoken) for each, read in unread)
    only_first = bool(found) and not taken and all(_is_remark(each, True, spoken) for each in found[1:])
    leans, describes = (
        only_first and bool(spoken.pattern(name).match(found[0].text)) for name in ("leaning", "describing")
    )
    kept = _consistent(taken, quote, spoken, in_project)
    return Assertions(kept, tuple(deeds), says_more or bool(deeds), leans, describes)


def _is_unsure(so_far: list[Clause], spoken: Language) -> bool:
    sentence = so_far[-1].sentence
    doubted = (spoken.pattern("doubt").search(each.text) for each in so_far if each.sentence == sentence)
    return bool(spoken.pattern("unsure").search(sentence)) or any(doubted)


def _antecedent(taken: list[Stance], before: list[Clause], spoken: Language) -> Thing | None:
    """What a pronoun stands for, if only one thing has been named."""
    if before and (named := spoken.pattern("just_named").match(before[-1].text)):
        return things(named[1], before[-1].quotations, spoken)[0]
    return taken[-1].thing if len({each.thing.core for each in taken}) == 1 else None


def _is_remark(clause: Clause, of_taste: bool, spoken: Language) -> bool:
    """Whether a clause only comments on its neighbours. Beside a taste, most that is vague is its reason."""
    if spoken.pattern("remark").match(clause.text) or not spoken.substance(clause.text):
        return True
    plain = spoken.plain(clause.dated_text)
    admitted = any(cue.pattern.search(plain) for cue in spoken.cues)
    return of_taste and not (admitted or spoken.pattern("particular").search(clause.text))


def _consistent(taken: list[Stance], quote: str, spoken: Language, in_project: bool) -> tuple[Stance, ...]:
    """Less what the quote itself takes back. Of two jobs or homes, neither is the one."""

    def is_undone(stance: Stance) -> bool:
        name = "not_for_good" if in_project and stance.relation in OF_TOOLS else "resumed"
        return bool(spoken.pattern(name).search(spoken.spelt_out(quote)))

    taken = [replace(each, instead=False) if each.instead and is_undone(each) else each for each in taken]
    kept = [
        each
        for index, each in enumerate(taken)
        if (each.holds or not is_undone(each))
        and not any(later.overturns(each) for later in taken[index + 1 :])
    ]
    values = [each.relation for each in kept if each.holds and each.relation in SINGLE]
    return tuple(
        replace(each, is_fact=False, is_fact_if_news=False) if values.count(each.relation) > 1 else each
        for each in kept
        if each.relation != "mind"
    )
