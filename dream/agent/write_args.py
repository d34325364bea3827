"""The argument types of the write tools. Cheap to import, so that MCP can list the tools quickly."""

from dataclasses import dataclass, field
from typing import Annotated

from brain.formats.claim import KINDS

Observed = Annotated[list[str] | None, "Observations whose quotes it rests on, such as o12."]


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    session: Annotated[str, "The session's handle or id."]
    turn: Annotated[int, "3 for t3. Default: the turn that has the quote."] = 0
    quote: Annotated[str, "A few words, or a sentence, copied exactly."]


@dataclass(frozen=True, slots=True)
class NewClaim:
    text: Annotated[str, "One statement that stands alone. It may hold [[links]] and `code`."]
    evidence: list[Source] = field(default_factory=list)
    observations: Observed = None
    page: Annotated[str, "The page's title or name. A new title makes a page."] = ""
    section: Annotated[str, "The heading to put it under. None makes it an opening paragraph."] = ""
    topic: Annotated[str, "The note to put it in, such as travel. Give a page, a topic or both."] = ""
    kind: Annotated[str, f"If one fits: {', '.join(KINDS)}."] = ""
    facts: Annotated[list[str], "Such as chosen(cache, redis)."] = field(default_factory=list)
    since: Annotated[str, "When it became true: 2026, 2026-06 or 2026-06-01."] = ""
    until: Annotated[str, "When it ends, only if that was stated."] = ""
    replaces: Annotated[list[str] | None, "Claims that this one ends. They move to History."] = None
    replaced_by: Annotated[str, "For what no longer holds: the id or label of its successor."] = ""
    premises: Annotated[list[str], "Claims (ids or labels) that it rests on."] = field(default_factory=list)
    when: Annotated[str, "An atom: the claim stands only while it is derivable."] = ""
    label: Annotated[str, "Any name, by which later items of this call can mean this claim."] = ""
    project: Annotated[str, "Default: the project of its evidence."] = ""
    code: Annotated[str, "A code block to show under it, verbatim from the evidence."] = ""
    applies: Annotated[list[str] | None, "When to show it: situations, commands and paths."] = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SummaryLine:
    text: Annotated[str, "One statement."]
    turn: int = 0
    quote: Annotated[str, "Words copied exactly from that turn."]
    kind: Annotated[str, "`outcome` for what the assistant or a tool did or found."] = ""


@dataclass(frozen=True, slots=True)
class Summary:
    session: Annotated[str, "The session's handle or id."]
    title: Annotated[str, "What happened."]
    claims: Annotated[list[SummaryLine], "Up to three."] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class NewPage:
    title: Annotated[str, "Its name in links is this, in lower case with hyphens."]
    type: Annotated[str, "entity, project, concept or learning."] = "entity"
    aliases: list[str] | None = None
    related: Annotated[list[str] | None, "Pages to list under Related."] = None
    project: Annotated[str, "For a project's page. Default: the project of these sessions."] = ""


@dataclass(frozen=True, slots=True)
class Revision:
    id: str
    text: Annotated[str, "New words for the same statement."] = ""
    evidence: Annotated[list[Source] | None, "Further citations."] = None
    observations: Observed = None
    facts: Annotated[list[str] | None, "Replaces its facts."] = None
    kind: Annotated[str | None, "Replaces its kind. Empty for none."] = None
    since: str = ""
    applies: Annotated[list[str] | None, "Replaces when to show it."] = None


@dataclass(frozen=True, slots=True)
class Closing:
    id: Annotated[str, "Given alone, it takes out a claim that this Dream wrote."]
    reason: Annotated[str, "ended: things changed. retracted: never true. merged: a duplicate."] = "ended"
    by: Annotated[str, "Its successor: the claim that says what holds now."] = ""
    text: Annotated[str, "In place of `by`: the successor's words, with its evidence."] = ""
    evidence: list[Source] | None = None
    observations: Observed = None
    date: Annotated[str, "For ended. Default: the successor's date."] = ""


@dataclass(frozen=True, slots=True)
class Move:
    id: str
    page: str = ""
    section: str = ""
    topic: Annotated[str, "With no page: the note that keeps it."] = "general"


@dataclass(frozen=True, slots=True)
class Writes:
    pages: list[NewPage] | None = None
    summaries: list[Summary] | None = None
    claims: list[NewClaim] | None = None
    revise: list[Revision] | None = None
    close: list[Closing] | None = None
    move: list[Move] | None = None
