"""Groups sessions by month, day, branch and file, from their records of work."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from brain.formats import layout
from brain.formats.work import Entry
from brain.viewer import urls
from brain.viewer.site import Site
from brain.wiki import work
from brain.wiki.sessions import SessionInfo

ENTRY_KINDS = {"month": (), "day": ("day",), "branch": ("branch",), "file": ("read", "changed")}
"""Each way to group sessions, with the entries of the record of work that it uses."""

_GROUP_OF = {entry: group for group, entries in ENTRY_KINDS.items() for entry in entries}


class Row(NamedTuple):
    info: SessionInfo
    turn: int | None = None
    """Where the session's part in the group begins, if that turn is shown."""
    action: str = ""
    """For a file: `read` or `changed`."""


@dataclass(frozen=True, slots=True)
class Group:
    kind: str
    name: str
    project: str | None = None
    """For a branch or file, since two projects can each have one of the same name."""
    rows: dict[str, Row] = field(default_factory=dict, compare=False)
    """By transcript path."""

    @property
    def key(self) -> str:
        if self.kind in ("month", "day"):
            return self.name
        return layout.short_hash(f"{self.project}\n{self.name}", 16)

    @property
    def url(self) -> str:
        return f"{self.kind}/{self.key}.html"

    @property
    def newest_first(self) -> list[Row]:
        return sorted(self.rows.values(), key=lambda row: (-(row.info.moment or 0), row.info.path))


def all_groups(site: Site, kind: str) -> dict[str, Group]:
    """By key. Months and days come newest first, branches last used first, and files most used first."""
    groups = groups_of(site, work.of_kinds(site.tree, ENTRY_KINDS[kind]))
    if kind in ("month", "day"):
        # A document or a `remember` has a date, but no record of work.
        by_name = {group.name: group for group in groups}
        for path, info in site.sessions.items():
            if name := urls.month_key(path) if kind == "month" else info.date:
                by_name.setdefault(name, Group(kind, name)).rows[path] = Row(info)
        groups = sorted(by_name.values(), key=lambda group: (group.name[0].isdigit(), group.name))[::-1]
    elif kind == "branch":
        groups.sort(key=lambda group: (-(group.newest_first[0].info.moment or 0), group.name))
    else:
        groups.sort(key=lambda group: (-len(group.rows), group.name))
    return {group.key: group for group in groups}


def of_session(site: Site, path: str) -> list[Group]:
    return groups_of(site, ((path, entry) for entry in work.entries(site.tree, path)))


def groups_of(site: Site, entries: Iterable[tuple[str, Entry]]) -> list[Group]:
    groups: dict[Group, Group] = {}
    for path, entry in _visible(site, entries):
        info, kind = site.sessions[path], _GROUP_OF[entry.kind]
        group = Group(kind, entry.value, None if kind == "day" else info.project)
        rows = groups.setdefault(group, group).rows
        if path not in rows or entry.kind == "changed":
            turn = entry.turn if entry.turn > 1 and site.shows_turn(path, entry.turn) else None
            rows[path] = Row(info, turn, entry.kind if kind == "file" else "")
    return list(groups)


def _visible(site: Site, entries: Iterable[tuple[str, Entry]]) -> Iterator[tuple[str, Entry]]:
    """Without transcripts, a name is shown only if the session's summary or cited turns have it already."""

    @cache
    def shown_text(path: str) -> str:
        summary, session = site.tree.parsed(layout.summary_of(path)), site.session(path)
        turns = (f"{session.time_of(turn)} {turn.text}" for turn in site.turns(path) if session)
        return "\n".join((*(block.prose for block in (summary.blocks if summary else ())), *turns))

    for path, entry in entries:
        if path not in site.sessions or entry.kind not in _GROUP_OF:
            continue
        if site.transcripts or (
            entry.value in shown_text(path)
            and re.search(rf"(?<![\w-]){re.escape(entry.value)}(?![\w-])", shown_text(path))
        ):
            yield path, entry
