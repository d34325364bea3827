"""How a claim reads in a packet."""

import re
from collections.abc import Sequence
from datetime import date

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.scope import short_name
from brain.formats.times import start_of
from brain.logic.parser import parse_fact
from brain.ops.packet.evidence import Said
from brain.ops.packet.sheet import Entry, Section, indented, inline
from brain.text.words import clip, words
from brain.wiki import pages
from brain.wiki.claims import Held
from brain.wiki.scoped import is_everywhere, origins_of
from brain.wiki.tree import Tree

_TEXT_CHARACTERS = 600
_SOURCES = 2
# What the offline engine puts round a quote: a label before it, and its speaker and date after.
_FRAMED = re.compile(r"(?:[\w ]{1,20}: )?(“.*”)(?: \([^()]{1,60}\))?")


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


def only_quotes(claim: Claim, sources: Sequence[Said]) -> bool:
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
    tree: Tree, held: Held, sources: Sequence[Said], today: date, *, brief: bool = True, titled: bool = True
) -> Entry | None:
    """If `brief`, a claim that only quotes is given by its facts; an event's adds nothing to its turn."""
    claim = held.claim
    # Nobody said what a person wrote over it.
    sources = () if claim.by_hand else sources
    if brief and only_quotes(claim, sources):
        body = ", ".join(fact for fact in claim.facts if not _is_event(fact))
    else:
        text = clip(pages.plain(tree, claim.text, held.files[0]), _TEXT_CHARACTERS)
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


def _project(tree: Tree, held: Held) -> str | None:
    """Named where it is not the reader's own."""
    if not (tree.audience and tree.audience.all_projects) or is_everywhere(tree, held.id):
        return None
    project = next((origin.project for origin in origins_of(tree, held.id)), None)
    return f"project {short_name(project)}" if project and project != tree.audience.project else None


def _cited(sources: Sequence[Said]) -> list[str]:
    turns: dict[str, list[str]] = {}
    for said in sources[:_SOURCES]:
        if said.session.kind != "remember":
            turns.setdefault(said.session.id, []).append(f"t{said.turn.number}")
    return [" ".join((session, *numbers)) for session, numbers in turns.items()]


def _is_event(fact: str) -> bool:
    return any(isinstance(value, date) for value in parse_fact(fact).args)


def _subject(tree: Tree, held: Held, text: str) -> str:
    """On its page a claim may say "she". Away from it, it needs the page's title."""
    path = next(filter(layout.is_page, held.files), None)
    page = pages.at(tree, path) if path else None
    return f"{page.title}: " if page and page.title.casefold() not in text.casefold() else ""


def _said_on(sources: Sequence[Said]) -> str | None:
    days = [said.day for said in sources if said.day]
    return f"said {max(days)}" if days else None
