"""Generate questions about an invented user, with the statements that answer them and look-alike decoys.

A persona uses each topic once, and each of its values in one role, so no question has two answers.
"""

import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from importlib.resources import files
from random import Random
from typing import Any

_CHOICE = re.compile(r"\[([^\[\]]*\|[^\[\]]*)\]")
_SLOT = re.compile(r"\{(\w+)\}")
_SENTENCE_START = re.compile(r"(^|[.!?] )([a-z])")


@functools.cache
def wording(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "wording" / f"{name}.toml").read_text(encoding="utf-8"))


def phrase(random: Random, templates: str | list[str], **slots: str) -> str:
    """Fill in a random template, in which `[a|b]` is a choice and `{name}` a required slot."""
    text = templates if isinstance(templates, str) else random.choice(templates)
    while _CHOICE.search(text):
        text = _CHOICE.sub(lambda choice: random.choice(choice[1].split("|")), text)
    text = _SLOT.sub(lambda slot: slots[slot[1]], text)
    return _SENTENCE_START.sub(lambda start: start[1] + start[2].upper(), text)


KINDS = ("preference", "temporal", "past detail", "multi-session", "knowledge update", "false premise")
_FILES = ("preferences", "details", "changes", "events", "series")
_DECOYS = ("other", "hypothetical", "near", "suggestion")

Exchange = tuple[str, str]
"""What the user says, and the assistant's reply."""
Topic = dict[str, Any]


@dataclass(slots=True, eq=False)
class Mention:
    topic: str
    role: str
    """`fact`, `outdated`, `recalled` (an old value, as past), or a kind of decoy."""
    value: str
    session: int
    text: str
    exchanges: Sequence[Exchange] = ()
    """A passage whose last exchange contains the text. If empty, the text is an aside in another chat."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PlannedQuestion:
    text: str
    answer: str | None
    evidence: Sequence[Sequence[Mention]]
    must_have: tuple[tuple[str, ...], ...] = ()
    outdated: Sequence[Mention] = ()


class QuestionPlanner:
    """Assigns topics to one persona's questions, and collects every mention of them."""

    def __init__(self, random: Random, starts: Sequence[datetime], friends: Sequence[str]) -> None:
        self.mentions: list[Mention] = []
        self._random, self._starts, self._friends = random, starts, friends
        self._unused = {file: random.sample(list(wording(file)), len(wording(file))) for file in _FILES}
        self._values: dict[str, list[str]] = {}
        # Some personas spread their facts evenly; others concentrate them in a few sessions.
        clumping = random.choice((0, 1, 2))
        self._weights = [(0.1 + random.expovariate(1)) ** clumping for _ in starts]

    def plan(self, kind: str) -> PlannedQuestion:
        match kind:
            case "preference":
                return self._single("preferences")
            case "past detail":
                return self._single("details")
            case "temporal":
                return self._gap() if self._random.random() < 0.35 else self._day()
            case "multi-session":
                return self._series()
            case "knowledge update":
                return self._change()
        return self._false_premise()

    def add_unasked(self, share: float) -> None:
        """Add facts that no question asks about, so that stating a fact does not mark a turn as evidence."""
        for file, kind in zip(_FILES, (KINDS[0], KINDS[2], KINDS[4], KINDS[1], KINDS[3]), strict=True):
            for _ in range(round(len(self._unused[file]) * share)):
                if file == "events":
                    self._day()  # A gap would take two topics.
                else:
                    self.plan(kind)

    def _single(self, file: str) -> PlannedQuestion:
        topic = self._topic(file)
        value = self._value(topic)
        sessions = self._sessions(self._random.choice((1, 1, 1, 2)))
        mentions = self._mention(topic, "says", "fact", sessions, [value] * len(sessions))
        if "prompted" in topic and self._random.random() < 0.3:
            lead, question, answer, reply = (phrase(self._random, t, value=value) for t in topic["prompted"])
            mentions[0].text, mentions[0].exchanges = answer, ((lead, question), (answer, reply))
        self._add_decoys(topic)
        return PlannedQuestion(
            text=self._question(topic), answer=value, must_have=((value,),), evidence=[mentions]
        )

    def _false_premise(self) -> PlannedQuestion:
        topic = self._topic("details")
        other = self._decoy(topic, "other")
        self._add_decoys(topic, _DECOYS[1:])
        return PlannedQuestion(text=self._question(topic), answer=None, evidence=[[other]])

    def _change(self) -> PlannedQuestion:
        topic = self._topic("changes")
        sessions = self._sessions(self._random.choice((2, 2, 3)), days_apart=14)
        values = [self._value(topic) for _ in sessions]
        mentions = self._mention(topic, "says", "outdated", sessions[:1], values[:1])
        mentions += self._mention(topic, "moves", "outdated", sessions[1:], values[1:])
        mentions[-1].role = "fact"
        later = range(sessions[-1] + 1, len(self._starts))
        if later and self._random.random() < 0.4:
            self._mention(topic, "recalls", "recalled", [self._random.choice(later)], values[:1])
        self._add_decoys(topic)
        return PlannedQuestion(
            text=self._question(topic),
            answer=values[-1],
            must_have=((values[-1],),),
            evidence=[mentions[-1:]],
            outdated=mentions[:-1],
        )

    def _series(self) -> PlannedQuestion:
        topic = self._topic("series")
        sessions = self._sessions(self._random.randint(2, 4), days_apart=7)
        values = [self._value(topic) for _ in sessions]
        mentions = self._mention(topic, "says", "fact", sessions, values)
        self._add_decoys(topic)
        answers = [str(sum(map(int, values)))] if "unit" in topic else values
        return PlannedQuestion(
            text=self._question(topic),
            answer=f"{', '.join(answers)} {topic.get('unit', '')}".strip(),
            must_have=tuple((answer,) for answer in answers),
            evidence=[[mention] for mention in mentions],
        )

    def _day(self) -> PlannedQuestion:
        name, mention = self._event(self._sessions(1)[0])
        day, words = date.fromisoformat(mention.value), wording("people")
        month = words["months"][day.month - 1]
        ending = {1: "st", 2: "nd", 3: "rd"}.get(day.day if day.day < 20 else day.day % 10, "th")
        spellings = [
            spelling
            for short in (month, month[:3])
            for number in (str(day.day), f"{day.day}{ending}")
            for spelling in (f"{number} {short}", f"{short} {number}", f"{number} of {short}")
        ]
        return PlannedQuestion(
            text=phrase(self._random, words["asks_day"], event=name),
            answer=f"{day.day} {month} {day.year}",
            must_have=(tuple(dict.fromkeys((*spellings, mention.value))),),
            evidence=[[mention]],
        )

    def _gap(self) -> PlannedQuestion:
        (first, early), (second, late) = map(self._event, self._sessions(2, days_apart=24))
        days = (date.fromisoformat(late.value) - date.fromisoformat(early.value)).days
        return PlannedQuestion(
            text=phrase(self._random, wording("people")["asks_gap"], first=first, second=second),
            answer=f"{days} days",
            must_have=((str(days),),),
            evidence=[[early], [late]],
        )

    def _event(self, session: int) -> tuple[str, Mention]:
        topic = self._topic("events")
        day, when = self._when(session)
        text = phrase(self._random, topic["says"], when=when)
        mention = Mention(topic["name"], "fact", day.isoformat(), session, text)
        self.mentions.append(mention)
        self._add_decoys(topic)
        return topic["event"], mention

    def _when(self, session: int) -> tuple[date, str]:
        """A day shortly before the session, and an unambiguous phrase for it."""
        words = wording("people")
        when, back = self._random.choice(list(words["days_back"].items()))
        day = self._starts[session].date() - timedelta(days=back or self._random.randint(2, 6))
        return day, when.format(weekday=words["weekdays"][day.weekday()])

    def _topic(self, file: str) -> Topic:
        name = self._unused[file].pop()
        return {"name": name, **wording(file)[name]}

    def _value(self, topic: Topic) -> str:
        values = topic["values"]
        return self._values.setdefault(topic["name"], self._random.sample(values, len(values))).pop()

    def _question(self, topic: Topic) -> str:
        return phrase(self._random, topic["asks"])

    def _sessions(self, count: int, days_apart: int = 1) -> list[int]:
        while True:
            chosen = sorted(self._random.choices(range(len(self._starts)), self._weights, k=count))
            days = [self._starts[session].toordinal() for session in chosen]
            if all(days[n] - days[n - 1] >= days_apart for n in range(1, count)):
                return chosen

    def _mention(
        self, topic: Topic, key: str, role: str, sessions: Sequence[int], values: Sequence[str]
    ) -> list[Mention]:
        templates = self._random.sample(topic[key], len(sessions))
        mentions = [
            Mention(topic["name"], role, value, session, phrase(self._random, template, value=value))
            for template, session, value in zip(templates, sessions, values, strict=True)
        ]
        self.mentions += mentions
        return mentions

    def _decoy(self, topic: Topic, role: str) -> Mention:
        (session,) = self._sessions(1)
        day, when = self._when(session)
        value = self._value(topic) if "values" in topic else day.isoformat()
        slots = {"value": value, "when": when, "friend": self._random.choice(self._friends)}
        if role == "suggestion":
            request, text = (phrase(self._random, template, **slots) for template in topic[role])
            mention = Mention(topic["name"], role, value, session, text, ((request, text),))
        else:
            mention = Mention(topic["name"], role, value, session, phrase(self._random, topic[role], **slots))
        self.mentions.append(mention)
        return mention

    def _add_decoys(self, topic: Topic, decoys: Sequence[str] = _DECOYS) -> None:
        """Add decoys, and make one mention, true or not, lead into a request on the same subject."""
        offered = [role for role in decoys if role in topic]
        for role in self._random.sample(offered, min(len(offered), self._random.randint(1, 3))):
            self._decoy(topic, role)
        asides = [m for m in self.mentions if m.topic == topic["name"] and not m.exchanges]
        if asides:
            mention = self._random.choice(asides)
            request, reply = (phrase(self._random, template) for template in topic["talk"])
            mention.exchanges = ((f"{mention.text} {request}", reply),)
