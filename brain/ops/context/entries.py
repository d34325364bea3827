"""How a claim reads in a packet."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.scope import short_name_key
from brain.formats.session import Turn
from brain.formats.times import start_of
from brain.logic.parser import parse_fact
from brain.ops.context import date_notes
from brain.ops.context.builder import Entry, Group, Section, indented, inline
from brain.ops.context.evidence import VisibleTurn
from brain.text.words import clip, fold_space, words
from brain.wiki import pages
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import is_global, origins_of
from brain.wiki.tree import Tree

_TEXT_CHARACTERS = 600
_SOURCES = 2
# What the offline engine puts round a quote: a label before it, and its speaker and date after.
_FRAMED = re.compile(r"(?:[\w ]{1,20}: )?(“.*”)(?: \([^()]{1,60}\))?")

_PUNCTUATION = re.compile(r"[\[\]:;*]")
_NAME_CHARACTERS = 40
_QUOTE_CHARACTERS = 50
_CLOSINGS = 8


def is_past(claim: Claim, today: date) -> bool:
    """Whether it held once and no longer does."""
    if claim.closed == "unsupported":
        return bool(claim.when or claim.premises)
    if claim.closed:
        return claim.closed in ("superseded", "ended")
    return claim.until is not None and start_of(claim.until).date() <= today


def is_servable(claim: Claim, today: date) -> bool:
    return not claim.closed or is_past(claim, today)


def ending(claim: Claim) -> str:
    """Such as `superseded 2026-06-01`."""
    noted = re.search(r"\d{4}(?:-\d\d){0,2}", claim.note)
    day = claim.ended or (noted[0] if noted else None) or claim.until or ""
    return f"{claim.closed or 'ended'} {day[:10]}".rstrip()


def only_quotes(claim: Claim, sources: Sequence[VisibleTurn]) -> bool:
    """Whether a claim adds no words to its turns, so that to show both would say it twice."""
    if claim.by_hand:
        return False
    # Neither kind of turn is shown beside its claim.
    if all(said.turn.role == "tool" or said.session.kind == "remember" for said in sources):
        return False
    framed = _FRAMED.fullmatch(markup.plain(claim.text))
    quoted = {word for citation in claim.citations for word in words(citation.quote)}
    return framed is not None and set(words(framed[1])) <= quoted


def claim_entry(
    tree: Tree,
    held: StoredClaim,
    sources: Sequence[VisibleTurn],
    today: date,
    *,
    brief: bool = True,
    titled: bool = True,
) -> Entry | None:
    """If `brief`, a claim that only quotes is given by its facts; an event's adds nothing to its turn."""
    claim = held.claim
    # Nobody said what a person wrote over it.
    sources = () if claim.by_hand else sources
    if brief and only_quotes(claim, sources):
        body = ", ".join(fact for fact in claim.facts if not _is_event(fact))
    else:
        text = clip(pages.plain_text(tree, claim.text, held.files[0]), _TEXT_CHARACTERS)
        subject = _subject(tree, held, text) if titled else ""
        body = subject + text + (f" {{{', '.join(claim.facts)}}}" if claim.facts else "")
    if not body:
        return None
    past, until = is_past(claim, today), claim.until and f"until {claim.until[:10]}"
    about = (
        "edited by hand" if claim.by_hand else None,
        claim.kind if claim.kind in ("hypothesis", "inference", "plan") else None,
        f"since {claim.since[:10]}" if claim.since else _said_on(sources),
        ending(claim) if past else until,
        f"while {claim.when}" if claim.when else None,
        f"confidence {claim.confidence}" if claim.confidence is not None else None,
        _project(tree, held),
        *_cited(sources),
        f"c:{held.id}",
    )
    line = f"- [{inline('; '.join(filter(None, about)))}] {inline(body)}"
    code = f"\n  {indented(claim.code)}" if claim.code and len(claim.code) <= _TEXT_CHARACTERS else ""
    return Entry(Section.PAST if past else Section.CURRENT, line + code)


def _project(tree: Tree, held: StoredClaim) -> str | None:
    """Named where it is not the reader's own."""
    if not (tree.audience and tree.audience.all_projects) or is_global(tree, held.id):
        return None
    project = next((origin.project for origin in origins_of(tree, held.id)), None)
    return f"project {short_name_key(project)}" if project and project != tree.audience.project else None


def _cited(sources: Sequence[VisibleTurn]) -> list[str]:
    turns: dict[str, list[str]] = {}
    for said in sources[:_SOURCES]:
        if said.session.kind != "remember":
            turns.setdefault(said.session.id, []).append(f"t{said.turn.number}")
    return [" ".join((session, *numbers)) for session, numbers in turns.items()]


def _is_event(fact: str) -> bool:
    return any(isinstance(value, date) for value in parse_fact(fact).args)


def _subject(tree: Tree, held: StoredClaim, text: str) -> str:
    """On its page a claim may say "she". Away from it, it needs the page's title."""
    path = next(filter(layout.is_page, held.files), None)
    page = pages.by_path(tree, path) if path else None
    return f"{page.title}: " if page and page.title.casefold() not in text.casefold() else ""


def _said_on(sources: Sequence[VisibleTurn]) -> str | None:
    days = [said.day for said in sources if said.day]
    return f"said {max(days)}" if days else None


def turn_entry(said: VisibleTurn, text: str, remarks: list[str], today: date, *, best: bool) -> Entry:
    changes = (*_closings(said, today), *_corrections(said))
    remarks = [*_other_day(said), *islice(dict.fromkeys(changes), _CLOSINGS), *remarks]
    label = f"t{said.turn.number}{'*' if best else ''} {_speaker(said.turn)}"
    label += f" [{'; '.join(remarks)}]" if remarks else ""
    return Entry(Section.TURNS, f"{label}: {indented(text)}".rstrip(), _group(said, today), said.turn.number)


def _group(said: VisibleTurn, today: date) -> Group:
    session = said.session
    day = session.started.date() if session.started else None
    about = [
        f"{date_notes.format_day(day)}, {date_notes.format_distance(day, today)}" if day else "undated",
        *([] if session.kind == "conversation" else [_label_text(session.kind)]),
        *([f"project {_label_text(session.project.rpartition('/')[2])}"] if session.project else []),
    ]
    moment = session.started.timestamp() if session.started else -math.inf
    return Group((moment, said.path), f"## {inline(session.id)} {', '.join(about)}")


def _speaker(turn: Turn) -> str:
    """Only a user goes by a name alone, so nothing else can pass for a person."""
    name = _label_text(turn.speaker or "")
    if turn.role == "user":
        return name or "user"
    return " ".join(filter(None, (turn.role, name, turn.part)))


def _label_text(text: str, limit: int = _NAME_CHARACTERS) -> str:
    return inline(clip(_PUNCTUATION.sub(" ", text), limit))


def _other_day(said: VisibleTurn) -> Iterator[str]:
    started = said.session.started
    if said.day and (started is None or started.date() != said.day):
        yield f"said {said.day}"


def _corrections(said: VisibleTurn) -> Iterator[str]:
    for held in said.claims:
        if held.claim.by_hand and not held.claim.closed:
            yield f"claim {held.id} was since edited by hand"


def _closings(said: VisibleTurn, today: date) -> Iterator[str]:
    """What the turn says that has stopped being true."""
    text = fold_space(said.text)
    for claim in (held.claim for held in said.claims if is_past(held.claim, today)):
        quotes = [fold_space(each.quote) for each in claim.citations if (each.path, each.turn) == said.place]
        if claim.facts:
            yield f"{_label_text(', '.join(claim.facts), _QUOTE_CHARACTERS * 4)} {ending(claim)}"
        elif quotes[0].strip(".!") == text.strip(".!"):
            yield ending(claim)
        elif quotes[0] in text:
            yield f"“{_label_text(quotes[0], _QUOTE_CHARACTERS)}” {ending(claim)}"
