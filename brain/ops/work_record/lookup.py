"""Looking up the dates, files, branches and tickets that a question names in the work record.

Names are recognised by their shape and by being in the record. The rest of the question matters only by its
length: the fewer other words it has, the more likely the names are its main subject.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from brain.formats.work import Entry
from brain.hits import Hit
from brain.search.terms import dates_in
from brain.store.catalog_reader import RowSource
from brain.text.dates import DateMention, Period, parse_period, period_of, shift
from brain.text.english import content_roots
from brain.text.words import clip, words
from brain.wiki import work

_MAX_CHARACTERS = 2000
_MAX_NAMES = 8
_NAME_CHARACTERS = 120
_MAX_PERIOD_DAYS = 31
_WEEK_DAYS = 7
_FEW_WORDS = 3

_TOKEN = re.compile(r"[\w~./\\@+#-]*\w(?::\d+)*")
_NAME_SHAPE = re.compile(r"\w[./\\_-]\w|^[.#]\w|\wfile$|^[A-Z]{4,}$")
_FILE = re.compile(r".*\w\w\.[A-Za-z]\w{0,7}")
_BRANCH = re.compile(r"[\w.-]+/[\w.]+[/_-][\w./-]+")
_RANGE = re.compile(r"\s*(?:to|through|until|[-–])\s*")


class Match(NamedTuple):
    """A session that matches every kind of thing named."""

    path: str
    id: str
    project: str | None
    entries: list[Entry]
    """The matching entries, most informative first."""


@dataclass(slots=True)
class Lookup:
    periods: list[Period] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """Each name and its kind: `file`, `branch` or `ticket`."""
    topic: set[str] = field(default_factory=set)
    """The roots of the question's other words."""
    matches: list[Match] = field(default_factory=list)
    """Sessions that changed a file before those that only read it, then newest first."""
    has_projects: bool = False

    @property
    def is_main_subject(self) -> bool:
        """Whether the question is about the names and dates, rather than only narrowed by them."""
        if not (self.names or self.periods):
            return False
        if not (self.has_projects or self.names):
            return not self.topic
        narrow = self.names or all(period.days <= _WEEK_DAYS for period in self.periods)
        return len(self.topic) <= (_FEW_WORDS if narrow else 1)

    @property
    def subject(self) -> str:
        names = [f"{kind} {clip(name, _NAME_CHARACTERS)}" for name, kind in self.names.items()]
        days = (
            f"{period.start} to {shift(period.end, -1, 'day')}" if period.days > 1 else str(period.start)
            for period in self.periods
        )
        return ", ".join((*names, *days))

    @property
    def notice(self) -> str | None:
        return (
            f"No session is on record for {self.subject}."
            if self.is_main_subject and not self.matches
            else None
        )

    def accepts(self, hit: Hit) -> bool:
        """Whether to keep a search hit.

        If the names are the main subject, a hit that shares only the question's other words is noise.
        """
        max_words = _FEW_WORDS if self.names and not self.matches else 1
        if not (self.is_main_subject and self.has_projects) or len(self.topic) > max_words:
            return True
        if any(match.id == hit.session for match in self.matches):
            return True
        hit_words = words(hit.text)
        stems = (re.sub(r"(?<=\w)\.\w+$", "", name.rpartition("/")[2]) for name in self.names)
        if any(set(words(stem)).issubset(hit_words) for stem in stems):
            return True
        day = parse_period(hit.date or "")
        mentions = dates_in(hit.text, hit_words, day.start if day else None) if self.periods else ()
        spans = filter(None, (day, *(mention.period for mention in mentions)))
        # A date with no year may also mean next year's, for which something is planned.
        next_year = [
            Period(shift(period.start, 1, "year"), shift(period.end, 1, "year")) for period in self.periods
        ]
        return any(span.overlaps(period) for span in spans for period in (*self.periods, *next_year))


def look_up(catalog: RowSource, question: str, today: date) -> Lookup:
    text = question[:_MAX_CHARACTERS].encode(errors="replace").decode()
    projects = "SELECT 1 FROM {db}.sessions WHERE {seen} AND project IS NOT NULL LIMIT 1"
    lookup = Lookup(has_projects=bool(catalog.rows(projects)))
    by_kind: dict[str, list[tuple[str, Entry]]] = {}
    for token, name, kind, entries in _names(catalog, text, lookup.has_projects):
        if len(lookup.names) < _MAX_NAMES:
            lookup.names[name] = kind
            by_kind.setdefault(kind, []).extend(entries)
            text = _blank_out(text, *token.span())
    lookup.periods, text = _periods(catalog, text, today)
    for period in lookup.periods:
        by_kind.setdefault("day", []).extend(work.in_period(catalog, period))
    lookup.topic = set(content_roots(text)) - set(content_roots(" ".join(lookup.names.values())))
    lookup.matches = _matches(catalog, list(by_kind.values()))
    if lookup.topic and lookup.matches and not lookup.names:
        # For sessions outside any project, leave a date with a topic to search ranking.
        lookup.matches = [match for match in lookup.matches if match.project]
        lookup.periods = lookup.periods if lookup.matches else []
    return lookup


def _blank_out(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]


def _names(
    catalog: RowSource, text: str, has_projects: bool
) -> Iterator[tuple[re.Match[str], str, str, list[tuple[str, Entry]]]]:
    """Yield each name's token, text, kind and entries. A name not in the record needs a clear shape."""
    tokens = list(_TOKEN.finditer(text))
    beside_branch = {
        index + step for index, token in enumerate(tokens) if token[0].lower() == "branch" for step in (-1, 1)
    }
    for index, token in enumerate(tokens):
        name = token[0].partition(":")[0].removeprefix("@")
        # A plain word such as `main` counts as a name only if it is quoted or next to "branch".
        quoted = text[token.start() - 1 : token.start()] in ("`", '"', "“") and index > 0
        shaped = _NAME_SHAPE.search(name)
        if not (shaped or quoted or index in beside_branch):
            continue
        known = {
            "branch": work.by_name(catalog, "branch", name.removeprefix("origin/")),
            "file": work.of_file(catalog, name),
            "ticket": work.by_name(catalog, "ticket", name),
        }
        listed = ((kind, list(matches)) for kind, matches in known.items())
        kind, entries = next((pair for pair in listed if pair[1]), (None, []))
        if kind is None and has_projects and not name.startswith("//"):  # `//` is the rest of a URL.
            last = index == len(tokens) - 1 and content_roots(name)
            if index in beside_branch and (shaped or last):
                kind = "branch"
            elif _FILE.fullmatch(name):
                # os.Getwd and example.com look like files too, so require an extension that is on record.
                kind = "file" if work.has_extension(catalog, name.rpartition(".")[2]) else None
            elif _BRANCH.fullmatch(name) and not name[0].isdigit():
                kind = "branch"
        if kind:
            yield token, name, kind, entries


def _periods(catalog: RowSource, text: str, today: date) -> tuple[list[Period], str]:
    """The periods that a text names, and the text without them."""
    periods: list[Period] = []
    rest, previous = text, None
    for mention in dates_in(text, words(text), today)[:_MAX_NAMES]:
        period = resolve_period(catalog, mention, today)
        if period is None or period.days > _MAX_PERIOD_DAYS or period.start > today:
            continue
        before = text[: mention.start].lower()
        if previous and (
            _RANGE.fullmatch(before, previous.end) or before[: previous.start].rstrip().endswith("between")
        ):
            period = Period(periods.pop().start, period.end)
        elif before.rstrip().endswith("since"):
            period = Period(period.start, shift(today, 1, "day"))
        periods.append(period)
        rest, previous = _blank_out(rest, mention.start, mention.end), mention
    return periods, rest


def resolve_period(catalog: RowSource, mention: DateMention, today: date) -> Period | None:
    """A date with no year means the latest such day on record, or else the latest in the past."""
    period = mention.period
    if not (period and mention.kind == "calendar" and mention.month and not mention.year):
        return period
    month = f"%-{mention.month:02}-"
    if day := work.last_day_like(
        catalog, f"{month}{mention.day:02}" if mention.day else f"{month}%", str(today)
    ):
        return parse_period(day if mention.day else day[:7])
    if period.start <= today:
        return period
    return period_of(shift(period.start, -1, "year"), "day" if mention.day else "month")


def _matches(catalog: RowSource, kinds: Sequence[Sequence[tuple[str, Entry]]]) -> list[Match]:
    """The sessions that have an entry of every kind named."""
    shared = set.intersection(*({path for path, _ in pairs} for pairs in kinds)) if kinds else set()
    entries: dict[str, list[Entry]] = {path: [] for path in sorted(shared)}
    for path, entry in (pair for pairs in kinds for pair in pairs if pair[0] in shared):
        entries[path].append(entry)

    def rank(entry: Entry) -> tuple[bool, bool, str]:
        return entry.kind == "changed", entry.kind != "day", entry.time or ""

    matches = []
    for path, session_entries in entries.items():
        query = "SELECT id, project FROM {db}.sessions WHERE {seen} AND path = ?"
        [(session_id, project)] = catalog.rows(query, path)
        matches.append(Match(path, session_id, project, sorted(session_entries, key=rank, reverse=True)))
    return sorted(matches, key=lambda match: rank(match.entries[0]), reverse=True)


def prompt_for(entries: Sequence[Entry], entry: Entry) -> Entry | None:
    """The entry that quotes the session's prompt at about the time of `entry`."""
    if entry.kind in ("day", "branch") and entry.note:
        return entry
    days = [day for day in entries if day.kind == "day" and day.note]
    said = {other.turn: index for index, other in enumerate(entries)}
    so_far = (day for day in reversed(days) if said[day.turn] <= said.get(entry.turn, len(entries)))
    return next(so_far, next(iter(days), None))
