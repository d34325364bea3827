"""Bringing the index up to the files. The caller holds the folder's lock."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

from brain.disk import write_atomically
from brain.formats import layout
from brain.progress import Progress, track
from brain.search import schema, state
from brain.search.index_view import IndexView
from brain.search.passages import Passages
from brain.search.state import DeletionEntry, State
from brain.search.terms import name_term
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.store.paths import JOURNAL
from brain.store.scope_filter import FILE
from brain.store.transaction import recover
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree

OpenTree = Callable[[], contextlib.AbstractContextManager[Tree]]

_HEAP_BYTES = 120_000_000
_SESSION_FILES_WATCHED = 450
_CLOSING = re.compile(rb"<!-- c:(\w+) [^\n]*\bclosed=(\w+)")


def update_index(root: Path, folder: Path, open_tree: OpenTree, progress: Progress, *, anew: bool) -> State:
    # Stamps are taken before the files are read, so whatever changes in between is noticed next time.
    pivots, watched = _pivots(root), _watched(root)
    pivots_stamp, watched_stamp = state.stamp(root, pivots), state.settled_stamp(root, watched)
    checked = time.time_ns()
    with open_tree() as tree:
        edited = {path: hashlib.sha256(data or b"").hexdigest() for path, data in tree.change.items()}
        reworded = claims.reworded(tree)
        # A claim's other copies leave the index with its rewording, and return if that is taken back.
        for claim_id, claim in reworded.items():
            for path, copy in claims.copies(tree, claim_id).items():
                if copy.text != claim.text:
                    edited[path] = f"{edited.get(path, '')} {claim_id}"
        withdrawn = [DeletionEntry(each.action, each.session or "", str(each)) for each in tree.deletions]
        held = state.read(folder)
        forgets = _forgets(held, withdrawn)
        if anew or forgets or held is None or not _can_follow(held, folder, tree.git):
            held = None
            _start(folder)
        batch = max(checked, held.batch + 1 if held else 0)
        passages = Passages(tree, batch, reworded)
        origins = _origins(tree)
        changed = _changed(tree, held, edited, withdrawn, _with_other_origins(folder, origins))
        _update(folder, passages, changed, progress)
        write_atomically(folder / state.ORIGINS, json.dumps(origins).encode(), sync=False)
        own = [f"{part}/{name}" for part in schema.PARTS for name in _index_files(folder / part)]
        reached = State(
            commit=tree.commit,
            edited=edited,
            withdrawn=withdrawn,
            owner=name_term(tree.policy.owner),
            speakers=sorted({*passages.speakers, *(held.speakers if held else ())}),
            batch=batch,
            checked=checked,
            pivots=pivots,
            pivots_stamp=pivots_stamp,
            watched=watched,
            watched_stamp=watched_stamp,
            own=own,
            own_stamp=state.stamp(folder, own),
        )
    if forgets and (folder.parent / state.VECTORS).exists():
        from brain.search.embedding import prune  # It loads NumPy.

        prune(folder.parent, IndexView(folder, reached))
    state.write(folder, reached)
    return reached


def _pivots(root: Path) -> list[str]:
    with Git(root) as git:
        recover(git)
        branch = git.attempt("symbolic-ref", "--quiet", "HEAD") or "HEAD"
        names = ("HEAD", branch, "packed-refs", "reftable/tables.list", "index", JOURNAL)
        found = git.run("rev-parse", *(part for name in names for part in ("--git-path", name)))
    files = (os.path.relpath(root / os.fsdecode(line), root) for line in found.splitlines())
    return [*files, layout.DELETIONS, layout.POLICY]


def _watched(root: Path) -> list[str]:
    """All pages and notes, and the latest months' sessions: a stat of each session would outlast a search."""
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


def _forgets(held: State | None, withdrawn: list[DeletionEntry]) -> bool:
    """tantivy only hides a deleted passage. Forgotten text must leave the disk, which takes a new index."""
    new = set(withdrawn).difference(held.withdrawn if held else ())
    return any(entry.action == "forgotten" for entry in new)


def _can_follow(held: State, folder: Path, git: Git) -> bool:
    intact = state.stamp(folder, held.own) == held.own_stamp
    return intact and git.has(f"{held.commit}^{{tree}}")


def _start(folder: Path) -> None:
    (folder / state.FILE).unlink(missing_ok=True)
    for old in folder.parent.glob("search-*/"):
        shutil.rmtree(old, ignore_errors=True)
    for part in schema.PARTS:
        (folder / part).mkdir(parents=True)
        schema.open_index(folder / part)


def _origins(tree: Tree) -> dict[str, int]:
    """A file's origins can change while its bytes do not, as when a way of working is said elsewhere too."""
    query = (
        "SELECT path, group_concat(id || origin) FROM {db}.origins"
        " WHERE {seen} AND (path < 'sessions/' OR id = ?) GROUP BY path"
    )
    return {path: zlib.crc32(labels.encode()) for path, labels in tree.origin_rows(query, FILE)}


def _with_other_origins(folder: Path, origins: dict[str, int]) -> set[str]:
    try:
        indexed = dict(json.loads((folder / state.ORIGINS).read_bytes()))
    except (OSError, ValueError, TypeError):
        indexed = {}
    return {path for path, digest in origins.items() if indexed.get(path) != digest}


def _changed(
    tree: Tree, held: State | None, edited: dict[str, str], withdrawn: list[DeletionEntry], moved: set[str]
) -> list[str]:
    deltas = history.deltas(tree.git, held.commit if held else None, tree.commit)
    paths = moved.union(delta.path for delta in deltas)
    paths.update(path for delta in (deltas if held else ()) for path in _requests_touched(tree, delta))
    paths.update(path for path, _ in edited.items() ^ (held.edited if held else {}).items())
    for entry in set(withdrawn) ^ set(held.withdrawn if held else ()):
        if session := sessions.by_id(tree, entry.session):
            paths.add(session.path)
    return sorted(
        path
        for path in paths
        if is_text_path(path) and (layout.is_transcript(path) or layout.holds_claims(path))
    )


def _requests_touched(tree: Tree, delta: history.Delta) -> set[str]:
    """The sessions of `remember` whose claims closed or reopened in a file. Their turns show that."""
    query = (
        "SELECT id, transcript FROM {db}.cites WHERE {seen} AND path = ? AND transcript GLOB '*/remember-*'"
    )
    cited = tree.rows(query, delta.path) if layout.holds_claims(delta.path) else []
    if not cited:
        return set()
    old, new = (
        set(_CLOSING.findall((blob and tree.git.blob(blob)) or b"")) for blob in (delta.old, delta.new)
    )
    changed = {claim_id.decode() for claim_id, _ in old ^ new}
    return {transcript for claim_id, transcript in cited if claim_id in changed}


def _update(folder: Path, passages: Passages, paths: Collection[str], progress: Progress) -> None:
    touched = {part for path in paths for part in _parts_of(path)}
    writers = {part: schema.open_index(folder / part).writer(_HEAP_BYTES, 1) for part in touched}
    try:
        for path in track(paths, "Indexing", progress):
            for part in _parts_of(path):
                writers[part].delete_documents_by_term("path", path)
            for part, document in passages.of(path):
                writers[part].add_document(document)
        for writer in writers.values():
            (folder / state.FILE).unlink(missing_ok=True)
            writer.commit()
    finally:
        for writer in writers.values():
            writer.wait_merging_threads()


def _parts_of(path: str) -> tuple[str, ...]:
    return (schema.TURNS, schema.SESSIONS) if layout.is_transcript(path) else (schema.CLAIMS,)
