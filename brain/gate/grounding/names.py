"""Checks that the names and code identifiers in a statement appear in its evidence."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import GUESS_KINDS, Fault
from brain.gate.grounding.parsing import ParsedText, Word, has_root
from brain.gate.grounding.people import People
from brain.gate.grounding.sources import EvidenceSet
from brain.gate.grounding.vocabulary import roots
from brain.text.english import AUXILIARIES, DETERMINERS, FUNCTION_WORDS, is_past, root
from brain.text.words import fold, words

_CHUNK = re.compile(r"(?:(?<!\))[-~./$@]+)?[A-Za-z0-9_](?:[A-Za-z0-9_./:@=+#\\-]*[A-Za-z0-9_+#])?")
_IDENTIFIER = re.compile(
    r"^--?[A-Za-z]|^[~.$@/]+[A-Za-z_/]|[_@\\]|\w\w\.[A-Za-z]|\w\.[a-z]{2}|\d\.\d+\.\d|^[A-Za-z]+\d|/.*/"
    r"|[A-Za-z](?:\+\+|#)$|^(?=.*\d)(?=.*[a-f])[0-9a-f]{7,}$"
)
_PROPER_NAME = re.compile(r"[A-Z][A-Za-z]*(?:[-. ][A-Za-z]+){0,3}(?:[- ]?\d)?|[a-z]+\.js")
_ABBREVIATION = re.compile(r"([A-Z][A-Z\d]{0,2}[A-Z])s?")
_NAME_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d")
_PLURAL_VERBS = vocabulary.COMMANDS | {"are", "were", "have", "get"}
_NEVER_A_NAME = re.compile(r"(?:ly|tion|ment|ity)$|^(?:owner|user|assistant|agent|using|today)$")


def identifiers(text: str) -> list[re.Match[str]]:
    """Find paths, flags, versions, addresses and names from code."""
    return [match for match in _CHUNK.finditer(text) if _IDENTIFIER.search(match[0])]


def check_names(claim: ParsedText, evidence: EvidenceSet, people: People) -> Iterator[Fault]:
    covered = {index for date in claim.dates for index in range(date.start, date.end)}
    for match in identifiers(claim.text):
        if covered.isdisjoint(range(*match.span())):
            covered.update(range(*match.span()))
            if not people.party_named(match[0]) and (fault := check_identifier(match[0], evidence)):
                yield fault
    for sentence in claim.sentences():
        for mention in people.mentions(sentence):
            covered.update(word.start for word in sentence[mention.first : mention.last])
        for run in _name_runs(sentence, claim, covered, evidence):
            name = claim.text[run[0].start : run[-1].start + len(run[-1].text)]
            missing = [word for word in run if not _is_supported(word, evidence)]
            if not missing or supports_name(name, evidence) or _is_abbreviated(run, evidence):
                continue
            opens = (
                missing == run[:1]
                and run[0].text.istitle()
                and _starts_sentence(sentence, sentence.index(run[0]), claim)
            )
            ordinary = all(_is_ordinary(word, evidence) for word in missing)
            # An ordinary word is capitalised at the start of a sentence, and as the title of a page.
            if not (ordinary and (opens or evidence.names.aliases(name))) or run[0].possessive:
                yield unsupported_name(" ".join(word.text for word in missing), evidence, opens or ordinary)


def check_identifier(name: str, evidence: EvidenceSet) -> Fault | None:
    if supports_name(name, evidence) or supports_name(name.removesuffix("s"), evidence):
        return None
    pieces = [piece for piece in re.split(r"[./:=@]+|-(?=[a-z]+$)", name) if piece]
    if name.isalnum():  # The e2e tests may be those in e2e_test.
        return unsupported_name(name, evidence, _occurs(fold(name), evidence.folded.replace("_", " ")))
    if name.startswith("-") or len(pieces) < 2 or any(piece.isdigit() for piece in pieces):
        return unsupported_name(name, evidence)
    # The cited turn may have only the end of a path or qualified name that another turn has in full.
    tail = name.rpartition("/")[2] if "/" in name else pieces[-1]
    if supports_name(tail, evidence) and evidence.find_turn(rf"(?<!\w){re.escape(name)}(?!\w)"):
        return None
    # A name assembled from supported parts, such as pkg.Foo or read/write, may be right: let a review decide.
    joined = all(
        supports_name(part, evidence) for part in (name.split("/") if "/" in name else pieces) if part
    )
    return unsupported_name(name, evidence, joined)


def _is_ordinary(word: Word, evidence: EvidenceSet) -> bool:
    """Whether the session has this capitalised word in lower case, in prose."""
    pattern = rf"(?<=[a-z] ){re.escape(word.folded)}(?=[ ,]|\.?$|\.\s)"
    return word.text.istitle() and word.folded not in vocabulary.TOOLS and bool(evidence.find_turn(pattern))


def supports_name(name: str, evidence: EvidenceSet) -> bool:
    """Whether the evidence contains this name, or an alias of the page with this name."""
    return any(
        _occurs(fold(alias), evidence.folded) or _occurs_respelled(alias, evidence.folded)
        for alias in evidence.all_names(name)
    )


def _occurs_respelled(name: str, text: str) -> bool:
    """Match Next.js to nextjs and VS Code to vscode. Paths, addresses and versions must match exactly."""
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


def _name_runs(
    sentence: Sequence[Word], claim: ParsedText, covered: set[int], evidence: EvidenceSet
) -> Iterator[list[Word]]:
    """Yield each run of adjacent words that look like names."""
    run: list[Word] = []
    for index, word in enumerate(sentence):
        name = word.start not in covered and _is_name(sentence, index, claim, evidence)
        if run and not (name and claim.text[run[-1].end : word.start] in (" ", "-")):
            yield run
            run = []
        if name:
            run.append(word)
    if run:
        yield run


def _starts_sentence(sentence: Sequence[Word], index: int, claim: ParsedText) -> bool:
    return index == 0 or bool(
        re.search(r"[:“\"(]|^\d\)", claim.text[sentence[index - 1].end - 1 : sentence[index].start])
    )


def _is_name(sentence: Sequence[Word], index: int, claim: ParsedText, evidence: EvidenceSet) -> bool:
    word = sentence[index]
    if word.folded in vocabulary.TOOLS:
        return True
    if word.text == word.text.lower() or word.text[0].isdigit() or word.folded in ("i", "not", "ok", "tv"):
        return False
    if not _starts_sentence(sentence, index, claim):
        return word.folded not in ("the", "a", "of", "and")
    if word.folded in FUNCTION_WORDS or word.negator:
        return False
    return not word.text.istitle() or (claim.english and _is_leading_name(sentence, index, claim, evidence))


def _is_leading_name(sentence: Sequence[Word], index: int, claim: ParsedText, evidence: EvidenceSet) -> bool:
    """Whether a sentence's capitalised first word is a name: it stands alone, or is the whole subject."""
    word, rest = sentence[index], sentence[index + 1 :]
    if _NEVER_A_NAME.search(word.folded) or word.root in roots(vocabulary.LABELS):
        return False
    if word.folded in (*vocabulary.COMMANDS, *vocabulary.WISHES, *GUESS_KINDS):
        return False
    if word.possessive or not rest or claim.text[word.end] == ")":
        return True
    gap = claim.text[word.end : rest[0].start]
    if gap != " ":
        return gap == ", " and rest[0].text[0].isdigit()  # "Ines, 2025-06-04:"
    verb = rest[1] if len(rest) > 1 and re.search(r"ly$|^(?:also|always|often)$", rest[0].folded) else rest[0]
    if verb.negator or verb.folded in AUXILIARIES or is_past(verb.folded):
        return True
    # In "Stale sessions" the second word is a noun, if a verb follows or the evidence uses it as one.
    noun = any(other.folded in _PLURAL_VERBS for other in rest[1:2]) or any(
        before.folded in DETERMINERS - {"that", "this"} and other.root == verb.root
        for source in evidence.cited
        for before, other in pairwise(source.parsed.words)
    )
    acts = verb.content and verb.folded.endswith("s") and not noun
    return not is_past(word.folded) and (acts or verb.folded == "and" or verb.text[0].isupper())


def _is_supported(word: Word, evidence: EvidenceSet) -> bool:
    if word.text[:-1].isupper() and word.text.endswith("s") and word.folded[:-1] in evidence.roots:
        return True  # the plural of an acronym
    if _occurs(word.folded, evidence.folded) or supports_name(word.text, evidence):
        return True
    if word.root in evidence.roots and (len(word.root) > 3 or word.folded.endswith(("s", "ing", "ed"))):
        return True
    # Other languages decline names, and English derives words from them: Italy, Italian.
    derived = not word.text.isascii() or word.folded.endswith(("ian", "ish", "ese", "can", "ean", "sql"))
    if derived and has_root(word.root, evidence.roots):
        return True
    if (
        len(word.folded) > 4
        and word.folded[-1] in "aye"
        and _occurs(f"{word.folded[:-1]}ian", evidence.folded)
    ):
        return True
    return word.text.isupper() and len(word.text) > 1 and word.folded in _initials(evidence)


def _initials(evidence: EvidenceSet) -> str:
    evidence_words = (word for source in evidence.sources for word in source.parsed.words)
    return "".join(word.folded[0] if word.text.istitle() else " " for word in evidence_words)


def _is_abbreviated(run: Sequence[Word], evidence: EvidenceSet) -> bool:
    """Whether the evidence abbreviates these words, such as NYC for New York City or New York."""
    initials = "".join(word.folded[0] for word in run)
    evidence_words = (word for source in evidence.sources for word in source.parsed.words)
    return len(run) > 1 and any(
        word.text.isupper() and word.folded.startswith(initials) for word in evidence_words
    )


def supports_phrase(phrase: str, evidence: EvidenceSet) -> bool:
    """Whether every word of a name appears somewhere in the evidence, in any form."""
    phrase_words = words(phrase)
    needed = [word for word in phrase_words if word not in FUNCTION_WORDS] or phrase_words
    supported = (root(word) in evidence.roots or _occurs(word, evidence.folded) for word in needed)
    return supports_name(phrase, evidence) or (bool(needed) and all(supported))


def unsupported_name(name: str, evidence: EvidenceSet, heuristic: bool = False) -> Fault:
    turn = evidence.find_turn(rf"(?<!\w){re.escape(name)}(?!\w)")
    # PR and JSON are often common nouns, so one that appears elsewhere in the session may be a paraphrase.
    if abbreviation := _ABBREVIATION.fullmatch(name):
        heuristic = heuristic or bool(evidence.find_turn(rf"(?<!\w){abbreviation[1]}s?(?!\w)"))
    hint = f" (turn {turn.number} has it)" if turn else ""
    return Fault(
        "unsupported-name",
        f"The evidence does not give the name “{name}”.",
        f"Spell it as the evidence does, cite a turn that gives it{hint}, or leave it out.",
        heuristic,
    )
