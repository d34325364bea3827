"""Turning a tree's files into index documents: claims and paragraphs here, turns in `turn_passages`."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from brain.disk import size_of
from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.scope import Origin
from brain.formats.session import Session
from brain.formats.times import start_of
from brain.formats.work import RECORDED
from brain.search import schema, turn_passages
from brain.search.index_fields import Fields, Indexed, content_hash, filters, key_of, new_document
from brain.search.schema import Traits
from brain.search.terms import index_terms, name_term
from brain.search.turn_passages import Analysed, Settled, TranscriptFile
from brain.store.catalog_tables import line_keys, link_key, linked_keys
from brain.store.guess_filter import is_guess
from brain.store.scope_filter import FILE
from brain.store.worktree import disk_path
from brain.wiki import claims, pages, sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from brain.workers import run_all

_QUOTE_CHARACTERS = 40


class Passages:
    """Builds the index documents for a tree's files. `speakers` collects the speakers' names."""

    def __init__(self, tree: Tree, batch: int, reworded: Mapping[str, Claim]) -> None:
        self.speakers: set[str] = set()
        self.settled: dict[str, Settled] = {}
        """What is settled in each long transcript. `of_files` leaves that out, and updates this."""
        self._tree, self._reworded = tree, reworded
        self._sessions: dict[str, SessionInfo | None] = {}
        self._order = cache(partial(sessions.order_of, tree))
        self._origins: dict[str, dict[str, str]] = {}
        self._settings = turn_passages.Settings(batch, defaultdict(set))
        for entry in tree.deletions:
            if entry.action == "retracted":
                self._settings.retracted[entry.session].add(entry.turn)

    @contextlib.contextmanager
    def of_files(self, paths: Sequence[str]) -> Iterator[Iterator[Analysed]]:
        """Yield each file's documents, in order. Committed transcripts are analysed on every core."""
        files = [self._transcript_file(path) for path in paths if layout.is_transcript(path)]
        root = self._tree.git.root
        size = sum(size_of(disk_path(root, file.path)) for file in files)
        with run_all(partial(turn_passages.from_disk, self._settings, root), files, size) as results:
            yield (
                self._transcript_documents(path, list(next(results)))
                if layout.is_transcript(path)
                else Analysed(set(), self._other_documents(path))
                for path in paths
            )

    def _transcript_file(self, path: str) -> TranscriptFile:
        blobs = self._tree.rows("SELECT blob FROM {db}.files WHERE {seen} AND path = ?", path)
        return TranscriptFile(
            path, blobs[0][0] if blobs else None, self._origin(path, FILE), self.settled.get(path)
        )

    def _transcript_documents(self, path: str, from_disk: list[Analysed]) -> Analysed:
        analysed = from_disk[0] if from_disk else self._from_tree(path)
        self.speakers |= analysed.speakers
        self.settled.pop(path, None)
        self.settled |= {path: analysed.settled} if analysed.settled else {}
        return analysed

    def _from_tree(self, path: str) -> Analysed:
        if not (session := self._tree.session(path)):
            return Analysed(set(), [])
        try:
            transcript = self._tree.catalog.transcript(self._tree.read(path) or b"")
        except FormatError:
            # The last good version stands in, but its lines are not those of the file.
            transcript = None
        status = self._remember_status(path, session)
        return turn_passages.analysed(
            self._settings, self._transcript_file(path), session, transcript, status
        )

    def _other_documents(self, path: str) -> list[Indexed]:
        document = self._tree.parsed(path) if layout.holds_claims(path) else None
        return list(self._markdown_documents(document)) if document else []

    def _origin(self, path: str, key: str | None) -> str:
        if path not in self._origins:
            self._origins[path] = self._tree.origins(path)
        return self._origins[path].get(key or "") or Origin().label

    def _remember_status(self, path: str, session: Session) -> str | None:
        """The turn of a `remember` only repeats its claim, so it is closed when the claim is."""
        citing = claims.citing(self._tree, path) if session.kind == "remember" else []
        return citing[0].claim.status if citing and all(stored.claim.closed for stored in citing) else None

    # Pages, notes and summaries

    def _markdown_documents(self, document: Document) -> Iterator[Indexed]:
        is_page = layout.is_page(document.path)
        if is_page:
            yield schema.CLAIMS, self._page_document(document)
        subject = " ".join((document.title, *document.aliases)) if is_page else ""
        for block, key in zip(document.blocks, line_keys(document), strict=True):
            if block.claim and self._is_outdated(block.claim):
                continue
            # Skip recorded lists of files, commands and branches, which would match too many queries. Those
            # are looked up in the work record instead.
            if block.claim and dict(block.claim.extra).get(RECORDED) in ("read", "changed", "ran", "branch"):
                continue
            if block.claim or block.kind == "text":
                yield (
                    schema.CLAIMS,
                    self._block_document(document, block, subject, self._origin(document.path, key)),
                )

    def _is_outdated(self, copy: Claim) -> bool:
        """Whether the claim was reworded by hand in another file."""
        return self._reworded.get(copy.id or "", copy).text != copy.text

    def _page_document(self, document: Document) -> Fields:
        """A document that is never a hit. It holds a page's names and links, for query parsing."""
        names = list(dict.fromkeys(filter(None, map(name_term, (document.title, *document.aliases)))))
        near = sorted({link_key(document.path), *linked_keys(document)})
        return {
            "path": document.path,
            "name": names,
            "area": "names",
            "origin": list(set(self._tree.origins(document.path).values())),
            "stored": json.dumps({"names": names, "near": near}).encode(),
        }

    def _block_document(self, document: Document, block: Block, subject: str, origin: str) -> Fields:
        claim, path = block.claim, document.path
        text = pages.plain_text(self._tree, claim.text, path) if claim else block.raw.strip()
        citations = claim.citations if claim else ()
        session = self._session(citations[0].path) if citations else None
        time = start_of(session.started) if session and session.started else None
        terms = index_terms(f"{text} {subject} {(claim and claim.code) or ''}")
        status = claim and ("guessed" if is_guess(self._tree, claim.id or "") else claim.status)
        flags = (schema.CLOSED if status not in (None, "current") else 0) | (schema.ON_PAGE if subject else 0)
        project = (claim and claim.project) or (session and session.project) or document.front.text("project")
        traits = Traits(flags, day=time.toordinal() if time else 0)
        passage = new_document(path, block.line, terms, traits, self._settings.batch) | filters(time, project)
        passage |= {
            "exact": index_terms(f"{text} {(claim and claim.code) or ''}").exact,
            "area": "summaries" if layout.is_summary(path) else path.partition("/")[0],
            "content": content_hash(schema.embedded_text(text)),
            "near": [link_key(near) for near in (path, *(link.target for link in markup.links(block.prose)))],
            "origin": origin,
        }
        hit: dict[str, object] = {
            "path": path,
            "line": block.line,
            "session": None,
            "turn": None,
            "text": text,
        }
        if claim:
            passage["claim"] = claim.id or ""
            hit |= {"claim": claim.id, "status": status}
            hit |= {"outdated": claim.outdated} if claim.outdated else {}
        if session:
            hit |= {"session": session.id, "turn": citations[0].turn, "date": session.date}
        cites = [
            (
                key_of(cited.path, self._order(cited.path).position(cited.turn)),
                cited.quote[:_QUOTE_CHARACTERS],
            )
            for cited in citations
        ]
        said_in = self._origin(session.path, FILE) if session else origin
        hit["project"] = Origin.parse(said_in).project
        stored = {"hit": hit, "cites": cites, "by": claim and claim.by, "said_in": said_in}
        return passage | {"stored": json.dumps(stored).encode()}

    def _session(self, path: str) -> SessionInfo | None:
        if path not in self._sessions:
            self._sessions[path] = sessions.by_path(self._tree, path)
        return self._sessions[path]
