"""The tree that an author's tools edit. Changes are copied to the stage, never to the memory."""

import contextlib
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.errors import NotFoundError, UsageError
from brain.formats import layout, markup
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.merge import merge_file
from brain.formats.session import Session
from brain.gate import evidence
from brain.gate.grounding import Fault
from brain.ops.sanitize import safe_label
from brain.text.decoding import clean
from brain.text.secrets import find_secrets
from brain.text.words import fold_space
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from dream import connectors
from dream.agent.write_args import Source
from dream.stage import Stage, is_writable

# Ignore spaces, emphasis and quotation marks, which a model drops or changes when copying Markdown.
_SIGNIFICANT = re.compile(r"""[^\s*`"“”'‘’]""")


def escape_prose(text: str) -> str:
    """Escape a model's sentence as Markdown, leaving only wikilinks and code spans active."""
    text, pieces, end = fold_space(clean(text)), [], 0
    for match in markup.scan(text):
        if match["link"] or match["code"]:
            before = markup.escape_inline(text[end : match.start()])
            pieces += [before, f"\\{match[0]}" if match["embed"] else match[0]]
            end = match.end()
    if not pieces:
        return markup.escape(text)
    first = text[: len(markup.unescape(pieces[0]))]
    pieces[0] = markup.escape(first) + (" " if first.endswith(" ") else "")
    return "".join((*pieces, markup.escape_inline(text[end:])))


class StageEditor:
    def __init__(self, tree: Tree, stage: Stage) -> None:
        """Load the stage's edits on top of whatever has landed since the stage began."""
        self.tree = tree
        self.visible = scoped_to(tree, stage.audience)
        """The part of the tree that the model may read and name. Writes go to `tree`."""
        self.stage = stage
        self.lock = threading.RLock()
        self.observations: dict[str, tuple[Citation, ...]] = {}
        """Each observation's citations, by the name (such as o12) that the author was shown."""
        self._staged: dict[str, bytes | None] = {}
        for path, data in stage.edits(tree.git).files.items():
            tree.write(path, merge_file(path, stage.original(tree.git, path), tree.read(path), data))
        for session in stage.fetched().values():
            connectors.store_session(tree, session)
        stage.base = tree.commit
        stage.add_files(tree, list(stage.laid))

    @contextlib.contextmanager
    def editing(self) -> Iterator[Tree]:
        """Lock and yield the tree, then copy what changed to the stage."""
        with self.lock:
            try:
                yield self.tree
            finally:
                change = self.tree.change
                # Never stage a connector's session: landing stores it, if it is still cited.
                fetched = {layout.summary_of(path) for path in change if layout.is_transcript(path)}
                paths = (
                    path for path in {*change, *self._staged} if is_writable(path) and path not in fetched
                )
                contents = {path: self.tree.read(path) for path in paths}
                self.stage.add_files(
                    self.tree, [path for path in contents if self._staged.get(path, b"") != contents[path]]
                )
                self._staged = contents

    def citations(self, sources: Sequence[Source], observed: Sequence[str] = ()) -> tuple[Citation, ...]:
        if unknown := [name for name in observed if name not in self.observations]:
            raise NotFoundError(f"There is no observation {unknown[0]!r}. Give `evidence` instead.")
        quoted = (citation for name in observed for citation in self.observations[name])
        return tuple(dict.fromkeys((*quoted, *map(self._citation, sources))))

    def _citation(self, source: Source) -> Citation:
        path = self.transcript(source.session)
        session = self.tree.session(path)
        match = find_quote(session, source.quote, source.turn) if session else None
        if session and match and (not source.turn or match[0] in _candidate_turns(session, source.turn)):
            return Citation(path, *match)
        if match or not source.turn:
            where = f"It is in turn {match[0]}." if match else "Copy the words exactly."
            missed = f"turn {source.turn}" if source.turn else f"session {source.session}"
            raise UsageError(f"quote-not-in-turn: {source.quote[:60]!r} is not in {missed}. {where}")
        return Citation(path, source.turn, fold_space(source.quote))

    def transcript(self, session_id: str) -> str:
        if fetched := self.stage.fetched().get(session_id):
            return connectors.store_session(self.tree, fetched)[0]
        info = sessions.lookup(self.visible, session_id) or sessions.by_path(self.visible, session_id)
        if info is None:
            raise NotFoundError(f"There is no session {session_id!r}.")
        return info.path

    def find_pages(self, name: str) -> list[str]:
        """The paths of the pages with this path or name. `owner` always means the owner's page."""
        # A page that this Dream created has no origin, and so is not visible, until it has a line.
        named = (
            [name]
            if layout.is_page(name) and pages.by_path(self.tree, name)
            else pages.for_subject(self.tree, name)
        )
        paths = [
            path for path in named if self.visible.shows(path) or not pages.by_path(self.tree.base, path)
        ]
        paths = paths or pages.writable_for_subject(self.visible, name)
        if not paths and pages.is_owner_alias(name) and (path := pages.of_owner(self.tree)):
            return [path]
        return paths

    def page(self, name: str, new_type: str | None = None) -> Document:
        """The page with this name.

        A missing one is created, unsaved, for the owner or if `new_type` is given.
        """
        paths = self.find_pages(name)
        if not paths and pages.is_owner_alias(name):
            return pages.new_page(self.tree, self.tree.policy.owner or pages.UNNAMED_OWNER)
        if not paths and new_type and not name.endswith(".md") and (title := safe_label(name)):
            is_owner = title.casefold() == self.tree.policy.owner.casefold()
            return pages.new_page(self.tree, title, "entity" if is_owner else new_type)
        if len(paths) > 1:
            raise UsageError(f"{name!r} could mean {' or '.join(paths)}. Give the path.")
        document = self.tree.document(paths[0]) if paths else None
        if document is None:
            raise NotFoundError(f"There is no page {name!r}. Use a title from the index.")
        return document

    def claim(self, claim_id: str) -> StoredClaim:
        stored = claims.get(self.tree, claim_id.removeprefix("c:"))
        if stored is None or claims.get(self.visible, stored.id) is None:
            raise NotFoundError(f"There is no claim {claim_id!r}. A claim's id follows `c:` in its comment.")
        return stored

    def check_claim(self, claim: Claim, path: str) -> tuple[Claim, list[Fault]]:
        """Check a claim as the gate would, and raise on a definite fault.

        Returns the claim with an id, and the heuristic faults that only a reviewer can settle.
        """
        tree = self.tree
        claim = replace(claim, id=claim.id or claim.fresh_id())
        if not claim.text:
            raise UsageError("empty-claim: Give it a text.")
        if find_secrets("\n".join((markup.plain(claim.text), claim.code or "", *dict(claim.extra).values()))):
            raise UsageError("secret: It holds a secret. Leave that out.")
        if claims.is_deleted_from(tree, claim.id or "", path) or any(
            claims.blocking_deletion(tree, citation) for citation in claim.citations
        ):
            raise UsageError("deleted: The owner retracted this, or deleted it from here. Leave it out.")
        faults = list(evidence.quote_faults(tree, claim.citations)) or evidence.faults(tree, claim, path)
        if not all(fault.heuristic for fault in faults):
            hard = (fault for fault in faults if not fault.heuristic)
            raise UsageError(" ".join(f"{fault.code}: {fault.message} {fault.remedy}" for fault in hard))
        return claim, faults


def _spelling_in(text: str, quote: str) -> str | None:
    text, quote = fold_space(text), fold_space(quote)
    if quote and quote in text:
        return quote
    wanted = "".join(_SIGNIFICANT.findall(quote))
    start = "".join(_SIGNIFICANT.findall(text)).find(wanted) if wanted else -1
    if start < 0:
        return None
    places = [match.start() for match in _SIGNIFICANT.finditer(text)]
    return text[places[start] : places[start + len(wanted) - 1] + 1]


def _candidate_turns(session: Session, number: int) -> set[int]:
    """The turns that a number may refer to: a digest shows a command under its result's number."""
    turn = session.turn(number)
    return {number, turn.answers} if turn and turn.answers else {number}


def find_quote(session: Session, quote: str, near: int) -> tuple[int, str] | None:
    """The number of the live turn nearest to `near` that has the quote, and the quote's spelling there."""
    live = (turn for turn in session.turns if turn.live)
    meant = _candidate_turns(session, near)
    ordered = sorted(
        live,
        key=lambda turn: (
            turn.number not in meant,
            turn.number != near,
            turn.role == "tool",
            abs(session.order.position(turn.number) - session.order.position(near)),
        ),
    )
    matches = ((turn.number, spelling) for turn in ordered if (spelling := _spelling_in(turn.text, quote)))
    return next(matches, None)
