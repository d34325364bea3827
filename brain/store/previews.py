"""Previews of claims and sessions, stored in the catalog's `previews` table.

The session-start context is built from these rows, without parsing any Markdown.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.lazy_turns import user_turns
from brain.formats.scope import SHARED_NOTES
from brain.formats.session import Session
from brain.formats.times import start_of
from brain.formats.work import RECORDED
from brain.text.words import clip


class Row(NamedTuple):
    path: str
    id: str | None
    """None for a turn, and for text that a person wrote outside any claim."""
    role: str
    project: str | None
    text: str
    """Only a turn is clipped: part of a claim could say something else."""
    stop: float | None = None
    place: str = ""
    said: int = 0
    """How many sessions the claim cites."""
    emphasis: int = 1
    """2 for an order, a correction or the owner's own wording."""
    evidence: str = "[]"
    """The claim's citations, as JSON."""


_TURN_CHARACTERS = 280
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
        if not claim or claim.closed or claim.outdated:
            continue
        role = "pinned" if claim.pinned else _role(claim, section, path)
        if claim.pinned or not (
            dict(claim.extra).get(RECORDED) in _TRANSIENT_RECORDS
            or (role == "other" and layout.is_note(path))
        ):
            is_owners = claim.by_hand or path.startswith("notes/remembered/")
            yield Row(
                *(path, claim.id, role, claim.project, _claim_text(claim), expiry(claim), _sort_key(claim)),
                said=len({citation.path for citation in claim.citations}),
                emphasis=2 if is_owners or claim.kind in ("instruction", "correction") else 1,
                evidence=json.dumps([(cited.path, cited.turn, cited.quote) for cited in claim.citations]),
            )
    if layout.is_page(path):
        for headings, blocks in hand_written_passages(document):
            role = role_of_passage(headings)
            yield Row(path, None, role, None, ": ".join((*headings, _passage_text(blocks))))


def session_previews(path: str, session: Session) -> Iterator[Row]:
    """The first user turn and the last assistant turn."""
    for role, turns in (
        ("user", user_turns(session)),
        ("assistant", session.earlier(len(session.turns) + 1)),
    ):
        if turn := next((turn for turn in turns if turn.role == role and turn.live and turn.text), None):
            yield Row(path, None, role, None, clip(turn.text[: _TURN_CHARACTERS * 4], _TURN_CHARACTERS))


def blocks_with_headings(document: Document) -> Iterator[tuple[list[str], Block]]:
    """Each block with the headings that it is under, outermost first."""
    headings: dict[int, str] = {}
    for block in document.blocks:
        if block.level > 1:
            headings = {level: text for level, text in headings.items() if level < block.level}
            headings[block.level] = markup.plain(block.prose).rstrip(":")
        yield list(headings.values()), block


def role_of_passage(headings: Sequence[str]) -> str:
    """The role of hand-written text. On the owner's page, a `preference` is shown in every project.

    A subsection is part of its section, so the owner can share text under any heading of their own.
    """
    if headings and "preference" in map(role_of_heading, (headings[0], headings[-1])):
        return "preference"
    return role_of_heading(headings[-1] if headings else None) or "other"


def hand_written_passages(document: Document) -> list[tuple[list[str], list[Block]]]:
    """A page's text outside claims, under its headings, in the smallest groups that keep their meaning."""
    passages: list[tuple[list[str], list[Block]]] = []
    group: list[Block] = []
    for headings, block in blocks_with_headings(document):
        if block.kind == "text" and (is_code(block) or _is_statement(block)):
            if not (group and _continues(group, block)):
                passages.append((headings, group := []))
            group.append(block)
        elif block.kind != "blank":
            group = []
    return passages


def is_code(block: Block) -> bool:
    return block.fenced or (not block.prose and block.raw.startswith(("    ", "\t")))


def _is_statement(block: Block) -> bool:
    """False for a comment, a rule, and a line that only points to another page."""
    return bool(preview_text(block.prose)) and not ("[[" in block.prose and markup.pointer_in(block.prose))


def _continues(group: list[Block], block: Block) -> bool:
    """Whether the block is the group's code, nested item or next step, or part of the list it introduces."""
    first = group[0]
    if is_code(block) or block.depth is None:
        return True
    is_nested = block.depth > (first.depth or 0)
    if first.prefix.strip():
        is_next_step = first.prefix.strip()[:1].isdigit() and block.prefix.strip()[:1].isdigit()
        return is_nested or is_next_step or (block.depth == first.depth and not block.prefix.strip())
    is_open = len(group) == 1 or (is_nested and bool(group[1].prefix.strip()))
    return is_open and preview_text(first.prose).endswith((":", "\uff1a"))


def _passage_text(blocks: list[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if is_code(block) or block.prose == block.raw:
            # Code and tables keep their lines.
            lines += [*([] if lines else [""]), *block.raw.splitlines()]
        else:
            is_marked = lines or block.prefix.strip()[:1].isdigit()
            lines.append((block.prefix if is_marked else "") + preview_text(block.prose))
    return "\n  ".join(lines)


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


def _claim_text(claim: Claim) -> str:
    """The whole claim with its code, less a closing "; see [[page]]", which leads nowhere in plain text."""
    statement, separator, last = claim.text.rpartition("; ")
    pointer = markup.pointer_in(last) if separator and "[[" in last else None
    text = preview_text(f"{statement}." if pointer and not any(pointer.groups()) else claim.text)
    code = (claim.code or "").splitlines()
    return f"{text} `{code[0]}`" if len(code) == 1 else "\n    ".join((text, *code))


@lru_cache(maxsize=8192)
def preview_text(source: str) -> str:
    """Plain text, except for the marks that carry meaning: backticks, strike-through and angle brackets."""
    return markup.plain(
        markup.rewrite(
            source,
            lambda match: markup.escape_inline(match[0]) if match["code"] else match[0],
            lambda between: re.sub(r"[~<]", r"\\\g<0>", between),
        )
    )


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
