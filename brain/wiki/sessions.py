"""Finding sessions without reading their transcripts."""

from dataclasses import dataclass

from brain.formats import layout
from brain.formats.session import DOCUMENT, FILE_SOURCES
from brain.store import history
from brain.store.git import decode_path
from brain.wiki.tree import Tree

_HANDLE_CHARACTERS = 6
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


def list_all(tree: Tree) -> list[SessionInfo]:
    return _select(tree)


def count(tree: Tree) -> int:
    return sum(total for (total,) in tree.rows("SELECT count(*) FROM {db}.sessions WHERE {seen}"))


def by_path(tree: Tree, path: str) -> SessionInfo | None:
    return next(iter(_select(tree, " AND path = ?", path)), None)


def by_id(tree: Tree, session_id: str) -> SessionInfo | None:
    return next(iter(_select(tree, " AND id = ?", session_id)), None)


def lookup(tree: Tree, typed: str) -> SessionInfo | None:
    """The session with this id, or the only one whose id starts so."""
    if info := by_id(tree, typed):
        return info
    found = _starting(tree, typed) if len(typed) >= _HANDLE_CHARACTERS else []
    return by_id(tree, found[0]) if len(found) == 1 else None


def short_id(tree: Tree, session_id: str) -> str:
    """A short name for a session, which `named` takes."""
    if len(session_id) > 2 * _HANDLE_CHARACTERS:
        for length in range(_HANDLE_CHARACTERS, len(session_id)):
            if session_id[length - 1].isalnum() and len(_starting(tree, session_id[:length])) == 1:
                return session_id[:length]
    return session_id


def _starting(tree: Tree, prefix: str) -> list[str]:
    query = "SELECT id FROM {db}.sessions WHERE {seen} AND id >= ? AND id < ? LIMIT 2"
    return [found for (found,) in tree.rows(query, prefix, prefix + "\U0010ffff")]


def dreamt_offline(tree: Tree, transcript: str) -> bool:
    """Whether only the offline engine has read a session that a model could make more of."""
    query = "SELECT 1 FROM {db}.documents WHERE {seen} AND path = ? AND engine = 'offline'"
    info = by_path(tree, transcript) if tree.rows(query, layout.summary_of(transcript)) else None
    return info is not None and info.kind != "remember"


def unread(tree: Tree) -> list[SessionInfo]:
    """The sessions that are waiting or `dreamt_offline`, oldest first."""
    rows = tree.rows("SELECT path FROM {db}.documents WHERE {seen} AND engine = 'offline'")
    offline = {layout.transcript_of(path) for (path,) in rows if layout.is_summary(path)}
    found = (info for path in offline if (info := by_path(tree, path)) and info.kind != "remember")
    return sorted({*found, *waiting(tree)}, key=_age)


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


def turns_with_key(tree: Tree, key: str) -> dict[str, int]:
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
    found = (info for path in paths if (info := by_path(tree, path)))
    return sorted(found, key=_age)
