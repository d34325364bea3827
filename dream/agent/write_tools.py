"""The writes that a model can make. It gives text and quotes; code keeps the books."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from brain.errors import BrainError, UsageError
from brain.formats import layout, markup
from brain.formats.claim import KINDS, Claim
from brain.formats.document import HISTORY, Document
from brain.formats.times import start_of
from brain.gate import form
from brain.gate.grounding import Fault
from brain.logic.parser import parse_fact
from brain.ops.paging import indented
from brain.ops.sanitizing import safe_label
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections
from brain.write.projects import with_project
from dream.agent.shapes import (
    Closing,
    Move,
    NewClaim,
    NewPage,
    Revision,
    Source,
    Summary,
    SummaryLine,
    Writes,
)
from dream.agent.workbench import Workbench, prose

_CLOSINGS = ("ended", "retracted", "merged")


@dataclass(frozen=True, slots=True)
class Refusal:
    item: Any
    """One of the shapes."""
    reason: str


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


def _add_aliases(tree: Tree, page: Document, aliases: Sequence[str]) -> None:
    new = [each for each in filter(None, map(safe_label, aliases)) if each not in (page.title, *page.aliases)]
    if taken := [each for each in new if set(pages.by_name(tree, each)) - {page.path}]:
        raise UsageError(f"{taken[0]!r} already names {pages.by_name(tree, taken[0])[0]}. Use that page.")
    # It may name a page of another project.
    if new := [each for each in new if not set(pages.by_name(tree.whole, each)) - {page.path}]:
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
        self._labels: dict[str, str] = {}
        self.refused: list[Refusal] = []
        """Of the last write."""

    def write(self, writes: Writes) -> str:
        """A numbered line for each item. One that is refused costs the others nothing."""
        self.refused = []
        with self._bench.working():
            reports = {
                "pages": self._each(writes.pages, self._write_page),
                "related": self._each([new for new in writes.pages or () if new.related], self._relate),
                "summaries": self._each(writes.summaries, self._write_summary),
                "claims": self._each(writes.claims, self._add),
                "revise": self._each(writes.revise, self._revise),
                "close": self._each(writes.close, self._close),
                "move": self._each(writes.move, self._move),
            }
        return "\n".join(f"{name}:\n{report}" for name, report in reports.items() if report)

    def _each(self, items: Sequence[Any] | None, act: Callable[[Any], str]) -> str:
        lines = []
        for number, item in enumerate(items or (), 1):
            try:
                lines.append(f"{number}. {act(item)}")
            except BrainError as error:
                self.refused.append(Refusal(item, str(error)))
                lines.append(f"{number}. REFUSED. {error}")
        return "\n".join(lines)

    def _claim(self, name: str) -> StoredClaim:
        return self._bench.claim(self._labels.get(name, name))

    def _doubts(self, faults: Sequence[Fault]) -> str:
        """Where a review is sure to come, its writer need not hear of what it will settle."""
        if not faults or self._bench.stage.needs_review:
            return ""
        said = " ".join(f"{fault.code}: {fault.message}" for fault in faults)
        return f" DOUBTED, so it lands only if reworded or passed by a reviewer. {said}"

    def _write_page(self, new: NewPage) -> str:
        tree, name = self._bench.tree, safe_label(new.title)
        if not name or new.type not in layout.PAGE_FOLDERS:
            raise UsageError(f"A page needs a title, and a type out of {', '.join(layout.PAGE_FOLDERS)}.")
        if pages.is_owner_alias(name) or self._bench.pages_meant(name):
            page = self._bench.page(name)
        else:
            project = safe_label(new.project) or (self._pageless_project() if new.type == "project" else None)
            page = pages.new_page(tree, name, new.type, project)
        _add_aliases(self._bench.given, page, new.aliases or ())
        tree.save(page)
        return f"{page.path}; link to it as {pages.link_to(tree, page.path, page.title)}"

    def _relate(self, new: NewPage) -> str:
        """After all the pages are made, so that they can name each other in any order."""
        page = self._bench.page(new.title)
        _add_related(self._bench.tree, page, [self._bench.page(name) for name in new.related or ()])
        self._bench.tree.save(page)
        return f"Listed in {page.path}."

    def _pageless_project(self) -> str | None:
        """The project of the stage's sessions, if there is just one that has no page."""
        tree = self._bench.tree
        found = {
            info.project for each in self._bench.stage.sessions if (info := sessions.by_path(tree, each.path))
        }
        pageless = [project for project in found if project and not pages.of_project(tree, project)]
        return pageless[0] if len(pageless) == 1 else None

    def _add(self, new: NewClaim) -> str:
        bench, tree = self._bench, self._bench.tree
        if not (new.page or new.topic):
            raise UsageError("Give it a page or a topic.")
        if not (new.evidence or new.observations or new.premises or new.when):
            return self._add_pointer(new)
        claim = Claim(
            text=prose(new.text),
            citations=bench.citations(new.evidence, new.observations or ()),
            facts=_facts(new.facts),
            when=_facts([new.when])[0] if new.when else None,
            kind=_kind(new.kind),
            project=safe_label(new.project),
            premises=tuple(self._claim(each).id for each in new.premises),
            since=_time(new.since),
            until=_time(new.until),
            code=new.code.strip("\n") or None,
        )
        claim, replaced = (
            with_project(tree, claim, bench.stage.audience),
            [self._claim(each) for each in new.replaces or ()],
        )
        homes = [bench.page(new.page, "concept" if claim.project else "entity")] if new.page else []
        homes += [self._note(new.topic, claim)] if new.topic else []
        claim, doubts = bench.vetted(claim, homes[0].path)
        if new.replaced_by:
            claim = claim.close("ended", by=self._claim(new.replaced_by).id)
        for home in homes:
            section = HISTORY if claim.closed else new.section
            self._put(home, claim, section if layout.is_page(home.path) else None)
        for held in replaced:
            self._strike(held, "ended", claim.id or "")
        if new.label:
            self._labels[new.label] = claim.id or ""
        unlinked = [link.target for link in markup.links(claim.text) if not pages.resolve(tree, link.target)]
        warning = f" It links to {unlinked[0]!r}, so make that page." if unlinked else ""
        return f"c:{claim.id} in {' and '.join(home.path for home in homes)}.{warning}{self._doubts(doubts)}"

    def _add_pointer(self, new: NewClaim) -> str:
        tree, text = self._bench.tree, prose(new.text)
        page = self._bench.page(new.page, "entity") if new.page else None
        if page is None or not form.is_pointer(tree, page.path, text):
            raise UsageError("Give it evidence. Only a sentence such as 'See [[page]].' needs none.")
        if all(block.prose != text for block in page.blocks):
            page.add_text(text, safe_label(new.section))
            tree.save(page)
        return f"A pointer in {page.path}."

    def _note(self, topic: str, claim: Claim) -> Document:
        session = sessions.by_path(self._bench.tree, claim.citations[0].path) if claim.citations else None
        return pages.note_for(
            self._bench.tree, safe_label(topic) or "general", session.date if session else None
        )

    def _put(self, home: Document, claim: Claim, section: str | None) -> None:
        if home.claim(claim.id or "") is None:
            home.add(claim, safe_label(section), paragraph=section == "")
            self._bench.tree.save(home)

    def _revise(self, revision: Revision) -> str:
        held = self._claim(revision.id)
        old, tree = held.claim, self._bench.tree
        if old.closed and claims.copies(tree.base, held.id):
            raise UsageError("It is closed.")
        if old.by_hand and (revision.text or revision.kind is not None):
            raise UsageError("A person worded it, so only they may reword it.")
        claim = replace(
            old.citing(*self._bench.citations(revision.evidence or (), revision.observations or ())),
            text=prose(revision.text) or old.text,
            facts=old.facts if revision.facts is None else _facts(revision.facts),
            kind=old.kind if revision.kind is None else _kind(revision.kind),
            since=_time(revision.since) or old.since,
        )
        claim = replace(claim, reviewed=old.reviewed and claim.content == old.content)
        claim, doubts = self._bench.vetted(
            with_project(tree, claim) if revision.facts else claim, held.files[0]
        )
        claims.update(tree, claim)
        return f"Revised.{self._doubts(doubts)}"

    def _close(self, closing: Closing) -> str:
        """A claim that this Dream added, and that has no successor, is simply taken out."""
        if closing.reason not in _CLOSINGS:
            raise UsageError(f"reason must be one of {', '.join(_CLOSINGS)}.")
        tree, held, ended = self._bench.tree, self._claim(closing.id), _time(closing.date)
        landed, report = bool(claims.copies(tree.base, held.id)), "Closed."
        if closing.by:
            successor = self._claim(closing.by)
        elif closing.text:
            report = f"Closed by {self._add(self._successor(held, closing))}"
            successor = self._claim(f"after {held.id}")
        elif landed:
            raise UsageError("Say what holds now: give `by`, a claim's id, or `text` with its evidence.")
        else:
            return self._take_out(held)
        if closing.reason == "merged":
            claims.update(tree, successor.claim.citing(*held.claim.citations))
        if not landed and closing.reason != "ended":
            return self._take_out(held)
        self._strike(held, closing.reason, successor.id, ended)
        return report

    def _successor(self, held: StoredClaim, closing: Closing) -> NewClaim:
        """To stand where the closed claim stood."""
        page = next(filter(None, map(self._bench.tree.document, filter(layout.is_page, held.files))), None)
        places = (
            (section for section, block in page.sectioned() if block.claim == page.claim(held.id))
            if page
            else ()
        )
        note = next(filter(layout.is_note, held.files), "notes/general/")
        return NewClaim(
            closing.text,
            closing.evidence or [],
            closing.observations,
            page=page.path if page else "",
            section=next(iter(places), None) or "",
            topic="" if page else note.split("/")[1],
            label=f"after {held.id}",
        )

    def _strike(self, held: StoredClaim, reason: str, successor: str, ended: str | None = None) -> None:
        """Landing gives it its reason and citation, and moves it to History."""
        if successor == held.id:
            raise UsageError("A claim cannot replace itself.")
        if not held.claim.closed:
            closed = held.claim.close(reason, by=successor)
            claims.update(self._bench.tree, replace(closed, ended=ended if reason == "ended" else None))

    def _take_out(self, held: StoredClaim) -> str:
        """Claims that rested on it, and have evidence of their own, then stand on that."""
        tree = self._bench.tree
        self._remove(held.id, held.files)
        for home in filter(None, map(tree.parsed, filter(layout.holds_claims, list(tree.change)))):
            for claim in home.claims():
                if held.id in claim.premises and claim.citations:
                    rest = tuple(each for each in claim.premises if each != held.id)
                    claims.update(tree, replace(claim, premises=rest))
        return "Taken out."

    def _remove(self, claim_id: str, paths: Sequence[str]) -> None:
        tree = self._bench.tree
        for home in filter(None, map(tree.document, paths)):
            home.remove(claim_id)
            drop_empty_sections(tree, home)
            tree.save(home)

    def _move(self, move: Move) -> str:
        """Notes keep their copies."""
        tree, held = self._bench.tree, self._claim(move.id)
        kept = next((tree.document(path) for path in held.files if layout.is_note(path)), None)
        new_type = "concept" if held.claim.project else "entity"
        home = (
            self._bench.page(move.page, new_type) if move.page else kept or self._note(move.topic, held.claim)
        )
        if claims.is_deleted_from(tree, held.id, home.path):
            raise UsageError("The owner deleted it from there.")
        self._remove(held.id, list(filter(layout.is_page, held.files)))
        self._put(home, held.claim, move.section if move.page else None)
        return f"Now in {home.path}."

    def _write_summary(self, new: Summary) -> str:
        tree, stage = self._bench.tree, self._bench.stage
        transcript = self._bench.transcript(new.session)
        waiting = next((each for each in stage.sessions if each.path == transcript), None)
        if waiting is None:
            raise UsageError(f"Session {new.session} is not in this Dream's brief.")
        path = layout.summary_of(transcript)
        summary = tree.document(path) or Document.new(path, {"title": waiting.id, "session": waiting.id})
        summary.set_field("title", safe_label(new.title) or summary.title)
        summary.set_field("through", waiting.turns)
        summary.set_field("engine", stage.engine)
        tree.save(summary)
        lines = self._each(new.claims, lambda line: self._summarise(summary, waiting.id, line))
        return indented(f"{new.session}\n{lines or 'Written.'}")

    def _summarise(self, summary: Document, session: str, line: SummaryLine) -> str:
        citations = self._bench.citations([Source(session=session, turn=line.turn, quote=line.quote)])
        claim = Claim(prose(line.text), citations, kind=_kind(line.kind))
        claim, doubts = self._bench.vetted(claim, summary.path)
        self._put(summary, claim, None)
        return f"c:{claim.id}{self._doubts(doubts)}"
