"""Finding the names in a question that the memory never mentions."""

import re
from collections.abc import Callable, Iterator, Sequence

from brain.hits import Hit
from brain.ops.context.evidence import Evidence
from brain.text.english import FUNCTION_WORDS, MONTHS, WEEKDAYS
from brain.text.words import fold, stems
from brain.wiki import pages

_WORD = re.compile(r"(?P<word>[^\W\d_]+)(?P<owns>['’]s\b)?(?![\w])")
_NOT_NAMES = FUNCTION_WORDS | {*MONTHS, *WEEKDAYS, "let", "today", "yesterday", "tomorrow"}
_MAX_NAMES = 6
_SHORTEST_STEM = 4
HITS_READ = 20


def find_unknown_names(question: str, evidence: Evidence, find: Callable[[str], Sequence[Hit]]) -> list[str]:
    """`find` returns up to `HITS_READ` passages for a word. A name is known if any of its words is."""
    names = list(dict.fromkeys(_names(question)))[:_MAX_NAMES]
    owner = set(stems(evidence.tree.policy.owner))

    def is_known(word: str) -> bool:
        if owner.issuperset(stems(word)) or pages.by_name(evidence.tree, word):
            return True
        hits = find(word)
        if len(hits) == HITS_READ and _mentions(hits[-1].text, word):
            return True
        return any(_mentions(_visible_text(hit, evidence), word) for hit in hits)

    return [name for name in names if not any(map(is_known, name.split()))]


def _names(question: str) -> Iterator[str]:
    """Runs of capitalised words. A sentence's first word, or a lower-case one, counts only if possessive."""
    run: list[str] = []
    end = 0
    for match in _WORD.finditer(question):
        word, between = match["word"], question[end : match.start()]
        opens = not end or any(mark in between for mark in ".?!:\n")
        alone = word == question.strip(" ?")
        cased = word[0].isupper() and not question.isupper() and (alone or not opens)
        is_name = (cased or match["owns"]) and len(word) > 1 and fold(word) not in _NOT_NAMES
        if run and not (is_name and cased and between == " "):
            yield " ".join(run)
            run = []
        if is_name and not question[match.start() - 1 : match.start()].isalnum():
            run.append(word)
        end = match.end("word")
    if run:
        yield " ".join(run)


def _visible_text(hit: Hit, evidence: Evidence) -> str:
    """A hit's speaker and text, without retracted parts."""
    if hit.claim or hit.turn is None:
        return "" if hit.status == "retracted" else hit.text
    visible = evidence.at(hit.path, hit.turn)
    return f"{visible.turn.speaker or ''} {visible.text}" if visible else ""


def _mentions(text: str, name: str) -> bool:
    """Search is fuzzy, and finds "sand" for Sandra. Allow a different ending only in a capitalised word."""
    if set(stems(name)) <= set(stems(text)):
        return True
    others = (fold(match["word"]) for match in _WORD.finditer(text) if match["word"][0].isupper())
    start = fold(name)[: max(len(name) - 2, _SHORTEST_STEM)]
    return any(other.startswith(start) for other in others if other not in _NOT_NAMES)
