"""Lays out a publication: the pages, the skills and the block, with what teammates published kept in them."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import zip_longest

from brain.formats import layout, markup
from brain.formats.published import PAGES, Sheet, Statement, managed
from brain.importers.files import AGENT_FILES
from brain.ops.context.tokens import bytes_in
from brain.ops.publishing.selection import Item, Subject
from brain.text.words import clip, words

INDEX = "All pages"
BLOCK = "block"

_BLOCK_BYTES = 5400
"""1,500 tokens at 3.6 bytes each: paths and tags take more tokens than prose does."""
_MAP_BYTES, _CHECK_BYTES = 2300, 750
_CONVENTIONS, _OTHER, _OVERVIEW = "Conventions", "Other notes", "Overview"
_ALWAYS_READ = {
    _CONVENTIONS: "all the rules. Read it before any change, commit or review",
    _OVERVIEW: "what holds for the whole project. Read it before any change",
}
_RULES, _CHECKS = "Rules that matter most", "How to check work"
_SMALLEST_PAGE = 3
_MOSTLY, _SAME_WORDS = 0.7, 0.4
_MOST_TOPICS, _LONGEST_TOPIC = 12, 32
_PLAIN_WORD = re.compile(r"`[A-Za-z][a-z]*`")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_INTRODUCTION = (
    "Learnt from past work on this repository; people named here are its developers. "
    "A dated statement may have aged, so check it against the code."
)


def _key(title: str) -> str:
    name = markup.plain(title)
    # Where case does not count, a host would take `agents.md` for its instructions.
    return layout.slug(f"{name} notes" if f"{name.lower()}.md" in AGENT_FILES else name)


def _statement(tag: str, section: str, item: Item) -> Statement:
    return Statement(tag, section, item.text, item.code, item.language)


class Draft:
    """One memory's part of a publication. Pages and skills are keyed by their preferred file name."""

    def __init__(self, items: Sequence[Item], tag: str) -> None:
        self._tag = tag
        self._main = next((item.subject for item in items if item.subject.is_main), Subject())
        by_subject: dict[Subject, list[Item]] = defaultdict(list)
        for item in items:
            by_subject[item.subject].append(item)
        self.pages = self._pages(by_subject)
        self.skills = dict(filter(None, (self._skill(*pair) for pair in by_subject.items())))
        self.block = self._block(by_subject)

    def _title(self, subject: Subject) -> str:
        """In its own repository, a page need not start with the project's name."""
        if subject.is_main:
            return _OVERVIEW
        rest = subject.title.removeprefix(f"{self._main.title} ")
        return rest[:1].upper() + rest[1:] if rest != subject.title else rest or _OTHER

    def _pages(self, by_subject: Mapping[Subject, list[Item]]) -> dict[str, Sheet]:
        """All rules share one page, because a reader cannot tell which subject's rules bear on a task."""
        placed: dict[str, list[tuple[str, Item]]] = {_CONVENTIONS: [], _OVERVIEW: []}
        for subject, items in by_subject.items():
            title, facts = self._title(subject), [item for item in items if item.role != "rule"]
            label = "" if title in (_OVERVIEW, _OTHER) else title
            placed[_CONVENTIONS] += [(label, item) for item in items if item.role == "rule"]
            if subject.is_main or len(facts) >= _SMALLEST_PAGE:
                title = next((known for known in placed if _key(known) == _key(title)), title)
                placed.setdefault(title, []).extend((item.section, item) for item in facts)
            else:
                placed.setdefault(_OTHER, []).extend((label, item) for item in facts)
        return {
            _key(title): Sheet(
                title,
                tuple(_statement(self._tag, section, item) for section, item in pairs),
                () if title in _ALWAYS_READ else self._topics(title, [item for _, item in pairs]),
            )
            for title, pairs in placed.items()
            if pairs
        }

    def _topics(self, title: str, items: Sequence[Item]) -> tuple[tuple[str, str], ...]:
        """When to open a page: its subjects' names, its claims' situations and its identifiers."""
        subjects = dict.fromkeys(item.subject for item in items if item.subject.title)
        titles = [self._title(subject) for subject in subjects if title == _OTHER]
        aliases = [
            alias for subject in subjects if self._title(subject) == title for alias in subject.aliases
        ]
        situations = Counter(name for item in items for name in item.situations if "/" not in name)
        spans = (span[0] for item in items for span in markup.scan(item.text) if span["code"])
        identifiers = Counter(span for span in spans if not _PLAIN_WORD.fullmatch(span))
        ranked = ([name for name, _ in found.most_common()] for found in (situations, identifiers))
        mixed = (name for row in zip_longest(aliases, *ranked) for name in row if name)
        topics: list[str] = []
        known = set(words(f"{title} {self._main.title}"))
        for name in (*titles, *mixed):
            name = name.partition(", ")[0] if "`" not in name else name
            if len(name) <= _LONGEST_TOPIC and ", " not in name and not known.issuperset(words(name)):
                known.update(words(name))
                topics.append(name)
        return tuple((self._tag, topic) for topic in topics[:_MOST_TOPICS])

    def _skill(self, subject: Subject, items: Sequence[Item]) -> tuple[str, Sheet] | None:
        """A subject's steps, after the rules that they must obey. None unless they make a procedure."""
        # In a skill, Claude Code runs a code span that follows `!`.
        items = [item for item in items if not re.search("!`|`!", item.text + item.code)]
        steps = [item for item in items if item.role == "check" and not item.is_recorded]
        # Steps without a subject have nothing in common.
        if not subject.title or not _is_procedure(steps):
            return None
        title = "Build and check" if subject.is_main else self._title(subject)
        rules = [item for item in items if item.role == "rule" and not subject.is_main]
        sections = (("Rules", rules), ("Steps", steps))
        lines = (_statement(self._tag, section, item) for section, group in sections for item in group)
        return _skill_name(title), Sheet(title, tuple(lines), self._topics(title, steps))

    def _block(self, by_subject: Mapping[Subject, list[Item]]) -> Sheet:
        """The candidates, best first. One from a subject's page names the subject, to stand alone."""
        items = [item for group in by_subject.values() for item in group if "\n" not in item.code]
        general = {
            subject
            for subject, group in by_subject.items()
            if subject.is_main
            or not subject.title
            or sum(item.role == "rule" for item in group) > _MOSTLY * len(group)
        }

        def statement(section: str, item: Item) -> Statement:
            text = f"{item.text} {markup.code(item.code)}" if item.code else item.text
            title = self._title(item.subject)
            stands_alone = item.subject in general or {*words(title)} <= {*words(text)}
            return Statement(self._tag, section, text if stands_alone else f"{title}: {text}")

        rules = (statement(_RULES, item) for item in _best_rules(items, general))
        return Sheet("", (*rules, *(statement(_CHECKS, item) for item in _best_checks(items))))


def _is_procedure(steps: Sequence[Item]) -> bool:
    """Whether there are several steps: in different statements, in a script, or in one that recurs."""
    commands = {command for step in steps for command in _commands(step)}
    is_several = len(commands) > 1 and (len(steps) > 1 or steps[0].is_recurring)
    return is_several or len(steps) > 2 or any("\n" in step.code for step in steps)


def _best_rules(items: Sequence[Item], general: Collection[Subject]) -> list[Item]:
    """Rules for all work come before a subject's. None only rewords the evidence of a better one."""

    def rank(rule: Item) -> tuple[int, bool]:
        # A sentence with a date tells of an occasion, not of the rule.
        return -rule.weight - (rule.subject in general), bool(_DAY.search(rule.text))

    chosen: list[Item] = []
    for rule in sorted((item for item in items if item.role == "rule"), key=rank):
        own = set(words(rule.text))
        alike = (other for other in chosen if rule.turns and rule.turns <= other.turns)
        if not any(len(own.intersection(words(other.text))) >= _SAME_WORDS * len(own) for other in alike):
            chosen.append(rule)
    return chosen


def _best_checks(items: Sequence[Item]) -> list[Item]:
    """The project's own procedures, then one for each subject, by how often their commands are named.

    One is left out if another has all of its commands.
    """
    mentions = Counter(command for item in items for command in _commands(item))

    def rank(item: Item) -> tuple[int, ...]:
        use = sum(mentions[command] - 1 for command in _commands(item))
        return not item.is_recorded, item.subject.is_main, use, item.weight

    chosen: list[Item] = []
    named: set[str] = set()
    for check in sorted((item for item in items if item.role == "check"), key=rank, reverse=True):
        subject, commands = check.subject, _commands(check)
        has_one = subject.title and not subject.is_main and any(other.subject == subject for other in chosen)
        if not (has_one or (commands and commands <= named)):
            chosen.append(check)
            named |= commands
    return [
        check for check in chosen if not any(set() < _commands(check) < _commands(other) for other in chosen)
    ]


def _commands(item: Item) -> set[str]:
    """The code that has arguments."""
    spans = (span[0].strip("` ") for span in markup.scan(item.text) if span["code"])
    return {code for code in (*spans, item.code) if " " in code}


def _skill_name(title: str) -> str:
    ascii_title = unicodedata.normalize("NFKD", markup.plain(title)).encode("ascii", "ignore").decode()
    name = "-".join(re.findall("[a-z0-9]+", ascii_title.lower()))[:48].strip("-")
    return f"{name or layout.short_hash(title)}-steps"


def merge(
    mine: Mapping[str, Sheet], found: Iterable[Sheet], own: Collection[str], *, skills: bool = False
) -> dict[str, Sheet]:
    """This memory's sheets, with what others published in those that were found."""
    theirs: dict[str, list[Sheet]] = defaultdict(list)
    for sheet in found:
        theirs[(_skill_name if skills else _key)(sheet.title)].append(sheet)
    merged = {}
    for key in sorted({*mine, *theirs}):
        new = mine.get(key, Sheet(""))
        kept = [line for sheet in theirs[key] for line in sheet.statements if line.publisher not in own]
        topics = [pair for sheet in theirs[key] for pair in sheet.topics if pair[0] not in own]
        # Order by publisher, so that the result is the same whoever runs last.
        statements = sorted(dict.fromkeys((*kept, *new.statements)), key=lambda line: line.publisher)
        if statements:
            tags = {line.publisher for line in statements}
            pairs = (pair for pair in dict.fromkeys((*topics, *new.topics)) if pair[0] in tags)
            title = theirs[key][0].title if kept else new.title
            merged[key] = Sheet(title, tuple(statements), tuple(sorted(pairs, key=lambda pair: pair[0])))
    return merged


def page_text(name: str, sheet: Sheet) -> str:
    lines = [f"# {sheet.title}", "", _INTRODUCTION, *sheet.topic_lines(), *sheet.statement_lines()]
    return managed(name, lines) + "\n"


def skill_text(name: str, sheet: Sheet) -> str:
    topics = ", ".join(dict.fromkeys(topic for _, topic in sheet.topics))
    use = f" Use when a task involves {topics}." if topics else " Use before doing such work here."
    description = re.sub(
        "[<>]", "", markup.plain(f"{sheet.title}: this repository's commands and steps.{use}")
    )
    description = json.dumps(clip(description, 1000), ensure_ascii=False).replace("---", "-")
    pointer = f"Rules and known traps are in `{PAGES}/`; AGENTS.md says which page to open."
    lines = [f"# {sheet.title}", "", pointer, *sheet.topic_lines(), *sheet.statement_lines()]
    return managed(name, lines, f"---\nname: {name}\ndescription: {description}\n---\n\n") + "\n"


def _map_lines(named: Mapping[str, Sheet], topics: int, folder: str = f"{PAGES}/") -> list[str]:
    lines = []
    for name, sheet in sorted(
        named.items(), key=lambda pair: (pair[1].title != _CONVENTIONS, pair[1].title != _OVERVIEW)
    ):
        when = ", ".join(list(dict.fromkeys(topic for _, topic in sheet.topics))[:topics])
        when = _ALWAYS_READ.get(sheet.title, when or "further facts")
        lines.append(f"- [{sheet.title}]({folder}{name}.md): {when}")
    return lines


def page_map(named: Mapping[str, Sheet]) -> list[str] | None:
    """A line for each page, with as many topics as fit. None if the pages are too many for the block."""
    maps = (_map_lines(named, topics) for topics in range(_MOST_TOPICS, 1, -1))
    return next((lines for lines in maps if bytes_in("\n".join(lines)) <= _MAP_BYTES), None)


def index_text(name: str, named: Mapping[str, Sheet]) -> str:
    return managed(name, [f"# {INDEX}", "", *_map_lines(named, _MOST_TOPICS, "")]) + "\n"


def short_map(named: Mapping[str, Sheet], index: str) -> list[str]:
    first = {name: sheet for name, sheet in named.items() if sheet.title in _ALWAYS_READ}
    return [*_map_lines(first, 4), f"- [{INDEX}]({PAGES}/{index}.md): find those on your task's subject"]


def block_text(candidates: Iterable[Statement], map_lines: Sequence[str]) -> str:
    """Publishers take turns, each with its best statement, until the block is full."""

    def render(statements: Sequence[Statement]) -> str:
        sheet = Sheet("", tuple(sorted(statements, key=lambda line: line.section != _RULES)))
        guide = f"Before a task, open the pages on its subject, or search `{PAGES}/` for the names in it."
        lines = ["## Project knowledge", "", _INTRODUCTION, *sheet.statement_lines(3)]
        return managed(BLOCK, [*lines, "\n### Decisions and traps, by subject\n", guide, "", *map_lines])

    candidates = list(dict.fromkeys(candidates))
    tags = sorted({line.publisher for line in candidates})
    chosen: list[Statement] = []
    for section, limit in ((_CHECKS, bytes_in(render([])) + _CHECK_BYTES), (_RULES, _BLOCK_BYTES)):
        queues = (
            [line for line in candidates if (line.publisher, line.section) == (tag, section)] for tag in tags
        )
        for line in (line for row in zip_longest(*queues) for line in row if line):
            if bytes_in(render([*chosen, line])) <= limit:
                chosen.append(line)
    return render(chosen)
