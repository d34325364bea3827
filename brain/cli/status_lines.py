"""`status` as text, for the terminal and for the MCP tool."""

from collections.abc import Iterator

from brain.cli.claim_lines import conflict_line
from brain.results import Status
from brain.text.words import counted

_MOST_STRAYS = 10


def status_lines(result: Status) -> Iterator[str]:
    yield result.path
    advice = " for `brain dream`" if result.waiting else ""
    yield f"{counted(result.sessions, 'session')}, {result.waiting:,} waiting{advice}"
    yield ", ".join(
        map(counted, (result.pages, result.notes, result.claims), ("page", "note", "current claim"))
    )
    if failed := result.failed_dream:
        yield f"The last Dream failed ({failed.engine}, {failed.time}): {failed.reason}"
        yield f"  {failed.remedy}"
    if result.overdue:
        yield f"Dream is overdue: {counted(result.overdue, 'session')} arrived over two days ago."
        yield "  Run `brain dream`. `brain dream schedule --install` runs it every night."
    yield from (f"set aside: {each.session}: {each.reason}" for each in result.set_aside)
    if result.set_aside:
        yield "  `brain dream --retry` tries again."
    yield from map(conflict_line, result.conflicts)
    if result.unreviewed:
        yield f"{counted(result.unreviewed, 'paraphrased claim')} not reviewed; see `brain dream review`"
    if result.queued:
        yield f"{counted(result.queued, 'captured conversation')} queued for the next write"
    if result.hook_failures:
        yield f"{counted(result.hook_failures, 'hook failure')}; see `brain hook status`"
    if result.edited:
        yield f"{counted(result.edited, 'file')} edited by hand, to be committed as yours by the next write"
    yield from (f"not part of the memory, and not committed: {path}" for path in result.strays[:_MOST_STRAYS])
    if result.strays[_MOST_STRAYS:]:
        yield f"  and {len(result.strays) - _MOST_STRAYS:,} more; `brain status --json` lists them"
