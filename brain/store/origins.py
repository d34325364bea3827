"""Computing the origin of each line: the projects that it comes from.

A claim's origin is the projects of the sessions that it cites. Other text has its page's project.
`formats/scope.py` uses origins to decide who may see a line. Origins do not depend on which projects are
private, so marking a project private changes no row.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.scope import OUTSIDE, SHARED_NOTES, Origin, short_name_key
from brain.formats.session import AGENT_SOURCE, DOCUMENT, INSTRUCTIONS
from brain.store.catalog_tables import link_key, load_claim
from brain.store.cues import APPLIES
from brain.store.scope_filter import FILE, POINTER, PREFERENCE
from brain.text.words import words

Query = Callable[..., list[Any]]
_Row = tuple[str, Origin, str | None]
"""A line's key, its origin and, for a way of working, a hash of its words."""

_EVERYWHERE, _NOBODY = Origin(everywhere=True), Origin()
_GLOBAL_FILES = (layout.POLICY, layout.DELETIONS, layout.INSTRUCTIONS, layout.PROJECTS, "AGENTS.md")


class _Source(NamedTuple):
    project: str | None
    kind: str
    source: str

    @property
    def is_owners_request(self) -> bool:
        return self.kind == "remember" and self.source != AGENT_SOURCE

    @property
    def is_instruction_file(self) -> bool:
        return (self.kind, self.source) == (DOCUMENT, INSTRUCTIONS)


def write_origins(connection: sqlite3.Connection, layer: str, rows: Query, paths: Collection[str]) -> None:
    """Write the origins of `paths` into a catalog layer. `rows` queries all layers."""
    finder, ways, touched = _OriginFinder(rows), set(), set(paths)
    for path in paths:
        lines = list(finder.origins_of(path))
        ways |= {way for _, _, way in lines if way}
        connection.execute(f"DELETE FROM {layer}.origins WHERE path = ?", (path,))
        connection.executemany(
            f"INSERT INTO {layer}.origins VALUES (?, ?, ?, ?, ?)",
            [(path, key, origin.label, way, _is_general(origin)) for key, origin, way in lines],
        )
    # A way of working stated in several projects records the others in `also_in`.
    general_ways = rows("SELECT way FROM {db}.origins WHERE {seen} AND general = 1 AND way IS NOT NULL")
    for way in ways.union(way for (way,) in general_ways):
        copies = rows("SELECT path, id, origin FROM {db}.origins WHERE {seen} AND way = ?", way)
        stated_in = {project for _, _, label in copies for project in Origin.parse(label).projects}
        for path, key, label in copies:
            origin = Origin.parse(label)
            origin = origin._replace(also_in=tuple(sorted(stated_in.difference(origin.projects))))
            if origin.label != label:
                connection.execute(
                    f"UPDATE {layer}.origins SET origin = ?, general = ? WHERE path = ? AND id = ?",
                    (origin.label, _is_general(origin), path, key),
                )
                touched.add(path)
    # Store each file's distinct origins, so that checking its visibility reads only a few rows.
    distinct = (
        f"INSERT INTO {layer}.file_origins SELECT DISTINCT path, origin FROM {layer}.origins WHERE path = ?"
    )
    for statement in (f"DELETE FROM {layer}.file_origins WHERE path = ?", distinct):
        connection.executemany(statement, [(path,) for path in touched])


def affected_paths(rows: Query, changed: Iterable[str]) -> set[str]:
    """The changed paths, plus the files whose origins may depend on them."""
    paths, citing = set(changed), set()
    requests = (
        "SELECT transcript FROM {db}.cites WHERE {seen} AND path = ? AND transcript GLOB '*/remember-*'"
    )
    paths.update(
        transcript for path in filter(layout.is_page, list(paths)) for (transcript,) in rows(requests, path)
    )
    for transcript in filter(layout.is_transcript, list(paths)):
        paths.add(layout.summary_of(transcript))
        citing.update(rows("SELECT path FROM {db}.cites WHERE {seen} AND transcript = ?", transcript))
    if citing:
        citing.update(rows("SELECT path FROM {db}.claims WHERE {seen} AND conditional = 1"))
    paths.update(path for (path,) in citing)
    pages = [path for path in paths if layout.is_page(path) or layout.is_note(path)]
    return paths.union(*(_pages_pointing_to(rows, page) for page in pages))


def _pages_pointing_to(rows: Query, page: str) -> Iterator[str]:
    """The files that have a link line, and link to the page by its file name or an alias."""
    aliases = rows("SELECT key FROM {db}.names WHERE {seen} AND path = ?", page)
    query = (
        "SELECT path FROM {db}.links WHERE {seen} AND key = ?"
        " AND EXISTS (SELECT 1 FROM {db}.prose WHERE prose.path = links.path AND id = ?)"
    )
    for key in {link_key(page), *(key for (key,) in aliases)}:
        yield from (path for (path,) in rows(query, key, POINTER))


def _is_general(origin: Origin) -> bool:
    """Whether a line may be shown in projects other than its own."""
    return origin.everywhere or (origin.way_of_working and len({*origin.projects, *origin.also_in}) > 1)


class _OriginFinder:
    def __init__(self, rows: Query) -> None:
        self._rows = rows
        self._source = cache(self._read_source)

    def _read_source(self, transcript: str) -> _Source | None:
        query = "SELECT project, kind, source FROM {db}.sessions WHERE {seen} AND path = ?"
        source = next((_Source(*row) for row in self._rows(query, transcript)), None)
        if source and source.kind == "remember" and not source.project:
            # In the first release, `remember` recorded no project. Use that of the page that cites it.
            query = (
                "SELECT project FROM {db}.documents WHERE {seen} AND +folder = 'knowledge'"
                " AND path IN (SELECT path FROM {db}.cites WHERE transcript = ?)"
            )
            known = (project for (project,) in self._rows(query, transcript) if self._has_sessions(project))
            return source._replace(project=min(known, default=None))
        return source

    def _has_sessions(self, project: str | None) -> bool:
        query = "SELECT 1 FROM {db}.sessions WHERE {seen} AND project = ? LIMIT 1"
        return bool(project and self._rows(query, project))

    def origins_of(self, path: str) -> Iterator[_Row]:
        if not self._rows("SELECT 1 FROM {db}.files WHERE {seen} AND path = ?", path):
            return
        if layout.is_session_file(path):
            source = self._source(layout.transcript_of(path))
            session_origin = Origin.of([source.project]) if source else _NOBODY
            yield FILE, session_origin, None
            for claim in self._claims(path) if layout.is_summary(path) else ():
                cited = [cited_source.project for cited_source in self._sources(claim)]
                yield (
                    claim.id or "",
                    Origin.of([*session_origin.projects, *cited]) if source else _NOBODY,
                    None,
                )
            yield from ((key, session_origin, None) for key in self._prose(path))
        elif layout.holds_claims(path):
            yield from self._document_origins(path)
        elif path in _GLOBAL_FILES or layout.is_generated(path):
            yield FILE, _EVERYWHERE, None
        elif rule_projects := self._rows("SELECT project FROM {db}.rules WHERE {seen} AND path = ?", path):
            yield FILE, Origin.of(rule_projects[0]) if rule_projects[0][0] else _EVERYWHERE, None
        else:
            yield FILE, _NOBODY if layout.CONFLICT_RECORD.fullmatch(path) else Origin.of([OUTSIDE]), None

    def _claims(self, path: str) -> list[Claim]:
        rows = self._rows("SELECT data FROM {db}.claims WHERE {seen} AND path = ?", path)
        return [load_claim(data) for (data,) in rows]

    def _prose(self, path: str) -> list[str]:
        return [key for (key,) in self._rows("SELECT id FROM {db}.prose WHERE {seen} AND path = ?", path)]

    def _document_origins(self, path: str) -> Iterator[_Row]:
        query = "SELECT project, type FROM {db}.documents WHERE {seen} AND path = ?"
        project, page_type = next(iter(self._rows(query, path)), (None, None))
        known_project = project if self._has_sessions(project) else None
        names = [key for (key,) in self._rows("SELECT key FROM {db}.names WHERE {seen} AND path = ?", path)]
        names = [] if known_project else [short_name_key(project)] if project else sorted(names)
        page_origin = Origin.of([project])._replace(page_names=tuple(names))
        claims = [self._claim_origin(claim, path, page_origin, known_project) for claim in self._claims(path)]
        yield from claims
        if known_project:
            yield FILE, page_origin, None
        stated_in = Origin.of(name for _, origin, _ in claims for name in origin.projects)
        # Hand-written text on an entity page may be personal, so it does not inherit the claims' project.
        if not project and page_type != "entity" and len(stated_in.projects) == 1:
            page_origin = page_origin._replace(projects=stated_in.projects)
        for key in self._prose(path):
            if path.startswith(SHARED_NOTES):
                yield key, _EVERYWHERE, None
            elif key == POINTER:
                # A link line may have been added by a Dream of any project that wrote on the page, and it
                # reveals the name of the page that it links to.
                others = [known_project] if known_project else self._linked_projects(path, stated_in.projects)
                yield key, Origin.of([*stated_in.projects, *others]), None
            else:
                yield key, page_origin._replace(way_of_working=key == PREFERENCE), None

    def _linked_projects(self, path: str, own: Collection[str]) -> set[str]:
        """The projects of the pages that `path` links to, except pages that one of `own` can see anyway."""
        linked: set[str] = set()
        for (key,) in self._rows("SELECT key FROM {db}.links WHERE {seen} AND path = ?", path):
            for target in self._files_named(key):
                if (projects := self._page_projects(target)).isdisjoint(own):
                    linked |= projects
        return linked

    def _files_named(self, key: str) -> set[str]:
        by_file_name = self._rows("SELECT path FROM {db}.files WHERE {seen} AND name = ?", key)
        by_alias = self._rows("SELECT path FROM {db}.names WHERE {seen} AND key = ?", key)
        return {path for (path,) in by_file_name or by_alias}

    def _page_projects(self, path: str) -> set[str]:
        rows = self._rows("SELECT project FROM {db}.documents WHERE {seen} AND path = ?", path)
        if own := {project for (project,) in rows if self._has_sessions(project)}:
            return own
        sources = (source for claim in self._claims(path) for source in self._sources(claim))
        return {source.project or OUTSIDE for source in sources} or {OUTSIDE}

    def _sources(self, claim: Claim) -> list[_Source]:
        """The sessions cited by a claim and its premises, except connector files, which have no project."""
        citations, seen, premises = list(claim.citations), {claim.id}, list(claim.premises)
        while premises:
            if (premise := premises.pop()) not in seen:
                seen.add(premise)
                for (data,) in self._rows("SELECT data FROM {db}.claims WHERE {seen} AND id = ?", premise):
                    premise_claim = load_claim(data)
                    citations += premise_claim.citations
                    premises += premise_claim.premises
        sources = (self._source(path) for path in dict.fromkeys(citation.path for citation in citations))
        return [source for source in sources if source and source.kind != "connector"]

    def _claim_origin(self, claim: Claim, path: str, page_origin: Origin, known_project: str | None) -> _Row:
        key, sources = claim.id or "", self._sources(claim)
        if not sources:
            is_lost = any(self._source(citation.path) is None for citation in claim.citations)
            origin = Origin.of([claim.project]) if claim.project else _NOBODY if is_lost else page_origin
        elif all(source.kind == "remember" and not source.project for source in sources):
            origin = Origin.of([OUTSIDE])._replace(page_names=page_origin.page_names)
        else:
            origin = Origin.of(source.project for source in sources)
        if path.startswith(SHARED_NOTES) and not claim.closed:
            return key, origin._replace(everywhere=True), None
        if known_project and known_project not in origin.projects:
            return key, Origin.of([*origin.projects, known_project]), None
        is_quote = "quoted" in dict(claim.extra) and not claim.by_hand
        # A model's closing note contains the words of the claim's successor.
        origin = origin._replace(verbatim=is_quote and len(origin.projects) > 1 and ": " not in claim.note)
        if claim.closed or not (sources and _is_way_of_working(claim, sources)):
            return key, origin, None
        if all(
            not source.project and (source.is_owners_request or source.is_instruction_file)
            for source in sources
        ):
            return key, origin._replace(everywhere=True), None
        text = claim.citations[0].quote if is_quote and claim.citations else markup.plain(claim.text)
        # Only what each project said in full is shared, and `applies` may name one project's files.
        applies = dict(claim.extra).get(APPLIES, "")
        way = layout.short_hash(" ".join(words(f"{text} {claim.code or ''} {applies}")), 16)
        return key, origin._replace(way_of_working=True), way


def _is_way_of_working(claim: Claim, sources: list[_Source]) -> bool:
    if any(source.kind == "remember" for source in sources):
        # Ignore the kind, which a model chose: it would also call a diet a preference.
        return all(source.is_owners_request for source in sources) and _is_instruction(
            markup.plain(claim.text)
        )
    return claim.kind in ("preference", "instruction")


def _is_instruction(text: str) -> bool:
    # Imported late: compiling the grammar takes a sixth of a cold `brain context`.
    from brain.formats.statements import sentences
    from brain.text.statement_grammar import parse_statements

    return all(
        any(
            (statement.kind == "rule" or words(statement.quote)[:2] == ["i", "prefer"])
            and words(statement.quote) == words(sentence)
            for statement in parse_statements(sentence)
        )
        for sentence in sentences(text)
    )
