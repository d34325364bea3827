"""List a project's last conversations for the start of a session, whether dreamt, imported or only queued."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.scope import project_or_none
from brain.hooks.capture import is_excluded
from brain.importers.checkouts import place_of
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
_SESSIONS = (
    "SELECT moment, path, id, started, turns, title, project FROM {db}.sessions WHERE {seen} AND project IS ?"
)


class RecentConversations(NamedTuple):
    lines: list[str]
    sources: list[str]


def last_conversations(
    catalog: RowSource,
    projects: Projects,
    root: Path,
    project: str | None,
    current_session: str,
    shown: Collection[str],
) -> RecentConversations:
    """Newest first, leaving out the current session and the claims that are already `shown`."""
    queued = dict(_describe_queued(catalog, projects, root, project, current_session))
    recent = RecentConversations(list(queued.values())[:_MAX_SHOWN], [])
    query = f"{_SESSIONS} AND +kind = 'conversation' ORDER BY moment DESC LIMIT {_MAX_STORED_READ}"
    origins = [project] if project else [None, Path.home().as_posix()]
    rows = [row for origin in origins for row in catalog.rows(query, origin)]
    for _, path, session, started, turns, title, session_project in sorted(
        rows, key=lambda row: (row[0] or 0, row[1]), reverse=True
    ):
        if len(recent.lines) == _MAX_SHOWN:
            break
        if session == current_session or session in queued:
            continue
        if not session_project and _has_offline_summary(catalog, path):
            # Show only a chat's title: its first prompt is often role play or pasted text.
            description = (
                f"{path}: {clip(title, _MAX_CHARACTERS)}"
                if title and not _tombstones_for(catalog, session)
                else None
            )
        else:
            description = _describe_stored(catalog, path, session, turns, shown)
        if description:
            recent.lines.append(
                f"- {(started or 'Undated')[:10]}, {_branch_label(catalog, path)}{description}"
            )
            recent.sources.extend((path, layout.summary_of(path)))
    return recent


def _branch_label(catalog: RowSource, path: str) -> str:
    """The branch that the session ended on, which a prompt like "review this branch" needs to make sense."""
    query = "SELECT value FROM {db}.work WHERE {seen} AND path = ? AND +kind = 'branch' ORDER BY turn"
    return "".join(f"branch {clip(name, 80)}, " for (name,) in catalog.rows(query, path)[-1:])


def _has_offline_summary(catalog: RowSource, path: str) -> bool:
    query = "SELECT 1 FROM {db}.documents WHERE {seen} AND path = ? AND engine = 'offline'"
    return bool(catalog.rows(query, layout.summary_of(path)))


def _tombstones_for(catalog: RowSource, session: str) -> list[bool]:
    """For each entry of the deletion log that names the session, whether it covers the whole session."""
    query = "SELECT whole FROM {db}.deleted_turns WHERE {seen} AND session IN (?, '*')"
    return [bool(whole) for (whole,) in catalog.rows(query, session)]


def _describe_stored(
    catalog: RowSource, path: str, session: str, turns: int, shown: Collection[str]
) -> str | None:
    query = "SELECT id, role, text FROM {db}.previews WHERE {seen} AND path = ? ORDER BY rowid"
    by_role, tombstones = (
        {role: text for _, role, text in catalog.rows(query, path)},
        _tombstones_for(catalog, session),
    )
    # A subagent's conversation has no user.
    if "user" not in by_role or any(tombstones):
        return None
    summary = layout.summary_of(path)
    through = catalog.rows("SELECT through FROM {db}.documents WHERE {seen} AND path = ?", summary)
    dreamt = bool(through) and through[0][0] >= turns
    if tombstones:
        # Retracted text may also be in the first prompt, last reply or summary, so show only the path.
        return path
    if not dreamt:
        return f"{path} (not yet dreamt){_format_exchange(by_role['user'], by_role.get('assistant'))}"
    summarised = catalog.rows(query, summary)
    if not summarised:
        return path + _format_exchange(by_role["user"], by_role.get("assistant"))
    lines = _first_of_each_label([text for claim, _, text in summarised if claim not in shown])
    return path + "".join(f"\n  {_clip_line(line)}" for line in lines[:_SUMMARY_LINES])


def _first_of_each_label(lines: list[str]) -> list[str]:
    """The first summary line for each label. A reply that is clipped or very short is skipped."""
    first: dict[str, str] = {}
    for line in lines:
        label = match[1] if (match := _LABEL.match(line)) else line
        is_whole = len(line) <= _MAX_CHARACTERS and not line.endswith("…”")
        if label != "Reply" or (is_whole and len(line.partition("“")[2].split()) >= _MIN_REPLY_WORDS):
            first.setdefault(label, line)
    return list(first.values())


def _clip_line(line: str) -> str:
    """Clip a line, ending a quotation at a sentence boundary if possible."""
    if len(line) <= _MAX_CHARACTERS or not line.endswith("”"):
        return clip(line, _MAX_CHARACTERS)
    sentences = re.match(r".*“.{40,}[.?!](?= )", line[:_MAX_CHARACTERS])
    return f"{sentences[0]} …”" if sentences else f"{clip(line, _MAX_CHARACTERS)}”"


def _format_exchange(prompt: str | None, reply: str | None) -> str:
    parts = (("The user asked", prompt), ("The last reply", reply))
    return "".join(f"\n  {label}: “{clip(text, _MAX_CHARACTERS)}”" for label, text in parts if text)


def _describe_queued(
    catalog: RowSource, projects: Projects, root: Path, project: str | None, current_session: str
) -> Iterator[tuple[str, str]]:
    """Yield the id and description of queued conversations, quoting only turns that are not yet stored."""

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
            exchange = _format_exchange(preview.prompt, preview.reply)
            yield (preview.id, f"- {preview.date or 'Undated'}, not yet imported{exchange}")
            if (count := count + 1) == _MAX_SHOWN:
                return
