"""Applies a model's writes. The model gives text and quotes; code assigns ids, citations and files."""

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
from brain.ops.sanitize import safe_label
from brain.store.cues import APPLIES, MAX_APPLIES_CHARACTERS
from brain.text.words import fold_space
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import origins_of
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections
from brain.write.projects import with_project
from dream.agent.stage_editor import StageEditor, escape_prose
from dream.agent.write_args import (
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

_CLOSE_REASONS = ("ended", "retracted", "merged")


@dataclass(frozen=True, slots=True)
class Refusal:
    item: Any
    """The refused item, one of the types in `write_args`."""
    reason: str


def _checked_kind(kind: str) -> str | None:
    if kind and kind not in KINDS:
        raise UsageError(f"kind must be one of {', '.join(KINDS)}, or left out.")
    return kind or None


def _checked_time(time: str) -> str | None:
    if time:
        start_of(time)  # Raises unless it is a valid time.
    return time or None


def _facts(facts: Sequence[str]) -> tuple[str, ...]:
    return tuple(str(parse_fact(fact)) for fact in facts)


def _with_applies(claim: Claim, items: Sequence[str] | None) -> Claim:
    if items is None:
        return claim
    value = "; ".join(dict.fromkeys(filter(None, (fold_space(item.replace("`", "")) for item in items))))
    if len(value) > MAX_APPLIES_CHARACTERS:
        raise UsageError(f"Keep `applies` to {MAX_APPLIES_CHARACTERS} characters in all.")
    others = tuple(pair for pair in claim.extra if pair[0] != APPLIES)
    return replace(claim, extra=(*others, (APPLIES, value)) if value else others)


def _is_shared(tree: Tree, claim_id: str) -> bool:
    """Whether agents in more than one project can read the claim."""
    origins = origins_of(tree.whole, claim_id)
    return any(len(origin.projects) > 1 or origin.is_everywhere(tree.policy) for origin in origins)


def _add_aliases(tree: Tree, page: Document, aliases: Sequence[str]) -> None:
    new = [
        alias for alias in filter(None, map(safe_label, aliases)) if alias not in (page.title, *page.aliases)
    ]
    if taken := [alias for alias in new if set(pages.by_name(tree, alias)) - {page.path}]:
        raise UsageError(f"{taken[0]!r} already names {pages.by_name(tree, taken[0])[0]}. Use that page.")
    # Silently skip an alias that names another project's page, which the author cannot see.
    if new := [alias for alias in new if not set(pages.by_name(tree.whole, alias)) - {page.path}]:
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
    def __init__(self, editor: StageEditor) -> None:
        self._editor = editor
        self._labels: dict[str, str] = {}
        self.refused: list[Refusal] = []
        """The items that the last `write` refused."""

    def write(self, writes: Writes) -> str:
        """Apply each item, and return a numbered line for each. A refused item does not affect the others."""
        self.refused = []
        with self._editor.editing():
            reports = {
                "pages": self._apply_each(writes.pages, self._write_page),
                "related": self._apply_each([new for new in writes.pages or () if new.related], self._relate),
                "summaries": self._apply_each(writes.summaries, self._write_summary),
                "claims": self._apply_each(writes.claims, self._add),
                "revise": self._apply_each(writes.revise, self._revise),
                "close": self._apply_each(writes.close, self._close),
                "move": self._apply_each(writes.move, self._move),
            }
        return "\n".join(f"{name}:\n{report}" for name, report in reports.items() if report)

    def _apply_each(self, items: Sequence[Any] | None, act: Callable[[Any], str]) -> str:
        lines = []
        for number, item in enumerate(items or (), 1):
            try:
                lines.append(f"{number}. {act(item)}")
            except BrainError as error:
                self.refused.append(Refusal(item, str(error)))
                lines.append(f"{number}. REFUSED. {error}")
        return "\n".join(lines)

    def _claim(self, name: str) -> StoredClaim:
        return self._editor.claim(self._labels.get(name, name))

    def _doubts(self, faults: Sequence[Fault]) -> str:
        """Describe heuristic faults, unless a review is certain to follow and settle them."""
        if not faults or self._editor.stage.needs_review:
            return ""
        messages = " ".join(f"{fault.code}: {fault.message}" for fault in faults)
        return f" DOUBTED, so it lands only if reworded or passed by a reviewer. {messages}"

    def _write_page(self, new: NewPage) -> str:
        tree, name = self._editor.tree, safe_label(new.title)
        if not name or new.type not in layout.PAGE_FOLDERS:
            raise UsageError(f"A page needs a title, and a type out of {', '.join(layout.PAGE_FOLDERS)}.")
        if pages.is_owner_alias(name) or self._editor.find_pages(name):
            page = self._editor.page(name)
        else:
            project = safe_label(new.project) or (self._pageless_project() if new.type == "project" else None)
            page = pages.new_page(tree, name, new.type, project)
        _add_aliases(self._editor.visible, page, new.aliases or ())
        tree.save(page)
        return f"{page.path}; link to it as {pages.link_to(tree, page.path, page.title)}"

    def _relate(self, new: NewPage) -> str:
        """Runs after all pages are created, so that they can list each other in any order."""
        page = self._editor.page(new.title)
        _add_related(self._editor.tree, page, [self._editor.page(name) for name in new.related or ()])
        self._editor.tree.save(page)
        return f"Listed in {page.path}."

    def _pageless_project(self) -> str | None:
        """The project of the stage's sessions, if exactly one has no page."""
        tree = self._editor.tree
        projects = {
            info.project
            for session in self._editor.stage.sessions
            if (info := sessions.by_path(tree, session.path))
        }
        pageless = [project for project in projects if project and not pages.of_project(tree, project)]
        return pageless[0] if len(pageless) == 1 else None

    def _add(self, new: NewClaim) -> str:
        editor, tree = self._editor, self._editor.tree
        if not (new.page or new.topic):
            raise UsageError("Give it a page or a topic.")
        if not (new.evidence or new.observations or new.premises or new.when):
            return self._add_pointer(new)
        claim = Claim(
            text=escape_prose(new.text),
            citations=editor.citations(new.evidence, new.observations or ()),
            facts=_facts(new.facts),
            when=_facts([new.when])[0] if new.when else None,
            kind=_checked_kind(new.kind),
            project=safe_label(new.project),
            premises=tuple(self._claim(name).id for name in new.premises),
            since=_checked_time(new.since),
            until=_checked_time(new.until),
            code=new.code.strip("\n") or None,
        )
        claim, replaced = (
            with_project(tree, _with_applies(claim, new.applies), editor.stage.audience),
            [self._claim(name) for name in new.replaces or ()],
        )
        documents = [editor.page(new.page, "concept" if claim.project else "entity")] if new.page else []
        documents += [self._note(new.topic, claim)] if new.topic else []
        claim, doubts = editor.check_claim(claim, documents[0].path)
        if new.replaced_by:
            claim = claim.close("ended", by=self._claim(new.replaced_by).id)
        for document in documents:
            section = HISTORY if claim.closed else new.section
            self._put(document, claim, section if layout.is_page(document.path) else None)
        for stored in replaced:
            self._mark_closed(stored, "ended", claim.id or "")
        if new.label:
            self._labels[new.label] = claim.id or ""
        unlinked = [link.target for link in markup.links(claim.text) if not pages.resolve(tree, link.target)]
        warning = f" It links to {unlinked[0]!r}, so make that page." if unlinked else ""
        paths = " and ".join(document.path for document in documents)
        return f"c:{claim.id} in {paths}.{warning}{self._doubts(doubts)}"

    def _add_pointer(self, new: NewClaim) -> str:
        tree, text = self._editor.tree, escape_prose(new.text)
        page = self._editor.page(new.page, "entity") if new.page else None
        if page is None or not form.is_pointer(tree, page.path, text):
            raise UsageError("Give it evidence. Only a sentence such as 'See [[page]].' needs none.")
        if all(block.prose != text for block in page.blocks):
            page.add_text(text, safe_label(new.section))
            tree.save(page)
        return f"A pointer in {page.path}."

    def _note(self, topic: str, claim: Claim) -> Document:
        session = sessions.by_path(self._editor.tree, claim.citations[0].path) if claim.citations else None
        return pages.note_for(
            self._editor.tree, safe_label(topic) or "general", session.date if session else None
        )

    def _put(self, document: Document, claim: Claim, section: str | None) -> None:
        if document.claim(claim.id or "") is None:
            document.add(claim, safe_label(section), paragraph=section == "")
            self._editor.tree.save(document)

    def _revise(self, revision: Revision) -> str:
        stored = self._claim(revision.id)
        old, tree = stored.claim, self._editor.tree
        if old.closed and claims.copies(tree.base, stored.id):
            raise UsageError("It is closed.")
        if old.by_hand and (revision.text or revision.kind is not None):
            raise UsageError("A person worded it, so only they may reword it.")
        if revision.applies is not None and _is_shared(tree, stored.id):
            raise UsageError("Other projects can read it, so it takes no `applies` from this one.")
        old = _with_applies(old, revision.applies)
        claim = replace(
            old.with_citations(*self._editor.citations(revision.evidence or (), revision.observations or ())),
            text=escape_prose(revision.text) or old.text,
            facts=old.facts if revision.facts is None else _facts(revision.facts),
            kind=old.kind if revision.kind is None else _checked_kind(revision.kind),
            since=_checked_time(revision.since) or old.since,
        )
        claim = replace(claim, reviewed=old.reviewed and claim.content == old.content)
        claim, doubts = self._editor.check_claim(
            with_project(tree, claim) if revision.facts else claim, stored.files[0]
        )
        claims.update(tree, claim)
        return f"Revised.{self._doubts(doubts)}"

    def _close(self, closing: Closing) -> str:
        """Close a claim. One that this Dream added, and that has no successor, is removed instead."""
        if closing.reason not in _CLOSE_REASONS:
            raise UsageError(f"reason must be one of {', '.join(_CLOSE_REASONS)}.")
        tree, stored, ended = self._editor.tree, self._claim(closing.id), _checked_time(closing.date)
        landed, report = bool(claims.copies(tree.base, stored.id)), "Closed."
        if closing.by:
            successor = self._claim(closing.by)
        elif closing.text:
            report = f"Closed by {self._add(self._successor(stored, closing))}"
            successor = self._claim(f"after {stored.id}")
        elif landed:
            raise UsageError("Say what holds now: give `by`, a claim's id, or `text` with its evidence.")
        else:
            return self._remove_staged(stored)
        if closing.reason == "merged":
            claims.update(tree, successor.claim.with_citations(*stored.claim.citations))
        if not landed and closing.reason != "ended":
            return self._remove_staged(stored)
        self._mark_closed(stored, closing.reason, successor.id, ended)
        return report

    def _successor(self, stored: StoredClaim, closing: Closing) -> NewClaim:
        """The replacement claim, placed where the closed claim was."""
        page = next(filter(None, map(self._editor.tree.document, filter(layout.is_page, stored.files))), None)
        places = (
            (
                section
                for section, block in page.blocks_with_sections()
                if block.claim == page.claim(stored.id)
            )
            if page
            else ()
        )
        note = next(filter(layout.is_note, stored.files), "notes/general/")
        return NewClaim(
            closing.text,
            closing.evidence or [],
            closing.observations,
            page=page.path if page else "",
            section=next(iter(places), None) or "",
            topic="" if page else note.split("/")[1],
            label=f"after {stored.id}",
        )

    def _mark_closed(
        self, stored: StoredClaim, reason: str, successor: str, ended: str | None = None
    ) -> None:
        """Mark a claim closed. Landing adds the reason and citation, and moves it to History."""
        if successor == stored.id:
            raise UsageError("A claim cannot replace itself.")
        if not stored.claim.closed:
            closed = stored.claim.close(reason, by=successor)
            claims.update(self._editor.tree, replace(closed, ended=ended if reason == "ended" else None))

    def _remove_staged(self, stored: StoredClaim) -> str:
        """Remove a staged claim, and drop it as a premise of claims that have their own evidence."""
        tree = self._editor.tree
        self._remove(stored.id, stored.files)
        for document in filter(None, map(tree.parsed, filter(layout.holds_claims, list(tree.change)))):
            for claim in document.claims():
                if stored.id in claim.premises and claim.citations:
                    rest = tuple(premise for premise in claim.premises if premise != stored.id)
                    claims.update(tree, replace(claim, premises=rest))
        return "Taken out."

    def _remove(self, claim_id: str, paths: Sequence[str]) -> None:
        tree = self._editor.tree
        for document in filter(None, map(tree.document, paths)):
            document.remove(claim_id)
            drop_empty_sections(tree, document)
            tree.save(document)

    def _move(self, move: Move) -> str:
        """Move a claim between pages, or off them. Copies in notes stay."""
        tree, stored = self._editor.tree, self._claim(move.id)
        note = next((tree.document(path) for path in stored.files if layout.is_note(path)), None)
        new_type = "concept" if stored.claim.project else "entity"
        document = (
            self._editor.page(move.page, new_type)
            if move.page
            else note or self._note(move.topic, stored.claim)
        )
        if claims.is_deleted_from(tree, stored.id, document.path):
            raise UsageError("The owner deleted it from there.")
        self._remove(stored.id, list(filter(layout.is_page, stored.files)))
        self._put(document, stored.claim, move.section if move.page else None)
        return f"Now in {document.path}."

    def _write_summary(self, new: Summary) -> str:
        tree, stage = self._editor.tree, self._editor.stage
        transcript = self._editor.transcript(new.session)
        pending = next((session for session in stage.sessions if session.path == transcript), None)
        if pending is None:
            raise UsageError(f"Session {new.session} is not in this Dream's brief.")
        path = layout.summary_of(transcript)
        summary = tree.document(path) or Document.new(path, {"title": pending.id, "session": pending.id})
        summary.set_field("title", safe_label(new.title) or summary.title)
        summary.set_field("through", pending.turns)
        summary.set_field("engine", stage.engine)
        tree.save(summary)
        lines = self._apply_each(new.claims, lambda line: self._add_summary_line(summary, pending.id, line))
        return indented(f"{new.session}\n{lines or 'Written.'}")

    def _add_summary_line(self, summary: Document, session: str, line: SummaryLine) -> str:
        citations = self._editor.citations([Source(session=session, turn=line.turn, quote=line.quote)])
        claim = Claim(escape_prose(line.text), citations, kind=_checked_kind(line.kind))
        claim, doubts = self._editor.check_claim(claim, summary.path)
        self._put(summary, claim, None)
        return f"c:{claim.id}{self._doubts(doubts)}"
