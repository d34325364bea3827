"""Finding sessions without reading their transcripts."""

from dataclasses import dataclass

from brain.formats import layout
from brain.formats.session import DOCUMENT, FILE_SOURCES
from brain.store import history
from brain.store.git import decode_path
from brain.wiki.tree import Tree

_SELECT = "SELECT path, id, kind, title, started, moment, project, turns FROM {db}.sessions WHERE {seen}"


@dataclass(frozen=True, slots=True)
class SessionInfo:
    path: str
    id: str
    kind: str
    title: str | None
    started: str | None
    moment: float | None
    project: str | None
    turns: int

    @property
    def date(self) -> str | None:
        return self.started[:10] if self.started else None


def _age(info: SessionInfo) -> tuple[bool, float, int, str]:
    """Oldest first, undated before all others; on a tie, `s9` before `s10`."""
    return info.moment is not None, info.moment or 0, len(info.path), info.path


def _select(tree: Tree, condition: str = "", *parameters: object) -> list[SessionInfo]:
    return sorted((SessionInfo(*row) for row in tree.rows(_SELECT + condition, *parameters)), key=_age)


def every(tree: Tree) -> list[SessionInfo]:
    return _select(tree)


def count(tree: Tree) -> int:
    return sum(total for (total,) in tree.rows("SELECT count(*) FROM {db}.sessions WHERE {seen}"))


def at(tree: Tree, path: str) -> SessionInfo | None:
    return next(iter(_select(tree, " AND path = ?", path)), None)


def by_id(tree: Tree, session_id: str) -> SessionInfo | None:
    return next(iter(_select(tree, " AND id = ?", session_id)), None)


def from_source(tree: Tree, source: str, source_id: str) -> list[SessionInfo]:
    return _select(tree, " AND source_id = ? AND source = ?", source_id, source)


def documents(tree: Tree) -> dict[str, str]:
    """For each document that was read from a file: where that file is, and its transcript."""
    query = "SELECT source_id, path, source FROM {db}.sessions WHERE {seen} AND kind = ?"
    return {file: path for file, path, source in sorted(tree.rows(query, DOCUMENT)) if source in FILE_SOURCES}


def deleted_by_hand(tree: Tree) -> set[str]:
    """The files under `sessions/` that a person has ever deleted."""
    persons = ("--invert-grep", f"--grep=^{history.CHECKS}: ")
    listing = ("--diff-filter=D", "--no-renames", "--name-only", "-z", "--format=")
    output = tree.git.run("log", *persons, *listing, tree.commit, "--", "sessions")
    return {decode_path(path.strip(b"\n")) for path in output.split(b"\0")}


def in_month(tree: Tree, month: str) -> list[SessionInfo]:
    return _select(tree, " AND month = ?", month)


def holders_of(tree: Tree, key: str) -> dict[str, int]:
    """The transcripts that have the message with this key, and its turn in each."""
    return dict(tree.rows("SELECT path, turn FROM {db}.turn_keys WHERE {seen} AND key = ?", key))


def waiting(tree: Tree) -> list[SessionInfo]:
    """The sessions whose summary does not cover their last turn, oldest first."""
    query = "SELECT path, through FROM {db}.documents WHERE {seen} AND through > 0"
    through = {
        layout.transcript_of(path): number for path, number in tree.rows(query) if layout.is_summary(path)
    }
    rows = tree.rows("SELECT path, turns FROM {db}.sessions WHERE {seen}")
    paths = {path for path, turns in rows if through.get(path, 0) < turns}
    found = (info for path in paths if (info := at(tree, path)))
    return sorted(found, key=_age)
