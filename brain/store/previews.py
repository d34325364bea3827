"""The catalog's ready-to-show lines: what the start of a conversation needs, without parsing any Markdown."""

import re
from collections.abc import Iterator
from functools import lru_cache

from brain.errors import FormatError
from brain.formats import deletions, layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.scope import SHARED_NOTES
from brain.formats.session import Session
from brain.formats.times import start_of
from brain.formats.work import RECORDED
from brain.text.words import clip

Row = tuple[str, str | None, str, str | None, str, float | None, str]
"""Path, claim id, role, project, text, when it stops being true, and what it is ordered by."""

_TURN_CHARACTERS = 280
_CLAIM_CHARACTERS = 360
# A claim's kind does not tell these apart, so a heading does.
_BY_LABEL = {
    "ruled-out": re.compile(r"ruled out|dead ends?\b", re.IGNORECASE),
    "open": re.compile(r"open (?:work|questions|tasks)|to ?do\b|next steps", re.IGNORECASE),
    "command": re.compile(r"(?:working )?commands\b", re.IGNORECASE),
    "preference": re.compile(r"preferences|(?:standing )?instructions|conventions", re.IGNORECASE),
}
_RECORDED_ROLES = {"command": "command", "place": "place", "error": "error"}
# A command's result on one day, or a file that was opened, tells the next conversation nothing.
_PASSING = ("ran", "read", "ticket")
_BY_KIND = {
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
    for section, block in document.sectioned():
        claim = block.claim
        if claim and not claim.closed and dict(claim.extra).get(RECORDED) not in _PASSING:
            role = _role(claim, section, path)
            if role != "other" or not layout.is_note(path):
                yield path, claim.id, role, claim.project, _shown(claim.text), _end(claim), _when(claim)
        elif not claim and block.kind == "text" and block.prose and layout.is_page(path):
            # A person's own line counts where they put it under one of these headings.
            headed = role_of_heading(section)
            if headed:
                yield path, None, headed, None, _shown(block.prose), None, ""


def session_previews(path: str, session: Session) -> Iterator[Row]:
    live = [turn for turn in session.turns if turn.live and turn.text]
    for role, turns in (("user", live), ("assistant", live[::-1])):
        if turn := next((turn for turn in turns if turn.role == role), None):
            yield path, None, role, None, clip(turn.text[: _TURN_CHARACTERS * 4], _TURN_CHARACTERS), None, ""


def deleted_turn_rows(data: bytes) -> Iterator[tuple[str, str, bool, int | None]]:
    """Each session that the log bars, whether all of it, and which turn. A damaged log bars `*`: all."""
    try:
        entries = {(each.session, each.turn) for each in deletions.parse(data) if each.session}
    except FormatError:
        entries = {("*", None)}
    return ((layout.DELETIONS, session, turn is None, turn) for session, turn in entries)


def _role(claim: Claim, section: str | None, path: str) -> str:
    if recorded := _RECORDED_ROLES.get(dict(claim.extra).get(RECORDED, "")):
        return recorded if layout.is_page(path) else "outcome"
    # What was only observed is never shown as the owner's wish, whatever heading it stands under.
    observed = claim.kind in ("lesson", "procedure", "outcome", "hypothesis", "inference")
    for role in (role_of_heading(section), _BY_KIND.get(claim.kind or "")):
        if role and not (observed and role == "preference"):
            return role
    return (
        "remembered"
        if path.startswith(("notes/remembered/", "notes/from-agents/", SHARED_NOTES))
        else "other"
    )


@lru_cache(maxsize=256)
def role_of_heading(label: str | None) -> str | None:
    return next((role for role, pattern in _BY_LABEL.items() if label and pattern.match(label)), None)


@lru_cache(maxsize=8192)
def _shown(text: str) -> str:
    """A command keeps its backticks, which say where it ends."""
    spans = re.findall(r"(?<![`\\])`([^`]+)`(?!`)", text)
    plain = markup.plain(text)
    if len(spans) == 1 and plain.count(spans[0]) == 1 and "`" not in plain:
        plain = plain.replace(spans[0], f"`{spans[0]}`")
    return clip(plain, _CLAIM_CHARACTERS)


def _when(claim: Claim) -> str:
    """Its start, or else the month in which it was last said, as text that sorts by time."""
    said = max((each.path for each in claim.citations), default="")
    month = said.removeprefix("sessions/")[: len("2026/03")]
    # `undated` sorts after every month, and should come before them.
    return claim.since or month.replace("/", "-").replace("undated", "")


def _end(claim: Claim) -> float | None:
    try:
        return start_of(claim.until).timestamp() if claim.until else None
    except (FormatError, OverflowError):
        return None
