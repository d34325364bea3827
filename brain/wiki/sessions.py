"""Looks up sessions in the catalog, without reading their transcripts, and adds new ones."""

import json
from dataclasses import dataclass

from brain.formats import layout, transcript
from brain.formats.order import Order
from brain.formats.session import DOCUMENT, FILE_SOURCES, Session
from brain.store import history
from brain.store.git import decode_path
from brain.wiki.tree import Tree

_MIN_PREFIX_LENGTH = 6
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


def _sort_key(info: SessionInfo) -> tuple[bool, float, int, str]:
    """Sort key: undated first, then oldest first. On a tie, `s9` comes before `s10`."""
    return info.moment is not None, info.moment or 0, len(info.path), info.path


def _select(tree: Tree, condition: str = "", *parameters: object) -> list[SessionInfo]:
    return sorted((SessionInfo(*row) for row in tree.rows(_SELECT + condition, *parameters)), key=_sort_key)


def list_all(tree: Tree) -> list[SessionInfo]:
    return _select(tree)


def count(tree: Tree) -> int:
    return sum(total for (total,) in tree.rows("SELECT count(*) FROM {db}.sessions WHERE {seen}"))


def by_path(tree: Tree, path: str) -> SessionInfo | None:
    return next(iter(_select(tree, " AND path = ?", path)), None)


def order_of(tree: Tree, path: str) -> Order:
    rows = tree.rows("SELECT header, turns FROM {db}.sessions WHERE {seen} AND path = ?", path)
    return Order.parse(json.loads(rows[0][0]).get("order") or (), rows[0][1]) if rows else Order()


def by_id(tree: Tree, session_id: str) -> SessionInfo | None:
    return next(iter(_select(tree, " AND id = ?", session_id)), None)


def lookup(tree: Tree, typed: str) -> SessionInfo | None:
    """Find a session by its id, or by an unambiguous prefix of its id."""
    if info := by_id(tree, typed):
        return info
    ids = _ids_with_prefix(tree, typed) if len(typed) >= _MIN_PREFIX_LENGTH else []
    return by_id(tree, ids[0]) if len(ids) == 1 else None


def short_id(tree: Tree, session_id: str) -> str:
    """Return a short, unambiguous prefix of a session's id, which `lookup` accepts."""
    if len(session_id) > 2 * _MIN_PREFIX_LENGTH:
        for length in range(_MIN_PREFIX_LENGTH, len(session_id)):
            if session_id[length - 1].isalnum() and len(_ids_with_prefix(tree, session_id[:length])) == 1:
                return session_id[:length]
    return session_id


def _ids_with_prefix(tree: Tree, prefix: str) -> list[str]:
    query = "SELECT id FROM {db}.sessions WHERE {seen} AND id >= ? AND id < ? LIMIT 2"
    return [session_id for (session_id,) in tree.rows(query, prefix, prefix + "\U0010ffff")]


def is_dreamt_offline(tree: Tree, transcript: str) -> bool:
    """Whether only the offline engine has read this session, so that a model could extract more."""
    query = "SELECT 1 FROM {db}.documents WHERE {seen} AND path = ? AND engine = 'offline'"
    info = by_path(tree, transcript) if tree.rows(query, layout.summary_of(transcript)) else None
    return info is not None and info.kind != "remember"


def unread_by_model(tree: Tree) -> list[SessionInfo]:
    """Return the sessions that are `waiting` or `is_dreamt_offline`, oldest first."""
    rows = tree.rows("SELECT path FROM {db}.documents WHERE {seen} AND engine = 'offline'")
    offline = {layout.transcript_of(path) for (path,) in rows if layout.is_summary(path)}
    infos = (info for path in offline if (info := by_path(tree, path)) and info.kind != "remember")
    return sorted({*infos, *waiting(tree)}, key=_sort_key)


def from_source(tree: Tree, source: str, source_id: str) -> list[SessionInfo]:
    return _select(tree, " AND source_id = ? AND source = ?", source_id, source)


def started_between(tree: Tree, source: str, first: float, last: float) -> list[SessionInfo]:
    """Conversations only, so that the catalog's index serves: an import asks for each session."""
    condition = " AND kind = 'conversation' AND source = ? AND moment BETWEEN ? AND ?"
    return _select(tree, condition, source, first, last)


def paths_from(tree: Tree, source: str) -> list[str]:
    return [info.path for info in _select(tree, " AND source = ?", source)]


def documents(tree: Tree) -> dict[str, str]:
    """Map the source file of each imported document to its transcript."""
    query = "SELECT source_id, path, source FROM {db}.sessions WHERE {seen} AND kind = ?"
    return {file: path for file, path, source in sorted(tree.rows(query, DOCUMENT)) if source in FILE_SOURCES}


def deleted_by_hand(tree: Tree) -> set[str]:
    """Return the files under `sessions/` that a person has deleted in any commit."""
    not_by_brain = ("--invert-grep", f"--grep=^{history.CHECKS}: ")
    listing = ("--diff-filter=D", "--no-renames", "--name-only", "-z", "--format=")
    output = tree.git.run("log", *not_by_brain, *listing, tree.commit, "--", "sessions")
    return {decode_path(path.strip(b"\n")) for path in output.split(b"\0")}


def in_month(tree: Tree, month: str) -> list[SessionInfo]:
    return _select(tree, " AND month = ?", month)


def turns_with_key(tree: Tree, key: str) -> dict[str, int]:
    """Map each transcript that contains the message with this key to the message's turn number."""
    return dict(tree.rows("SELECT path, turn FROM {db}.turn_keys WHERE {seen} AND key = ?", key))


def keys_elsewhere(tree: Tree, keys: list[str | None], path: str | None) -> set[str]:
    """Return those of the message keys that a transcript other than `path` has."""
    query = (
        "SELECT key FROM {db}.turn_keys WHERE {seen} AND path IS NOT ?"
        " AND key IN (SELECT value FROM json_each(?))"
    )
    return {key for (key,) in tree.rows(query, path, json.dumps(keys))}


def waiting(tree: Tree) -> list[SessionInfo]:
    """Return the sessions whose summary does not cover their last turn, oldest first."""
    query = "SELECT path, through FROM {db}.documents WHERE {seen} AND through > 0"
    through = {
        layout.transcript_of(path): number for path, number in tree.rows(query) if layout.is_summary(path)
    }
    rows = tree.rows("SELECT path, turns FROM {db}.sessions WHERE {seen}")
    paths = {path for path, turns in rows if through.get(path, 0) < turns}
    infos = (info for path in paths if (info := by_path(tree, path)))
    return sorted(infos, key=_sort_key)


def add_session(tree: Tree, session: Session) -> str:
    """Write a new session to its own folder, and return its transcript's path."""
    name = layout.slug(session.id)
    while tree.case_collisions(path := layout.transcript_path(name, session.started)):
        name = f"{layout.slug(session.id)}-{layout.short_hash(name + session.id)}"
    tree.write(path, transcript.render(session))
    return path
