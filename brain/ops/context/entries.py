"""Formatting claims and turns as entries of a context."""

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
_MAX_SOURCES = 2
# A quote as the offline engine writes it: a label before, and the speaker and date after.
_LABELLED_QUOTE = re.compile(r"(?:[\w ]{1,20}: )?(“.*”)(?: \([^()]{1,60}\))?")

_PUNCTUATION = re.compile(r"[\[\]:;*]")
_NAME_CHARACTERS = 40
_QUOTE_CHARACTERS = 50
_MAX_CHANGE_REMARKS = 8


def is_past(claim: Claim, today: date) -> bool:
    """Whether a claim was once true and no longer is."""
    if claim.closed == "unsupported":
        return bool(claim.when or claim.premises)
    if claim.closed:
        return claim.closed in ("superseded", "ended")
    return claim.until is not None and start_of(claim.until).date() <= today


def may_be_shown(claim: Claim, today: date) -> bool:
    return not claim.closed or is_past(claim, today)


def describe_ending(claim: Claim) -> str:
    """Such as `superseded 2026-06-01`."""
    noted = re.search(r"\d{4}(?:-\d\d){0,2}", claim.note)
    day = claim.ended or (noted[0] if noted else None) or claim.until or ""
    return f"{claim.closed or 'ended'} {day[:10]}".rstrip()


def only_quotes(claim: Claim, sources: Sequence[VisibleTurn]) -> bool:
    """Whether a claim only quotes its turns, so that showing both would be redundant."""
    if claim.by_hand:
        return False
    # Tool turns and `remember` turns are never shown beside their claims.
    if all(visible.turn.role == "tool" or visible.session.kind == "remember" for visible in sources):
        return False
    framed = _LABELLED_QUOTE.fullmatch(markup.plain(claim.text))
    quoted = {word for citation in claim.citations for word in words(citation.quote)}
    return framed is not None and set(words(framed[1])) <= quoted


def claim_entry(
    tree: Tree,
    stored: StoredClaim,
    sources: Sequence[VisibleTurn],
    today: date,
    *,
    brief: bool = True,
    titled: bool = True,
) -> Entry | None:
    """Format a claim, or return None if it adds nothing.

    With `brief`, a claim that only quotes is shown as its facts. Facts about dated events are left out,
    because the turn says the same.
    """
    claim = stored.claim
    # The cited turns do not support text that was edited by hand.
    sources = () if claim.by_hand else sources
    if brief and only_quotes(claim, sources):
        body = ", ".join(fact for fact in claim.facts if not _is_event(fact))
    else:
        text = clip(pages.plain_text(tree, claim.text, stored.files[0]), _TEXT_CHARACTERS)
        subject = _title_prefix(tree, stored, text) if titled else ""
        body = subject + text + (f" {{{', '.join(claim.facts)}}}" if claim.facts else "")
    if not body:
        return None
    past, until = is_past(claim, today), claim.until and f"until {claim.until[:10]}"
    labels = (
        claim.outdated and f"outdated: {claim.outdated}",
        "edited by hand" if claim.by_hand else None,
        claim.kind if claim.kind in ("hypothesis", "inference", "plan") else None,
        f"since {claim.since[:10]}" if claim.since else _date_label(sources),
        describe_ending(claim) if past else until,
        f"while {claim.when}" if claim.when else None,
        f"confidence {claim.confidence}" if claim.confidence is not None else None,
        _project_label(tree, stored),
        *_source_labels(sources),
        f"c:{stored.id}",
    )
    line = f"- [{inline('; '.join(filter(None, labels)))}] {inline(body)}"
    code = f"\n  {indented(claim.code)}" if claim.code and len(claim.code) <= _TEXT_CHARACTERS else ""
    return Entry(Section.PAST if past else Section.CURRENT, line + code)


def _project_label(tree: Tree, stored: StoredClaim) -> str | None:
    """Name the claim's project if it is not the reader's."""
    if not (tree.audience and tree.audience.all_projects) or is_global(tree, stored.id):
        return None
    project = next((origin.project for origin in origins_of(tree, stored.id)), None)
    return f"project {short_name_key(project)}" if project and project != tree.audience.project else None


def _source_labels(sources: Sequence[VisibleTurn]) -> list[str]:
    turns: dict[str, list[str]] = {}
    for visible in sources[:_MAX_SOURCES]:
        if visible.session.kind != "remember":
            turns.setdefault(visible.session.id, []).append(f"t{visible.turn.number}")
    return [" ".join((session, *numbers)) for session, numbers in turns.items()]


def _is_event(fact: str) -> bool:
    return any(isinstance(value, date) for value in parse_fact(fact).args)


def _title_prefix(tree: Tree, stored: StoredClaim, text: str) -> str:
    """Away from its page, a claim that says "she" needs the page's title."""
    path = next(filter(layout.is_page, stored.files), None)
    page = pages.by_path(tree, path) if path else None
    return f"{page.title}: " if page and page.title.casefold() not in text.casefold() else ""


def _date_label(sources: Sequence[VisibleTurn]) -> str | None:
    days = [visible.day for visible in sources if visible.day]
    return f"said {max(days)}" if days else None


def turn_entry(visible: VisibleTurn, text: str, remarks: list[str], today: date, *, best: bool) -> Entry:
    """Format a turn as `t3 Nadia [remarks]: her words`. Brain generates everything before the colon."""
    changes = (*_closed_claim_remarks(visible, today), *_edit_remarks(visible))
    remarks = [*_date_remark(visible), *islice(dict.fromkeys(changes), _MAX_CHANGE_REMARKS), *remarks]
    label = f"t{visible.turn.number}{'*' if best else ''} {_speaker(visible.turn)}"
    label += f" [{'; '.join(remarks)}]" if remarks else ""
    return Entry(
        Section.TURNS,
        f"{label}: {indented(text)}".rstrip(),
        _session_group(visible, today),
        visible.session.order.position(visible.turn.number),
    )


def _session_group(visible: VisibleTurn, today: date) -> Group:
    session = visible.session
    day = session.started.date() if session.started else None
    about = [
        f"{date_notes.format_day(day)}, {date_notes.format_distance(day, today)}" if day else "undated",
        *([] if session.kind == "conversation" else [_label_text(session.kind)]),
        *([f"project {_label_text(session.project.rpartition('/')[2])}"] if session.project else []),
    ]
    moment = session.started.timestamp() if session.started else -math.inf
    return Group((moment, visible.path), f"## {inline(session.id)} {', '.join(about)}")


def _speaker(turn: Turn) -> str:
    """Only a user is labelled by name alone, so that no other role can pose as a person."""
    name = _label_text(turn.speaker or "")
    if turn.role == "user":
        return name or "user"
    return " ".join(filter(None, (turn.role, name, turn.part)))


def _label_text(text: str, limit: int = _NAME_CHARACTERS) -> str:
    return inline(clip(_PUNCTUATION.sub(" ", text), limit))


def _date_remark(visible: VisibleTurn) -> Iterator[str]:
    started = visible.session.started
    if visible.day and (started is None or started.date() != visible.day):
        yield f"said {visible.day}"


def _edit_remarks(visible: VisibleTurn) -> Iterator[str]:
    for stored in visible.claims:
        if stored.claim.by_hand and not stored.claim.closed:
            yield f"claim {stored.id} was since edited by hand"
        if stored.claim.outdated:
            yield f"since then, {stored.claim.outdated}" if stored.claim.mark.gone else "outdated"


def _closed_claim_remarks(visible: VisibleTurn, today: date) -> Iterator[str]:
    """Remarks on the statements in a turn that are no longer true."""
    text = fold_space(visible.text)
    for claim in (stored.claim for stored in visible.claims if is_past(stored.claim, today)):
        quotes = [
            fold_space(citation.quote)
            for citation in claim.citations
            if (citation.path, citation.turn) == visible.key
        ]
        if claim.facts:
            yield f"{_label_text(', '.join(claim.facts), _QUOTE_CHARACTERS * 4)} {describe_ending(claim)}"
        elif quotes[0].strip(".!") == text.strip(".!"):
            yield describe_ending(claim)
        elif quotes[0] in text:
            yield f"“{_label_text(quotes[0], _QUOTE_CHARACTERS)}” {describe_ending(claim)}"
