"""Named tools that a clause takes up or gives up, however the rest of it is worded.

A cue sees each name as a row of daggers, and need match only the words round it. Whatever else the clause
says becomes a limit, so "We removed the Gradle shadow plugin" cannot give up Gradle.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from brain.text.words import stem
from dream.offline.reading.clauses import Clause, restored
from dream.offline.reading.language import Language
from dream.offline.reading.stances import Stance
from dream.offline.reading.things import named_thing

_TOKEN = re.compile(r"§\d+|\w(?:[\w.+#-]*[\w+#])?")
_MEANT, _OTHER = "‡", "†"
_LONGEST_NAME = 3
# In words. A longer one is prose, in which a name stands among too much else.
_LONGEST_CLAUSE = 20


@dataclass(frozen=True, slots=True)
class _Name:
    start: int
    end: int
    known: bool


def kinds_of(name: str, spoken: Language) -> frozenset[str]:
    """The groups of rival tools that a name belongs to."""
    return _groups(spoken).get(name.lower(), frozenset())


def taken_up(clause: Clause, spoken: Language) -> list[Stance]:
    """The tools that it gives as the project's choice. A name that is not known needs a surer cue."""
    names = list(_names(clause, spoken))
    known = [each for each in names if each.known]
    meant = known or names[-1:]
    masked = _masked(clause.text, meant, _MEANT if known else _OTHER)
    if not meant or not spoken.pattern("taking_up").search(masked):
        return []
    if spoken.pattern("no_choice").search(masked):
        return []
    instead = bool(spoken.pattern("from_now").search(clause.dated_text))
    return [_stance(clause, each, masked, spoken, holds=True, instead=instead) for each in meant]


def given_up(clause: Clause, spoken: Language) -> list[Stance]:
    names = list(_names(clause, spoken))
    ended = []
    for name in names:
        masked = _masked(_masked(clause.text, names, _OTHER), [name], _MEANT)
        rivalled = _has_rival(clause.text[name.start : name.end], clause, spoken)
        cue = spoken.pattern("giving_way").search(masked) if rivalled else None
        cue = cue or spoken.pattern("giving_up").search(masked)
        rest = _beside(cue, clause.text) if cue else None
        if rest is not None and not spoken.pattern("no_change").search(rest):
            ended.append(_stance(clause, name, rest, spoken, holds=False))
    return ended


def _stance(
    clause: Clause, name: _Name, limit: str, spoken: Language, *, holds: bool, instead: bool = False
) -> Stance:
    said = restored(clause.text[name.start : name.end], clause.quotations)
    idle = spoken.words("of_a_choice")
    words = (each for each in _TOKEN.findall(limit) if idle.isdisjoint((each.lower(), stem(each.lower()))))
    thing = named_thing(said, restored(" ".join(words), clause.quotations), spoken)
    kinds = kinds_of(said, spoken)
    return Stance("we", "uses", thing, holds, when=clause.when, joint=True, instead=instead, kinds=kinds)


def _beside(cue: re.Match[str], text: str) -> str:
    """What stands outside a cue, and what its groups took from inside it."""
    inside = (text[slice(*cue.span(group))] for group in range(1, cue.re.groups + 1) if cue[group])
    return " ".join((text[: cue.start()], *inside, text[cue.end() :]))


def _masked(text: str, names: Iterable[_Name], mark: str) -> str:
    for name in names:
        text = text[: name.start] + mark * (name.end - name.start) + text[name.end :]
    return text


def _names(clause: Clause, spoken: Language) -> Iterator[_Name]:
    """Known tools, the longest first, and runs of words that a capital marks as a name."""
    tokens = list(_TOKEN.finditer(clause.text))
    index = 0
    while index < len(tokens) <= _LONGEST_CLAUSE:
        if tokens[index][0].islower() and tokens[index][0] not in _first_words(spoken):
            index += 1
            continue
        runs = [tokens[index : index + length] for length in range(_LONGEST_NAME, 0, -1)]
        spans = [(run, clause.text[run[0].start() : run[-1].end()]) for run in runs]
        known = next((run for run, said in spans if _is_tool(said, clause, spoken)), None)
        run = known or next((run for run, said in spans if _is_name(said, run[0].start(), spoken)), None)
        if run:
            yield _Name(run[0].start(), run[-1].end(), known is not None)
        index += len(run) if run else 1


def _is_tool(said: str, clause: Clause, spoken: Language) -> bool:
    """An ordinary word names a tool only with a capital, or beside a rival."""
    key = restored(said, clause.quotations).lower()
    if key not in _tools(spoken):
        return False
    return key not in spoken.words("ordinary_tools") or not said.islower() or _has_rival(key, clause, spoken)


def _has_rival(name: str, clause: Clause, spoken: Language) -> bool:
    """Whether the quote names another tool for the same job."""
    rivals = {each for group in kinds_of(name, spoken) for each in group.split("/")} - {name.lower()}
    said = (each for each in rivals if each in clause.quote.lower())
    found = (
        re.search(rf"(?<![\w.-]){re.escape(each)}(?![\w-])", clause.quote, re.IGNORECASE) for each in said
    )
    return any(each and each[0] not in spoken.words("ordinary_tools") for each in found)


def _is_name(said: str, start: int, spoken: Language) -> bool:
    words = said.split(" ")
    ordinary = spoken.words("common") | spoken.words("not_names")
    capitalised = all(each[:1].isupper() and each[-1:].isalnum() for each in words)
    explained = start == 0 and words[0].istitle()
    return capitalised and not explained and ordinary.isdisjoint(said.lower().split())


@cache
def _tools(spoken: Language) -> frozenset[str]:
    return spoken.words("tools").union(spoken.words("capitalised_tools"), _groups(spoken))


@cache
def _first_words(spoken: Language) -> frozenset[str]:
    return frozenset(each.partition(" ")[0] for each in _tools(spoken))


@cache
def _groups(spoken: Language) -> dict[str, frozenset[str]]:
    groups: dict[str, frozenset[str]] = {}
    for group in spoken.words("rivals"):
        for name in group.split("/"):
            groups[name] = groups.get(name, frozenset()) | {group}
    return groups
