"""A shallow English parser: splits text into words and clauses, and marks negation and person."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

from brain.gate.grounding import vocabulary
from brain.gate.grounding.vocabulary import roots
from brain.text.dates import DateMention, find_dates
from brain.text.english import AUXILIARIES, DETERMINERS, FUNCTION_WORDS, root, word_set
from brain.text.words import fold, words

Person = Literal["first", "second", "both", "third", "none"]

QUOTED = re.compile(r"“([^“”]+)”|\"([^\"]+)\"")
_LETTER = r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e3a\u0e47-\u0e4e])"
_TOKEN = re.compile(rf"{_LETTER}+(?:['’]{_LETTER}+)*")
_CAMEL = re.compile(r"\b[A-Za-z][a-z]*(?:[A-Z][a-z]+)+\b")
_CAMEL_PART = re.compile(r"[A-Z]?[a-z]{3,}")
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)\]]*\s|[\n。！？]|\s\[")
_CLAUSE_END = re.compile(r"[,;:]\s|\s[-–]|-\s|[—()，；：、“”]")
_TITLES = word_set("mr mrs ms dr prof st vs e g i")
_JOINERS = word_set("but because although though while whereas which since cause unless until except aber но")
_WEAK_JOINERS = word_set("and so when if as")
_SUBJECTS = word_set("i we you he she they it my our your that there now then")
_QUESTION_OPENERS = (AUXILIARIES - {"been", "being", "having", "doing", "done"}) | word_set(
    "how what who which when where why not any"
)
_FIRST = word_set("i me my mine myself we us our ours ourselves")
_SECOND = word_set("you your yours yourself yourselves ya u")
# Idioms that contain a negator but negate nothing.
_IDIOM = re.compile(
    r"(?i)\b(?:(?:can['’]?t|cannot|can not|couldn['’]t) (?:wait|believe|help (?:but|it)"
    r"|agree more|be (?:happier|more)"
    r"|(?:get|thank you) enough)|long time,? no|no (?:problem|worries|matter|doubt|wonder)"
    r"|not (?:only|just|to mention)|yes(?:\W| and | or )no"
    r"|nothing (?:like|beats|better|but|quite like)|why not|or not"
    r"|don['’]t (?:forget|hesitate) to|never (?:fails?|ceases?) to"
    r"|(?:isn|doesn|don|aren)['’]t (?:it|you|they)\?)"
)


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """As written, without a clitic such as 's or 'll."""
    folded: str
    root: str
    start: int
    end: int
    negator: bool
    possessive: bool
    content: bool
    """True unless this is a negator or a function word, in English or another language."""


@dataclass(frozen=True, slots=True)
class Clause:
    words: tuple[Word, ...]
    sentence: int
    person: Person
    question: bool
    roots: frozenset[str]
    """The roots of the clause's content words."""


@dataclass(frozen=True)
class ParsedText:
    text: str
    words: tuple[Word, ...]
    clauses: tuple[Clause, ...]
    roots: frozenset[str]
    """The roots of all words, including the parts of camel-case names such as runParallel."""

    def sentences(self) -> list[list[Word]]:
        grouped: dict[int, list[Word]] = {}
        for clause in self.clauses:
            grouped.setdefault(clause.sentence, []).extend(clause.words)
        return list(grouped.values())

    def text_of(self, run: Sequence[Word]) -> str:
        """Return the original text from the first of these words to the last."""
        return self.text[run[0].start : run[-1].end]

    @cached_property
    def dates(self) -> tuple[DateMention, ...]:
        """The dates in the text. Relative dates are not resolved."""
        return tuple(find_dates(self.text))

    @cached_property
    def english(self) -> bool:
        foreign = sum(
            word.folded in vocabulary.FOREIGN_WORDS or not word.text.isascii() for word in self.words
        )
        return foreign <= sum(word.folded in FUNCTION_WORDS for word in self.words)


@lru_cache(maxsize=512)
def parse_text(text: str) -> ParsedText:
    tokens = tuple(_words(text))
    clauses: list[Clause] = []
    for number, sentence in enumerate(_sentences(text, tokens)):
        question = re.match(r"\W{0,3}[?？]", text[sentence[-1].end : sentence[-1].end + 4]) is not None
        person: Person = "none"
        pieces = list(_clauses(text, sentence))
        question_start = _start_of_question(pieces) if question else len(pieces)
        for index, clause in enumerate(pieces):
            person = _person(clause) or person
            content = frozenset(word.root for word in clause if word.content)
            clauses.append(Clause(tuple(clause), number, person, index >= question_start, content))
    camel_parts = {root(part.lower()) for name in _CAMEL.findall(text) for part in _CAMEL_PART.findall(name)}
    return ParsedText(text, tokens, tuple(clauses), frozenset(word.root for word in tokens) | camel_parts)


def intentions(phrase: Sequence[Word]) -> set[str]:
    """Return the roots of words that express intent or the future: "hopes", "will", "meant to"."""
    single = {
        word.root for word in phrase if word.root in roots(vocabulary.INTENDING) or word.folded == "will"
    }
    return single | {
        word.root
        for word, following in pairwise(phrase)
        for form in (word.folded, word.root)
        if f"{form} {following.folded}" in vocabulary.INTENDING_PHRASES
    }


def has_root(word_root: str, others: Iterable[str]) -> bool:
    """Whether `others` has this root, allowing for endings that the stemmer leaves: "painter", "paint"."""
    others = others if isinstance(others, set | frozenset) else set(others)
    if word_root in others:
        return True
    if len(word_root) < 4:
        return False
    head = word_root[:4]
    return any(_share_a_stem(word_root, other) for other in others if other.startswith(head))


def shared_roots(word_roots: Iterable[str], others: Set[str]) -> set[str]:
    """Return the roots that also occur in `others`, as `has_root` matches them."""
    return {word_root for word_root in word_roots if has_root(word_root, others)}


def _share_a_stem(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    if long.startswith(short):
        return len(short) >= 5 or len(long) <= 7
    return len(short) >= 6 and long.startswith(short[:-1])


def _words(text: str) -> Iterator[Word]:
    idioms = {index for match in _IDIOM.finditer(text) for index in range(*match.span())}
    for match in _TOKEN.finditer(text):
        written = match[0].replace("’", "'")
        base, _, clitic = written.rpartition("'")
        clitic = clitic.lower() if base else ""
        if clitic in ("s", "ll", "d", "m", "re", "ve"):
            written = base
        literal = match.start() not in idioms
        if clitic == "t":
            yield Word(written, "not", "not", *match.span(), negator=literal, possessive=False, content=False)
            continue
        pieces = [fold(written)] if written.isascii() else words(written)
        for piece in pieces:
            negator = literal and piece in vocabulary.NEGATORS and not _is_mentioned(text, match)
            negator = negator or (piece in ("false", "untrue") and text.startswith(" that ", match.end()))
            shown = written if len(pieces) == 1 else piece
            content = not (negator or piece in FUNCTION_WORDS or piece in vocabulary.FOREIGN_WORDS)
            yield Word(shown, piece, root(piece), *match.span(), negator, clitic == "s", content)


def _is_mentioned(text: str, match: re.Match[str]) -> bool:
    """Whether a negator is a name or part of one: a firm "no", the no votes, --no-cache, not_found."""
    before, after = text[max(match.start() - 6, 0) : match.start()], text[match.end() : match.end() + 1]
    if before[-1:] + after in ('""', "“”", "''", "‘’"):
        return True
    if match[0].lower() == "no" and re.search(r"(?i)\b(?:a|the) $", before):
        return True
    around = text[max(match.start() - 2, 0) : match.start()], text[match.end() : match.end() + 2]
    if match[0].lower() == "not" and around[1][:1] == "-":
        return False  # not-so-good
    return bool(re.fullmatch(r"\S[-_]", around[0]) or re.fullmatch(r"[-_]\w", around[1]))


def _sentences(text: str, tokens: tuple[Word, ...]) -> Iterator[list[Word]]:
    sentence: list[Word] = []
    for word in tokens:
        if sentence and _SENTENCE_END.search(gap := text[sentence[-1].end : word.start]):
            last = sentence[-1]
            if not (
                gap == ". " and (last.folded in _TITLES or (len(last.text) == 1 and last.text.isupper()))
            ):
                yield sentence
                sentence = []
        sentence.append(word)
    if sentence:
        yield sentence


def _clauses(text: str, sentence: list[Word]) -> Iterator[list[Word]]:
    first = 0
    for index in range(1, len(sentence)):
        word = sentence[index]
        following = sentence[index + 1].folded if index + 1 < len(sentence) else ""
        if (
            # "A while" and "because of" do not start a clause.
            (word.folded in _JOINERS and sentence[index - 1].folded not in DETERMINERS and following != "of")
            or (word.folded in _WEAK_JOINERS and following in _SUBJECTS)
            or _CLAUSE_END.search(text[sentence[index - 1].end : word.start])
        ):
            yield sentence[first:index]
            first = index
    yield sentence[first:]


def _start_of_question(clauses: list[list[Word]]) -> int:
    """Return the index of the first clause that is part of the question.

    "I moved last week, how about you?" starts with a statement. "If I move, will it help?" does not.
    """
    for index, clause in enumerate(clauses):
        opener = next((word for word in clause if word.folded not in ("and", "but", "so")), clause[0])
        if opener.folded in _QUESTION_OPENERS:
            return index
        if any(word.folded in _SECOND or word.folded in ("if", "suppose") for word in clause):
            break
    return 0


def _person(clause: list[Word]) -> Person | None:
    folded = [word.folded for word in clause]
    first, second = not _FIRST.isdisjoint(folded), not _SECOND.isdisjoint(folded)
    if not second and {"i", "we", "me", "us"}.isdisjoint(folded) and _has_third_person_subject(clause):
        return "third"
    if not first and {"congrats", "congratulations"}.intersection(folded):
        return "second"
    if first:
        return "both" if second else "first"
    return "second" if second else None


def _has_third_person_subject(clause: list[Word]) -> bool:
    opening = [word for word in clause if word.folded not in _JOINERS | _WEAK_JOINERS][:3]
    if not opening:
        return False
    return opening[0].folded in ("he", "she") or (
        opening[0].folded in ("my", "our") and any(word.root in roots(vocabulary.KIN) for word in opening)
    )
