"""A piece of work, as a to-do names it and as someone later says that it is done."""

import re
from dataclasses import dataclass
from functools import lru_cache

from brain.text.words import stem, words
from dream.offline.reading.clauses import Clause, project_clauses, restored, without_asides
from dream.offline.reading.language import Language, detect

_MAKING, _MENDING = "making", "mending"
_REPORTS = ("work_is_done", "did_work", "work_unwanted", "work_called_off")
_ACTIONS = (_MAKING, _MENDING, "removing")


@dataclass(frozen=True, slots=True)
class Task:
    action: str | None
    """None where the work is only named, or only said to be done."""
    terms: frozenset[str]
    head: frozenset[str]
    """Of "a cleanup job for old sessions", the cleanup job."""

    def finishes(self, wanted: "Task", *, by_its_head: bool = False) -> bool:
        """Whether it is the same work, in full or `by_its_head`. Fixing a script is not removing it."""
        named = self.action is None and wanted.action in self.terms
        terms = self.terms - {wanted.action} if named else self.terms
        alike = self.action == wanted.action or {self.action, wanted.action} in (
            {None, _MAKING},
            {None, _MENDING},
        )
        short = by_its_head and len(self.terms) > 1 and wanted.head <= terms <= wanted.terms
        return (named or alike) and (terms == wanted.terms or short)


@lru_cache(maxsize=4096)
def wanted(quote: str) -> Task | None:
    """The work that a to-do or a plan names."""
    spoken = detect(quote)
    text = spoken.spelt_out(quote).rstrip(".! ")
    found = spoken.pattern("to_do").fullmatch(spoken.pattern("task_end").sub("", text))
    return _task(found, (), spoken) if found else None


@lru_cache(maxsize=4096)
def finished(quote: str) -> tuple[Task, ...]:
    """The work that a quote says outright is done, or no longer wanted."""
    spoken = detect(quote)
    if any(
        spoken.pattern(name).search(spoken.spelt_out(quote)) for name in ("unsure", "doubt", "unfinished")
    ):
        return ()
    return tuple(filter(None, (_done(each, spoken) for each in project_clauses(quote, None, spoken))))


def _done(clause: Clause, spoken: Language) -> Task | None:
    bare = without_asides(clause, spoken).text
    if spoken.pattern("setback").search(clause.text, len(bare)):
        return None
    text = spoken.pattern("task_end").sub("", bare)
    matches = (spoken.pattern(name).fullmatch(text) for name in _REPORTS)
    found = next(filter(None, matches), None)
    return _task(found, clause.quotations, spoken) if found else None


def _task(found: re.Match[str], quotations: tuple[str, ...], spoken: Language) -> Task | None:
    work = restored(found["work"], quotations)
    verb = (found["verb"] or "").lower()
    action = next((each for each in _ACTIONS if spoken.pattern(each).fullmatch(verb)), None)
    if action is None and verb and not spoken.pattern("finishing").fullmatch(verb):
        action = stem(verb)
    limit = None if spoken.pattern("and").search(work) else spoken.pattern("thing_scope").search(work)
    terms, head = (_terms(each, spoken) for each in (work, work[: limit.start()] if limit else work))
    return Task(action, terms, head) if spoken.substance(work) and terms else None


def _terms(text: str, spoken: Language) -> frozenset[str]:
    return frozenset(stem(word) for word in words(text) if word not in spoken.words("common"))
