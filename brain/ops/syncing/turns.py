"""One session that changed on both sides. Their turns keep their numbers, and our new ones follow."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from brain.formats.session import Session, Turn
from brain.formats.tombstones import TombstoneFilter

Numbers = dict[int, int]

_ALIKE = 0.6
_COMPARED = 2000


@dataclass(frozen=True, slots=True)
class United:
    session: Session
    ours: Numbers
    """The number that each of our turns has in `session`."""
    base: Numbers
    disputed: tuple[int, ...]
    """Turns that a person edited on both sides. Our version of each has become a turn of its own."""


def unite(base: Session | None, ours: Session, theirs: Session, barrier: TombstoneFilter) -> United:
    # Turns are compared as they will read once what either side forgot has gone.
    old, mine, other = (barrier.session(each).turns if each else () for each in (base, ours, theirs))
    in_ours, in_theirs = _paired(old, mine), _paired(old, other)
    origin = {number: before for before, number in in_ours.items()}
    numbers = {number: in_theirs[before] for number, before in origin.items() if before in in_theirs}
    disputed = {
        number: there
        for number, there in numbers.items()
        if len({old[origin[number] - 1].text, mine[number - 1].text, other[there - 1].text}) == 3
    }
    taken = set(in_theirs.values())
    numbers |= _paired(
        [turn for turn in mine if turn.number not in numbers],
        [turn for turn in other if turn.number not in taken],
        edited=False,
    )
    turns = list(theirs.turns)
    for turn in ours.turns:
        if turn.number in numbers and turn.number not in disputed:
            index, was = numbers[turn.number] - 1, base.turn(origin.get(turn.number, 0)) if base else None
            turns[index] = _merged(was, turn, turns[index])
        else:
            numbers[turn.number] = len(turns) + 1
            turns.append(replace(turn, number=len(turns) + 1, answers=numbers.get(turn.answers or 0)))
    moved = {numbers[turn]: name for turn, name in ours.branches if turn in numbers}
    named = ours if not theirs.project or (base and theirs.project == base.project) else theirs
    session = replace(
        theirs,
        turns=tuple(turns),
        title=ours.title if base and theirs.title == base.title else theirs.title or ours.title,
        project=named.project,
        project_aliases=named.project_aliases,
        branches=tuple(sorted((moved | dict(theirs.branches)).items())),
    )
    from_base = {before: numbers[number] for before, number in in_ours.items()} | in_theirs
    return United(session, numbers, from_base, tuple(disputed.values()))


def _merged(base: Turn | None, ours: Turn, theirs: Turn) -> Turn:
    if ours.forgotten or theirs.forgotten:
        kept = theirs if theirs.forgotten else ours
    else:
        kept = ours if base and theirs.text == base.text else theirs
    withdrawn = (ours.withdrawn, theirs.withdrawn)
    return replace(
        kept,
        number=theirs.number,
        answers=theirs.answers,
        withdrawn=all(withdrawn) if base and base.withdrawn else any(withdrawn),
    )


def _paired(turns: Sequence[Turn], others: Sequence[Turn], *, edited: bool = True) -> Numbers:
    """The number among `others` of each turn that is there too. With `edited`, its words may differ."""
    free = {other.number: other for other in others}
    alike: defaultdict[tuple[str, str], list[Turn]] = defaultdict(list)
    for other in others:
        alike[_kind(other)].append(other)
    numbers: Numbers = {}

    def take(turn: Turn, candidates: Iterable[Turn]) -> None:
        if turn.number not in numbers and (found := next((c for c in candidates if c.number in free), None)):
            numbers[turn.number] = free.pop(found.number).number

    for turn in turns:
        if (other_in_place := free.get(turn.number)) and _is_same(turn, other_in_place):
            take(turn, [other_in_place])
    for turn in turns:
        take(turn, (other for other in alike[_kind(turn)] if _is_same(turn, other)))
    for turn in (turn for turn in turns if turn.number not in numbers):
        by_key = (other for other in others if turn.key and other.key == turn.key)
        take(turn, (other for other in by_key if turn.forgotten or other.forgotten))
        if edited and (other_in_place := free.get(turn.number)) and _stands_for(turn, other_in_place):
            take(turn, [other_in_place])
    return numbers


def _kind(turn: Turn) -> tuple[str, str]:
    return turn.role, "" if turn.role == "tool" else turn.text


def _agree(one: Turn, other: Turn) -> bool:
    pairs = ((one.key, other.key), (one.time, other.time))
    return one.role == other.role and all(a is None or b is None or a == b for a, b in pairs)


def _is_same(one: Turn, other: Turn) -> bool:
    # Text that was clipped in another way could lack what a citation quotes, so it is a turn of its own.
    return _agree(one, other) and (one.speaker, one.text) == (other.speaker, other.text)


def _stands_for(one: Turn, other: Turn) -> bool:
    return _agree(one, other) and (
        one.forgotten
        or other.forgotten
        or one.key is not None
        or SequenceMatcher(None, one.text[:_COMPARED], other.text[:_COMPARED]).ratio() > _ALIKE
    )
