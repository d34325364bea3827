"""The last conversations of a project: dreamt, only imported, or only queued."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.scope import project_or_none
from brain.hooks.capture import is_excluded
from brain.importers.projects import place_of
from brain.ops.projects.identity import Projects
from brain.ops.scoping import project_at
from brain.store import capture_queue
from brain.store.catalog_reader import RowSource
from brain.text.words import clip

_SHOWN = 3
_STORED_READ = 30
_QUEUED_READ = 5
_SUMMARY_LINES = 4
_CHARACTERS = 240
_REPLY_WORDS = 6
_LABEL = re.compile(r"([A-Z][a-z]+), \d{4}-\d\d-\d\d: ")
_SESSIONS = (
    "SELECT moment, path, id, started, turns, title, project FROM {db}.sessions WHERE {seen} AND project IS ?"
)


class Recent(NamedTuple):
    lines: list[str]
    sources: list[str]


def last_conversations(
    catalog: RowSource, known: Projects, root: Path, project: str | None, own: str, shown: Collection[str]
) -> Recent:
    """Newest first, less the one whose id is `own` and the claims that are `shown` already."""
    queued = dict(_queued(catalog, known, root, project, own))
    recent = Recent(list(queued.values())[:_SHOWN], [])
    query = f"{_SESSIONS} AND +kind = 'conversation' ORDER BY moment DESC LIMIT {_STORED_READ}"
    places = [project] if project else [None, Path.home().as_posix()]
    rows = [row for place in places for row in catalog.rows(query, place)]
    for _, path, session, started, turns, title, of_project in sorted(
        rows, key=lambda row: (row[0] or 0, row[1]), reverse=True
    ):
        if len(recent.lines) == _SHOWN:
            break
        if session == own or session in queued:
            continue
        if not of_project and _is_only_recorded(catalog, path):
            # A chat's opening words are often a part to play, or text that was pasted.
            told = f"{path}: {clip(title, _CHARACTERS)}" if title and not _barred(catalog, session) else None
        else:
            told = _stored(catalog, path, session, turns, shown)
        if told:
            recent.lines.append(f"- {(started or 'Undated')[:10]}, {_branch(catalog, path)}{told}")
            recent.sources.extend((path, layout.summary_of(path)))
    return recent


def _branch(catalog: RowSource, path: str) -> str:
    """The one that it ended on, without which "review this branch" says nothing."""
    query = "SELECT value FROM {db}.work WHERE {seen} AND path = ? AND +kind = 'branch' ORDER BY turn"
    return "".join(f"branch {clip(name, 80)}, " for (name,) in catalog.rows(query, path)[-1:])


def _is_only_recorded(catalog: RowSource, path: str) -> bool:
    query = "SELECT 1 FROM {db}.documents WHERE {seen} AND path = ? AND engine = 'offline'"
    return bool(catalog.rows(query, layout.summary_of(path)))


def _barred(catalog: RowSource, session: str) -> list[bool]:
    """For each way in which the deletion log names a session, whether it bars the whole."""
    query = "SELECT whole FROM {db}.barred WHERE {seen} AND session IN (?, '*')"
    return [bool(whole) for (whole,) in catalog.rows(query, session)]


def _stored(catalog: RowSource, path: str, session: str, turns: int, shown: Collection[str]) -> str | None:
    query = "SELECT id, role, text FROM {db}.gists WHERE {seen} AND path = ? ORDER BY rowid"
    said, barred = {role: text for _, role, text in catalog.rows(query, path)}, _barred(catalog, session)
    # A subagent's conversation has no user.
    if "user" not in said or any(barred):
        return None
    summary = layout.summary_of(path)
    through = catalog.rows("SELECT through FROM {db}.documents WHERE {seen} AND path = ?", summary)
    dreamt = bool(through) and through[0][0] >= turns
    if barred:
        # What was retracted may also be in its first prompt or last reply, and so in its summary.
        return path
    if not dreamt:
        return f"{path} (not yet dreamt){_exchange(said['user'], said.get('assistant'))}"
    summarised = catalog.rows(query, summary)
    if not summarised:
        return path + _exchange(said["user"], said.get("assistant"))
    lines = _distinct([text for claim, _, text in summarised if claim not in shown])
    return path + "".join(f"\n  {_shortened(line)}" for line in lines[:_SUMMARY_LINES])


def _distinct(lines: list[str]) -> list[str]:
    """Of the record's lines, the first under each label. A cut or curt reply says too little."""
    first: dict[str, str] = {}
    for line in lines:
        label = match[1] if (match := _LABEL.match(line)) else line
        is_whole = len(line) <= _CHARACTERS and not line.endswith("…”")
        if label != "Reply" or (is_whole and len(line.partition("“")[2].split()) >= _REPLY_WORDS):
            first.setdefault(label, line)
    return list(first.values())


def _shortened(line: str) -> str:
    """A quotation is cut after a sentence, if one ends in time."""
    if len(line) <= _CHARACTERS or not line.endswith("”"):
        return clip(line, _CHARACTERS)
    whole = re.match(r".*“.{40,}[.?!](?= )", line[:_CHARACTERS])
    return f"{whole[0]} …”" if whole else f"{clip(line, _CHARACTERS)}”"


def _exchange(prompt: str | None, reply: str | None) -> str:
    parts = (("The user asked", prompt), ("The last reply", reply))
    return "".join(f"\n  {label}: “{clip(text, _CHARACTERS)}”" for label, text in parts if text)


def _queued(
    catalog: RowSource, known: Projects, root: Path, project: str | None, own: str
) -> Iterator[tuple[str, str]]:
    """The id of each, and its lines. Only words that the memory does not yet hold are given."""

    def is_here(folder: str | None) -> bool:
        return not folder or project_at(known, folder, root) == project

    captures = [capture for capture in reversed(capture_queue.list_due(root)) if is_here(capture.folder)]
    if not captures:
        return
    from brain.hooks.log_preview import peek
    from brain.ops.projects import project_tombstones
    from brain.store.deletion_log import read_tombstones

    try:
        barrier = read_tombstones(root)
    except (BrainError, OSError):
        return

    def is_held(key: str) -> bool:
        return bool(catalog.rows("SELECT 1 FROM {db}.turn_keys WHERE {seen} AND key = ? LIMIT 1", key))

    found = 0
    for capture in captures[:_QUEUED_READ]:
        try:
            seen = peek(capture.file, barrier, is_held)
        except (BrainError, OSError):
            # The import reports it.
            continue
        if seen is None or is_excluded(capture.transcript, capture.folder or seen.folder or "", known):
            continue
        if seen.folder and project_tombstones.is_forgotten(barrier, known, place_of(seen.folder)):
            continue
        # A conversation that names no place at all was outside any project.
        is_placed = capture.folder or seen.folder or seen.project or not project
        is_named = project_or_none(seen.project) in (None, *(known.aliases(project) if project else ()))
        ours = is_placed and is_named and is_here(seen.folder)
        if ours and seen.id != own and not _barred(catalog, seen.id):
            yield seen.id, f"- {seen.date or 'Undated'}, not yet imported{_exchange(seen.prompt, seen.reply)}"
            if (found := found + 1) == _SHOWN:
                return
