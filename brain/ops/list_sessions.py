"""The `sessions` operation: lists sessions with their work records, by day, file, branch or project."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Annotated

from brain.errors import UsageError
from brain.formats.times import start_of
from brain.formatting import session_lines
from brain.ops.definition import PathLike, ToolSpec, operation, optional_path
from brain.ops.workspace import Workspace
from brain.results import Command, Commit, SessionRecord
from brain.search.request import moment
from brain.text.words import clip
from brain.wiki import sessions, work
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

if TYPE_CHECKING:
    from brain.text.dates import Period


@operation(
    "reads",
    name="sessions",
    tool=ToolSpec(
        "List past sessions",
        "Past sessions by day, file, branch or project, the last active first. Open one's id with `read`.",
        paging="lines",
    ),
)
def list_sessions(
    workspace: Workspace,
    *,
    on: Annotated[date | str | None, "A day or month: 2026-06-01, 2026-06 or yesterday."] = None,
    since: Annotated[date | str | None, "Only those active from this time on."] = None,
    file: Annotated[PathLike | None, "A file that they read or changed: its path, or the end of it."] = None,
    branch: Annotated[str | None, "A Git branch."] = None,
    project: Annotated[PathLike | None, "A project's name or folder."] = None,
) -> list[SessionRecord]:
    """The sessions that pass every filter, each with its record of work, the last active first.

    A `file` matches by the end of its path. A `project` is given by its name or its folder.
    """
    # Naming a project counts as asking to see it.
    with (workspace if project is None else workspace.with_all_projects()).tree() as tree:
        return _matching_sessions(tree, on, since, optional_path(file), branch, optional_path(project))


@list_sessions.text
def _sessions_lines(workspace: Workspace, records: list[SessionRecord]) -> list[str]:
    return [line for record in records for line in session_lines(record)] or ["No session matches."]


def _matching_sessions(
    tree: Tree,
    on: date | str | None,
    since: date | str | None,
    file: str | None,
    branch: str | None,
    project: str | None,
) -> list[SessionRecord]:
    """The matching sessions, most recently active first."""
    for name, value in (("file", file), ("branch", branch)):
        if value is not None and not (value.strip() and value.isprintable()):
            raise UsageError(f"{value!r} cannot be the name of a {name}.")
    infos = sessions.list_all(tree)
    if on is not None:
        period = _period(tree, on)
        active = {path for path, _ in work.in_period(tree, period)}
        started = range(period.start.toordinal(), period.end.toordinal())
        infos = [info for info in infos if info.path in active or _first_day(info) in started]
    if file is not None:
        infos = _among(infos, work.of_file(tree, file))
    if branch is not None:
        infos = _among(infos, work.by_name(tree, "branch", branch))
    if project is not None:
        from brain.ops.projects import naming
        from brain.ops.projects.identity import Projects

        projects = naming.matching(Projects.read(tree.git.root, tree), project)
        infos = [info for info in infos if info.project in projects]
    not_retracted = (info for info in reversed(infos) if None not in work.blocked_turns(tree, info.id))
    records = [_record_of(tree, info) for info in not_retracted]
    if since is not None:
        start = moment(since)
        records = [record for record in records if record.last and start_of(record.last) >= start]
    return sorted(records, key=lambda record: -start_of(record.last).timestamp() if record.last else 0)


def _record_of(tree: Tree, info: SessionInfo) -> SessionRecord:
    entries = work.entries(tree, info.path)

    def values(kind: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry.value for entry in entries if entry.kind == kind))

    days = [entry for entry in entries if entry.kind == "day"]
    return SessionRecord(
        id=info.id,
        path=info.path,
        kind=info.kind,
        # The title may have been taken from retracted text.
        title=None if work.blocked_turns(tree, info.id) else info.title,
        project=info.project,
        started=info.started,
        last=max((day.time for day in days if day.time), key=start_of, default=info.started),
        turns=info.turns,
        asked=next((day.note for day in days if day.note), None),
        days=values("day"),
        branches=values("branch"),
        read=values("read"),
        changed=values("changed"),
        commands=tuple(
            Command(command=entry.value, status=entry.status, turn=entry.turn)
            for entry in entries
            if entry.kind == "command"
        ),
        commits=tuple(
            Commit(id=entry.value, subject=entry.note, turn=entry.turn)
            for entry in entries
            if entry.kind == "commit"
        ),
        pull_requests=values("pull_request"),
        tickets=values("ticket"),
    )


def _among(infos: Iterable[SessionInfo], entries: work.Entries) -> list[SessionInfo]:
    paths = {path for path, _ in entries}
    return [info for info in infos if info.path in paths]


def _first_day(info: SessionInfo) -> int | None:
    return date.fromisoformat(info.date).toordinal() if info.date else None


def _period(tree: Tree, on: date | str) -> "Period":
    # Imported here because the date grammar is slow to load, and `brain mcp` imports this module.
    from brain.ops.work_record.lookup import resolve_period
    from brain.text.dates import find_dates, parse_period

    text, today = str(on).strip(), datetime.now(UTC).date()
    whole = [mention for mention in find_dates(text, today) if (mention.start, mention.end) == (0, len(text))]
    period = parse_period(text) or (resolve_period(tree, whole[0], today) if whole else None)
    if period is None:
        raise UsageError(f"{clip(text, 60)!r} is not a date; write it as 2026-06-01, 2026-06 or yesterday.")
    return period
