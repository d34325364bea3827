"""The catalog's tables, and the code that fills them from parsed files."""

import json
import posixpath
import re
import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import date
from decimal import Decimal
from functools import lru_cache

from brain.errors import FormatError
from brain.formats import deletions, layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Citation, Claim
from brain.formats.document import HISTORY, RELATED, Document
from brain.formats.lazy_turns import unchanged_turns
from brain.formats.outdated import Gone, Mark
from brain.formats.scope import rules_project
from brain.formats.session import Session
from brain.formats.times import format_instant, start_of
from brain.formats.transcript import header_of
from brain.formats.work import RECORDED, Entry, WorkRecord, extended_record, whole_record
from brain.logic.parser import parse_fact
from brain.logic.terms import Symbol, Value
from brain.store import cue_rows, previews
from brain.store.scope_filter import POINTER, PREFERENCE, TEXT
from brain.text.words import clip, fold_space, stems

# Each table's columns and indexes. Every table also starts with `path`, the file that a row comes from. After
# any change, increase the number in `paths.CATALOG`.
_TABLES = {
    # `folded` is the path without case. `name` is the key that wikilinks look up.
    "files": ("blob, folded, name", ["folded", "name"]),
    # `moment` is `started` as a Unix time. `header` is the front matter as JSON. `branch` is the last one.
    "sessions": (
        "id, source, source_id, kind, title, started, moment, project, turns, month, header, branch",
        ["id", "source_id", "month", "kind, moment", "project, moment"],
    ),
    "turn_keys": ("key, turn", ["key"]),
    "documents": (
        "title, type, lead, sections, claims, created, updated, through, project, folder, engine",
        ["folder, claims", "folder, updated", "project, folder"],
    ),
    # Each page's title and aliases.
    "names": ("key, name", ["key"]),
    "links": ("key", ["key"]),
    "claims": ("id, closed, successor, conditional, unreviewed, data", ["id", "closed", "conditional"]),
    "cites": ("id, transcript, turn", ["transcript"]),
    "facts": ("id, relation, arity, args, closed, start, stop", ["relation, arity", "start", "stop"]),
    # The claims with a mark. `name` is NULL for a conclusion that only rests on one. See `formats.outdated`.
    "marks": ("id, closed, name, new_name", []),
    # The word stems of each claim.
    "terms": ("id, term", ["term"]),
    # `stop` is when the claim expires, and `place` is its sort key. See `previews.Row`.
    "previews": (
        "id, role, project, text, stop, place, said, emphasis, evidence",
        ["role, project, place", "role, project, said"],
    ),
    # What the hooks push, and when. Only committed files have these rows. See `cue_rows`.
    "pushable": ("id, text, stop, digest", ["id"]),
    "cues": ("id, term, weight", ["term"]),
    "triggers": ("id, kind, key, pattern, stated, claim_kind", ["key"]),
    "prompts": ("terms", []),
    # The turns that pushable claims cite. `path` is the transcript.
    "cited_turns": ("turn, terms", []),
    "work": ("kind, value, turn, time, note, status, call, key", ["kind, key"]),
    # The claims of the first release's offline engine. See `legacy_guesses`.
    "old_quotes": ("id, guessed", ["id"]),
    "rules": ("project", []),
    # The kinds of text other than claims that a file has. See `line_keys`.
    "prose": ("id", []),
    # `way` is a hash of the words of a way of working. `general` is true if other projects may see the line.
    "origins": ("id, origin, way, general", ["way", "general, id"]),
    "file_origins": ("origin", ["origin"]),
    "deleted_turns": ("session, whole, turn", ["session"]),
}
_CLAIM_TABLES = ("claims", "cites", "facts", "terms", "marks")
_SESSION_TABLES = ("sessions", "turn_keys", "previews", "work", "prompts", "cited_turns")
_PUSH_TABLES = ("pushable", "cues", "triggers")
_CITED_TURNS = (
    "SELECT turn FROM main.cites CROSS JOIN main.pushable USING (path, id)"
    " WHERE transcript = ?1 AND turn AND EXISTS (SELECT 1 FROM main.sessions WHERE path = ?1)"
)
_LEAD_CHARACTERS = 160
_LABEL = r"\w+(?: \w+)?:|From a note:|Other than [^“]+:|Changed(?:, [\d-]+:)?"
_FRAME = re.compile(rf"(?:{_LABEL})?[“”…, ]*(?:\([^()]{{1,60}}\))?")
_CODE_SPAN = re.compile(r"`+ ?([^`]+?) ?`")
_CLAIM_FIELDS = tuple(field.name for field in fields(Claim))


def create_tables(connection: sqlite3.Connection, layer: str) -> None:
    for table, (columns, indexes) in _TABLES.items():
        connection.execute(f"CREATE TABLE {layer}.{table} (path, {columns})")
        path_index = "path, id" if table in (*_CLAIM_TABLES, *_PUSH_TABLES, "origins") else "path"
        for number, key in enumerate((path_index, *indexes)):
            connection.execute(f"CREATE INDEX {layer}.{table}_{number} ON {table} ({key})")


@lru_cache(maxsize=4096)
def _dump_claim(claim: Claim) -> str:
    values = {name: getattr(claim, name) for name in _CLAIM_FIELDS}
    values["citations"] = [(citation.path, citation.turn, citation.quote) for citation in claim.citations]
    return json.dumps(list(values.values()))


def load_claim(data: str) -> Claim:
    values = dict(zip(_CLAIM_FIELDS, json.loads(data), strict=True))
    values["citations"] = tuple(Citation(*citation) for citation in values["citations"])
    values["extra"] = tuple(map(tuple, values["extra"]))
    values["facts"], values["premises"] = tuple(values["facts"]), tuple(values["premises"])
    gone, rests_on, holds = values["mark"]
    values["mark"] = Mark(tuple(Gone(*item) for item in gone), tuple(rests_on), tuple(holds))
    return Claim(**values)


def _is_unreviewed(claim: Claim) -> bool:
    """Whether a claim goes beyond its quotes, label and attribution, and nobody has checked it."""
    if claim.closed or claim.reviewed or claim.by_hand or RECORDED in dict(claim.extra):
        return False
    rest, code = markup.plain(claim.text), _CODE_SPAN.findall(claim.text)
    for quote in (fold_space(citation.quote) for citation in claim.citations):
        bare = quote.replace("`", "")
        # A claim may repeat a quote exactly, without backticks or bold, or only its end as a code span.
        for variant in (quote, bare, bare.replace("**", ""), *filter(quote.endswith, code)):
            rest = rest.replace(variant, "", 1)
    return not _FRAME.fullmatch(rest)


def work_key(kind: str, value: str) -> str | None:
    """The lookup key of a work-record entry. Files are looked up by base name."""
    if kind in ("read", "changed"):
        return posixpath.basename(value).casefold()
    return value.casefold() if kind in ("day", "branch", "ticket") else None


def link_key(target: str) -> str:
    """A key shared by a file's path and by any link target that may refer to the file."""
    return layout.name_key(posixpath.basename(target.replace("\\", "/"))).removesuffix(".md")


def linked_keys(document: Document) -> set[str]:
    """The `link_key` of every link in a document, except those in closed claims."""
    live = (block for block in document.blocks if not (block.claim and block.claim.closed))
    return {link_key(link.target) for block in live for link in markup.links(block.prose)}


def line_keys(document: Document) -> list[str | None]:
    """Each block's key in the `origins` table. None for a block with no content or in a damaged file."""

    def key(headings: list[str], block: Block) -> str | None:
        if block.claim and block.claim.id:
            return block.claim.id
        if document.problems or block.kind not in ("claim", "text", "links"):
            return None
        if block.kind == "links" or ("[[" in block.prose and markup.pointer_in(block.prose)):
            return POINTER
        return PREFERENCE if previews.role_of_passage(headings) == "preference" else TEXT

    return [key(headings, block) for headings, block in previews.blocks_with_headings(document)]


class LayerWriter:
    """Writes rows to one layer of the catalog: `main` (committed) or `temp` (the overlay)."""

    def __init__(self, connection: sqlite3.Connection, layer: str) -> None:
        self._connection = connection
        self._layer = layer
        self.is_overlay = layer == "temp"
        self._stale_transcripts: set[str] = set()
        """The transcripts whose `cited_turns` may be out of date."""

    def _insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._connection.executemany(f"INSERT INTO {self._layer}.{table} VALUES ({marks})", rows)

    def _clear(self, path: str, tables: Iterable[str]) -> None:
        for table in tables:
            self._connection.execute(f"DELETE FROM {self._layer}.{table} WHERE path = ?", (path,))

    def remove(self, path: str) -> None:
        query = f"SELECT transcript FROM {self._layer}.cites WHERE path = ?"
        self._stale_transcripts.update(
            transcript for (transcript,) in self._connection.execute(query, (path,))
        )
        self._clear(path, _TABLES)

    def file(self, path: str, blob: str | None) -> None:
        self._clear(path, ["files"])
        name = None if path.startswith("sessions/") else link_key(path)
        self._insert("files", [(path, blob, layout.name_key(path), name)])
        if layout.is_transcript(path):
            self._stale_transcripts.add(path)

    def session(self, path: str, session: Session, *, parses: bool, before: Session | None = None) -> None:
        """If the file does not parse, pass its last good version with `parses=False`.

        In the overlay, `before` may give the committed version. Its rows are reused if it only gained turns.
        """
        self._clear(path, _SESSION_TABLES)
        kept, record = 0, None
        if before and _only_gained_turns(before, session):
            kept, record = len(before.turns), extended_record(self._committed_record(path), before, session)
            self._connection.execute(
                "INSERT INTO temp.turn_keys SELECT * FROM main.turn_keys WHERE path = ?", (path,)
            )
        record = record or whole_record(session)
        started = session.started
        when = (format_instant(started), started.timestamp()) if started else (None, None)
        named = (session.id, session.source, session.source_id or session.id, session.kind, session.title)
        header = header_of(session) if parses else None
        rest = (session.project, len(session.turns), layout.month_of(path), header, record.branch)
        self._insert("sessions", [(path, *named, *when, *rest)])
        self._insert(
            "turn_keys", [(path, turn.key, turn.number) for turn in session.turns[kept:] if turn.key]
        )
        self._insert("previews", list(previews.session_previews(path, session)))
        self._insert("work", [(path, *entry, work_key(entry.kind, entry.value)) for entry in record.entries])
        if session.kind == "conversation":
            self._insert("prompts", [(path, cue_rows.prompt_terms(session))])

    def _committed_record(self, path: str) -> WorkRecord:
        execute = self._connection.execute
        entries = f"SELECT {', '.join(Entry._fields)} FROM main.work WHERE path = ? ORDER BY rowid"
        (branch,) = execute("SELECT branch FROM main.sessions WHERE path = ?", (path,)).fetchone()
        return WorkRecord(list(map(Entry._make, execute(entries, (path,)))), branch)

    def session_from_overlay(self, path: str) -> bool:
        """Copy a transcript's rows from the overlay, unless it did not parse: those depend on the commit."""
        execute = self._connection.execute
        if not execute(
            "SELECT 1 FROM temp.sessions WHERE path = ? AND header IS NOT NULL", (path,)
        ).fetchall():
            return False
        self._clear(path, _SESSION_TABLES)
        for table in _SESSION_TABLES:
            execute(f"INSERT INTO {self._layer}.{table} SELECT * FROM temp.{table} WHERE path = ?", (path,))
        return True

    def rules(self, path: str, data: bytes) -> None:
        self._clear(path, ["rules"])
        self._insert("rules", [(path, rules_project(data))])

    def deletions(self, data: bytes) -> None:
        self._clear(layout.DELETIONS, ["deleted_turns"])
        self._insert("deleted_turns", list(_deleted_turn_rows(data)))

    def document(
        self, document: Document, last_good: Iterable[Claim], old_quotes: Mapping[str, bool]
    ) -> None:
        """`old_quotes` comes from `GuessFinder.in_document`. A guess gets no preview, lead or fact."""
        path = document.path
        claims = {claim.id: claim for claim in (*last_good, *document.claims())}
        self._clear(path, ["documents", "names", "links", "previews", "old_quotes", "prose"])
        self._insert("prose", [(path, key) for key in {TEXT, PREFERENCE, POINTER} & {*line_keys(document)}])
        guesses = {claim_id for claim_id, guessed in old_quotes.items() if guessed}
        self._insert("old_quotes", [(path, *row) for row in old_quotes.items()])
        self._insert(
            "previews", [row for row in previews.document_previews(document) if row[1] not in guesses]
        )
        current = sum(not claim.closed and claim.id not in guesses for claim in claims.values())
        self._insert("documents", [_document_row(document, current, guesses)])
        if layout.is_page(path):
            names = dict.fromkeys((document.title, *document.aliases))
            self._insert("names", [(path, layout.name_key(name), name) for name in names])
        self._insert("links", [(path, key) for key in linked_keys(document)])
        if self._layer == "main":
            self._update_cues(path, cue_rows.pushable_claims(document, guesses))
        self._update_claims(path, claims)
        delete_facts = f"DELETE FROM {self._layer}.facts WHERE path = ? AND id = ?"
        self._connection.executemany(delete_facts, [(path, claim_id) for claim_id in guesses])

    def _update_cues(self, path: str, claims: dict[str, cue_rows.Pushable]) -> None:
        """Call before `_update_claims`, while `cites` still has what the old claims cited."""
        stored = self._connection.execute("SELECT id, digest FROM main.pushable WHERE path = ?", (path,))
        for identifier, digest in stored.fetchall():
            if identifier in claims and claims[identifier].digest == digest:
                del claims[identifier]
                continue
            cited = self._connection.execute(
                "SELECT transcript FROM main.cites WHERE path = ? AND id = ?", (path, identifier)
            )
            self._stale_transcripts.update(transcript for (transcript,) in cited)
            for table in _PUSH_TABLES:
                self._connection.execute(
                    f"DELETE FROM main.{table} WHERE path = ? AND id = ?", (path, identifier)
                )
        for identifier, claim in claims.items():
            self._insert("pushable", [(path, identifier, *claim.line())])
            self._insert("cues", [(path, identifier, *cue) for cue in claim.cues().items()])
            self._insert("triggers", [(path, identifier, *trigger) for trigger in claim.triggers()])
            self._stale_transcripts.update(citation.path for citation in claim.claim.citations)

    def cited_turns(self, session_at: Callable[[str], Session | None]) -> None:
        """Call after all of a commit's files. Only a transcript with a newly cited turn is read."""
        execute = self._connection.execute
        for path in sorted(self._stale_transcripts):
            cited = {turn for (turn,) in execute(_CITED_TURNS, (path,))}
            stored = {
                turn for (turn,) in execute("SELECT turn FROM main.cited_turns WHERE path = ?", (path,))
            }
            for turn in stored - cited:
                execute("DELETE FROM main.cited_turns WHERE path = ? AND turn = ?", (path, turn))
            if new := sorted(cited - stored):
                session = session_at(path)
                self._insert(
                    "cited_turns", [(path, turn, cue_rows.turn_terms(session, turn)) for turn in new]
                )

    def _update_claims(self, path: str, claims: dict[str | None, Claim]) -> None:
        """Rewrite only the changed claims, because a long note usually gains one line at a time."""
        stored = self._connection.execute(
            f"SELECT id, data FROM {self._layer}.claims WHERE path = ?", (path,)
        )
        for identifier, data in stored.fetchall():
            if identifier in claims and _dump_claim(claims[identifier]) == data:
                del claims[identifier]
                continue
            for table in _CLAIM_TABLES:
                self._connection.execute(
                    f"DELETE FROM {self._layer}.{table} WHERE path = ? AND id = ?", (path, identifier)
                )
        for identifier, claim in claims.items():
            state = (claim.closed, claim.by, bool(claim.when or claim.premises), _is_unreviewed(claim))
            self._insert("claims", [(path, identifier, *state, _dump_claim(claim))])
            self._insert(
                "cites", [(path, identifier, citation.path, citation.turn) for citation in claim.citations]
            )
            self._insert("facts", [(path, identifier, *row) for row in fact_rows(claim)])
            names: list[tuple[str | None, str]] = [(gone.name, gone.new_name) for gone in claim.mark.gone]
            if claim.mark.reason:
                rows = [(path, identifier, claim.closed, *name) for name in names or [(None, "")]]
                self._insert("marks", rows)
            if not layout.is_summary(path):
                self._insert(
                    "terms", [(path, identifier, term) for term in set(stems(markup.plain(claim.text)))]
                )


def _only_gained_turns(old: Session, new: Session) -> bool:
    unchanged = unchanged_turns(old, new)
    return old.turns[unchanged:] == new.turns[unchanged : len(old.turns)]


def _document_row(document: Document, claims: int, guesses: Container[str | None]) -> tuple[object, ...]:
    front, path = document.front, document.path
    lead, sections = _outline(document, guesses)
    through = front.text("through") or ""
    return (
        path,
        document.title,
        front.text("type"),
        clip(markup.plain(lead), _LEAD_CHARACTERS),
        json.dumps(sections),
        claims,
        front.text("created"),
        front.text("updated"),
        int(through) if through.isdecimal() and len(through) < 10 else 0,
        front.text("project"),
        layout.month_of(path) if layout.is_summary(path) else path.partition("/")[0],
        front.text("engine"),
    )


def _outline(document: Document, guesses: Container[str | None]) -> tuple[str, list[str]]:
    """The lead text that describes a file in an index, and the headings that have current claims."""
    lead = latest = ""
    sections: dict[str, None] = {}
    for section, block in document.blocks_with_sections():
        claim = block.claim
        holds = claim and not (claim.closed or claim.outdated) and claim.id not in guesses
        current = claim.text if claim and holds else None
        is_opening_claim = current and not block.prefix
        is_prose = block.kind == "text" and block.prose and not block.labels
        if not lead and section is None and (is_opening_claim or is_prose):
            lead = current or block.prose
        latest = current or latest
        if current and section and section not in (HISTORY, RELATED):
            sections[section] = None
    # For a page with no sections, use its last claim, which may correct the earlier ones.
    return lead or ("" if sections else latest), list(sections)


def fact_rows(claim: Claim) -> Iterator[tuple[object, ...]]:
    """Rows of the `facts` table. Arguments are stored as JSON, which is quick to load in bulk."""
    ends = [start_of(time).timestamp() for time in (claim.until, claim.ended) if time]
    start = start_of(claim.since).timestamp() if claim.since else None
    for fact in map(parse_fact, claim.facts):
        args = json.dumps([_dump_value(value) for value in fact.args])
        yield fact.relation, len(fact.args), args, claim.closed, start, min(ends, default=None)


def _dump_value(value: Value) -> int | str:
    """A string's first character encodes the value's type."""
    if isinstance(value, int):
        return value
    return {Symbol: "y", str: "s", date: "d", Decimal: "n"}[type(value)] + str(value)


class _ValueCache(dict[int | str, Value]):
    """Decodes each distinct value once."""

    def __init__(self, symbol: Callable[[str], Symbol]) -> None:
        self._readers: dict[str, Callable[[str], Value]] = {
            "y": symbol,
            "s": str,
            "d": date.fromisoformat,
            "n": Decimal,
        }

    def __missing__(self, dumped: int | str) -> Value:
        value = self[dumped] = dumped if isinstance(dumped, int) else self._readers[dumped[0]](dumped[1:])
        return value


def load_arguments(dumped: Iterable[str], symbol: Callable[[str], Symbol]) -> list[tuple[Value, ...]]:
    load = _ValueCache(symbol).__getitem__
    return [tuple(map(load, args)) for args in json.loads(f"[{','.join(dumped)}]")]


def _deleted_turn_rows(data: bytes) -> Iterator[tuple[str, str, bool, int | None]]:
    """Rows of the `deleted_turns` table: the log's path, session id, whether the whole session, and turn.

    A damaged log gives the session `*`, which hides every session.
    """
    try:
        entries = {(entry.session, entry.turn) for entry in deletions.parse(data) if entry.session}
    except FormatError:
        entries = {("*", None)}
    return ((layout.DELETIONS, session, turn is None, turn) for session, turn in entries)
