"""Whether the names and identifiers in a statement are given by its evidence."""

import re
from collections.abc import Iterator, Sequence

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.people import People
from brain.gate.grounding.reading import Reading, Word, akin
from brain.gate.grounding.sources import Grounds
from brain.gate.grounding.vocabulary import roots
from brain.text.english import AUXILIARIES, DETERMINERS, FUNCTION_WORDS, is_past, root
from brain.text.words import fold, words

_CHUNK = re.compile(r"[-~./$@]*[A-Za-z0-9_](?:[A-Za-z0-9_./:@=+#\\-]*[A-Za-z0-9_+#])?")
_IDENTIFIER = re.compile(
    r"^--?[A-Za-z]|^[~.$@/]+[A-Za-z_/]|[_@\\]|\w\w\.[A-Za-z]|\w\.[a-z]{2}|\d\.\d+\.\d|^[A-Za-z]+\d|/.*/"
    r"|[A-Za-z](?:\+\+|#)$|^(?=.*\d)(?=.*[a-f])[0-9a-f]{7,}$"
)
_PROPER_NAME = re.compile(r"[A-Z][A-Za-z]*(?:[-. ][A-Za-z]+){0,3}(?:[- ]?\d)?|[a-z]+\.js")
_NAME_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d")
_COMMON_ENDING = re.compile(r".{3,}(?:ing|tions?|ments?|ness|ity|ally|ously|ful|ive)|.{4,}ed")
_NEVER_A_NAME = re.compile(r"(?:s|ly|tion|ment|ity)$|^(?:owner|user|assistant|agent|using|today)$")
_ORDINARY = (
    vocabulary.OPENERS,
    vocabulary.GENERAL,
    vocabulary.REPORTING,
    vocabulary.PREFERRING,
    vocabulary.LABELS,
    vocabulary.NEGATIVE,
    vocabulary.KIN,
)


def identifiers(text: str) -> list[re.Match[str]]:
    """Paths, flags, versions, addresses and names from code."""
    return [match for match in _CHUNK.finditer(text) if _IDENTIFIER.search(match[0])]


def _is_ordinary(word: Word) -> bool:
    return word.folded in vocabulary.COMMANDS or any(word.root in roots(kind) for kind in _ORDINARY)


def check_names(claim: Reading, grounds: Grounds, people: People) -> Iterator[Fault]:
    covered = {index for date in claim.dates for index in range(date.start, date.end)}
    for match in identifiers(claim.text):
        if covered.isdisjoint(range(*match.span())):
            covered.update(range(*match.span()))
            if not (is_named(match[0], grounds) or people.called(match[0])):
                yield unsupported_name(match[0])
    for sentence in claim.sentences():
        for mention in people.mentions(sentence):
            covered.update(word.start for word in sentence[mention.first : mention.last])
        for run in _runs(sentence, claim, covered, grounds, people):
            name = claim.text[run[0].start : run[-1].start + len(run[-1].text)]
            missing = [word.text for word in run if not _is_given(word, grounds)]
            if missing and not is_named(name, grounds) and not _is_abbreviated(run, grounds):
                opens = run[0] is sentence[0] and run[0].text.istitle()
                yield unsupported_name(" ".join(missing), heuristic=opens and missing == [run[0].text])


def is_named(name: str, grounds: Grounds) -> bool:
    """Whether the evidence holds this name, or another name of its page."""
    return any(
        _occurs(fold(alias), grounds.folded) or _occurs_respelled(alias, grounds.folded)
        for alias in grounds.known_as(name)
    )


def _occurs_respelled(name: str, text: str) -> bool:
    """Next.js is nextjs, and VS Code is vscode. In a path, an address or a version, punctuation matters."""
    if not _PROPER_NAME.fullmatch(name):
        return False
    pieces = ("[-.]?".join(piece.lower()) for piece in _NAME_PIECE.findall(name))
    return re.search(rf"(?<![a-z0-9]){'[-._ ]?'.join(pieces)}(?![a-z0-9]|\.\d)", text) is not None


def _occurs(name: str, text: str) -> bool:
    name = re.sub(r"^v(?=\d)|^\./", "", name)
    before = r"(?<![a-uw-z0-9_])(?<!\d\.)" if name[:1].isdigit() else r"(?<![a-z0-9_])"
    before = before if name[:1].isalnum() or name.startswith("-") else ""
    after = r"(?![a-z0-9_]|\.\d|-[a-z])" if name.startswith("-") else r"(?![a-z0-9_]|\.\d)"
    return bool(name) and name in text and re.search(before + re.escape(name) + after, text) is not None


def _runs(
    sentence: Sequence[Word], claim: Reading, covered: set[int], grounds: Grounds, people: People
) -> Iterator[list[Word]]:
    """Each run of adjacent words that are written as names."""
    run: list[Word] = []
    for index, word in enumerate(sentence):
        name = word.start not in covered and (
            _is_name(sentence, index, claim)
            or (
                claim.english
                and _stands_as_a_name(sentence, index, claim, people)
                and not akin(word.root, grounds.roots)
            )
        )
        if run and not (name and claim.text[run[-1].end : word.start] in (" ", "-")):
            yield run
            run = []
        if name:
            run.append(word)
    if run:
        yield run


def _is_name(sentence: Sequence[Word], index: int, claim: Reading) -> bool:
    word = sentence[index]
    if word.folded in vocabulary.TOOLS:
        return True
    if word.text == word.text.lower() or word.text[0].isdigit() or word.folded in ("i", "not", "ok", "tv"):
        return False
    opens = index == 0 or re.search(r"[:“\"(]", claim.text[sentence[index - 1].end : word.start])
    if not opens:
        return word.folded not in ("the", "a", "of", "and")
    if word.folded in FUNCTION_WORDS or word.negator:
        return False
    if not word.text.istitle():
        return True
    following = sentence[index + 1].folded if index + 1 < len(sentence) else ""
    takes_an_object = index == 0 and following in DETERMINERS and not word.possessive
    return claim.english and not (
        _is_ordinary(word) or _COMMON_ENDING.fullmatch(word.folded) or takes_an_object
    )


def _stands_as_a_name(sentence: Sequence[Word], index: int, claim: Reading, people: People) -> bool:
    """Hope and Sterling look like ordinary words; only their place in the sentence shows a name."""
    word, rest = sentence[index], sentence[index + 1 :]
    if not (word.text.istitle() and word.content) or _NEVER_A_NAME.search(word.folded):
        return False
    if word.root in roots(vocabulary.LABELS):
        return False
    if claim.text[max(word.start - 1, 0) : word.end + 1] == f"({word.text})":
        return True
    if index or not rest or claim.text[word.end : rest[0].start] != " " or word.folded in vocabulary.COMMANDS:
        return False
    if word.possessive or (rest[0].folded == "and" and any(at.first == 1 for at in people.mentions(rest))):
        return True
    verb = rest[1] if len(rest) > 1 and rest[0].folded.endswith("ly") else rest[0]
    return (
        verb.folded in AUXILIARIES
        or (is_past(verb.folded) and not is_past(word.folded))
        or (verb.folded.endswith("s") and (people.says_of_self(verb.root) or _is_an_attitude(verb)))
    )


def _is_an_attitude(word: Word) -> bool:
    return word.root in roots(vocabulary.REPORTING) or word.root in roots(vocabulary.PREFERRING)


def _is_given(word: Word, grounds: Grounds) -> bool:
    if word.text[:-1].isupper() and word.text.endswith("s") and word.folded[:-1] in grounds.roots:
        return True  # the plural of an acronym
    if _occurs(word.folded, grounds.folded) or is_named(word.text, grounds):
        return True
    if word.root in grounds.roots and (len(word.root) > 3 or word.folded.endswith(("s", "ing", "ed"))):
        return True
    # Other languages decline names, and English derives words from them: Italy, Italian.
    derived = not word.text.isascii() or word.folded.endswith(("ian", "ish", "ese", "can", "ean", "sql"))
    if derived and akin(word.root, grounds.roots):
        return True
    if (
        len(word.folded) > 4
        and word.folded[-1] in "aye"
        and _occurs(f"{word.folded[:-1]}ian", grounds.folded)
    ):
        return True
    return word.text.isupper() and len(word.text) > 1 and word.folded in _initials(grounds)


def _initials(grounds: Grounds) -> str:
    found = (word for source in grounds.sources for word in source.reading.words)
    return "".join(word.folded[0] if word.text.istitle() else " " for word in found)


def _is_abbreviated(run: Sequence[Word], grounds: Grounds) -> bool:
    """Whether the evidence has NYC for New York City, or for New York."""
    initials = "".join(word.folded[0] for word in run)
    found = (word for source in grounds.sources for word in source.reading.words)
    return len(run) > 1 and any(word.text.isupper() and word.folded.startswith(initials) for word in found)


def is_phrase_given(phrase: str, grounds: Grounds) -> bool:
    """Whether every word of a name is somewhere in the evidence, in any form."""
    found = words(phrase)
    needed = [word for word in found if word not in FUNCTION_WORDS] or found
    given = (root(word) in grounds.roots or _occurs(word, grounds.folded) for word in needed)
    return is_named(phrase, grounds) or (bool(needed) and all(given))


def unsupported_name(name: str, heuristic: bool = False) -> Fault:
    return Fault(
        "unsupported-name",
        f"The evidence does not give the name “{name}”.",
        "Spell it as the evidence does, cite a turn that gives it, or leave it out. "
        "An ordinary word that opens a sentence can be mistaken for a name: open with the subject.",
        heuristic,
    )
