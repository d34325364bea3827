"""Names in a question of which the memory has no record."""

import re
from collections.abc import Callable, Iterator, Sequence

from brain.ops.packet.evidence import Evidence
from brain.results import Hit
from brain.text.dates import MONTHS, WEEKDAYS
from brain.text.english import FUNCTION_WORDS
from brain.text.words import fold, stems
from brain.wiki import pages
from brain.wiki.tree import Tree

_WORD = re.compile(r"(?P<word>[^\W\d_]+)(?P<owns>['’]s\b)?(?![\w])")
_NO_NAMES = FUNCTION_WORDS | {*MONTHS, *WEEKDAYS, "let", "today", "yesterday", "tomorrow"}
_NAMES_CHECKED = 6
HITS_READ = 20


def strangers(
    question: str, tree: Tree, evidence: Evidence, find: Callable[[str], Sequence[Hit]]
) -> list[str]:
    """`find` gives up to `HITS_READ` passages with a word. A name is known if any word of it is."""
    names = list(dict.fromkeys(_names(question)))[:_NAMES_CHECKED]
    owner = set(stems(tree.policy.owner))

    def is_known(word: str) -> bool:
        if owner.issuperset(stems(word)) or pages.named(tree, word):
            return True
        hits = find(word)
        return len(hits) == HITS_READ or any(_stands(hit, word, evidence) for hit in hits)

    return [name for name in names if not any(map(is_known, name.split()))]


def _names(question: str) -> Iterator[str]:
    """Runs of capitalised words. One that opens a sentence, or is in lower case, must own something."""
    run: list[str] = []
    end = 0
    for match in _WORD.finditer(question):
        word, between = match["word"], question[end : match.start()]
        opens = not end or any(mark in between for mark in ".?!:\n")
        alone = word == question.strip(" ?")
        cased = word[0].isupper() and not question.isupper() and (alone or not opens)
        is_name = (cased or match["owns"]) and len(word) > 1 and fold(word) not in _NO_NAMES
        if run and not (is_name and cased and between == " "):
            yield " ".join(run)
            run = []
        if is_name and not question[match.start() - 1 : match.start()].isalnum():
            run.append(word)
        end = match.end("word")
    if run:
        yield " ".join(run)


def _stands(hit: Hit, word: str, evidence: Evidence) -> bool:
    """Whether a hit's mention is more than retracted evidence."""
    if hit.claim or hit.turn is None:
        return hit.status != "retracted"
    said = evidence.at(hit.path, hit.turn)
    if said is None:
        return False
    return said.text == said.turn.text or set(stems(word)) <= set(stems(f"{said.turn.speaker} {said.text}"))
