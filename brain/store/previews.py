"""One-line previews of claims and sessions, stored in the catalog's `previews` table.

The session-start context is built from these rows, without parsing any Markdown.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.scope import SHARED_NOTES
from brain.formats.session import Session
from brain.formats.times import start_of
from brain.formats.work import RECORDED
from brain.text.words import clip

Row = tuple[str, str | None, str, str | None, str, float | None, str]
"""Path, claim id, role, project, text, expiry time and sort key."""

_TURN_CHARACTERS = 280
_CLAIM_CHARACTERS = 360
# Roles that a section heading gives, because a claim's kind cannot distinguish them.
_ROLE_HEADINGS = {
    "ruled-out": re.compile(r"ruled out|dead ends?\b", re.IGNORECASE),
    "open": re.compile(r"open (?:work|questions|tasks)|to ?do\b|next steps", re.IGNORECASE),
    "command": re.compile(r"(?:working )?commands\b", re.IGNORECASE),
    "preference": re.compile(r"preferences|(?:standing )?instructions|conventions", re.IGNORECASE),
}
_RECORDED_ROLES = {"command": "command", "place": "place", "error": "error"}
# One day's command result, opened file or ticket is of no use to the next conversation.
_TRANSIENT_RECORDS = ("ran", "read", "ticket")
_ROLE_OF_KIND = {
    "preference": "preference",
    "instruction": "preference",
    "procedure": "command",
    "decision": "decision",
    "correction": "decision",
    "lesson": "decision",
    "outcome": "outcome",
}


def document_previews(document: Document) -> Iterator[Row]:
    path = document.path
    for section, block in document.blocks_with_sections():
        claim = block.claim
        if claim and not claim.closed and dict(claim.extra).get(RECORDED) not in _TRANSIENT_RECORDS:
            role = _role(claim, section, path)
            if role != "other" or not layout.is_note(path):
                yield (
                    path,
                    claim.id,
                    role,
                    claim.project,
                    preview_text(claim.text),
                    expiry(claim),
                    _sort_key(claim),
                )
        elif not claim and block.kind == "text" and block.prose and layout.is_page(path):
            # Hand-written text gets a preview only under one of the role headings.
            heading_role = role_of_heading(section)
            if heading_role:
                yield path, None, heading_role, None, preview_text(block.prose), None, ""


def session_previews(path: str, session: Session) -> Iterator[Row]:
    """The first user turn and the last assistant turn."""
    live = [turn for turn in session.turns if turn.live and turn.text]
    for role, turns in (("user", live), ("assistant", live[::-1])):
        if turn := next((turn for turn in turns if turn.role == role), None):
            yield path, None, role, None, clip(turn.text[: _TURN_CHARACTERS * 4], _TURN_CHARACTERS), None, ""


def _role(claim: Claim, section: str | None, path: str) -> str:
    if recorded := _RECORDED_ROLES.get(dict(claim.extra).get(RECORDED, "")):
        return recorded if layout.is_page(path) else "outcome"
    # Never present an observation as the owner's preference, whatever its heading.
    observed = claim.kind in ("lesson", "procedure", "outcome", "hypothesis", "inference")
    for role in (role_of_heading(section), _ROLE_OF_KIND.get(claim.kind or "")):
        if role and not (observed and role == "preference"):
            return role
    return (
        "remembered"
        if path.startswith(("notes/remembered/", "notes/from-agents/", SHARED_NOTES))
        else "other"
    )


@lru_cache(maxsize=256)
def role_of_heading(label: str | None) -> str | None:
    return next((role for role, pattern in _ROLE_HEADINGS.items() if label and pattern.match(label)), None)


@lru_cache(maxsize=8192)
def preview_text(text: str) -> str:
    """Plain, clipped text. A single code span keeps its backticks, to show where a command ends."""
    spans = re.findall(r"(?<![`\\])`([^`]+)`(?!`)", text)
    plain = markup.plain(text)
    if len(spans) == 1 and plain.count(spans[0]) == 1 and "`" not in plain:
        plain = plain.replace(spans[0], f"`{spans[0]}`")
    return clip(plain, _CLAIM_CHARACTERS)


def _sort_key(claim: Claim) -> str:
    """The claim's start date, or else the month of its latest citation, as sortable text."""
    latest = max((citation.path for citation in claim.citations), default="")
    month = latest.removeprefix("sessions/")[: len("2026/03")]
    # Undated claims must sort first, but the word `undated` would sort last.
    return claim.since or month.replace("/", "-").replace("undated", "")


def expiry(claim: Claim) -> float | None:
    try:
        return start_of(claim.until).timestamp() if claim.until else None
    except (FormatError, OverflowError):
        return None
