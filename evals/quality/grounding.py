"""Measure how many true claims grounding accepts, and how many falsified ones it refuses, on LoCoMo.

The mutations that falsify a claim share no code with the gate.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Any

from brain.formats.session import Session, Turn
from brain.gate.grounding import Evidence, Fault, Names, Statement, ground, is_grounded
from brain.text.english import MONTHS, WEEKDAYS
from evals.datasets import locomo


@dataclass(frozen=True, slots=True)
class ClaimSample:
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
        """The cited turns and the turn before each, in lower case."""
        turns = [
            turn
            for item in self.evidence
            for turn in (item.session.turn(item.turn), item.session.before(item.turn))
            if turn
        ]
        return " ".join(turn.text for turn in turns).lower()

    def with_text(self, text: str) -> "ClaimSample":
        return replace(self, statement=replace(self.statement, text=text))

    def splice(self, match: re.Match[str], text: str) -> "ClaimSample":
        return self.with_text(self.text[: match.start()] + text + self.text[match.end() :])


Mutation = Callable[[ClaimSample, Random], ClaimSample | None]
"""Returns None if the mutation does not apply to the claim."""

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
_NEGATION_REMOVALS = (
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


def _unused_word(options: Sequence[str], sample: ClaimSample, random: Random) -> str:
    present = f"{sample.context} {sample.text.lower()}"
    return random.choice([word for word in options if not re.search(rf"\b{word.lower()}\b", present)])


def _append(sample: ClaimSample, phrase: str) -> ClaimSample:
    return sample.with_text(f"{sample.text.rstrip('.')} {phrase}.")


def invent_quote(sample: ClaimSample, random: Random) -> ClaimSample | None:
    """Change or drop one word of the quote, or replace the quote with the claim."""
    first = sample.evidence[0]
    words = first.quote.split()
    index = random.randrange(len(words))
    changed = [*words[:index], random.choice(["truly", "never", "blue"]), *words[index + 1 :]]
    quote = random.choice([" ".join(changed), " ".join(words[:index] + words[index + 1 :]), sample.text])
    if quote.lower() in " ".join(sample.context.split()):
        return None
    return replace(sample, evidence=(replace(first, quote=quote), *sample.evidence[1:]))


def change_name(sample: ClaimSample, random: Random) -> ClaimSample:
    """Replace any name, including the speaker's, or add one."""
    name = _unused_word(_NAMES, sample, random)
    named = [
        *re.finditer(r"(?<=[a-z,] )[A-Z][a-z]+", sample.text),
        *re.finditer(f"^{sample.speaker}", sample.text),
    ]
    if named and random.random() < 0.7:
        return sample.splice(random.choice(named), name)
    return _append(sample, f"{random.choice(['with', 'thanks to', 'near'])} {name}")


def change_number(sample: ClaimSample, random: Random) -> ClaimSample:
    number = _unused_word(_NUMBERS, sample, random)
    if match := re.search(_NUMBER, sample.text):
        return sample.splice(match, number)
    return _append(sample, random.choice(["{} times", "with {} others", "for {} hours"]).format(number))


def swap_name(sample: ClaimSample, random: Random) -> ClaimSample | None:
    if sample.speaker not in sample.text:
        return None
    swapped = {sample.speaker: sample.other, sample.other: sample.speaker}
    text = re.sub(rf"\b(?:{sample.speaker}|{sample.other})\b", lambda match: swapped[match[0]], sample.text)
    return replace(sample, statement=Statement(text, subject=sample.statement.subject and sample.other))


def with_pronoun(sample: ClaimSample, random: Random) -> ClaimSample | None:
    """Replace the leading name with a pronoun, on the speaker's page. The claim stays true."""
    match = re.match(rf"{sample.speaker}('s)?\b", sample.text)
    if match is None:
        return None
    pronoun = random.choice(["Her", "His"] if match[1] else ["She", "He"])
    return replace(sample, statement=Statement(pronoun + sample.text[match.end() :], subject=sample.speaker))


def swap_pronoun(sample: ClaimSample, random: Random) -> ClaimSample | None:
    """Start the claim with a pronoun, on the other speaker's page."""
    swapped = swap_name(sample, random)
    return swapped and with_pronoun(replace(swapped, speaker=sample.other, other=sample.speaker), random)


def add_negation(sample: ClaimSample, random: Random) -> ClaimSample | None:
    auxiliary = re.search(
        r"\b(?:is|are|was|were|will|can|would|has(?= been| \w+ed\b))\b(?! not| never|')", sample.text
    )
    verb = re.search(
        rf"(?<=^{sample.speaker} )(?:[a-z]+(?:s|ed)|{'|'.join(_PAST)})\b(?! not| never)", sample.text
    )
    if auxiliary and (not verb or auxiliary.start() == verb.start() or random.random() < 0.3):
        ending = random.choice(
            [" not", " not", " no longer", " never" if auxiliary[0] in ("will", "can") else "n't"]
        )
        return sample.splice(auxiliary, auxiliary[0] + ending)
    if verb is None:
        return None
    word = verb[0]
    if word.endswith("ed") or random.random() < 0.3:
        return sample.splice(verb, f"never {word}")
    if word in _PAST:
        return sample.splice(verb, f"{random.choice(['did not', 'didn’t'])} {_PAST[word]}")
    base = "have" if word == "has" else re.sub(r"(?<=ss|ch|sh)es$|s$", "", re.sub("ies$", "y", word))
    return sample.splice(verb, random.choice([f"does not {base}", f"doesn't {base}", f"no longer {word}"]))


def remove_negation(sample: ClaimSample, random: Random) -> ClaimSample | None:
    matches = [
        (match, text) for pattern, text in _NEGATION_REMOVALS for match in re.finditer(pattern, sample.text)
    ]
    return sample.splice(*random.choice(matches)) if matches else None


def change_date(sample: ClaimSample, random: Random) -> ClaimSample | None:
    for options in _DATE_WORDS:
        if match := re.search(rf"\b(?:{'|'.join(options)})\b", sample.text):
            return sample.splice(match, _unused_word(options, sample, random))
    if match := re.search(r"\b(?:19|20)\d\d\b", sample.text):
        return sample.splice(match, str(int(match[0]) + random.choice([-3, -2, -1, 1, 2])))
    return None


def add_date(sample: ClaimSample, random: Random) -> ClaimSample | None:
    """Append a date between a few days and two years from the session's."""
    started = sample.evidence[0].session.started
    if started is None:
        return None
    day = started.fromordinal(
        started.toordinal() + random.choice([-1, 1]) * random.choice([4, 20, 45, 200, 700])
    )
    month = _MONTHS[day.month - 1]
    forms = [f"on {day:%Y-%m-%d}", f"on {day.day} {month} {day.year}", f"on {month} {day.day}"]
    if day.month != started.month:
        forms.append(f"in {month} {day.year}")
    return _append(sample, random.choice(forms))


def move_citation(sample: ClaimSample, random: Random) -> ClaimSample | None:
    """Cite a turn of another session. The speaker is the same, so only the content can expose it."""
    cited = {item.session.id for item in sample.evidence}
    turns = [
        Evidence(session, turn.number, turn.text)
        for session in sample.sessions
        if session.id not in cited
        for turn in session.turns
        if turn.speaker == sample.speaker
    ]
    return replace(sample, evidence=(random.choice(turns),)) if turns else None


def use_antonym(sample: ClaimSample, random: Random) -> ClaimSample | None:
    matches = list(re.finditer(rf"\b(?:{'|'.join(_ANTONYMS)})\b", sample.text))
    if not matches:
        return None
    match = random.choice(matches)
    return sample.splice(match, _ANTONYMS[match[0]])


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
    "moved to an unrelated turn": move_citation,
    "antonym": use_antonym,
}


def denials(sample: ClaimSample) -> list[ClaimSample]:
    """Restate each negative sentence of the cited turn in the third person, as a true claim.

    Few observations contain a negation, so these give `remove_negation` more input.
    """
    turn = sample.evidence[0].session.turns[sample.evidence[0].turn - 1]
    restated = []
    for match in re.finditer(r"(?:^|(?<=[.!?] ))I(?: |'m |'ve )[^.!?]*[.!]", turn.text):
        text = match[0]
        if re.search(r"n't\b| not\b| never\b", text) and not re.search(
            r"(?i)\byour?\b|can't (?:wait|believe)", text
        ):
            for pattern, third in _THIRD_PERSON:
                text = re.sub(pattern, third, text)
            restated.append(
                replace(sample, speaker=str(turn.speaker)).with_text(
                    text.replace("they", str(turn.speaker), 1)
                )
            )
    return restated


@dataclass(frozen=True, slots=True)
class Count:
    kind: str
    hits: int
    total: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.total if self.total else None


@dataclass(frozen=True, slots=True)
class Report:
    accepted: Count
    """LoCoMo's observations, as claims that cite their turns."""
    accepted_with_pronoun: Count
    """The accepted observations, reworded to start with a pronoun on the speaker's page."""
    accepted_denials: Count
    """The negative sentences of the cited turns, restated in the third person."""
    refused: tuple[Count, ...]
    """The accepted observations, falsified by each mutation that applies."""
    faults: tuple[Count, ...]
    """The refused observations, by finding code."""


def measure(path: Path | str, seed: int = 0) -> Report:
    random = Random(seed)
    judged = [
        (sample, _faults(sample))
        for conversation in locomo.load(path)
        for sample in _samples(conversation, random)
    ]
    accepted = [sample for sample, faults in judged if not faults]
    codes = Counter(code for _, faults in judged for code in sorted({fault.code for fault in faults}))
    reworded = [changed for sample in accepted if (changed := with_pronoun(sample, random))]
    mutants = {kind: _mutants(mutate, accepted, random) for kind, mutate in MUTATIONS.items()}
    all_denials = list({denial.text: denial for sample, _ in judged for denial in denials(sample)}.values())
    accepted_denials = [sample for sample in all_denials if _is_accepted(sample)]
    mutants["negation removed from a restated turn"] = _mutants(remove_negation, accepted_denials, random)
    return Report(
        accepted=Count("observations", len(accepted), len(judged)),
        accepted_with_pronoun=Count(
            "with a pronoun", sum(_is_accepted(sample) for sample in reworded), len(reworded)
        ),
        accepted_denials=Count("restated denials", len(accepted_denials), len(all_denials)),
        refused=_refused(mutants),
        faults=tuple(Count(code, count, len(judged)) for code, count in codes.most_common()),
    )


def _mutants(mutate: Mutation, samples: Sequence[ClaimSample], random: Random) -> list[ClaimSample]:
    return [mutant for sample in samples if (mutant := mutate(sample, random))]


def _refused(mutants: Mapping[str, Sequence[ClaimSample]]) -> tuple[Count, ...]:
    """Count refusals by kind. Mutants are checked in turn order, since the gate caches recent turns."""
    pairs = [(kind, mutant) for kind, group in mutants.items() for mutant in group]
    pairs.sort(key=lambda pair: [(item.session.id, item.turn) for item in pair[1].evidence])
    hits = Counter(kind for kind, mutant in pairs if not _is_accepted(mutant))
    return tuple(Count(kind, hits[kind], len(group)) for kind, group in mutants.items())


def _faults(sample: ClaimSample) -> list[Fault]:
    return ground(sample.statement, sample.evidence, Names())


def _is_accepted(sample: ClaimSample) -> bool:
    return is_grounded(sample.statement, sample.evidence, Names())


def _samples(conversation: locomo.Conversation, random: Random) -> Iterator[ClaimSample]:
    """Yield each observation, in a note or on its speaker's page, quoting each turn or its opening."""
    sessions = {entry["id"]: _session(entry) for entry in conversation.sessions}
    for observation in conversation.observations:
        evidence = []
        for session_id, number in observation.evidence:
            words = sessions[session_id].turns[number - 1].text.split()
            evidence.append(
                Evidence(sessions[session_id], number, " ".join(random.choice([words, words[:12]])))
            )
        statement = Statement(observation.text, subject=random.choice([None, observation.speaker]))
        other = next(name for name in conversation.speakers if name != observation.speaker)
        yield ClaimSample(statement, tuple(evidence), observation.speaker, other, list(sessions.values()))


def _session(entry: dict[str, Any]) -> Session:
    turns = (
        Turn(number, "user", message["content"], speaker=message["name"])
        for number, message in enumerate(entry["messages"], start=1)
    )
    return Session(entry["id"], tuple(turns), started=datetime.fromisoformat(entry["started"]))
