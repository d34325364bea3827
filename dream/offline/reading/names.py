"""The proper names in a quote, and what kind of thing each one names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dream.offline.reading.dialogue import Dialogue
from dream.offline.reading.language import Language, language
from dream.offline.reading.prose import is_called
from dream.offline.reading.results import Subject, SubjectKind

_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
_TOKEN = re.compile(rf"{_LETTER}+(?:[-.&_/:'’]{_LETTER}+)*(?:\+\+|#)?")
_POSSESSIVE = re.compile(r"['’](?:s|m|ve|ll|d|re)$")
_TITLED = re.compile(r'["“*«《]([^"“”*«»《》\n]{2,60}?)[.,!]?["”*»》]')
_SINGLY_QUOTED = re.compile(r"(?<!\w)['‘]([A-Z][^'‘’\n]{1,59}?)[.,!]?['’](?!\w)")
_ENCLOSED = re.compile(r"""["“][^"“”\n]+["”]|`[^`\n]+`|(?<!\w)'[^'\n]+'(?!\w)|https?://\S+|#\w+""")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:…]\W*|\s[-–—])[\s¡¿(*]*$")
_SEQUEL = re.compile(r" \d{1,4}(?=[.,!]?(?:$| (?:and|with|on|is|was)\b)|[.,!] )")
_KNOWN: tuple[tuple[str, SubjectKind], ...] = (
    ("tools", "tool"),
    ("capitalised_tools", "tool"),
    ("places", "place"),
    ("regions", "place"),
    ("organisations", "organisation"),
)
_CONTEXT = 48
_LONGEST_NAME = 4

Span = tuple[int, int]


def subjects(quote: str, spoken: Language, dialogue: Dialogue) -> tuple[Subject, ...]:
    found = {subject.name: subject for subject in _titles(quote, spoken)}
    # Capitals inside a quotation belong to a heading or to code, not to the speaker's sentence.
    text = _ENCLOSED.sub(lambda span: "§" * len(span[0]), quote)
    for name in found:
        text = text.replace(name, "§" * len(name))
    previous: tuple[int, Subject] | None = None
    for start, end in _candidates(text, spoken):
        subject = _subject(text, start, end, spoken, dialogue)
        if subject is None:
            continue
        if subject.kind in ("work", "unknown") and (number := _SEQUEL.match(text, end)):
            subject = replace(subject, name=subject.name + number[0])
        listed = previous and spoken.pattern("and").fullmatch(text[previous[0] : start])
        if previous and listed and subject.kind == "unknown" and previous[1].sure:
            subject = Subject(subject.name, previous[1].kind, sure=True)
        found.setdefault(subject.name, subject)
        previous = end, subject
    for named in spoken.pattern("person").finditer(text):
        found.setdefault(named[1], Subject(named[1], "person", sure=True))
    return tuple(found.values())


def _titles(quote: str, spoken: Language) -> Iterator[Subject]:
    for title in (*_TITLED.finditer(quote), *_SINGLY_QUOTED.finditer(quote)):
        cased = not title[1][0].islower() and len(title[1].split()) <= 8
        if cased and spoken.substance(title[1]) and spoken.pattern("about_a_work").search(quote):
            yield Subject(title[1], "work", sure=True)


def _candidates(text: str, spoken: Language) -> Iterator[Span]:
    """Runs of capitalised words, which may hold a particle ("Bank of Ghana"), and tools in lower case."""
    run: Span | None = None
    for token in _TOKEN.finditer(text):
        word = _POSSESSIVE.sub("", token[0])
        start, end = token.start(), token.start() + len(word)
        if word.islower() or word[0].isdigit() or word.lower() in spoken.words("common"):
            if word in language().words("tools"):
                yield from [run] if run else []
                run = start, end
            continue
        if run and text[run[0]].isupper() and _joins(text[run[0] : run[1]], text[run[1] : start], spoken):
            run = run[0], end
        else:
            yield from [run] if run else []
            run = start, end
    yield from [run] if run else []


def _joins(left: str, gap: str, spoken: Language) -> bool:
    last = left.split()[-1].lower()
    if gap == ". ":
        return (
            len(last) == 1
            or last in spoken.words("honorifics") | spoken.words("abbreviations")
            or "." in last[:2]
        )
    if gap in ("'s ", "’s "):
        return left.lower().partition(".")[0] in spoken.words("abbreviations")
    return gap in (" ", " & ") or gap.strip() in spoken.words("particles")


def _subject(text: str, start: int, end: int, spoken: Language, dialogue: Dialogue) -> Subject | None:
    opens = bool(_OPENS_SENTENCE.search(text[max(start - 6, 0) : start] if start else ""))
    first, _, rest = text[start:end].partition(" ")
    known = known_kind(text[start:end], spoken)
    if rest and not known and (opens or spoken.capitalises_nouns) and _is_ordinary(first, spoken, dialogue):
        return _subject(text, end - len(rest), end, spoken, dialogue)
    if rest and spoken.capitalises_nouns and _cued_kind(f"{first} ", "", spoken):
        return _subject(text, end - len(rest), end, spoken, dialogue)
    name, before, after = text[start:end], text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    if _is_addressed(name, before, after, dialogue):
        return None
    if name in dialogue.speakers:
        return Subject(name, "person", sure=True)
    if known and not (opens and name.lower() in dialogue.lower_case_words - language().words("tools")):
        return Subject(name, known, sure=True)
    if not _could_be_name(name, spoken):
        return None
    if kind := kind_of_head(name, spoken):
        return Subject(name, kind, sure=True)
    kind = _cued_kind(before, after, spoken)
    ordinary = [_is_ordinary(word, spoken, dialogue) for word in name.split()]
    unexplained = not opens or bool(rest) or name in dialogue.capitalised_words
    plural = name.endswith("s")
    if kind and not (all(ordinary) and (opens or kind not in ("pet", "work"))):
        return None if plural and not unexplained else Subject(name, kind, sure=True)
    if any(ordinary) or not unexplained or spoken.capitalises_nouns or name.isupper():
        return None
    return Subject(name, "unknown", sure=bool(rest))


def known_kind(name: str, spoken: Language) -> SubjectKind | None:
    key = name.lower()
    return next(
        (kind for listed, kind in _KNOWN if key in spoken.words(listed) or key in language().words(listed)),
        None,
    )


def kind_of_head(name: str, spoken: Language) -> SubjectKind | None:
    words = name.lower().replace(".", "").split()
    if len(words) < 2:
        return None
    if words[0] in spoken.words("honorifics"):
        return "person"
    if {words[0], words[-1]} & spoken.words("organisation_heads"):
        return "organisation"
    return "place" if {words[0], words[-1]} & spoken.words("place_heads") else None


def _cued_kind(before: str, after: str, spoken: Language) -> SubjectKind | None:
    cued = (cue.kind for cue in spoken.name_cues if cue.after.match(after) or cue.before.search(before))
    return next(cued, None)


def _could_be_name(name: str, spoken: Language) -> bool:
    words = name.lower().split()
    if len(name) < 2 or len(words) > _LONGEST_NAME or re.search(r"[_/]|\.[a-z]{1,4}$|^\w\d+$", name):
        return False
    if name[0].islower() and not name[1].isupper():
        return False
    if words[-1] in spoken.words("not_names") or words[-1].split("-")[0] in spoken.words("not_names"):
        return False
    return not any(word.removesuffix("s") in spoken.words("roles") for word in words)


def _is_ordinary(word: str, spoken: Language, dialogue: Dialogue) -> bool:
    key = word.lower()
    if key in spoken.words("particles") or key.rstrip(".") in spoken.words("honorifics"):
        return False
    listed = key in spoken.words("vague") or key in spoken.words("not_names")
    return listed or key in dialogue.lower_case_words or bool(spoken.pattern("ordinary_word").search(key))


def _is_addressed(name: str, before: str, after: str, dialogue: Dialogue) -> bool:
    set_off = (not before or before.endswith(", ")) and after[:1] in ("", ",", "!", ".", "?")
    return set_off and is_called(name, dialogue.speakers)
