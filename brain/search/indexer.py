"""Updating the search index to match the memory's files. The caller holds the index lock."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tantivy

from brain.disk import write_atomically
from brain.formats import layout
from brain.progress import Progress, track
from brain.search import schema, state
from brain.search.index_fields import key_of
from brain.search.index_view import IndexView, with_filters
from brain.search.passages import Passages
from brain.search.state import DeletionEntry, State
from brain.search.terms import name_term
from brain.search.turn_passages import Settled
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.store.paths import JOURNAL
from brain.store.scope_filter import FILE
from brain.store.transaction import recover
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree

OpenTree = Callable[[], contextlib.AbstractContextManager[Tree]]

_HEAP_BYTES = 32_000_000
_SESSION_FILES_WATCHED = 450
_CITING = "SELECT DISTINCT path FROM {db}.cites WHERE {seen} AND transcript = ?"
_ORDER = re.compile(rb"\norder:.*(?:\n[ -].*)*")
_CLOSING = re.compile(rb"<!-- c:(\w+) [^\n]*\bclosed=(\w+)")


def update_index(
    root: Path, folder: Path, open_tree: OpenTree, progress: Progress, *, rebuild: bool
) -> State:
    """Reindex the files that changed, or every file if `rebuild`, and return the new state."""
    # Take the stamps before reading the files, so that a change in between is noticed next time.
    pivots, watched = _head_files(root), _watched_paths(root)
    pivots_stamp, watched_stamp = state.stamp(root, pivots), state.settled_stamp(root, watched)
    checked = time.time_ns()
    with open_tree() as tree:
        edited = {path: hashlib.sha256(data or b"").hexdigest() for path, data in tree.change.items()}
        reworded = claims.reworded(tree)
        # Rewording a claim by hand removes its other copies from the index. Undoing the edit restores them.
        for claim_id, claim in reworded.items():
            for path, copy in claims.copies(tree, claim_id).items():
                if copy.text != claim.text:
                    edited[path] = f"{edited.get(path, '')} {claim_id}"
        deletions = [DeletionEntry(entry.action, entry.session or "", str(entry)) for entry in tree.deletions]
        previous = state.read(folder)
        forgets = _has_new_forgetting(previous, deletions)
        if rebuild or forgets or previous is None or not _can_update(previous, folder, tree.git):
            previous = None
            _create_empty_index(folder)
        batch = max(checked, previous.batch + 1 if previous else 0)
        passages = Passages(tree, batch, reworded)
        passages.settled = _read_settled(folder, previous)
        origins = _origin_digests(tree)
        changed = _changed_paths(tree, previous, edited, deletions, _paths_with_new_origins(folder, origins))
        _reindex_paths(folder, passages, changed, progress)
        write_atomically(folder / state.ORIGINS, json.dumps(origins).encode(), sync=False)
        write_atomically(folder / state.SETTLED, json.dumps({batch: passages.settled}).encode(), sync=False)
        index_files = [f"{part}/{name}" for part in schema.PARTS for name in _index_files(folder / part)]
        updated = State(
            commit=tree.commit,
            edited=edited,
            withdrawn=deletions,
            owner=name_term(tree.policy.owner),
            speakers=sorted({*passages.speakers, *(previous.speakers if previous else ())}),
            batch=batch,
            checked=checked,
            pivots=pivots,
            pivots_stamp=pivots_stamp,
            watched=watched,
            watched_stamp=watched_stamp,
            own=index_files,
            own_stamp=state.stamp(folder, index_files),
        )
    if forgets and (folder.parent / state.VECTORS).exists():
        from brain.search.embedding import prune  # It loads NumPy.

        prune(folder.parent, IndexView(folder, updated))
    state.write(folder, updated)
    return updated


def index_in_memory(root: Path, open_tree: OpenTree, progress: Progress) -> IndexView:
    """Index every file without writing anything, for a process that may write nowhere."""
    pivots, watched = _head_files(root), _watched_paths(root)
    pivots_stamp, watched_stamp = state.stamp(root, pivots), state.settled_stamp(root, watched)
    checked = time.time_ns()
    indexes = {part: schema.open_index(None) for part in schema.PARTS}
    writers = {part: index.writer(_HEAP_BYTES, 1) for part, index in indexes.items()}
    with open_tree() as tree:
        passages = Passages(tree, checked, claims.reworded(tree))
        _replace_files(writers, passages, _changed_paths(tree, None, {}, [], set(tree.change)), progress)
        commit, owner = tree.commit, name_term(tree.policy.owner)
    for part, writer in writers.items():
        writer.commit()
        writer.wait_merging_threads()
        indexes[part].reload()
    indexed = State(
        commit=commit,
        edited={},
        withdrawn=[],
        owner=owner,
        speakers=sorted(passages.speakers),
        batch=checked,
        checked=checked,
        pivots=pivots,
        pivots_stamp=pivots_stamp,
        watched=watched,
        watched_stamp=watched_stamp,
        own=[],
        own_stamp=state.stamp(root, []),
    )
    return IndexView(indexes, indexed)


def _head_files(root: Path) -> list[str]:
    """The few files that change with every commit, pull or checkout."""
    with Git(root) as git:
        recover(git)
        branch = git.attempt("symbolic-ref", "--quiet", "HEAD") or "HEAD"
        names = ("HEAD", branch, "packed-refs", "reftable/tables.list", "index", JOURNAL)
        output = git.run("rev-parse", *(part for name in names for part in ("--git-path", name)))
    files = (os.path.relpath(root / os.fsdecode(line), root) for line in output.splitlines())
    return [*files, layout.DELETIONS, layout.POLICY]


def _watched_paths(root: Path) -> list[str]:
    """All pages and notes, but only recent sessions: a stat of every session would be too slow."""
    months = sorted(root.glob("sessions/*/*/"), key=lambda month: (month.parent.name.isdigit(), month))
    recent: list[str] = ["sessions", "sessions/undated"]
    while months and len(recent) < _SESSION_FILES_WATCHED:
        month = months.pop().relative_to(root)
        recent += (month.parent.as_posix(), *state.list_markdown_tree(root, month.as_posix()))
    everything = (
        *state.list_markdown_tree(root, "knowledge"),
        *state.list_markdown_tree(root, "notes"),
        *recent[:_SESSION_FILES_WATCHED],
    )
    return list(dict.fromkeys(everything))


def _index_files(folder: Path) -> list[str]:
    return sorted(file.name for file in folder.iterdir() if not file.name.startswith("."))


def _has_new_forgetting(previous: State | None, deletions: list[DeletionEntry]) -> bool:
    """tantivy only hides deleted passages, so removing forgotten text from disk needs a rebuild."""
    new = set(deletions).difference(previous.withdrawn if previous else ())
    return any(entry.action == "forgotten" for entry in new)


def _can_update(previous: State, folder: Path, git: Git) -> bool:
    intact = state.stamp(folder, previous.own) == previous.own_stamp
    return intact and git.has(f"{previous.commit}^{{tree}}")


def _create_empty_index(folder: Path) -> None:
    (folder / state.FILE).unlink(missing_ok=True)
    for old in folder.parent.glob("search-*/"):
        shutil.rmtree(old, ignore_errors=True)
    for part in schema.PARTS:
        (folder / part).mkdir(parents=True)
        schema.open_index(folder / part)


def _origin_digests(tree: Tree) -> dict[str, int]:
    """A checksum of each file's origins, which can change while the file's content does not."""
    query = (
        "SELECT path, group_concat(id || origin) FROM {db}.origins"
        " WHERE {seen} AND (path < 'sessions/' OR id = ?) GROUP BY path"
    )
    return {path: zlib.crc32(labels.encode()) for path, labels in tree.origin_rows(query, FILE)}


def _read_table(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _read_settled(folder: Path, previous: State | None) -> dict[str, Settled]:
    """The table is filed under its batch, so that one from another state of the index is never used."""
    try:
        table = _read_table(folder / state.SETTLED)[str(previous and previous.batch)]
        return {path: (int(position), str(digest)) for path, (position, digest) in table.items()}
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}


def _paths_with_new_origins(folder: Path, origins: dict[str, int]) -> set[str]:
    indexed = _read_table(folder / state.ORIGINS)
    return {path for path, digest in origins.items() if indexed.get(path) != digest}


def _changed_paths(
    tree: Tree,
    previous: State | None,
    edited: dict[str, str],
    deletions: list[DeletionEntry],
    new_origins: set[str],
) -> list[str]:
    deltas = history.deltas(tree.git, previous.commit if previous else None, tree.commit)
    paths = new_origins.union(delta.path for delta in deltas)
    paths.update(
        path for delta in (deltas if previous else ()) for path in _affected_remember_sessions(tree, delta)
    )
    # Claims refer to turns by position, which changes when a turn is put in between or taken out again.
    for delta in deltas if previous else ():
        if layout.is_transcript(delta.path) and (citing := tree.rows(_CITING, delta.path)):
            old, new = (_ORDER.findall(data or b"") for data in delta.contents(tree.git))
            paths.update(path for (path,) in citing if old != new)
    paths.update(path for path, _ in edited.items() ^ (previous.edited if previous else {}).items())
    for entry in set(deletions) ^ set(previous.withdrawn if previous else ()):
        if session := sessions.by_id(tree, entry.session):
            paths.add(session.path)
    return sorted(
        path
        for path in paths
        if is_text_path(path) and (layout.is_transcript(path) or layout.holds_claims(path))
    )


def _affected_remember_sessions(tree: Tree, delta: history.Delta) -> set[str]:
    """The `remember` sessions whose claims closed or reopened: their turns share that status."""
    query = (
        "SELECT id, transcript FROM {db}.cites WHERE {seen} AND path = ? AND transcript GLOB '*/remember-*'"
    )
    cited = tree.rows(query, delta.path) if layout.holds_claims(delta.path) else []
    if not cited:
        return set()
    old, new = (set(_CLOSING.findall(data or b"")) for data in delta.contents(tree.git))
    changed = {claim_id.decode() for claim_id, _ in old ^ new}
    return {transcript for claim_id, transcript in cited if claim_id in changed}


def _reindex_paths(folder: Path, passages: Passages, paths: Sequence[str], progress: Progress) -> None:
    touched = {part for path in paths for part in _parts_of(path)}
    writers = {part: schema.open_index(folder / part).writer(_HEAP_BYTES, 1) for part in touched}
    try:
        _replace_files(writers, passages, paths, progress)
        for writer in writers.values():
            (folder / state.FILE).unlink(missing_ok=True)
            writer.commit()
    finally:
        for writer in writers.values():
            writer.wait_merging_threads()


def _replace_files(
    writers: Mapping[str, tantivy.IndexWriter], passages: Passages, paths: Sequence[str], progress: Progress
) -> None:
    fields = schema.fields()
    with passages.of_files(paths) as files:
        for path, analysed in zip(track(paths, "Indexing", progress), files, strict=True):
            for part in _parts_of(path):
                if part == schema.TURNS and analysed.start:
                    writers[part].delete_documents_by_query(_turns_from(fields, path, analysed.start))
                else:
                    writers[part].delete_documents_by_term("path", path)
            for part, document in analysed.documents:
                writers[part].add_document(tantivy.Document.from_dict(document, fields))


def _turns_from(fields: tantivy.Schema, path: str, start: int) -> tantivy.Query:
    keys = key_of(path, start), key_of(path, schema.MAX_POSITION)
    later = tantivy.Query.range_query(fields, "key", tantivy.FieldType.Integer, *keys)
    return with_filters(tantivy.Query.term_query(fields, "path", path, "basic"), [later])


def _parts_of(path: str) -> tuple[str, ...]:
    return (schema.TURNS, schema.SESSIONS) if layout.is_transcript(path) else (schema.CLAIMS,)
