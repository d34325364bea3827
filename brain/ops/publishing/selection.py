"""Chooses the claims that belong to a project and to nobody's private life."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.scope import Origin
from brain.formats.session import AGENT_LABEL, DOCUMENT, PROJECT_SPEAKER
from brain.formats.statements import sentences
from brain.formats.work import RECORDED
from brain.ops.publishing.wording import UnfitError, Wording
from brain.store import previews
from brain.store.cues import APPLIES
from brain.store.guess_filter import is_guess
from brain.text.statement_grammar import parse_statements
from brain.text.words import stems
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.pages import PageInfo
from brain.wiki.scoped import origins_of
from brain.wiki.tree import Tree

Role = Literal["rule", "check", "fact"]

_WORK_KINDS = ("instruction", "decision", "correction", "lesson", "procedure")
_REMEMBERED = "Remembered"
"""The heading under which the offline engine copies whatever was remembered."""
_AGENTS_NOTE = re.compile(rf"^{AGENT_LABEL} “(.*)” \([^()]*\)$")
_PASSAGE_ROLES: dict[str, Role] = {"preference": "rule", "command": "check", "ruled-out": "fact"}


@dataclass(frozen=True, slots=True)
class Subject:
    """A page, as far as it may be named. Without a title, it stands for all that may not."""

    title: str = ""
    aliases: tuple[str, ...] = ()
    is_main: bool = False


@dataclass(frozen=True, slots=True)
class Item:
    subject: Subject
    section: str
    role: Role
    text: str
    code: str = ""
    language: str = ""
    weight: int = 0
    """How much it matters, by the owner's marks and the number of sessions that said it."""
    is_recurring: bool = False
    situations: tuple[str, ...] = ()
    turns: frozenset[tuple[str, int]] = frozenset()
    is_recorded: bool = False
    """True for a command that is only known to be run often."""
    claim: str = ""
    is_doubtful: bool = False
    """True if no record shows that it is fit to go out, so that only the owner can add it."""
    is_echo: bool = False
    """True if it rests on a teammate's published statement."""


@dataclass(slots=True)
class Selection:
    items: list[Item] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by claim id."""


def select(tree: Tree, project: str) -> Selection:
    """`tree` is scoped to the project. The result depends on neither the date nor the machine's history."""
    return _Selector(tree, project).run()


class _Selector:
    def __init__(self, tree: Tree, project: str) -> None:
        self._tree, self._project, self._wording = tree, project, Wording(tree, project)
        self._pages = {page.path: page for page in pages.in_folder(tree.whole, "knowledge")}
        self._owners_page = pages.of_owner(tree.whole)
        self._documents = {info.path for info in sessions.list_all(tree) if info.kind == DOCUMENT}
        self._claims = {stored.id: stored for stored in claims.list_all(tree)}
        owner = re.escape(tree.policy.owner or "the owner")
        self._about_owner = re.compile(rf"(?i)(?:{owner}|the owner|the user|I|my)\b")

    def run(self) -> Selection:
        selection, seen = Selection(), set()
        paths = {path for stored in self._claims.values() for path in stored.files}
        paths |= {page.path for page in self._pages.values() if page.project == self._project}
        main = self._main_page(paths)
        for path in sorted(paths, key=lambda path: (path != main, self._is_entity(path), path)):
            if layout.is_summary(path) or not (document := self._tree.whole.parsed(path)):
                continue
            subject = self._subject(document, is_main=path == main)
            for section, block in document.blocks_with_sections():
                stored = self._claims.get(block.claim.id or "") if block.claim else None
                if stored and stored.id not in seen and not stored.claim.closed:
                    seen.add(stored.id)
                    try:
                        selection.items += self._items(stored, path, subject, section or "")
                    except UnfitError as reason:
                        selection.left_out[stored.id] = str(reason)
            if path in self._pages and self._pages[path].project == self._project:
                selection.items += self._passages(document, subject)
        return selection

    def _main_page(self, paths: set[str]) -> str | None:
        candidates = [page for page in self._pages.values() if page.path in paths and page.type == "project"]
        ranked = sorted(candidates, key=lambda page: (page.project != self._project, -page.claims))
        return ranked[0].path if ranked else None

    def _is_entity(self, path: str) -> bool:
        """True for a note, too: like a page on a person, it can hold anything."""
        return path not in self._pages or self._pages[path].type == "entity" or path == self._owners_page

    def _subject(self, document: Document, *, is_main: bool) -> Subject:
        if self._is_entity(document.path) or not self._is_projects_own(self._pages[document.path], document):
            return Subject()
        aliases = tuple(filter(None, map(self._wording.name, document.aliases)))
        title = self._wording.name(document.title)
        return Subject(title, aliases, is_main) if title else Subject()

    def _is_projects_own(self, page: PageInfo, document: Document) -> bool:
        """If another project has written on the page, its title and headings may be that project's."""
        origins = self._tree.whole.origins(page.path)
        labels = (origins[claim.id] for claim in document.claims() if claim.id in origins)
        return page.project in (None, self._project) and all(
            Origin.parse(label).project == self._project for label in labels
        )

    def _items(self, stored: StoredClaim, path: str, subject: Subject, section: str) -> Iterator[Item]:
        claim, extra = stored.claim, dict(stored.claim.extra)
        origins = origins_of(self._tree.whole, stored.id)
        if is_guess(self._tree, stored.id) or not any(self._project in origin.projects for origin in origins):
            return
        if any(origin.everywhere for origin in origins) or self._is_personal(stored):
            raise UnfitError("personal")
        shared = [origin for origin in origins if origin.project != self._project]
        if not all(origin.is_everywhere(self._tree.policy) for origin in shared):
            raise UnfitError("other project")
        if claim.outdated:
            raise UnfitError("outdated")
        if RECORDED in extra:
            commands = [span[0] for span in markup.scan(claim.text) if span["code"]]
            if extra[RECORDED] == "command" and commands and layout.is_page(path):
                text = self._wording.statement(f"Often run: {commands[-1]}", path)
                yield Item(subject, "Commands", "check", text, is_recorded=True)
            return
        if "quoted" in extra and not claim.by_hand:
            raise UnfitError("quote")
        if claim.kind == "hypothesis" or claim.until or claim.when:
            raise UnfitError("temporary")
        if not all(self._may_rest_on(premise) for premise in claim.premises):
            raise UnfitError("personal")
        source = _AGENTS_NOTE.sub(r"An agent noted: \1", claim.text)
        source = f"The owner: {source}" if source.startswith("I ") else source
        text, code = self._wording.statement(source, path, claim), self._wording.code(claim.code or "")
        said = len({citation.path for citation in claim.citations})
        is_owners = claim.by_hand or (self._is_remembered(stored) and not _AGENTS_NOTE.match(claim.text))
        situations = (self._wording.name(part.strip()) for part in extra.get(APPLIES, "").split(";"))
        is_filed = not self._is_entity(path) and section != _REMEMBERED
        yield Item(
            subject,
            self._wording.name(markup.plain(section)) if subject.title and section != _REMEMBERED else "",
            _role(claim, section, is_rule=self._is_rule(stored)),
            text,
            code,
            claim.language if re.fullmatch(r"[\w+#.-]+", claim.language) else "",
            weight=100 * claim.pinned + 3 * is_owners + 2 * (claim.kind == "instruction") + said,
            is_recurring=said > 1 or is_owners,
            situations=() if shared else tuple(filter(None, situations)),
            turns=frozenset((citation.path, citation.turn) for citation in claim.citations),
            claim=stored.id,
            is_doubtful=self._borrows_words(claim) if shared else not (is_filed or self._is_work(stored)),
            is_echo=self._is_already_published(claim),
        )

    def _is_work(self, stored: StoredClaim) -> bool:
        """Whether anything shows that a remembered claim is about the work. Anything can be remembered."""
        claim, text = stored.claim, _AGENTS_NOTE.sub(r"\1", stored.claim.text)
        if not self._is_remembered(stored) or claim.kind in _WORK_KINDS or self._is_rule(stored):
            return True
        has_code = claim.code or any(span["code"] for span in markup.scan(markup.unescape(text)))
        return bool(has_code) or _says(markup.plain(text).partition(", ")[0], "tool", "rule")

    def _borrows_words(self, claim: Claim) -> bool:
        """Whether a rule that was said in several projects has a word that only the others gave it."""
        own: set[str] = set()
        foreign: set[str] = set()
        # The scoped claim lacks the other projects' citations.
        whole = claims.get(self._tree.whole, claim.id or "")
        for citation in whole.claim.citations if whole else ():
            session = self._tree.whole.session(citation.path)
            if session and (turn := session.turn(citation.turn)):
                said = stems(f"{turn.text} {layout.project_short_name(session.project or '')}")
                (own if self._tree.shows(citation.path) else foreign).update(said)
        return bool(claim.premises) or not (foreign - own).isdisjoint(
            stems(f"{claim.text} {claim.code or ''}")
        )

    def _may_rest_on(self, premise: str) -> bool:
        return premise in self._claims and not self._is_personal(self._claims[premise])

    def _is_remembered(self, stored: StoredClaim) -> bool:
        return any("/remember-" in citation.path for citation in stored.claim.citations)

    def _is_rule(self, stored: StoredClaim) -> bool:
        """An instruction, or what the owner had Brain remember as a way of working."""
        origins = origins_of(self._tree.whole, stored.id) if self._is_remembered(stored) else ()
        return stored.claim.kind == "instruction" or any(origin.way_of_working for origin in origins)

    def _is_personal(self, stored: StoredClaim) -> bool:
        """Without a model, go by where the claim was filed, by its kind, and by whom it is about."""
        claim, text = stored.claim, markup.plain(_AGENTS_NOTE.sub(r"\1", stored.claim.text))
        files = [path for path in stored.files if not layout.is_summary(path)]
        is_remembered = self._is_remembered(stored)
        is_rule = self._is_rule(stored)
        if is_remembered and not is_rule and _says(text, "self", "taste", "event"):
            return True
        if self._owners_page in files:
            return not is_rule
        if is_rule or claim.kind in _WORK_KINDS or RECORDED in dict(claim.extra):
            return False
        if claim.kind in (None, "plan") and self._about_owner.match(text):
            return True
        return all(map(self._is_entity, files)) and (not is_remembered or any(map(layout.is_page, files)))

    def _is_already_published(self, claim: Claim) -> bool:
        """Whether the claim was learnt from a teammate's publication."""
        return any(
            (session := self._tree.session(citation.path))
            and (turn := session.turn(citation.turn))
            and turn.speaker == PROJECT_SPEAKER
            and turn.live
            for citation in claim.citations
            if citation.path in self._documents
        )

    def _passages(self, document: Document, subject: Subject) -> Iterator[Item]:
        """What a person typed on the project's page as conventions, commands or dead ends."""
        for headings, blocks in previews.hand_written_passages(document):
            if role := _PASSAGE_ROLES.get(previews.role_of_passage(headings)):
                prose = " ".join(block.prose for block in blocks if not previews.is_code(block))
                lines = (
                    line for block in blocks if previews.is_code(block) for line in block.raw.splitlines()
                )
                code = "\n".join(line for line in lines if not line.lstrip().startswith(("```", "~~~")))
                try:
                    text, code = self._wording.statement(prose, document.path), self._wording.code(code)
                except UnfitError:
                    continue
                section = self._wording.name(headings[-1]) if subject.title else ""
                yield Item(subject, section, role, text or "Run:", code, weight=6, is_recurring=True)


def _says(text: str, *kinds: str) -> bool:
    return any(found.kind in kinds for sentence in sentences(text) for found in parse_statements(sentence))


def _role(claim: Claim, section: str, *, is_rule: bool) -> Role:
    if claim.kind == "procedure":
        return "check"
    if is_rule or claim.pinned or claim.kind == "preference":
        return "rule"
    return _PASSAGE_ROLES.get(previews.role_of_heading(section) or "", "fact")
