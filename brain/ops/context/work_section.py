"""A context's "Record of work" section: the sessions with the dates, files or branches that are named."""

from collections.abc import Iterator, Sequence

from brain.formats import work as record
from brain.formats.layout import project_short_name
from brain.formats.times import start_of
from brain.ops.context.builder import ContextBuilder, Entry, Section, inline
from brain.ops.work_record.lookup import Lookup, Match, prompt_for
from brain.text.own_output import without_own_output
from brain.text.words import clip, counted
from brain.wiki import work
from brain.wiki.tree import Tree

_MAIN_SUBJECT_SHARE, _SECONDARY_SHARE = 0.75, 0.12
_ASKED_CHARACTERS, _REPLY_CHARACTERS, _NAME_CHARACTERS = 200, 600, 100
_MAX_NAMES = 5
_LISTS = {
    "branch": "branches",
    "changed": "changed",
    "commit": "commits",
    "pull_request": "pull requests",
    "ticket": "tickets",
}


def add_work(builder: ContextBuilder, tree: Tree, lookup: Lookup) -> list[str]:
    """Add the section, and return the paths of the sessions shown. Headings take priority over details."""
    if lookup.notice:
        builder.add(Entry(Section.NOTICES, inline(lookup.notice)))
    if not lookup.matches:
        return []
    floor = builder.room - builder.size * (
        _MAIN_SUBJECT_SHARE if lookup.is_main_subject else _SECONDARY_SHARE
    )

    def add(text: str, order: int) -> bool:
        entry = Entry(Section.WORK, text, order=order)
        return builder.room - builder.cost(entry) >= floor and builder.add(entry)

    total = f"{counted(len(lookup.matches), 'session')} for {lookup.subject}:"
    if not add(inline(total), 0):
        return []
    shown: list[tuple[Match, list[record.Entry]]] = []
    for order, match in enumerate(lookup.matches, 1):
        entries = work.entries(tree, match.path)
        if not add(f"- {inline(_heading(match, entries))}", order):
            break
        shown.append((match, entries))
        # The exception: where the latest session left off matters more than the oldest session's heading.
        if order == 1 and lookup.is_main_subject:
            for line in _details(tree, match, entries):
                add(f"  {inline(line)}", order)
    if left := len(lookup.matches) - len(shown):
        builder.add(Entry(Section.WORK, f"And {left:,} more: see `brain sessions`.", order=len(shown) + 1))
    for order, (match, entries) in enumerate(shown[1:] if lookup.is_main_subject else (), 2):
        if not all(add(f"  {inline(line)}", order) for line in _details(tree, match, entries)):
            break
    return [match.path for match, _ in shown]


def _heading(match: Match, entries: Sequence[record.Entry]) -> str:
    entry = match.entries[0]
    asked = prompt_for(entries, entry)
    parts = (
        f"{entry.time[:10] if entry.time else 'Undated'} session {match.id} t{entry.turn}",
        match.project and f"in {project_short_name(match.project)}",
        f"{entry.kind} {clip(entry.value, _NAME_CHARACTERS)}" if entry.kind in ("changed", "read") else None,
        asked and f"asked: “{clip(asked.note, _ASKED_CHARACTERS)}”",
    )
    return ", ".join(filter(None, parts))


def _details(tree: Tree, match: Match, entries: Sequence[record.Entry]) -> Iterator[str]:
    """What a session did, and its last reply. If the question names days, only for those days."""
    days = {entry.value for entry in match.entries if entry.kind == "day"}
    for kind, label in _LISTS.items():
        matching = (
            entry
            for entry in entries
            if entry.kind == kind and (not days or kind == "branch" or (entry.time or "")[:10] in days)
        )
        names = [
            clip(f"{entry.value} {entry.note}" if kind == "commit" else entry.value, _NAME_CHARACTERS)
            for entry in matching
        ]
        if names:
            more = f", and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
            yield f"{label}: {', '.join(names[-_MAX_NAMES:])}{more}"
    if session := tree.session(match.path):
        ends = [entry.time for entry in match.entries if entry.kind in ("day", "branch") and entry.time]
        end = max(map(start_of, ends), default=None)
        turns = [turn for turn in session.in_order() if not (end and turn.time and turn.time > end)]
        reply = record.closing_message(turns)
        if reply and reply.number not in work.blocked_turns(tree, match.id):
            yield f"last reply, t{reply.number}: “{clip(without_own_output(reply.text), _REPLY_CHARACTERS)}”"
