"""Where each line comes from, as the catalog records it. `formats/scope.py` decides who is given it.

A claim comes from the projects of the sessions behind it. Other text comes from its page's project.
Nothing here depends on which projects are private, so marking one changes no row.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from brain.formats import attribution, layout, markup
from brain.formats.claim import Claim
from brain.formats.scope import OUTSIDE, SHARED_NOTES, Origin, short_name_key
from brain.formats.session import DOCUMENT, INSTRUCTIONS
from brain.store.catalog_tables import load_claim
from brain.store.scope_filter import FILE, POINTER, PREFERENCE
from brain.text.words import words

Query = Callable[..., list[Any]]
_Row = tuple[str, Origin, str | None]
"""A line's key, its origin and, for a way of working, a digest of its words."""

_EVERYWHERE, _NOBODY = Origin(everywhere=True), Origin()
_OWN_FILES = (layout.POLICY, layout.DELETIONS, layout.INSTRUCTIONS, layout.PROJECTS, "AGENTS.md")


class _Source(NamedTuple):
    project: str | None
    kind: str
    source: str

    @property
    def is_owners_request(self) -> bool:
        return self.kind == "remember" and self.source != attribution.SOURCE

    @property
    def is_instruction_file(self) -> bool:
        return (self.kind, self.source) == (DOCUMENT, INSTRUCTIONS)


def write_origins(connection: sqlite3.Connection, layer: str, rows: Query, paths: Collection[str]) -> None:
    """Write the origins of these files into a layer. `rows` reads all the layers."""
    finder, ways, touched = _Finder(rows), set(), set(paths)
    for path in paths:
        found = list(finder.lines_of(path))
        ways |= {way for _, _, way in found if way}
        connection.execute(f"DELETE FROM {layer}.origins WHERE path = ?", (path,))
        connection.executemany(
            f"INSERT INTO {layer}.origins VALUES (?, ?, ?, ?, ?)",
            [(path, key, origin.label, way, _is_general(origin)) for key, origin, way in found],
        )
    paired = rows("SELECT way FROM {db}.origins WHERE {seen} AND general = 1 AND way IS NOT NULL")
    for way in ways.union(way for (way,) in paired):
        copies = rows("SELECT path, id, origin FROM {db}.origins WHERE {seen} AND way = ?", way)
        said_in = {project for _, _, label in copies for project in Origin.parse(label).projects}
        for path, key, label in copies:
            origin = Origin.parse(label)
            origin = origin._replace(also_in=tuple(sorted(said_in.difference(origin.projects))))
            if origin.label != label:
                connection.execute(
                    f"UPDATE {layer}.origins SET origin = ?, general = ? WHERE path = ? AND id = ?",
                    (origin.label, _is_general(origin), path, key),
                )
                touched.add(path)
    # Whether a file is given then takes a row or two, however long it is.
    distinct = (
        f"INSERT INTO {layer}.file_origins SELECT DISTINCT path, origin FROM {layer}.origins WHERE path = ?"
    )
    for statement in (f"DELETE FROM {layer}.file_origins WHERE path = ?", distinct):
        connection.executemany(statement, [(path,) for path in touched])


def affected_paths(rows: Query, changed: Iterable[str]) -> set[str]:
    """These files, and the others whose origins may follow from them."""
    paths, citing = set(changed), set()
    requests = (
        "SELECT transcript FROM {db}.cites WHERE {seen} AND path = ? AND transcript GLOB '*/remember-*'"
    )
    paths.update(found for path in filter(layout.is_page, list(paths)) for (found,) in rows(requests, path))
    for transcript in filter(layout.is_transcript, list(paths)):
        paths.add(layout.summary_of(transcript))
        citing.update(rows("SELECT path FROM {db}.cites WHERE {seen} AND transcript = ?", transcript))
    if citing:
        citing.update(rows("SELECT path FROM {db}.claims WHERE {seen} AND conditional = 1"))
    return paths.union(path for (path,) in citing)


def _is_general(origin: Origin) -> bool:
    """Whether it may be given in a project that it does not come from."""
    return origin.everywhere or (origin.way_of_working and len({*origin.projects, *origin.also_in}) > 1)


class _Finder:
    def __init__(self, rows: Query) -> None:
        self._rows = rows
        self._source = cache(self._read_source)

    def _read_source(self, transcript: str) -> _Source | None:
        query = "SELECT project, kind, source FROM {db}.sessions WHERE {seen} AND path = ?"
        source = next((_Source(*row) for row in self._rows(query, transcript)), None)
        if source and source.kind == "remember" and not source.project:
            # The first release's requests name no project, but one for a project's page is about it.
            query = (
                "SELECT project FROM {db}.documents WHERE {seen} AND +folder = 'knowledge'"
                " AND path IN (SELECT path FROM {db}.cites WHERE transcript = ?)"
            )
            known = (project for (project,) in self._rows(query, transcript) if self._is_known(project))
            return source._replace(project=min(known, default=None))
        return source

    def _is_known(self, project: str | None) -> bool:
        query = "SELECT 1 FROM {db}.sessions WHERE {seen} AND project = ? LIMIT 1"
        return bool(project and self._rows(query, project))

    def lines_of(self, path: str) -> Iterator[_Row]:
        if not self._rows("SELECT 1 FROM {db}.files WHERE {seen} AND path = ?", path):
            return
        if layout.is_session_file(path):
            source = self._source(layout.transcript_of(path))
            own = Origin.of([source.project]) if source else _NOBODY
            yield FILE, own, None
            for claim in self._claims(path) if layout.is_summary(path) else ():
                cited = [each.project for each in self._sources(claim)]
                yield claim.id or "", Origin.of([*own.projects, *cited]) if source else _NOBODY, None
            yield from ((key, own, None) for key in self._prose(path))
        elif layout.holds_claims(path):
            yield from self._of_document(path)
        elif path in _OWN_FILES or layout.is_generated(path):
            yield FILE, _EVERYWHERE, None
        elif marks := self._rows("SELECT project FROM {db}.rules WHERE {seen} AND path = ?", path):
            yield FILE, Origin.of(marks[0]) if marks[0][0] else _EVERYWHERE, None
        else:
            yield FILE, _NOBODY if layout.CONFLICT_RECORD.fullmatch(path) else Origin.of([OUTSIDE]), None

    def _claims(self, path: str) -> list[Claim]:
        rows = self._rows("SELECT data FROM {db}.claims WHERE {seen} AND path = ?", path)
        return [load_claim(data) for (data,) in rows]

    def _prose(self, path: str) -> list[str]:
        return [key for (key,) in self._rows("SELECT id FROM {db}.prose WHERE {seen} AND path = ?", path)]

    def _of_document(self, path: str) -> Iterator[_Row]:
        query = "SELECT project, type FROM {db}.documents WHERE {seen} AND path = ?"
        project, page_type = next(iter(self._rows(query, path)), (None, None))
        bound = project if self._is_known(project) else None
        names = [key for (key,) in self._rows("SELECT key FROM {db}.names WHERE {seen} AND path = ?", path)]
        names = [] if bound else [short_name_key(project)] if project else sorted(names)
        home = Origin.of([project])._replace(page_names=tuple(names))
        claims = [self._of_claim(claim, path, home, bound) for claim in self._claims(path)]
        yield from claims
        if bound:
            yield FILE, home, None
        said_in = Origin.of(name for _, origin, _ in claims for name in origin.projects)
        # What a person adds about somebody may be personal, whoever else has spoken of them.
        if not project and page_type != "entity" and len(said_in.projects) == 1:
            home = home._replace(projects=said_in.projects)
        for key in self._prose(path):
            if path.startswith(SHARED_NOTES):
                yield key, _EVERYWHERE, None
            elif key == POINTER:
                # Any Dream that wrote on the page may have added it.
                yield key, Origin.of([*said_in.projects, *filter(None, [bound])]), None
            else:
                yield key, home._replace(way_of_working=key == PREFERENCE), None

    def _sources(self, claim: Claim) -> list[_Source]:
        """The sessions behind a claim and its premises. A connector's file serves any project."""
        citations, seen, premises = list(claim.citations), {claim.id}, list(claim.premises)
        while premises:
            if (premise := premises.pop()) not in seen:
                seen.add(premise)
                for (data,) in self._rows("SELECT data FROM {db}.claims WHERE {seen} AND id = ?", premise):
                    held = load_claim(data)
                    citations += held.citations
                    premises += held.premises
        found = (self._source(path) for path in dict.fromkeys(citation.path for citation in citations))
        return [source for source in found if source and source.kind != "connector"]

    def _of_claim(self, claim: Claim, path: str, home: Origin, bound: str | None) -> _Row:
        key, sources = claim.id or "", self._sources(claim)
        if not sources:
            is_lost = any(self._source(citation.path) is None for citation in claim.citations)
            origin = Origin.of([claim.project]) if claim.project else _NOBODY if is_lost else home
        elif all(source.kind == "remember" and not source.project for source in sources):
            origin = Origin.of([OUTSIDE])._replace(page_names=home.page_names)
        else:
            origin = Origin.of(source.project for source in sources)
        if path.startswith(SHARED_NOTES) and not claim.closed:
            return key, origin._replace(everywhere=True), None
        if bound and bound not in origin.projects:
            return key, Origin.of([*origin.projects, bound]), None
        is_quote = "quoted" in dict(claim.extra) and not claim.by_hand
        # A model closes a claim with its successor's words.
        origin = origin._replace(verbatim=is_quote and len(origin.projects) > 1 and ": " not in claim.note)
        if claim.closed or not (sources and _is_way_of_working(claim, sources)):
            return key, origin, None
        if all(not each.project and (each.is_owners_request or each.is_instruction_file) for each in sources):
            return key, origin._replace(everywhere=True), None
        said = claim.citations[0].quote if is_quote and claim.citations else markup.plain(claim.text)
        way = layout.short_hash(" ".join(words(f"{said} {claim.code or ''}")), 16)
        return key, origin._replace(way_of_working=True), way


def _is_way_of_working(claim: Claim, sources: list[_Source]) -> bool:
    if any(source.kind == "remember" for source in sources):
        # Its kind would be a model's word, which also calls a diet a preference.
        return all(source.is_owners_request for source in sources) and _is_order(markup.plain(claim.text))
    return claim.kind in ("preference", "instruction")


def _is_order(text: str) -> bool:
    # The grammar takes a sixth of a cold `context` to compile.
    from brain.statements.grammar import parse_statements
    from brain.statements.typed import sentences

    return all(
        any(
            (said.sort == "rule" or words(said.quote)[:2] == ["i", "prefer"])
            and words(said.quote) == words(sentence)
            for said in parse_statements(sentence)
        )
        for sentence in sentences(text)
    )
