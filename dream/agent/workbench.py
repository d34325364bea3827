"""The tree that a model's tools work on. Every change to it is copied to the stage, and goes no further."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.errors import NotFoundError, UsageError
from brain.formats import layout, markup
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.merge import merge_file
from brain.gate import evidence
from brain.gate.grounding import Fault
from brain.ops.sanitizing import safe_label
from brain.text.decoding import clean
from brain.text.secrets import find_secrets
from brain.text.words import fold_space
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from dream import connectors
from dream.agent.quotes import find_quote, turns_meant
from dream.agent.shapes import Source
from dream.staging.stage import Stage, writable


def prose(text: str) -> str:
    """A model's sentence as Markdown in which only wikilinks and code spans act."""
    text, pieces, done = fold_space(clean(text)), [], 0
    for match in markup.scan(text):
        if match["link"] or match["code"]:
            before = markup.escape_inline(text[done : match.start()])
            pieces += [before, f"\\{match[0]}" if match["embed"] else match[0]]
            done = match.end()
    if not pieces:
        return markup.escape(text)
    first = text[: len(markup.unescape(pieces[0]))]
    pieces[0] = markup.escape(first) + (" " if first.endswith(" ") else "")
    return "".join((*pieces, markup.escape_inline(text[done:])))


class Workbench:
    def __init__(self, tree: Tree, stage: Stage) -> None:
        """Takes up what the stage already holds, on top of whatever has landed since it was begun."""
        self.tree = tree
        self.given = scoped_to(tree, stage.audience)
        """What the model may read, and so name. Writes go to `tree`."""
        self.stage = stage
        self.guard = threading.RLock()
        self.observations: dict[str, tuple[Citation, ...]] = {}
        """The quotes of what summarisers observed, by the name under which the author was shown each."""
        self._staged: dict[str, bytes | None] = {}
        for path, data in stage.edits(tree.git).files.items():
            tree.write(path, merge_file(path, stage.original(tree.git, path), tree.read(path), data))
        for session in stage.fetched().values():
            connectors.keep(tree, session)
        stage.base = tree.commit
        stage.lay(tree, list(stage.laid))

    @contextlib.contextmanager
    def working(self) -> Iterator[Tree]:
        with self.guard:
            try:
                yield self.tree
            finally:
                change = self.tree.change
                # A connector's session is code's to keep, and only if it is still cited in the end.
                fetched = {layout.summary_of(path) for path in change if layout.is_transcript(path)}
                paths = (path for path in {*change, *self._staged} if writable(path) and path not in fetched)
                now = {path: self.tree.read(path) for path in paths}
                self.stage.lay(self.tree, [path for path in now if self._staged.get(path, b"") != now[path]])
                self._staged = now

    def citations(self, sources: Sequence[Source], observed: Sequence[str] = ()) -> tuple[Citation, ...]:
        if unknown := [name for name in observed if name not in self.observations]:
            raise NotFoundError(f"There is no observation {unknown[0]!r}. Give `evidence` instead.")
        quoted = (citation for name in observed for citation in self.observations[name])
        return tuple(dict.fromkeys((*quoted, *map(self._citation, sources))))

    def _citation(self, source: Source) -> Citation:
        path = self.transcript(source.session)
        session = self.tree.session(path)
        found = find_quote(session, source.quote, source.turn) if session else None
        if session and found and (not source.turn or found[0] in turns_meant(session, source.turn)):
            return Citation(path, *found)
        if found or not source.turn:
            where = f"It is in turn {found[0]}." if found else "Copy the words exactly."
            missed = f"turn {source.turn}" if source.turn else f"session {source.session}"
            raise UsageError(f"quote-not-in-turn: {source.quote[:60]!r} is not in {missed}. {where}")
        return Citation(path, source.turn, fold_space(source.quote))

    def transcript(self, session_id: str) -> str:
        if fetched := self.stage.fetched().get(session_id):
            return connectors.keep(self.tree, fetched)[0]
        info = sessions.lookup(self.given, session_id) or sessions.by_path(self.given, session_id)
        if info is None:
            raise NotFoundError(f"There is no session {session_id!r}.")
        return info.path

    def pages_meant(self, name: str) -> list[str]:
        """By path or by any name. `owner` means the owner, whatever they are called."""
        # A page of this Dream's is given to nobody until it has a line.
        own = (
            [name]
            if layout.is_page(name) and pages.by_path(self.tree, name)
            else pages.for_subject(self.tree, name)
        )
        found = [path for path in own if self.given.shows(path) or not pages.by_path(self.tree.base, path)]
        found = found or pages.writable_for(self.given, name)
        if not found and pages.is_owner_alias(name) and (path := pages.of_owner(self.tree)):
            return [path]
        return found

    def page(self, name: str, new_type: str | None = None) -> Document:
        """The owner's page, or with `new_type` any page, is a new and unsaved one if it does not exist."""
        found = self.pages_meant(name)
        if not found and pages.is_owner_alias(name):
            return pages.new_page(self.tree, self.tree.policy.owner or pages.UNNAMED_OWNER)
        if not found and new_type and not name.endswith(".md") and (title := safe_label(name)):
            is_owner = title.casefold() == self.tree.policy.owner.casefold()
            return pages.new_page(self.tree, title, "entity" if is_owner else new_type)
        if len(found) > 1:
            raise UsageError(f"{name!r} could mean {' or '.join(found)}. Give the path.")
        document = self.tree.document(found[0]) if found else None
        if document is None:
            raise NotFoundError(f"There is no page {name!r}. Use a title from the index.")
        return document

    def claim(self, claim_id: str) -> StoredClaim:
        held = claims.get(self.tree, claim_id.removeprefix("c:"))
        if held is None or claims.get(self.given, held.id) is None:
            raise NotFoundError(f"There is no claim {claim_id!r}. A claim's id follows `c:` in its comment.")
        return held

    def vetted(self, claim: Claim, path: str) -> tuple[Claim, list[Fault]]:
        """The claim with an id, and what only a reviewer can settle. Raises what else the gate would say."""
        tree = self.tree
        claim = replace(claim, id=claim.id or claim.fresh_id())
        if not claim.text:
            raise UsageError("empty-claim: Give it a text.")
        if find_secrets(markup.plain(claim.text) + "\n" + (claim.code or "")):
            raise UsageError("secret: It holds a secret. Leave that out.")
        if claims.is_deleted_from(tree, claim.id or "", path) or any(
            claims.blocking_deletion(tree, c) for c in claim.citations
        ):
            raise UsageError("deleted: The owner retracted this, or deleted it from here. Leave it out.")
        faults = list(evidence.quote_faults(tree, claim.citations)) or evidence.faults(tree, claim, path)
        if not all(fault.heuristic for fault in faults):
            hard = (fault for fault in faults if not fault.heuristic)
            raise UsageError(" ".join(f"{fault.code}: {fault.message} {fault.remedy}" for fault in hard))
        return claim, faults
