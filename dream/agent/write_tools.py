"""The tools with which a model writes. It gives text, turn and quote; they keep the books."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, TypeVar

from brain.errors import BrainError, UsageError
from brain.formats import layout, markup
from brain.formats.claim import KINDS, Claim
from brain.formats.document import HISTORY, Document
from brain.formats.times import start_of
from brain.logic.parser import parse_fact
from brain.ops.intake import safe_label
from brain.wiki import claims, notes, pages, sessions
from brain.wiki.tree import Tree
from dream.agent.shapes import Closing, Id, Move, NewClaim, NewPage, Revision, Source, Summary, SummaryLine
from dream.agent.workbench import Workbench, prose
from dream.orient import Waiting
from sandbox.agent.tools import Tool, tool
from sandbox.exploring.paging import indented

_Item = TypeVar("_Item")

_CLOSINGS = ("ended", "retracted", "merged")


def _kind(kind: str) -> str | None:
    if kind and kind not in KINDS:
        raise UsageError(f"kind must be one of {', '.join(KINDS)}, or left out.")
    return kind or None


def _time(time: str) -> str | None:
    if time:
        start_of(time)  # Raises unless it is one.
    return time or None


def _facts(facts: Sequence[str]) -> tuple[str, ...]:
    return tuple(str(parse_fact(fact)) for fact in facts)


def _each(items: Sequence[_Item], act: Callable[[_Item], str]) -> str:
    """One line an item, so that one refusal costs the others nothing."""
    lines = []
    for number, item in enumerate(items, 1):
        try:
            lines.append(f"{number}. {act(item)}")
        except BrainError as error:
            lines.append(f"{number}. REFUSED. {error}")
    return "\n".join(lines)


def _add_aliases(tree: Tree, page: Document, aliases: Sequence[str]) -> None:
    new = [each for each in filter(None, map(safe_label, aliases)) if each not in (page.title, *page.aliases)]
    if taken := [each for each in new if set(pages.named(tree, each)) - {page.path}]:
        raise UsageError(f"{taken[0]!r} already names {pages.named(tree, taken[0])[0]}. Use that page.")
    if new:
        page.set_field("aliases", [*page.aliases, *new])


def _add_related(tree: Tree, page: Document, others: Sequence[Document]) -> None:
    lists = (block for block in page.blocks if block.kind == "links")
    listed = {link.target for block in lists for link in markup.links(block.prose)}
    for other in others:
        if tree.read(other.path) is None:
            tree.save(other)
        if other.name not in listed:
            page.add_link(pages.link_to(tree, other.path, other.title))


class WriteTools:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    def tools(self) -> list[Tool]:
        changing = (tool(self.revise_claim), tool(self.close_claim), tool(self.move_claim))
        return [tool(self.write_page), tool(self.add_claims), *changing]

    def write_all(
        self,
        pages: Sequence[NewPage],
        summaries: Sequence[Summary],
        claims: list[NewClaim],
        revisions: Sequence[Revision],
        closings: Sequence[Closing],
        moves: Sequence[Move],
    ) -> str:
        """Every kind of write at once, with a numbered line for each item."""

        def summarised(each: Summary) -> str:
            report = self._write_summary(self._bench.stage.sessions, each.session, each.title, each.claims)
            return indented(f"{each.session}\n{report}")

        reports = {
            "pages": _each(
                pages, lambda p: self.write_page(p.title, p.type, p.aliases, p.related, p.project)
            ),
            "summaries": _each(summaries, summarised),
            "claims": self.add_claims(claims),
            "revise": _each(
                revisions, lambda r: self.revise_claim(r.id, r.text, r.evidence, r.facts, r.since)
            ),
            "close": _each(closings, lambda c: self.close_claim(c.id, c.reason, c.date)),
            "move": _each(moves, lambda m: self.move_claim(m.id, m.page, m.section, m.topic)),
        }
        return "\n".join(f"{name}:\n{report}" for name, report in reports.items() if report)

    def write_page(
        self,
        title: str,
        type: Annotated[str, "entity, project, concept or learning."] = "entity",
        aliases: Annotated[list[str] | None, "Other names that the sessions use for the subject."] = None,
        related: Annotated[list[str] | None, "Pages to list under Related."] = None,
        project: Annotated[str, "For a project's page: the project exactly as its sessions give it."] = "",
    ) -> str:
        """Make a page, or add aliases and related pages to the one that has this title."""
        name = safe_label(title)
        if not name or type not in layout.PAGE_FOLDERS:
            raise UsageError(f"A page needs a title, and a type out of {', '.join(layout.PAGE_FOLDERS)}.")
        with self._bench.working() as tree:
            others = [self._bench.page(each) for each in related or ()]
            if pages.means_the_owner(name) or pages.for_subject(tree, name) or pages.at(tree, name):
                page = self._bench.page(name)
            else:
                page = pages.new_page(tree, name, type, safe_label(project))
            _add_aliases(tree, page, aliases or ())
            _add_related(tree, page, others)
            tree.save(page)
            return f"{page.path}; link to it as {pages.link_to(tree, page.path, page.title)}"

    def add_claims(self, claims: list[NewClaim]) -> str:
        """Add claims to pages and notes. Each is checked against its evidence at once."""
        with self._bench.working():
            return _each(claims, self._add)

    def _add(self, new: NewClaim) -> str:
        bench, tree = self._bench, self._bench.tree
        if not (new.page or new.topic) or not (new.evidence or new.premises or new.when):
            raise UsageError("Give it evidence, and a page or a topic.")
        claim = Claim(
            text=prose(new.text),
            citations=bench.citations(new.evidence),
            facts=_facts(new.facts),
            when=_facts([new.when])[0] if new.when else None,
            kind=_kind(new.kind),
            project=safe_label(new.project),
            premises=tuple(bench.claim(each).id for each in new.premises),
            since=_time(new.since),
            until=_time(new.until),
            code=new.code.strip("\n") or None,
        )
        homes = [bench.page(new.page)] if new.page else []
        homes += [self._note(new.topic, claim)] if new.topic else []
        claim = bench.vetted(claim, homes[0].path)
        for home in homes:
            self._put(home, claim, new.section if layout.is_page(home.path) else None)
        unlinked = [link.target for link in markup.links(claim.text) if not pages.resolve(tree, link.target)]
        warning = f" It links to {unlinked[0]!r}, so make that page." if unlinked else ""
        return f"c:{claim.id} in {' and '.join(home.path for home in homes)}.{warning}"

    def _note(self, topic: str, claim: Claim) -> Document:
        session = sessions.at(self._bench.tree, claim.citations[0].path) if claim.citations else None
        return notes.note_for(
            self._bench.tree, safe_label(topic) or "general", session.date if session else None
        )

    def _put(self, home: Document, claim: Claim, section: str | None) -> None:
        if home.claim(claim.id or "") is None:
            home.add(claim, safe_label(section), paragraph=section == "")
            self._bench.tree.save(home)

    def revise_claim(
        self,
        id: Id,
        text: Annotated[
            str, "New words for the same statement. If the truth changed, close it instead."
        ] = "",
        evidence: Annotated[list[Source] | None, "Further citations."] = None,
        facts: Annotated[list[str] | None, "Replaces its facts."] = None,
        since: str = "",
    ) -> str:
        """Reword a claim, or give it more citations or facts. Every copy follows."""
        with self._bench.working() as tree:
            held = self._bench.claim(id)
            old = held.claim
            if old.closed:
                raise UsageError("It is closed.")
            if old.by_hand and text:
                raise UsageError("A person worded it, so only they may reword it.")
            claim = replace(
                old.citing(*self._bench.citations(evidence or ())),
                text=prose(text) or old.text,
                facts=old.facts if facts is None else _facts(facts),
                since=_time(since) or old.since,
            )
            claims.update(tree, self._bench.vetted(claim, held.files[0]))
            return f"Revised in {' and '.join(held.files)}."

    def close_claim(
        self,
        id: Id,
        reason: Annotated[
            str, "ended: the world changed. retracted: it was never true. merged: a duplicate."
        ],
        date: Annotated[str, "For ended: when it stopped being true, or else when that was said."] = "",
    ) -> str:
        """Strike a claim through in every file. One that you added in this run is simply taken out."""
        if reason not in _CLOSINGS:
            raise UsageError(f"reason must be one of {', '.join(_CLOSINGS)}.")
        with self._bench.working() as tree:
            held = self._bench.claim(id)
            landed = bool(claims.copies(tree.base, held.id))
            ended = _time(date) if reason == "ended" else None
            closed = held.claim if held.claim.closed else replace(held.claim.close(reason), ended=ended)
            for home in filter(None, map(tree.document, held.files)):
                if not landed or layout.is_page(home.path):
                    home.remove(held.id)
                if landed and layout.is_page(home.path):
                    home.add(closed, HISTORY)
                home.replace(closed)
                tree.save(home)
            return "Closed." if landed else "Taken out."

    def move_claim(
        self,
        id: Id,
        page: Annotated[str, "The page that it should stand on, by title or path."] = "",
        section: Annotated[str, "The heading there. None makes it an opening paragraph."] = "",
        topic: Annotated[str, "With no page: the note that keeps it, if none does yet."] = "general",
    ) -> str:
        """Move a claim to a page or section, or off all pages and into a note. Notes keep their copies."""
        with self._bench.working() as tree:
            held = self._bench.claim(id)
            kept = next((tree.document(path) for path in held.files if layout.is_note(path)), None)
            home = self._bench.page(page) if page else kept or self._note(topic, held.claim)
            if claims.kept_off(tree, held.id, home.path):
                raise UsageError("The owner deleted it from there.")
            for old in filter(None, map(tree.document, filter(layout.is_page, held.files))):
                old.remove(held.id)
                tree.save(old)
            self._put(home, held.claim, section if page else None)
            return f"Now in {home.path}."

    def summary_tool(self, batch: Sequence[Waiting]) -> Tool:
        def write_summary(
            session: Annotated[str, "The session's id."], title: str, claims: list[SummaryLine]
        ) -> str:
            """Write a session's summary, or add to it. It may have no claims if nothing happened."""
            return self._write_summary(batch, session, title, claims)

        return tool(write_summary)

    def _write_summary(
        self, batch: Sequence[Waiting], session: str, title: str, claims: list[SummaryLine]
    ) -> str:
        waiting = next((each for each in batch if each.id == session), None)
        if waiting is None:
            raise UsageError(f"Summarise only {', '.join(each.id for each in batch)}.")
        with self._bench.working() as tree:
            path = layout.summary_of(waiting.path)
            summary = tree.document(path) or Document.new(path, {"title": session, "session": session})
            summary.set_field("title", safe_label(title) or summary.title)
            summary.set_field("through", max(waiting.turns, waiting.through))
            tree.save(summary)
            return _each(claims, lambda line: self._summarise(summary, session, line)) or "Written."

    def _summarise(self, summary: Document, session: str, line: SummaryLine) -> str:
        citations = self._bench.citations([Source(session, line.turn, line.quote)])
        claim = self._bench.vetted(Claim(prose(line.text), citations, kind=_kind(line.kind)), summary.path)
        self._put(summary, claim, None)
        return f"c:{claim.id}"
