"""What a project has taken up or given up. Only there can "we dropped it" be trusted to mean one thing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from brain.formats.citation import Citation
from brain.formats.session import Session
from brain.text.words import fold_space, stem, stems
from dream.offline.reading.clauses import Clause, project_clauses, without_asides
from dream.offline.reading.language import Language, detect
from dream.offline.reading.stack import given_up, kinds_of, taken_up
from dream.offline.reading.stances import OF_TOOLS, Stance, stances
from dream.offline.reading.things import Thing, things

_OPENING = 80


def choices(
    so_far: Sequence[Clause], last: Thing | None, today: date | None, spoken: Language
) -> list[Stance | None]:
    """As `stances`, for the last of the clauses, when it is said in a project. It gives no further fact."""
    clause = so_far[-1]
    plain = stances(clause, last, today, spoken)
    if any(each and each.relation not in (*OF_TOOLS, "is") for each in plain):
        return plain
    if _is_framed(so_far, spoken):
        return [each if each and each.holds else None for each in plain]
    bare = without_asides(clause, spoken)
    cued = stances(bare, last, today, spoken, spoken.choice_cues)
    read = [each and replace(each, joint=True) for each in cued] or stances(bare, last, today, spoken)
    of_tools = [each for each in read if each and each.relation in OF_TOOLS]
    named = _by_name(bare, of_tools, spoken)
    if named and not any(each and each.is_fact for each in plain):
        return [*named]
    if not of_tools:
        return plain
    facts = [each for each in plain if each and each.is_fact]
    begun = [
        replace(each, kinds=kinds_of(each.thing.name, spoken)) for each in facts or of_tools if each.holds
    ]
    ended = [_traded(each, spoken) for each in named or of_tools if not each.holds]
    if not ended and len(begun) == 1 and begun[0].kinds and spoken.pattern("in_its_place").search(bare.text):
        ended = _complained_of(so_far[-3:-1], begun[0], spoken)
        begun = [replace(begun[0], instead=True)]
    # To go from Redis to Redis Cluster is not to give up Redis, and "for this" may mean any part.
    ended = [
        each
        for each in ended
        if each.thing.is_plain and not any({*each.thing.core} < {*new.thing.core} for new in begun)
    ]
    # What the plain cues read to its end has no aside to lose.
    cut = bare.text.count(",") < clause.text.count(",") and not (plain and all(plain))
    goes_on = cut or spoken.pattern("further_choice").search(clause.text)
    whole = all(plain) if facts else all(read) and bool(ended or not goes_on)
    return [*ended, *begun, *([] if whole else [None])]


def is_meant(session: Session, cited: Citation) -> bool:
    """Whether the rest of its turn, and the user's next, leave a change standing and this project's."""
    said = (turn.text for turn in session.turns[cited.turn - 1 :] if turn.live and turn.role == "user")
    turn, following = next(said, ""), next(said, "")
    before, _, after = fold_space(turn).partition(cited.quote)
    spoken = detect(turn)
    return not (
        spoken.pattern("of_elsewhere").search(spoken.spelt_out(before))
        or spoken.pattern("second_thoughts").search(spoken.spelt_out(after))
        or spoken.pattern("calling_off").match(spoken.spelt_out(following[:_OPENING]))
    )


def states_a_choice(quote: str, spoken: Language) -> bool:
    """Whether a sentence gives a named tool as the project's own, however tersely."""
    if any(spoken.pattern(name).search(quote) for name in ("unsure", "doubt")):
        return False
    return any(
        taken_up(without_asides(each, spoken), spoken) for each in project_clauses(quote, None, spoken)
    )


def _by_name(clause: Clause, read: Sequence[Stance], spoken: Language) -> list[Stance]:
    """What the names alone show, where the cues for whole clauses have missed it."""
    if any(not each.holds for each in read):
        return []
    ended = given_up(clause, spoken)
    return ended or ([] if read else taken_up(clause, spoken))


def _is_framed(so_far: Sequence[Clause], spoken: Language) -> bool:
    """Whether its sentence has set a limit ("In staging, …"), or lent it someone else as its subject."""
    before = [each for each in so_far[:-1] if each.sentence == so_far[-1].sentence]
    borrows = before and spoken.pattern("bare_verb").match(so_far[-1].text)
    return bool(borrows) or any(spoken.pattern("framing").match(each.text) for each in before)


def _traded(ended: Stance, spoken: Language) -> Stance:
    """In "We dropped Jest for Vitest", a rival is no limit."""
    thing = ended.thing
    other = thing.phrase.removeprefix(thing.name).strip().partition(" ")
    if spoken.pattern("traded_for").fullmatch(other[0]) and kinds_of(other[2], spoken) & kinds_of(
        thing.name, spoken
    ):
        return replace(ended, thing=replace(thing, scope=thing.scope.difference(stems(other[2]))))
    return ended


def _complained_of(before: Sequence[Clause], new: Stance, spoken: Language) -> list[Stance]:
    """In "MySQL is too slow. We switched to Postgres", MySQL: it is blamed, and the two do the same job."""
    for clause in before:
        blame = spoken.pattern("complaint").fullmatch(clause.text)
        if blame is None:
            continue
        old = things(blame["old"], clause.quotations, spoken, blame["part"] or "")[0]
        if old and old.core != new.thing.core and new.kinds & kinds_of(old.name, spoken):
            thing = replace(old, scope=old.scope | new.thing.scope)
            whole = frozenset(() if new.thing.scope else map(stem, spoken.words("whole_jobs")))
            return [Stance(new.who, "uses", thing, False, when=new.when, joint=True, whole_jobs=whole)]
    return []
