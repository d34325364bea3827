"""From scored candidates to hits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from brain.hits import Hit
from brain.search import schema
from brain.search.gathering import Candidate
from brain.search.request import Request

_LITERAL_FIRST = 5
_LITERAL_EDGE = 0.01


def literal_first(
    found: Iterable[Candidate], literal: Set[Candidate], successors: Mapping[Candidate, Sequence[Candidate]]
) -> list[Candidate]:
    """Best first, once a few `literal` matches are raised to lead: those that stand, then the closed ones.

    A closed claim takes its successor along, so the new value still comes before the old.
    """
    ranked = _best_first(found)
    standing = {each for each in literal if not each.flags & schema.CLOSED}
    closed = {new for old in literal for new in (old, *successors.get(old, ()))} - standing
    wanted = (each for group in (standing, closed) if group for each in ranked if each in group)
    leading: list[Candidate] = []
    hits = set()
    for each, fields in _read(wanted, per_session=False):
        hits.add(fields.get("claim") or each.key)
        if len(hits) > _LITERAL_FIRST:
            break
        leading.append(each)
    if not leading:
        return ranked
    floor = next((each.score for each in ranked if each not in leading), 0)
    for each in reversed(leading):
        if each.score < floor:
            each.score = floor + _LITERAL_EDGE
        floor = each.score
    return _best_first(ranked)


def _best_first(found: Iterable[Candidate]) -> list[Candidate]:
    return sorted(
        (each for each in found if each.score > 0), key=lambda each: (-each.score, -each.day, each.key)
    )


def distinct(candidates: Iterable[Candidate], request: Request) -> list[Hit]:
    """One hit for all the copies of a claim or, if that was asked for, for each session."""
    hits: dict[object, Hit] = {}
    for candidate, fields in _read(candidates, request.per_session):
        hit = Hit(**fields, score=round(candidate.score, 4))
        hits.setdefault((hit.session or hit.path) if request.per_session else hit.claim or candidate.key, hit)
        if len(hits) == request.limit:
            break
    return list(hits.values())


def _read(candidates: Iterable[Candidate], per_session: bool) -> Iterator[tuple[Candidate, dict[str, Any]]]:
    """Each with its stored hit. Where sessions are ranked, only the first turn of each is worth reading."""
    read = set()
    for each in candidates:
        file = each.key >> schema.PLACE_BITS
        if file not in read:
            fields = each.part.stored(each.address)["hit"]
            if per_session and "speaker" in fields:
                read.add(file)
            yield each, fields
