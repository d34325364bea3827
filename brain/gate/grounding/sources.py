"""The turns that a claim may draw on, and who spoke them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import pairwise

from brain.formats.session import Session, Turn
from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Evidence, Names
from brain.gate.grounding.parsing import ParsedText, parse_text, shared_roots
from brain.text.own_output import without_own_output
from brain.text.words import fold, fold_space, words

OWNER = "the owner"
ASSISTANT = "the assistant"

# Of a long log or document, only this many characters on each side of the quote are read as its context.
_REACH = 6000
_ASSENT = re.compile(
    r"(?i)\W*(?:yes|yeah|yep|yup|sure|ok|okay|right|correct|exactly|agreed|definitely|absolutely|no|nope|nah"
    r"|never|not really|i do|i did|i am|i have|me too|same here|please do|do (?:it|that)|go ahead"
    r"|sounds good|that['’]s right|let['’]s|the (?:first|second|third|last|former|latter))\b"
)


def strip_markup(text: str) -> str:
    """Without the marks of code and emphasis, which a claim's plain text has lost."""
    return text.replace("`", "").replace("*", "")


def plain(text: str) -> str:
    return fold_space(strip_markup(text))


@lru_cache(maxsize=256)
def plain_turn(text: str) -> str:
    return plain(without_own_output(text))


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    roots: frozenset[str]
    quoted: bool
    """Whether the citation's quote touches it."""


@dataclass(frozen=True)
class Source:
    """A cited turn, or the turn before one (which has no quote)."""

    session: Session
    turn: Turn
    quote: str | None
    passage: str | None = None
    """The sentences to read, if not the whole turn."""

    @property
    def cited(self) -> bool:
        return self.quote is not None

    @property
    def time(self) -> datetime | None:
        return self.session.time_of(self.turn)

    @property
    def first_hand(self) -> bool:
        """Whether a person said this, or wrote it in a document that the owner imported."""
        return self.turn.role == "user" and self.session.kind != "connector"

    @property
    def intervention(self) -> frozenset[str]:
        """The roots of the verbs for what the owner did, if this event is an interruption or a denial."""
        if self.turn.role == "event" and self.session.kind != "connector":
            for cue, verbs in vocabulary.INTERVENTIONS.items():
                if re.match(cue, self.text, re.IGNORECASE):
                    return vocabulary.roots(verbs)
        return frozenset()

    @cached_property
    def text(self) -> str:
        if self.passage is not None:
            return self.passage
        text = strip_markup(without_own_output(self.turn.text))
        if len(text) <= 2 * _REACH:
            return text
        pieces = strip_markup(self.quote or "").split()
        found = re.search(r"\s+".join(map(re.escape, pieces[:30])), text)
        start = found.start() if found else 0
        return text[max(start - _REACH, 0) : start + len(self.quote or "") + _REACH]

    @cached_property
    def reading(self) -> ParsedText:
        return parse_text(self.text)

    @cached_property
    def sentences(self) -> list[Sentence]:
        pattern = r"\s+".join(map(re.escape, strip_markup(self.quote or "").split()))
        quoted = re.search(pattern, self.text)
        start, end = quoted.span() if quoted else (0, len(self.text))
        found = self.reading.sentences()
        edges = pairwise([0, *(sentence[0].start for sentence in found[1:]), len(self.text)])
        return [
            Sentence(
                self.text[first:last],
                frozenset(word.root for word in sentence),
                quoted=sentence[0].start < end and start < sentence[-1].end,
            )
            for sentence, (first, last) in zip(found, edges, strict=False)
        ]

    @property
    def assents(self) -> bool:
        """Whether this opens as an answer does, however long it goes on."""
        return _ASSENT.match(self.text) is not None

    @property
    def consents(self) -> bool:
        """Whether a person says yes here, and takes none of it back."""
        return (
            self.first_hand
            and self.assents
            and not any(word.negator or word.folded in ("nope", "nah") for word in self.reading.words)
        )

    @property
    def answers(self) -> bool:
        """Whether this is a short reply, which takes its meaning from the turn before."""
        return len(self.reading.words) <= 12 and self.assents


def roots_of(sources: Iterable[Source]) -> frozenset[str]:
    return frozenset().union(*(source.reading.roots for source in sources))


class EvidenceSet:
    """All that a claim's citations give it."""

    def __init__(self, evidence: Sequence[Evidence], names: Names) -> None:
        self.names = names
        self.cited = [
            Source(item.session, turn, item.quote)
            for item in evidence
            if (turn := item.session.turn(item.turn))
        ]

    def narrowed_to(self, claim: ParsedText | None) -> "EvidenceSet":
        """With only the quoted sentences of each cited turn.

        Sentences on which `claim` plainly draws are kept too, or a harmless quote would cover for anything
        said beside it.
        """
        turns = [source.sentences for source in self.cited]
        sentences = [sentence for turn in turns for sentence in turn]
        quoted = frozenset().union(*(sentence.roots for sentence in sentences if sentence.quoted))
        kept = {sentence for sentence in sentences if sentence.quoted}
        for clause in claim.clauses if claim and sentences else ():
            kept.add(
                max(sentences, key=lambda other: (len(shared_roots(clause.roots, other.roots)), other.quoted))
            )
            unquoted = clause.roots - shared_roots(clause.roots, quoted)
            kept.update(sentence for sentence in sentences if len(shared_roots(unquoted, sentence.roots)) > 1)
        narrowed = EvidenceSet((), self.names)
        narrowed.cited = [
            replace(source, passage="\n".join(sentence.text for sentence in turn if sentence in kept))
            for source, turn in zip(self.cited, turns, strict=True)
        ]
        return narrowed

    @cached_property
    def sources(self) -> list[Source]:
        seen = {(source.session.id, source.turn.number) for source in self.cited}
        earlier = []
        for source in self.cited:
            turn = source.session.before(source.turn.number)
            if turn and (source.session.id, turn.number) not in seen:
                seen.add((source.session.id, turn.number))
                earlier.append(Source(source.session, turn, None))
        return [*self.cited, *earlier]

    @cached_property
    def speakers(self) -> list[str]:
        """The people who speak in the cited sessions, by name."""
        sessions = {source.session.id: source.session for source in self.cited}.values()
        turns = (turn for session in sessions for turn in session.turns)
        return list(dict.fromkeys(turn.speaker for turn in turns if turn.speaker and turn.role == "user"))

    @cached_property
    def projects(self) -> list[str]:
        sessions = [source.session for source in self.cited]
        names = (name for session in sessions for name in (session.project, *session.project_aliases))
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def project_words(self) -> set[str]:
        return {word for project in self.projects for word in words(project)}

    @cached_property
    def cited_roots(self) -> frozenset[str]:
        return roots_of(self.cited)

    @cached_property
    def roots(self) -> frozenset[str]:
        return roots_of(self.sources)

    @cached_property
    def reply_roots(self) -> frozenset[str]:
        """Of the assistant's replies to the cited people, which often spell out what a terse turn meant."""
        replies = []
        for source in self.cited:
            later = source.session.turns[source.turn.number :] if source.first_hand else ()
            reply = next((turn for turn in later if turn.role in ("user", "assistant") and turn.live), None)
            if reply and reply.role == "assistant":
                replies.append(Source(source.session, reply, None))
        return roots_of(replies)

    @cached_property
    def folded(self) -> str:
        """The evidence, its projects and the programs that recorded it, to look for a name in."""
        hosts = (source.session.source for source in self.cited)
        return fold(" \n ".join([*(plain(source.text) for source in self.sources), *self.projects, *hosts]))

    def elsewhere(self, pattern: str) -> Turn | None:
        """The first live turn of the cited sessions, cited or not, that matches."""
        sessions = {source.session.id: source.session for source in self.cited}.values()
        turns = (turn for session in sessions for turn in session.turns)
        return next((turn for turn in turns if turn.live and re.search(pattern, turn.text)), None)

    def before(self, replies: Iterable[Source]) -> list[Source]:
        """The turns that these follow."""
        turns = [reply.session.before(reply.turn.number) for reply in replies]
        return [source for source in self.sources if any(source.turn is turn for turn in turns)]

    def answered(self, replies: Iterable[Source]) -> list[Source]:
        """The assistant's turns that these follow: its questions and offers."""
        return [source for source in self.before(replies) if source.turn.role == "assistant"]

    def known_as(self, name: str) -> list[str]:
        return [name, *self.names.aliases(name)]
