"""What holds of a speaker, or no longer does: tastes, tools, job, home and habits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from brain.text.dates import DateMention
from brain.text.words import stem
from dream.offline.reading.clauses import Clause
from dream.offline.reading.language import ClauseCue, Language
from dream.offline.reading.names import kind_of_head, known_kind
from dream.offline.reading.things import Thing, things, trimmed_thing

SINGLE = ("works_at", "lives_in")
"""The relations that have one value at a time."""
TASTES = {"likes", "dislikes"}
_ANY = "any"
OF_TOOLS = ("uses", _ANY)
_SPEAKERS = ("i", "we")


@dataclass(frozen=True, slots=True)
class Stance:
    who: str
    """`i`, `we`, or a name."""
    relation: str
    thing: Thing
    holds: bool
    """False where the speaker says outright that it no longer does."""
    is_fact: bool = False
    """Whether it is plain enough to be given as a fact."""
    when: DateMention | None = None
    over: Thing | None = None
    """What it is preferred to."""
    is_fact_if_news: bool = False
    """Whether it would be a fact, were it known to be recent: "I moved to Munich"."""
    joint: bool = False
    """Whether it is the project's, even if the speaker says "I"."""
    instead: bool = False
    """Whether it takes the place of something that is not named."""
    kinds: frozenset[str] = frozenset()
    """The groups of rival tools that the thing is known to belong to."""
    whole_jobs: frozenset[str] = frozenset()
    """Limits on an earlier stance that this one reaches whatever its own: "for storage"."""

    def overturns(self, earlier: "Stance") -> bool:
        if not self._holders & earlier._holders and not {self.relation, earlier.relation} <= {
            "lives_in",
            _ANY,
        }:
            return False
        if self.instead and earlier.holds and earlier.relation == self.relation:
            return self._does_the_job_of(earlier)
        if not self.holds:
            habit = self.relation == _ANY and earlier.relation not in (*TASTES, "is")
            same = habit or self.relation == earlier.relation
            # Whoever came round to something, and then went off it, has changed their mind twice.
            twice = (earlier.relation, self.relation) == ("dislikes", "likes")
            return (same if earlier.holds else twice) and self._gives_up(earlier.thing)
        if not earlier.holds:
            return self.relation == earlier.relation and self.thing.equals(earlier.thing)
        if self.over and earlier.over:
            return self.thing.equals(earlier.over) and self.over.equals(earlier.thing)
        return {self.relation, earlier.relation} == TASTES and self.thing.equals(earlier.thing)

    @property
    def displaces(self) -> bool:
        """Whether it says that a tool has gone, by its name or by its job."""
        return self.relation in OF_TOOLS and (not self.holds or (self.instead and bool(self.thing.scope)))

    @property
    def _holders(self) -> set[str]:
        return {self.who, "we"} if self.joint and self.who in _SPEAKERS else {self.who}

    def _does_the_job_of(self, earlier: "Stance") -> bool:
        """The new one must be for a stated purpose of the old one's, and the two be known as rivals."""
        new, old = self.thing, earlier.thing
        rivals = bool(self.kinds & earlier.kinds)
        return rivals and bool(new.scope) and new.scope <= old.scope and {*new.core}.isdisjoint(old.core)

    def _gives_up(self, thing: Thing) -> bool:
        """Whoever has gone off dragons has gone off books about them."""
        if self.whole_jobs and self.thing.core == thing.core and thing.scope <= self.whole_jobs:
            return True
        wider = self.relation == "likes" and self.thing.covers(replace(thing, as_subject_matter=False))
        return wider or self.thing.covers(thing)


def stances(
    clause: Clause,
    last: Thing | None,
    today: date | None,
    spoken: Language,
    cues: Sequence[ClauseCue] | None = None,
) -> list[Stance | None]:
    """A clause's stances, with None for each that cannot be made out. A pronoun stands for `last`."""
    if clause.when and clause.when.period and today and clause.when.period.start > today:
        return []
    for cue in spoken.stance_cues if cues is None else cues:
        # "I have worked there" says that it goes on only by its date.
        match = cue.pattern.fullmatch(clause.text) or _up_to_its_date(cue, clause)
        if match and (not cue.only or spoken.pattern(cue.only).search(clause.quote)):
            found = _CuedClause(cue, match.groupdict(), clause, last, spoken).stances()
            placed = all(each and _is_place(each.thing, spoken) for each in found[-1:])
            if not cue.place or placed or spoken.pattern("of_a_home").search(clause.sentence):
                return found
    return []


def _up_to_its_date(cue: ClauseCue, clause: Clause) -> re.Match[str] | None:
    return cue.pattern.fullmatch(clause.dated_text) if clause.when and cue.relation in SINGLE else None


def _is_place(thing: Thing, spoken: Language) -> bool:
    return "place" in (known_kind(thing.name, spoken), kind_of_head(thing.name, spoken))


@dataclass(frozen=True, slots=True)
class _CuedClause:
    """A clause that a cue has matched, with the cue's groups."""

    cue: ClauseCue
    groups: dict[str, str | None]
    clause: Clause
    last: Thing | None
    spoken: Language

    def stances(self) -> list[Stance | None]:
        new, over = self._compared(self.groups.get("thing") or "")
        # In "from X to Y for queues", the queues limit X too.
        limit = self.spoken.pattern("thing_scope").search(trimmed_thing(new, self.spoken))
        shared = limit.string[limit.start() :] if limit and self.cue.relation not in SINGLE else ""
        old = self._things(self.groups.get("old") or "", shared)
        ended = [self._ended(each) if each else None for each in old]
        begun = [self.last] if self.groups.get("thing") == "" else self._things(new)
        return [*ended, *(self._holding(each, over) if each else None for each in begun)]

    @property
    def _relation(self) -> str:
        return self.cue.relation or stem((self.groups["verb"] or "").lower())

    @property
    def _who(self) -> str:
        """A part of the project, as in "our API uses", is `we` with a limit."""
        who = self.groups.get("who") or ("i" if self._relation in TASTES else "we")
        if " " in who:
            return "we"
        return who.lower() if who.lower() in _SPEAKERS else who

    def _compared(self, text: str) -> tuple[str, Thing | None]:
        prefers = self._relation == "likes" and "prefer" in self.clause.text.lower()
        to = self.spoken.pattern("preferred_to").search(text) if prefers else None
        return (text[: to.start()], self._things(text[to.end() :])[0]) if to else (text, None)

    def _things(self, text: str, limit: str = "") -> list[Thing | None]:
        if not text:
            return []
        if self.spoken.pattern("stands_for").match(trimmed_thing(text, self.spoken)):
            return [self.last]
        who = self.groups.get("who") or ""
        parts = (self.groups.get(name) or "" for name in ("job", "part"))
        limit = " ".join((limit, *parts, who if " " in who else ""))
        if self._relation in SINGLE:
            # What follows a comma says where the place is.
            text = self.spoken.pattern("legal_form").sub("", text.partition(", ")[0])
        return things(text, self.clause.quotations, self.spoken, limit)

    def _ended(self, thing: Thing) -> Stance:
        return Stance(self._who, self._relation, thing, False, when=self.clause.when)

    def _holding(self, thing: Thing, over: Thing | None) -> Stance:
        relation = "uses" if self._relation == _ANY else self._relation
        stance = Stance(self._who, relation, thing, True, when=self.clause.when, over=over)
        plain = self.cue.fact and self._is_plain(stance)
        begun = (
            not self.cue.begins or stance.when or self.spoken.pattern("lately").search(self.clause.sentence)
        )
        return replace(stance, is_fact=plain and bool(begun), is_fact_if_news=plain)

    def _is_plain(self, stance: Stance) -> bool:
        thing, spoken, sentence = stance.thing, self.spoken, self.clause.sentence
        kind = known_kind(re.sub(r" [\d.]+$", "", thing.name), spoken)
        if stance.relation == "uses":
            named = thing.proper and kind != "place" and (self._relation != _ANY or stance.who == "we")
            someone = stance.who in _SPEAKERS or stance.who.lower() not in spoken.words("common")
            return (kind == "tool" or named) and someone
        if stance.relation not in SINGLE:
            return stance.who == "i" and thing.is_plain
        # Lisbon is in Portugal, so only a move makes a country a new home.
        moved = spoken.pattern("of_a_move").search(sentence)
        wide = thing.name.lower() in spoken.words("regions") and not moved
        unsettled = spoken.pattern("not_settled").search(sentence)
        return thing.proper and not wide and not unsettled
