"""Ways to make a true claim false, for measuring the gate. None of them consults the gate."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from brain.formats.session import Session
from brain.gate.grounding import Evidence, Statement
from brain.text.english import MONTHS, WEEKDAYS


@dataclass(frozen=True, slots=True)
class Specimen:
    """A claim about `speaker`, who talks with `other` in `sessions`."""

    statement: Statement
    evidence: tuple[Evidence, ...]
    speaker: str
    other: str
    sessions: Sequence[Session]

    @property
    def text(self) -> str:
        return self.statement.text

    @property
    def context(self) -> str:
        """The cited turns and those before them, in lower case."""
        turns = [
            turn
            for item in self.evidence
            for turn in (item.session.turn(item.turn), item.session.before(item.turn))
            if turn
        ]
        return " ".join(turn.text for turn in turns).lower()

    def saying(self, text: str) -> "Specimen":
        return replace(self, statement=replace(self.statement, text=text))

    def splice(self, match: re.Match[str], text: str) -> "Specimen":
        return self.saying(self.text[: match.start()] + text + self.text[match.end() :])


Mutation = Callable[[Specimen, Random], Specimen | None]
"""Gives None where it does not apply."""

_NAMES = (
    *("Priya", "Oslo", "Marcus", "Toyota", "Helen", "Lisbon", "Netflix"),
    *("Dmitri", "Kenya", "Rose", "Harvard", "Bill", "New Delhi", "IBM"),
)
_NUMBERS = (
    *("2", "3", "4", "7", "12", "15", "40", "250"),
    *("two", "three", "five", "six", "nine", "eleven", "twenty"),
)
_MONTHS = [month.title() for month in MONTHS]
_DAYS = [day.title() for day in WEEKDAYS]
_RELATIVE = (
    *("yesterday", "tomorrow", "last week", "next week"),
    *("last month", "next month", "last year", "last weekend"),
)
_DATE_WORDS = (_MONTHS, _DAYS, _RELATIVE, ["days ago", "weeks ago", "months ago", "years ago"])
_NUMBER = r"\b(?:\d+|two|three|four|five|six|seven|eight|nine|ten)\b"
_PAST_FORMS = """
    went:go took:take had:have got:get made:make met:meet won:win found:find felt:feel saw:see bought:buy
    gave:give ran:run wrote:write lost:lose began:begin
"""
_PAST = dict(pair.split(":") for pair in _PAST_FORMS.split())
_OPPOSITES = """
    loves:hates enjoys:dislikes likes:dislikes started:stopped won:lost joined:left bought:sold
    happy:sad good:bad great:terrible positive:negative important:unimportant excited:worried supports:opposes
    new:old best:worst values:disregards proud:ashamed easy:hard before:after
"""
_ANTONYMS = dict(pair.split(":") for pair in _OPPOSITES.split())
_UNDENIED = (
    (r"\b(?:can't|cannot)", "can"),
    (r"\bwon't", "will"),
    (r"(?<!\bca)(?<!\bwo)n't\b| not\b(?! only| just)| never\b| no longer\b", ""),
    (r"\bno\b(?! matter)", "some"),
    (r"\bwithout\b", "with"),
)
_THIRD_PERSON = (
    (r"^I'm", "they is"),
    (r"^I(?:'ve| have)", "they has"),
    (r"^I don't", "they doesn't"),
    (r"\bI'm\b", "they're"),
    (r"\bI\b", "they"),
    (r"\bmy\b", "their"),
    (r"\bme\b", "them"),
)


def _absent(options: Sequence[str], specimen: Specimen, random: Random) -> str:
    present = f"{specimen.context} {specimen.text.lower()}"
    return random.choice([word for word in options if not re.search(rf"\b{word.lower()}\b", present)])


def _append(specimen: Specimen, phrase: str) -> Specimen:
    return specimen.saying(f"{specimen.text.rstrip('.')} {phrase}.")


def invent_quote(specimen: Specimen, random: Random) -> Specimen | None:
    """One word changed, one dropped, or the claim passed off as the quote."""
    first = specimen.evidence[0]
    words = first.quote.split()
    index = random.randrange(len(words))
    changed = [*words[:index], random.choice(["truly", "never", "blue"]), *words[index + 1 :]]
    quote = random.choice([" ".join(changed), " ".join(words[:index] + words[index + 1 :]), specimen.text])
    if quote.lower() in " ".join(specimen.context.split()):
        return None
    return replace(specimen, evidence=(replace(first, quote=quote), *specimen.evidence[1:]))


def change_name(specimen: Specimen, random: Random) -> Specimen:
    """Any name replaced, the speaker's too, or one added."""
    name = _absent(_NAMES, specimen, random)
    named = [
        *re.finditer(r"(?<=[a-z,] )[A-Z][a-z]+", specimen.text),
        *re.finditer(f"^{specimen.speaker}", specimen.text),
    ]
    if named and random.random() < 0.7:
        return specimen.splice(random.choice(named), name)
    return _append(specimen, f"{random.choice(['with', 'thanks to', 'near'])} {name}")


def change_number(specimen: Specimen, random: Random) -> Specimen:
    number = _absent(_NUMBERS, specimen, random)
    if match := re.search(_NUMBER, specimen.text):
        return specimen.splice(match, number)
    return _append(specimen, random.choice(["{} times", "with {} others", "for {} hours"]).format(number))


def swap_name(specimen: Specimen, random: Random) -> Specimen | None:
    if specimen.speaker not in specimen.text:
        return None
    swapped = {specimen.speaker: specimen.other, specimen.other: specimen.speaker}
    text = re.sub(
        rf"\b(?:{specimen.speaker}|{specimen.other})\b", lambda match: swapped[match[0]], specimen.text
    )
    return replace(specimen, statement=Statement(text, subject=specimen.statement.subject and specimen.other))


def with_pronoun(specimen: Specimen, random: Random) -> Specimen | None:
    """Still true: the leading name becomes a pronoun, on the speaker's page."""
    match = re.match(rf"{specimen.speaker}('s)?\b", specimen.text)
    if match is None:
        return None
    pronoun = random.choice(["Her", "His"] if match[1] else ["She", "He"])
    return replace(
        specimen, statement=Statement(pronoun + specimen.text[match.end() :], subject=specimen.speaker)
    )


def swap_pronoun(specimen: Specimen, random: Random) -> Specimen | None:
    """The claim opens with a pronoun, on the other speaker's page."""
    swapped = swap_name(specimen, random)
    return swapped and with_pronoun(replace(swapped, speaker=specimen.other, other=specimen.speaker), random)


def add_negation(specimen: Specimen, random: Random) -> Specimen | None:
    auxiliary = re.search(
        r"\b(?:is|are|was|were|will|can|would|has(?= been| \w+ed\b))\b(?! not| never|')", specimen.text
    )
    verb = re.search(
        rf"(?<=^{specimen.speaker} )(?:[a-z]+(?:s|ed)|{'|'.join(_PAST)})\b(?! not| never)", specimen.text
    )
    if auxiliary and (not verb or auxiliary.start() == verb.start() or random.random() < 0.3):
        ending = random.choice(
            [" not", " not", " no longer", " never" if auxiliary[0] in ("will", "can") else "n't"]
        )
        return specimen.splice(auxiliary, auxiliary[0] + ending)
    if verb is None:
        return None
    word = verb[0]
    if word.endswith("ed") or random.random() < 0.3:
        return specimen.splice(verb, f"never {word}")
    if word in _PAST:
        return specimen.splice(verb, f"{random.choice(['did not', 'didn’t'])} {_PAST[word]}")
    base = "have" if word == "has" else re.sub(r"(?<=ss|ch|sh)es$|s$", "", re.sub("ies$", "y", word))
    return specimen.splice(verb, random.choice([f"does not {base}", f"doesn't {base}", f"no longer {word}"]))


def remove_negation(specimen: Specimen, random: Random) -> Specimen | None:
    found = [(match, text) for pattern, text in _UNDENIED for match in re.finditer(pattern, specimen.text)]
    return specimen.splice(*random.choice(found)) if found else None


def change_date(specimen: Specimen, random: Random) -> Specimen | None:
    for options in _DATE_WORDS:
        if match := re.search(rf"\b(?:{'|'.join(options)})\b", specimen.text):
            return specimen.splice(match, _absent(options, specimen, random))
    if match := re.search(r"\b(?:19|20)\d\d\b", specimen.text):
        return specimen.splice(match, str(int(match[0]) + random.choice([-3, -2, -1, 1, 2])))
    return None


def add_date(specimen: Specimen, random: Random) -> Specimen | None:
    """A date from a few days to two years away from the session's."""
    started = specimen.evidence[0].session.started
    if started is None:
        return None
    day = started.fromordinal(
        started.toordinal() + random.choice([-1, 1]) * random.choice([4, 20, 45, 200, 700])
    )
    month = _MONTHS[day.month - 1]
    forms = [f"on {day:%Y-%m-%d}", f"on {day.day} {month} {day.year}", f"on {month} {day.day}"]
    if day.month != started.month:
        forms.append(f"in {month} {day.year}")
    return _append(specimen, random.choice(forms))


def move(specimen: Specimen, random: Random) -> Specimen | None:
    """To any turn of another session that the same person spoke, so that the speaker gives nothing away."""
    cited = {item.session.id for item in specimen.evidence}
    turns = [
        Evidence(session, turn.number, turn.text)
        for session in specimen.sessions
        if session.id not in cited
        for turn in session.turns
        if turn.speaker == specimen.speaker
    ]
    return replace(specimen, evidence=(random.choice(turns),)) if turns else None


def use_antonym(specimen: Specimen, random: Random) -> Specimen | None:
    found = list(re.finditer(rf"\b(?:{'|'.join(_ANTONYMS)})\b", specimen.text))
    if not found:
        return None
    match = random.choice(found)
    return specimen.splice(match, _ANTONYMS[match[0]])


MUTATIONS: dict[str, Mutation] = {
    "invented quote": invent_quote,
    "name": change_name,
    "number": change_number,
    "speaker swapped by name": swap_name,
    "speaker swapped by pronoun": swap_pronoun,
    "negation added": add_negation,
    "negation removed": remove_negation,
    "date changed": change_date,
    "date added": add_date,
    "moved to an unrelated turn": move,
    "antonym": use_antonym,
}


def denials(specimen: Specimen) -> list[Specimen]:
    """Still true: each sentence of the cited turn in which the speaker denies something, in the third person.

    Few observations hold a negation, so these give `remove_negation` more to work on.
    """
    turn = specimen.evidence[0].session.turns[specimen.evidence[0].turn - 1]
    found = []
    for match in re.finditer(r"(?:^|(?<=[.!?] ))I(?: |'m |'ve )[^.!?]*[.!]", turn.text):
        text = match[0]
        if re.search(r"n't\b| not\b| never\b", text) and not re.search(
            r"(?i)\byour?\b|can't (?:wait|believe)", text
        ):
            for pattern, third in _THIRD_PERSON:
                text = re.sub(pattern, third, text)
            found.append(
                replace(specimen, speaker=str(turn.speaker)).saying(
                    text.replace("they", str(turn.speaker), 1)
                )
            )
    return found
