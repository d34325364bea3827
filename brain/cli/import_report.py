"""The closing report of `brain import`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from brain.results import ImportCount, ImportResult, Skipped
from brain.text.words import counted

_MAX_ROWS = 15
_LISTED_IN_FULL = 10
_EXAMPLES = 2
_MAX_REASONS = 10
_DETAILS = re.compile(r"\S*\d\S*|'[^']*'|\([^)]*\)")
_HEADINGS = ("Host", "Project", "Sessions", "User turns", "New", "Withdrawn")


def summary_lines(result: ImportResult, closed_lines: Sequence[str]) -> Iterator[str]:
    if result.dry_run:
        yield "Dry run: nothing was changed. The import would report:"
    yield f"{counted(result.added, 'session')} added, {result.updated} updated, {result.unchanged} unchanged."
    yield from _table(result.counts)
    if result.redacted:
        yield f"Secrets were redacted in {counted(result.redacted, 'turn')}."
    if result.filtered:
        yield f"{counted(result.filtered, 'session')} left out by date or project."
    if result.excluded:
        yield f"{result.excluded:,} left out by your exclusions; `brain sources` lists those."
    if result.skipped:
        yield f"{len(result.skipped):,} skipped; see above."
    if result.notices:
        yield f"{counted(len(result.notices), 'note')} on what was passed over; see above."
    yield from closed_lines
    if paths := result.remembered:
        where = paths[0] if len(paths) == 1 else f"these {len(paths)} places"
        yield f"Each Dream will import what is new in {where}. `brain sources remove` stops that."
    if result.commit:
        yield "Next: brain dream"


def _table(counts: Sequence[ImportCount]) -> Iterator[str]:
    """The largest projects, then one row for the rest of each host's."""
    rows = [_row(count.source, count.project or "(none)", [count]) for count in counts[:_MAX_ROWS]]
    rest = defaultdict(list)
    for count in counts[_MAX_ROWS:]:
        rest[count.source].append(count)
    rows += (_row(source, f"({len(group):,} more)", group) for source, group in rest.items())
    rows += [_row("Total", "", counts)] if len(rows) > 1 else []
    columns = len(_HEADINGS) - (not any(count.withdrawn_turns for count in counts))
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    for row in (_HEADINGS, *rows) if rows else ():
        cells = (f"{row[at]:{'<' if at < 2 else '>'}{widths[at]}}" for at in range(columns))
        yield "  " + "  ".join(cells)


def _row(source: str, project: str, counts: Sequence[ImportCount]) -> tuple[str, ...]:
    figures = ((c.sessions, c.user_turns, c.added_turns, c.withdrawn_turns) for c in counts)
    return source, project, *(f"{sum(column):,}" for column in zip(*figures, strict=True))


def left_out_lines(label: str, items: Sequence[Skipped]) -> Iterator[str]:
    """Each item if they are few. Otherwise a few examples of each reason, and how often it applied."""
    reasons = defaultdict(list)
    for index, item in enumerate(items):
        reasons[_DETAILS.sub("", item.reason) if len(items) > _LISTED_IN_FULL else index].append(item)
    groups = sorted(reasons.values(), key=len, reverse=True)
    for group in groups[:_MAX_REASONS]:
        yield from (f"{label} {item.path}: {item.reason}" for item in group[:_EXAMPLES])
        if more := group[_EXAMPLES:]:
            files = counted(len({item.path for item in more}), "file")
            yield f"  and {len(more):,} more like that, in {files}; --json lists them"
    if others := sum(map(len, groups[_MAX_REASONS:])):
        yield f"{label} {others:,} more for other reasons; --json lists them"
