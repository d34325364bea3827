"""Turning transcripts, pages and notes into index documents: passages of turns, claims and paragraphs."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache, partial
from itertools import accumulate, zip_longest
from typing import Any

import tantivy

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.scope import Origin
from brain.formats.session import DIALOGUE_ROLES, PROMPT_ROLES, Session, Turn
from brain.formats.times import start_of
from brain.formats.transcript import Transcript
from brain.formats.work import RECORDED
from brain.search import schema, splitting, terms
from brain.search.schema import Traits
from brain.search.terms import analyse, exact_terms, name_term, plain_words, project_terms
from brain.store.catalog_tables import line_keys, link_key, linked_keys
from brain.store.guess_filter import is_guess
from brain.store.scope_filter import FILE
from brain.wiki import claims, pages, sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

_TOPIC_TERMS = 80
_USER_TOPIC_WEIGHT = 4
_SENTENCES_READ = 12
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_ENDING_CHARACTERS = 200
_MAX_NARRATION_CHARACTERS = 300
_QUOTE_CHARACTERS = 40

Indexed = tuple[str, tantivy.Document]
"""The name of an index part, and a document for it."""


def _hash(text: str, bits: int) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> (64 - bits)


def _key(path: str, position: int) -> int:
    return _hash(path, 63 - schema.POSITION_BITS) << schema.POSITION_BITS | min(position, schema.MAX_POSITION)


@dataclass(frozen=True, slots=True)
class _TurnPassage:
    """One passage of a turn, with its terms and flags."""

    text: str
    line: int
    """How many lines of the turn precede the passage."""
    main: list[str]
    minor: list[str]
    flags: int
    mentioned: int = 0


def _split_turn(turn: Turn, time: datetime | None, flags: int) -> Iterator[_TurnPassage]:
    if turn.role not in DIALOGUE_ROLES:
        for text, line in splitting.split(turn.text, splitting.OUTPUT_CHARACTERS):
            yield _TurnPassage(text, line, *analyse(text), flags | schema.MACHINE)
            flags |= schema.CONTINUATION
        return
    flags |= schema.QUESTION if terms.is_question(turn.text[-_ENDING_CHARACTERS:]) else 0
    pieces = list(splitting.split_dialogue(turn.text))
    flags |= schema.SPLIT if len(pieces) > 1 else 0
    for text, line, is_pasted in pieces:
        user_flags, mentioned = (0, 0) if turn.role == "assistant" else _user_flags(text, time)
        yield _TurnPassage(
            text, line, *analyse(text), flags | user_flags | schema.PASTED * is_pasted, mentioned
        )
        flags |= schema.CONTINUATION


def _user_flags(text: str, time: datetime | None) -> tuple[int, int]:
    """The flags of a user's passage, and the packed range of days that it mentions."""
    flags, mentioned = schema.USER, 0
    for sentence in _SENTENCE_END.split(text)[:_SENTENCES_READ]:
        if terms.is_question(sentence):
            continue
        words = plain_words(sentence)
        if not terms.FIRST_PERSON_WORDS.isdisjoint(words if sentence.isascii() else (*words, *sentence)):
            flags |= schema.FIRST_PERSON
        if not mentioned and (mentions := terms.dates_in(sentence, words, time.date() if time else None)):
            flags |= schema.DATED
            if (period := mentions[0].period) and mentions[0].kind != "duration":
                mentioned = schema.pack_days(period.start.toordinal(), period.days)
    return flags, mentioned


def _exchanges(session: Session, turns: Sequence[Turn]) -> tuple[dict[int, int], dict[int, int]]:
    """For a work session, each turn's flags and exchange number, by turn number. Empty for a chat."""
    if not (session.project or any(turn.role == "tool" for turn in turns)):
        return {}, {}
    flags = {turn.number: schema.WORK for turn in turns}
    steps = [turn for turn in turns if turn.role in (*DIALOGUE_ROLES, "tool")]
    for turn, following in zip_longest(steps, steps[1:]):
        if turn.role == "assistant" and (following is None or following.role in PROMPT_ROLES):
            flags[turn.number] |= schema.CONCLUSION
        elif turn.role == "assistant" and len(turn.text) < _MAX_NARRATION_CHARACTERS:
            flags[turn.number] |= schema.NARRATION
    return flags, dict(zip(flags, accumulate(int(turn.role in PROMPT_ROLES) for turn in turns), strict=True))


class Passages:
    """Builds the index documents for a tree's files. `speakers` collects the speakers' names."""

    def __init__(self, tree: Tree, batch: int, reworded: Mapping[str, Claim]) -> None:
        self.speakers: set[str] = set()
        self._tree, self._batch, self._reworded = tree, batch, reworded
        self._sessions: dict[str, SessionInfo | None] = {}
        self._order = cache(partial(sessions.order_of, tree))
        self._origins: dict[str, dict[str, str]] = {}
        self._retracted_turns: dict[str | None, set[int | None]] = defaultdict(set)
        for entry in tree.deletions:
            if entry.action == "retracted":
                self._retracted_turns[entry.session].add(entry.turn)

    def documents(self, path: str) -> Iterator[Indexed]:
        if layout.is_transcript(path):
            label = self._origin(path, FILE)
            for part, passage in self._transcript_documents(path):
                passage.add_text("origin", label)
                yield part, passage
        elif layout.holds_claims(path) and (document := self._tree.parsed(path)):
            yield from self._markdown_documents(document)

    def _origin(self, path: str, key: str | None) -> str:
        if path not in self._origins:
            self._origins[path] = self._tree.origins(path)
        return self._origins[path].get(key or "") or Origin().label

    def _with_stored_hit(
        self, passage: tantivy.Document, stored: dict[str, Any], said_in: str
    ) -> tantivy.Document:
        """`said_in` is the origin of the session that the hit refers to."""
        hit = stored["hit"] | {"project": Origin.parse(said_in).project}
        return _with_stored(passage, stored | {"hit": hit, "said_in": said_in})

    def _new_document(
        self, path: str, position: int, terms: tuple[list[str], list[str]], traits: Traits
    ) -> tantivy.Document:
        passage = tantivy.Document()
        passage.add_text("path", path)
        passage.add_text("words", " ".join(terms[0]))
        passage.add_text("minor", " ".join(terms[1]))
        passage.add_integer("key", _key(path, position))
        passage.add_integer("traits", traits.pack())
        passage.add_integer("batch", self._batch)
        return passage

    # Turns

    def _transcript_documents(self, path: str) -> Iterator[Indexed]:
        try:
            transcript = Transcript.parse(self._tree.read(path) or b"")
        except FormatError:
            # The last good version stands in, but its lines are not those of the file.
            if session := self._tree.session(path):
                yield from self._session_documents(path, session, lambda turn, before: 1)
        else:
            yield from self._session_documents(path, transcript.session, _line_finder(transcript))

    def _session_documents(
        self, path: str, session: Session, line_of: Callable[[Turn, int], int]
    ) -> Iterator[Indexed]:
        turns = [turn for turn in session.in_order() if turn.live and turn.text]
        flags, exchanges = _exchanges(session, turns)
        pieces = [
            (turn, piece)
            for turn in turns
            for piece in _split_turn(turn, session.time_of(turn), flags.get(turn.number, 0))
        ]
        user_turns = {turn.number for turn, piece in pieces if piece.flags & schema.USER}
        first_person_turns = {turn.number for turn, piece in pieces if piece.flags & schema.FIRST_PERSON}
        first_person = round(schema.FIRST_PERSON_STEPS * len(first_person_turns) / max(len(user_turns), 1))
        for turn, piece in pieces:
            passage = self._turn_document(path, session, turn, line_of(turn, piece.line), piece, first_person)
            if piece.flags & schema.WORK:
                exchange = _key(path, exchanges[turn.number])
                passage.add_integer("exchange", exchange)
                if piece.flags & (schema.USER | schema.CONCLUSION) and not piece.flags & schema.CONTINUATION:
                    passage.add_integer("bounds", exchange)
            yield schema.TURNS, passage
        if pieces:
            yield schema.SESSIONS, self._session_document(path, session, [piece for _, piece in pieces])

    def _turn_document(
        self, path: str, session: Session, turn: Turn, line: int, piece: _TurnPassage, first_person: int
    ) -> tantivy.Document:
        time, retracted = session.time_of(turn), self._retracted_turns.get(session.id, ())
        status = (
            "retracted"
            if None in retracted or turn.number in retracted
            else self._remember_status(path, session)
        )
        name = _speaker_term(turn)
        if name and not piece.flags & schema.MACHINE:
            self.speakers.add(name)
        traits = Traits(
            piece.flags | (schema.CLOSED if status else 0),
            min(len(piece.main), schema.MAX_LENGTH),
            first_person,
            schema.speaker_number(name),
            time.toordinal() if time else 0,
        )
        position = session.order.position(turn.number)
        passage = self._new_document(path, position, (piece.main, piece.minor), traits)
        passage.add_text("exact", " ".join(exact_terms(piece.text)))
        if not piece.flags & schema.CONTINUATION:
            passage.add_integer("first", _key(path, position))
        for term in {turn.role, name, *name.split()}:
            passage.add_text("speaker", term)
        if _gets_vector(piece.flags):
            passage.add_integer("content", _hash(piece.text, 63))
        passage.add_integer("mentioned", piece.mentioned)
        _add_filters(passage, time, session.project)
        hit = {"path": path, "line": line, "session": session.id, "turn": turn.number, "text": piece.text}
        day = time.date().isoformat() if time else None
        more = {"status": status, "speaker": turn.speaker or turn.role, "date": day}
        return self._with_stored_hit(passage, {"hit": hit | more}, self._origin(path, FILE))

    def _remember_status(self, path: str, session: Session) -> str | None:
        """The turn of a `remember` only repeats its claim, so it is closed when the claim is."""
        citing = claims.citing(self._tree, path) if session.kind == "remember" else []
        return citing[0].claim.status if citing and all(stored.claim.closed for stored in citing) else None

    def _session_document(
        self, path: str, session: Session, pieces: Sequence[_TurnPassage]
    ) -> tantivy.Document:
        """A session's whole dialogue as one document, storing its most frequent terms."""
        dialogue = [piece for piece in pieces if not piece.flags & schema.MACHINE] or pieces
        terms = analyse(session.title or "")[0] + [term for piece in dialogue for term in piece.main]
        user_terms = [term for piece in dialogue if piece.flags & schema.USER for term in piece.main]
        topic = Counter(terms + user_terms * (_USER_TOPIC_WEIGHT - 1)).most_common(_TOPIC_TERMS)
        return _with_stored(self._new_document(path, 0, (terms, []), Traits(0)), dict(topic))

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

    def _page_document(self, document: Document) -> tantivy.Document:
        """A document that is never a hit. It holds a page's names and links, for query parsing."""
        names = list(dict.fromkeys(filter(None, map(name_term, (document.title, *document.aliases)))))
        page = tantivy.Document(path=document.path, name=names, area="names")
        for label in set(self._tree.origins(document.path).values()):
            page.add_text("origin", label)
        return _with_stored(
            page, {"names": names, "near": sorted({link_key(document.path), *linked_keys(document)})}
        )

    def _block_document(
        self, document: Document, block: Block, subject: str, origin: str
    ) -> tantivy.Document:
        claim, path = block.claim, document.path
        text = pages.plain_text(self._tree, claim.text, path) if claim else block.raw.strip()
        citations = claim.citations if claim else ()
        session = self._session(citations[0].path) if citations else None
        time = start_of(session.started) if session and session.started else None
        terms = analyse(f"{text} {subject} {(claim and claim.code) or ''}")
        status = claim and ("guessed" if is_guess(self._tree, claim.id or "") else claim.status)
        flags = (schema.CLOSED if status not in (None, "current") else 0) | (schema.ON_PAGE if subject else 0)
        passage = self._new_document(
            path, block.line, terms, Traits(flags, day=time.toordinal() if time else 0)
        )
        passage.add_text("exact", " ".join(exact_terms(f"{text} {(claim and claim.code) or ''}")))
        passage.add_text("area", "summaries" if layout.is_summary(path) else path.partition("/")[0])
        passage.add_integer("content", _hash(schema.embedded_text(text), 63))
        project = (claim and claim.project) or (session and session.project) or document.front.text("project")
        _add_filters(passage, time, project)
        for near in (path, *(link.target for link in markup.links(block.prose))):
            passage.add_text("near", link_key(near))
        hit: dict[str, object] = {
            "path": path,
            "line": block.line,
            "session": None,
            "turn": None,
            "text": text,
        }
        if claim:
            passage.add_text("claim", claim.id or "")
            hit |= {"claim": claim.id, "status": status}
        if session:
            hit |= {"session": session.id, "turn": citations[0].turn, "date": session.date}
        cites = [
            (_key(cited.path, self._order(cited.path).position(cited.turn)), cited.quote[:_QUOTE_CHARACTERS])
            for cited in citations
        ]
        passage.add_text("origin", origin)
        said_in = self._origin(session.path, FILE) if session else origin
        return self._with_stored_hit(passage, {"hit": hit, "cites": cites, "by": claim and claim.by}, said_in)

    def _session(self, path: str) -> SessionInfo | None:
        if path not in self._sessions:
            self._sessions[path] = sessions.by_path(self._tree, path)
        return self._sessions[path]


def _line_finder(transcript: Transcript) -> Callable[[Turn, int], int]:
    """Return a function from a turn and a line offset in it to a file line. Offset 0 is the heading."""
    headings = transcript.lines()

    @lru_cache(maxsize=1)
    def text_lines(turn: Turn) -> list[int]:
        lines = transcript.chunks[turn.number - 1].split("\n")
        quoted = [index for index, line in enumerate(lines) if line.startswith(">")]
        is_fenced = len(quoted) > turn.text.count("\n") + 1
        return quoted[is_fenced:]

    return lambda turn, before: headings[turn.number - 1] + (text_lines(turn)[before] if before else 0)


def _gets_vector(flags: int) -> bool:
    """In a chat, embed only a reply's first passage: it gives the subject, at a fraction of the cost."""
    return (
        not flags & schema.MACHINE
        and flags & (schema.WORK | schema.USER | schema.CONTINUATION) != schema.CONTINUATION
    )


def _speaker_term(turn: Turn) -> str:
    if turn.speaker:
        return name_term(turn.speaker)
    return schema.OWNER if turn.role == "user" else ""


def _add_filters(passage: tantivy.Document, time: datetime | None, project: str | None) -> None:
    if time:
        passage.add_integer("time", int(time.timestamp()))
    for term in project_terms(project) if project else ():
        passage.add_text("project", term)


def _with_stored(passage: tantivy.Document, value: object) -> tantivy.Document:
    passage.add_bytes("stored", json.dumps(value).encode())
    return passage
