"""Find and rank the lines that the start text may show. Every query is bounded, and obeys scope."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from operator import itemgetter
from typing import NamedTuple

from brain.formats import layout
from brain.formats.scope import SHARED_NOTES
from brain.ops.context.compact_index import owner_page
from brain.store.catalog_reader import RowSource
from brain.store.ledger import Counts
from brain.store.scope_filter import FILE

_MAX_ROWS = 60
_MAX_PAGE_ROWS = 400
_SESSIONS_WITH_COMMANDS = 20
_HALF_LIFE = 45 * 86_400
_OLD_WEIGHT = 0.25
"""What a statement still counts for when it is very old, against 1 for the newest."""
_REPEAT_WEIGHT = 0.25
"""What saying it again in the same session adds."""
_OPENED_WEIGHT = 0.25
"""The most that being opened after a push adds to a score, as a share of it."""
_SAME_WORDS = 0.7
_CODE_SPAN = re.compile(r"`([^`]+?)(?: …)?`")
_PREVIEWS = (
    "SELECT path, id, role, text, stop, place, emphasis, evidence FROM {db}.previews WHERE {seen} AND "
)


class Line(NamedTuple):
    """A claim, or a passage that a person wrote. See `brain.store.previews.Row`."""

    path: str
    id: str | None
    role: str
    text: str
    stop: float | None
    place: str
    emphasis: int
    evidence: str


class Shown:
    """The lines that a start text has so far."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        """Each claim's id, and the text of any other line."""
        self._by_turn: dict[tuple[str, int], list[tuple[str, str]]] = {}

    def add(self, line: Line) -> None:
        self.keys.add(line.id or line.text)
        for path, turn, quote in _citations(line.evidence):
            self._by_turn.setdefault((path, turn), []).append((quote, line.text))

    def __contains__(self, line: Line) -> bool:
        """Whether the line is shown, or one that puts the same quote in much the same words."""
        return (line.id or line.text) in self.keys or any(
            len(_words(line.text) & _words(text)) >= _SAME_WORDS * len(_words(line.text))
            for path, turn, quote in _citations(line.evidence)
            for other_quote, text in self._by_turn.get((path, turn), ())
            if quote in other_quote or other_quote in quote
        )


@lru_cache(maxsize=1024)
def _citations(evidence: str) -> list[tuple[str, int, str]]:
    return list(map(tuple, json.loads(evidence)))


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    # Not `brain.text.words.words`: compiling its pattern would add a tenth to the hook's time.
    return frozenset(re.findall(r"\w+", text.casefold()))


class StartLines:
    """The candidates for each section of one project's start text, best first."""

    def __init__(
        self,
        catalog: RowSource,
        unscoped: RowSource,
        owner: str,
        project: str | None,
        counts: Mapping[str, Counts],
    ) -> None:
        """Text comes only from the scoped `catalog`. `unscoped` is used for dates."""
        self._catalog, self._unscoped, self._project, self._counts = catalog, unscoped, project, counts
        self._owner, self._moment, self._title = owner, cache(self._read_moment), cache(self._read_title)
        owners_page, page = owner_page(catalog, owner), self._project_page()
        self._main_pages = (owners_page, page)
        self._personal = self._on_page(owners_page)
        # A project's folder may be named after the owner, whose page is not the project's.
        self._local = self._on_page(None if page == owners_page else page)
        self._same_way: set[str] = set()
        self._shared = self._read_shared()
        # Check the owner's page even if none of it is in scope: an edit may have added a line that is.
        self.sources = set(filter(None, (layout.DELETIONS, page, owner_page(unscoped, owner))))
        """The files that the lines came from, to be checked for uncommitted edits."""

    def pinned(self) -> list[Line]:
        query = _PREVIEWS + "role = 'pinned' ORDER BY place DESC LIMIT ?"
        return self._ranked(Line(*row) for row in self._catalog.rows(query, _MAX_PAGE_ROWS))

    def hand_written(self) -> list[Line]:
        """What a person typed on the project's page or the owner's: preferences, then the rest in order."""
        lines = (line for line in (*self._local, *self._personal) if not line.id)
        return sorted(lines, key=lambda line: line.role != "preference")

    def instructions(self) -> list[Line]:
        on_pages = (line for line in (*self._local, *self._personal) if line.id and line.role == "preference")
        return self._ranked([*self._shared, *on_pages, *self._with_role("preference")])

    def checks(self) -> list[Line]:
        """Commands and procedures, by how many recent sessions ran what they name. None repeats another."""
        lines = self._by_standing([*self._local, *self._with_role("command")], "command")
        runs = self._recent_commands() if lines else []
        named = {line: set(_CODE_SPAN.findall(line.text)) for line in lines}
        uses = {
            command: sum(f" {command} " in run for run in runs) for command in set().union(*named.values())
        }
        chosen: list[Line] = []
        covered: set[str] = set()
        for line in sorted(lines, key=lambda line: -sum(uses[command] for command in named[line])):
            if not (named[line] and named[line] <= covered):
                chosen.append(line)
                covered |= named[line]
        return chosen

    def remembered(self) -> list[Line]:
        """The newest first, except the ways of working, which rank among the instructions."""
        general = self._same_way | {line.id for line in self._shared}
        lines = (line for line in self._with_role("remembered") if line.id not in general)
        return sorted(lines, key=lambda line: (line.place, line.path), reverse=True)

    def personal(self) -> list[Line]:
        return self._by_standing(self._personal)

    def facts(self) -> list[Line]:
        """The project's page and decisions. Notes do not say which other facts still matter."""
        if not self._project:
            return []
        lines = [*self._local, *self._with_role("ruled-out"), *self._with_role("decision")]
        return sorted(self._by_standing(lines), key=lambda line: (line.role != "open", line.role == "place"))

    def format(self, line: Line) -> str:
        """The line as shown. A claim from a subject's page names that subject, so that it stands alone."""
        if not line.id:
            return f"- {line.text}"
        is_about_subject = layout.is_page(line.path) and line.path not in self._main_pages
        title = self._title(line.path) if is_about_subject and line not in self._shared else ""
        in_title, in_text, owner = map(_words, (title, line.text, self._owner))
        is_named = in_title <= in_text or bool(owner and owner <= in_title & in_text)
        first, newline, code = line.text.partition("\n")
        return f"- {'' if is_named else f'{title}: '}{first} c:{line.id}{newline}{code}"

    def is_current(self, line: Line) -> bool:
        copies = self._catalog.rows("SELECT path, closed FROM {db}.claims WHERE {seen} AND id = ?", line.id)
        self.sources.update(path for path, _ in copies if not layout.is_summary(path) or path == line.path)
        return not any(closed for _, closed in copies) and (line.stop is None or line.stop > time.time())

    def _ranked(self, lines: Iterable[Line]) -> list[Line]:
        """By how often and how lately each was said. Age counts from the newest, not from today."""
        turns = {
            line: Counter(path for path, _ in {citation[:2] for citation in _citations(line.evidence)})
            for line in lines
            if line.id not in self._same_way
        }
        newest = max((self._moment(path) for cited in turns.values() for path in cited), default=0)

        def weight(transcript: str, times: int) -> float:
            freshness: float = 0.5 ** ((newest - self._moment(transcript)) / _HALF_LIFE)
            return (_OLD_WEIGHT + (1 - _OLD_WEIGHT) * freshness) * (1 + _REPEAT_WEIGHT * (times - 1))

        def score(line: Line) -> float:
            pushed, opened = self._counts.get(line.id or "", Counts())
            said = sum(weight(*cited) for cited in turns[line].items()) or 1
            return said * line.emphasis * (1 + _OPENED_WEIGHT * opened / (pushed + 1))

        # Of two wordings of one statement, the fuller one comes first.
        return sorted(turns, key=lambda line: (-score(line), -len(line.text)))

    def _by_standing(self, lines: Iterable[Line], role: str | None = None) -> list[Line]:
        """The claims among the lines: the emphatic ones first, then the newest."""
        chosen = (
            line for line in lines if line.id and line.id not in self._same_way and role in (None, line.role)
        )
        return sorted(dict.fromkeys(chosen), key=lambda line: (line.emphasis, line.place), reverse=True)

    def _with_role(self, role: str) -> list[Line]:
        """The newest claims in pages and notes, and those said most often."""
        query = _PREVIEWS + "role = ? AND project IS ? AND +id IS NOT NULL AND +path < 'sessions/'"
        rows = (
            row
            for project in dict.fromkeys((self._project, None))
            for order in ("place", "said")
            for row in self._catalog.rows(
                f"{query} ORDER BY {order} DESC, rowid DESC LIMIT ?", role, project, _MAX_ROWS
            )
        )
        return [Line(*row) for row in dict.fromkeys(rows)]

    def _on_page(self, page: str | None) -> list[Line]:
        rows = self._catalog.rows(
            _PREVIEWS + "path = ? ORDER BY id IS NOT NULL, rowid LIMIT ?", page, _MAX_PAGE_ROWS
        )
        return [Line(*row) for row in rows]

    def _read_shared(self) -> list[Line]:
        """The claims that apply in every project. The same words in several projects give one line."""
        query = "SELECT path, id, way FROM {db}.origins WHERE {seen} AND general = 1 AND id != ?"
        by_key: dict[str, Line] = {}
        for path, claim_id, way in sorted(self._catalog.rows(query, FILE), key=itemgetter(0, 1)):
            for row in self._catalog.rows(_PREVIEWS + "path = ? AND id = ?", path, claim_id):
                line, key = Line(*row), way or claim_id
                first = by_key.setdefault(key, line)
                if first.id != claim_id and line.role != "pinned":
                    self._same_way.add(claim_id)
                    by_key[key] = first._replace(
                        evidence=json.dumps(_citations(first.evidence) + _citations(line.evidence))
                    )
        return [
            line._replace(emphasis=2) if line.path.startswith(SHARED_NOTES) else line
            for line in by_key.values()
        ]

    def _project_page(self) -> str | None:
        """The project's page, or else an unowned page of that name, such as `remember --subject` creates."""
        if not self._project:
            return None
        query = "SELECT path FROM {db}.documents WHERE {seen} AND project IS ? AND folder = 'knowledge'"
        if rows := self._catalog.rows(query, self._project):
            return str(min(rows)[0])
        # An alias such as `acme/shop` also names the project `shop`.
        name = layout.name_key(layout.project_short_name(self._project))
        names = "SELECT path, key FROM {db}.names WHERE {seen} AND (key = ? OR substr(key, ?) = ?)"
        unowned = "SELECT type FROM {db}.documents WHERE {seen} AND path = ? AND +project IS NULL"
        named = self._catalog.rows(names, name, -len(name) - 1, f"/{name}")
        pages = [
            (key != name, path)
            for path, key in named
            for (page_type,) in self._catalog.rows(unowned, path)
            if key == name or page_type == "project"
        ]
        return min(pages)[1] if pages else None

    def _recent_commands(self) -> list[str]:
        """For each of the project's last sessions, its commands, with a space on each side of every word."""
        sessions = "SELECT path FROM {db}.sessions WHERE {seen} AND project IS ? ORDER BY moment DESC LIMIT ?"
        commands = "SELECT value FROM {db}.work WHERE {seen} AND path = ? AND +kind = 'command'"
        return [
            "".join(f" {value} " for (value,) in self._unscoped.rows(commands, path)).replace(";", " ")
            for (path,) in self._unscoped.rows(sessions, self._project, _SESSIONS_WITH_COMMANDS)
        ]

    def _read_moment(self, transcript: str) -> float:
        rows = self._unscoped.rows("SELECT moment FROM {db}.sessions WHERE {seen} AND path = ?", transcript)
        return min(rows[0][0] or 0.0, time.time()) if rows else 0.0

    def _read_title(self, page: str) -> str:
        rows = self._catalog.rows("SELECT title FROM {db}.documents WHERE {seen} AND path = ?", page)
        return rows[0][0] or "" if rows else ""
