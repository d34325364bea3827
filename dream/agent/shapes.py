"""What a model sends to the writing tools. Light to import, so that the tools can be listed at once."""

from dataclasses import dataclass, field
from typing import Annotated

from brain.formats.claim import KINDS

Id = Annotated[str, "The claim's id, which follows `c:` in its comment."]


@dataclass(frozen=True, slots=True)
class Source:
    session: Annotated[str, "The session's id."]
    turn: Annotated[int, "The turn's number: 3 for t3."]
    quote: Annotated[str, "A few words, or a sentence, copied exactly from that turn."]


@dataclass(frozen=True, slots=True)
class NewClaim:
    text: Annotated[str, "One statement that stands alone. It may hold [[links]] and `code`."]
    evidence: list[Source] = field(default_factory=list)
    page: Annotated[str, "The page to put it on, by title or path."] = ""
    section: Annotated[str, "The heading to put it under. None makes it an opening paragraph."] = ""
    topic: Annotated[str, "The note to put it in, such as work or travel. Give a page, a topic or both."] = ""
    kind: Annotated[str, f"If one fits: {', '.join(KINDS)}."] = ""
    facts: Annotated[list[str], "Such as works_at(nadia, northwind)."] = field(default_factory=list)
    since: Annotated[str, "When it became true: 2026, 2026-06 or 2026-06-01."] = ""
    until: Annotated[str, "When it ends, only if that was stated."] = ""
    project: Annotated[str, "The session's project, if it holds only there."] = ""
    premises: Annotated[list[str], "For an inference: the ids it is drawn from."] = field(
        default_factory=list
    )
    when: Annotated[str, "An atom: the claim stands while it is derivable, and needs no evidence."] = ""
    code: Annotated[str, "A code block to show under it, verbatim from the evidence."] = ""


@dataclass(frozen=True, slots=True)
class SummaryLine:
    text: Annotated[str, "One statement."]
    turn: int
    quote: Annotated[str, "Words copied exactly from that turn."]
    kind: Annotated[str, "`outcome` for what the assistant or a tool did or found."] = ""


@dataclass(frozen=True, slots=True)
class Summary:
    session: Annotated[str, "The session's id."]
    title: Annotated[str, "What happened."]
    claims: Annotated[list[SummaryLine], "Up to five."] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class NewPage:
    title: str
    type: Annotated[str, "entity, project, concept or learning."] = "entity"
    aliases: list[str] | None = None
    related: Annotated[list[str] | None, "Pages to list under Related."] = None
    project: Annotated[str, "For a project's page: the project exactly as its sessions give it."] = ""


@dataclass(frozen=True, slots=True)
class Revision:
    id: str
    text: Annotated[str, "New words for the same statement."] = ""
    evidence: Annotated[list[Source] | None, "Further citations."] = None
    facts: Annotated[list[str] | None, "Replaces its facts."] = None
    since: str = ""


@dataclass(frozen=True, slots=True)
class Closing:
    id: str
    reason: Annotated[str, "ended: the world changed. retracted: it was never true. merged: a duplicate."]
    date: Annotated[str, "For ended: when it stopped being true."] = ""


@dataclass(frozen=True, slots=True)
class Move:
    id: str
    page: str = ""
    section: str = ""
    topic: Annotated[str, "With no page: the note that keeps it."] = "general"
