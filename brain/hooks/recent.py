"""Say where work was left: a project's last conversations, whether dreamt, imported or only queued."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.scope import project_or_none
from brain.hooks.capture import is_excluded
from brain.importers.checkouts import branch_at, place_of
from brain.ops.audience import project_at
from brain.ops.projects.identity import Projects
from brain.store import capture_queue
from brain.store.catalog_reader import RowSource
from brain.text.words import clip

_MAX_SHOWN = 3
_MAX_STORED_READ = 30
_MAX_QUEUED_READ = 5
_SUMMARY_LINES = 4
_MAX_CHARACTERS = 240
_MIN_REPLY_WORDS = 6
_LABEL = re.compile(r"([A-Z][a-z]+), \d{4}-\d\d-\d\d: ")
_SENTENCES = re.compile(r".{20,}(?:(?<!\d)[.?!](?= [^a-z])|[。\uff1f\uff01])")
_SELECT = "SELECT moment, path, id, started, turns, title, project FROM {db}.sessions WHERE {seen} AND"
_SESSIONS = _SELECT + " project IS ? AND +kind = 'conversation'"
_ON_BRANCH = (
    _SELECT + " path IN"
    " (SELECT path FROM {db}.work WHERE kind = 'branch' AND key = ? ORDER BY rowid DESC LIMIT 100)"
    " AND +project IS ? AND +kind = 'conversation' ORDER BY moment DESC LIMIT 5"
)


class RecentConversations(NamedTuple):
    entries: list[list[str]]
    """For each conversation, a line that names it and then lines on what happened, the most useful first."""
    sources: list[str]


def last_conversations(
    catalog: RowSource, projects: Projects, root: Path, project: str | None, current_session: str, folder: str
) -> RecentConversations:
    """The newest conversations except the current one. Those on the branch at `folder` come first."""
    here = branch_at(folder) if project else None

    def label(branch: str | None) -> str:
        return f"{'this ' if branch == here else ''}branch {clip(branch, 80)}, " if branch else ""

    queued = dict(_describe_queued(catalog, projects, root, project, current_session))
    found: list[tuple[str | None, list[str], list[str]]] = [
        (branch, [f"- {date or 'Undated'}, {label(branch)}not yet imported", *details], [])
        for date, branch, details in queued.values()
    ]
    query = f"{_SESSIONS} ORDER BY moment DESC LIMIT {_MAX_STORED_READ}"
    origins = [project] if project else [None, Path.home().as_posix()]
    rows = {row for origin in origins for row in catalog.rows(query, origin)}
    rows.update(catalog.rows(_ON_BRANCH, here.casefold(), project) if here else ())
    newest = sorted(
        rows,
        key=lambda row: (bool(here) and _last_branch(catalog, row[1]) == here, row[0] or 0, row[1]),
        reverse=True,
    )
    for _, path, session, started, turns, title, session_project in newest:
        if len(found) == len(queued) + _MAX_SHOWN:
            break
        if session == current_session or session in queued:
            continue
        if not session_project and _has_offline_summary(catalog, path):
            # Show only a chat's title: its first prompt is often role play or pasted text.
            is_shown = title and not _tombstones_for(catalog, session)
            description = [f"{path}: {clip(title, _MAX_CHARACTERS)}"] if is_shown else []
        else:
            description = _describe_stored(catalog, path, session, turns)
        if description:
            branch = _last_branch(catalog, path)
            opening = f"- {(started or 'Undated')[:10]}, {label(branch)}{description[0]}"
            found.append((branch, [opening, *description[1:]], [path, layout.summary_of(path)]))
    best = sorted(found, key=lambda item: bool(here) and item[0] != here)[:_MAX_SHOWN]
    return RecentConversations(
        [lines for _, lines, _ in best], [path for *_, paths in best for path in paths]
    )


def _last_branch(catalog: RowSource, path: str) -> str | None:
    query = "SELECT value FROM {db}.work WHERE {seen} AND path = ? AND +kind = 'branch' ORDER BY rowid"
    return next((name for (name,) in catalog.rows(query, path)[-1:]), None)


def _has_offline_summary(catalog: RowSource, path: str) -> bool:
    query = "SELECT 1 FROM {db}.documents WHERE {seen} AND path = ? AND engine = 'offline'"
    return bool(catalog.rows(query, layout.summary_of(path)))


def _tombstones_for(catalog: RowSource, session: str) -> list[bool]:
    """For each entry of the deletion log that names the session, whether it covers the whole session."""
    query = "SELECT whole FROM {db}.deleted_turns WHERE {seen} AND session IN (?, '*')"
    return [bool(whole) for (whole,) in catalog.rows(query, session)]


def _describe_stored(catalog: RowSource, path: str, session: str, turns: int) -> list[str]:
    query = "SELECT id, role, text FROM {db}.previews WHERE {seen} AND path = ? ORDER BY rowid"
    by_role = {role: text for _, role, text in catalog.rows(query, path)}
    tombstones = _tombstones_for(catalog, session)
    # A subagent's conversation has no user.
    if "user" not in by_role or any(tombstones):
        return []
    if tombstones:
        # Retracted text may also be in the first prompt, last reply or summary, so show only the path.
        return [path]
    summary = layout.summary_of(path)
    through = catalog.rows("SELECT through FROM {db}.documents WHERE {seen} AND path = ?", summary)
    exchange = _format_exchange(by_role["user"], by_role.get("assistant"))
    if not through or through[0][0] < turns:
        return [f"{path} (not yet dreamt)", *exchange]
    summarised = [(claim_id, text) for claim_id, _, text in catalog.rows(query, summary)]
    lines = _first_of_each_label(summarised) if summarised else exchange
    if any(text.startswith("Asked, ") and text.endswith("…”") for _, text in summarised):
        lines = [*_format_exchange(by_role["user"], None), *lines]
    return [path, *lines[:_SUMMARY_LINES]]


def _first_of_each_label(claims: list[tuple[str, str]]) -> list[str]:
    """The first summary line for each label, except a clipped quote and a very short reply."""
    first: dict[str, str] = {}
    for claim_id, text in claims:
        label = match[1] if (match := _LABEL.match(text)) else text
        is_whole = "\n" not in text and not text.endswith("…”")
        if is_whole and (label != "Reply" or len(text.partition("“")[2].split()) >= _MIN_REPLY_WORDS):
            first.setdefault(label, f"  {text} c:{claim_id}")
    return list(first.values())


def _format_exchange(prompt: str | None, reply: str | None) -> list[str]:
    """Quote each message whole. A long one gives only its first sentences, and says so."""
    lines = []
    for label, opening, text in (
        ("The user asked", "The user began", prompt),
        ("The last reply", "The last reply began", reply),
    ):
        short = clip(text or "", _MAX_CHARACTERS)
        if short and not short.endswith("…"):
            lines.append(f"  {label}: “{short}”")
        elif sentences := _SENTENCES.match(short):
            lines.append(f"  {opening}: “{sentences[0]} …”")
    return lines


def _describe_queued(
    catalog: RowSource, projects: Projects, root: Path, project: str | None, current_session: str
) -> Iterator[tuple[str, tuple[str | None, str | None, list[str]]]]:
    """Yield each queued conversation's id, date, branch and lines, quoting only turns not yet stored."""

    def is_here(folder: str | None) -> bool:
        return not folder or project_at(projects, folder, root) == project

    captures = [capture for capture in reversed(capture_queue.list_due(root)) if is_here(capture.folder)]
    if not captures:
        return
    from brain.formats.tombstones import read_tombstones
    from brain.hooks.log_preview import preview_log
    from brain.ops.projects import project_tombstones

    try:
        tombstones = read_tombstones(root)
    except (BrainError, OSError):
        return

    def is_stored(key: str) -> bool:
        return bool(catalog.rows("SELECT 1 FROM {db}.turn_keys WHERE {seen} AND key = ? LIMIT 1", key))

    count = 0
    for capture in captures[:_MAX_QUEUED_READ]:
        try:
            preview = preview_log(capture.file, tombstones, is_stored)
        except (BrainError, OSError):
            # The import will report the error.
            continue
        if preview is None or is_excluded(
            capture.transcript, capture.folder or preview.folder or "", projects
        ):
            continue
        if preview.folder and project_tombstones.is_forgotten(tombstones, projects, place_of(preview.folder)):
            continue
        # A conversation with no folder or project belongs outside every project.
        has_location = capture.folder or preview.folder or preview.project or not project
        name_matches = project_or_none(preview.project) in (
            None,
            *(projects.aliases(project) if project else ()),
        )
        is_this_project = has_location and name_matches and is_here(preview.folder)
        if is_this_project and preview.id != current_session and not _tombstones_for(catalog, preview.id):
            yield preview.id, (preview.date, preview.branch, _format_exchange(preview.prompt, preview.reply))
            if (count := count + 1) == _MAX_SHOWN:
                return
