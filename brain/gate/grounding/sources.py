"""The turns that a claim may draw on: those that it cites, and the turn before each."""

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

# In a long log or document, read only this many characters on each side of the quote.
_CONTEXT_CHARACTERS = 6000
_ASSENT = re.compile(
    r"(?i)\W*(?:yes|yeah|yep|yup|sure|ok|okay|right|correct|exactly|agreed|definitely|absolutely|no|nope|nah"
    r"|never|not really|i do|i did|i am|i have|me too|same here|please do|do (?:it|that)|go ahead"
    r"|sounds good|that['’]s right|let['’]s|the (?:first|second|third|last|former|latter))\b"
)


def strip_markup(text: str) -> str:
    """Remove code and emphasis marks, which a claim's plain text does not have either."""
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
    """Whether the sentence overlaps the citation's quote."""


@dataclass(frozen=True)
class Source:
    """A cited turn, or the turn before a cited turn (which has no quote)."""

    session: Session
    turn: Turn
    quote: str | None
    passage: str | None = None
    """If set, read only this text instead of the whole turn."""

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
        """If this event records an interruption or denial by the owner, the roots of the verbs for it."""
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
        if len(text) <= 2 * _CONTEXT_CHARACTERS:
            return text
        pieces = strip_markup(self.quote or "").split()
        match = re.search(r"\s+".join(map(re.escape, pieces[:30])), text)
        start = match.start() if match else 0
        return text[max(start - _CONTEXT_CHARACTERS, 0) : start + len(self.quote or "") + _CONTEXT_CHARACTERS]

    @cached_property
    def parsed(self) -> ParsedText:
        return parse_text(self.text)

    @cached_property
    def sentences(self) -> list[Sentence]:
        pattern = r"\s+".join(map(re.escape, strip_markup(self.quote or "").split()))
        quoted = re.search(pattern, self.text)
        start, end = quoted.span() if quoted else (0, len(self.text))
        sentences = self.parsed.sentences()
        edges = pairwise([0, *(sentence[0].start for sentence in sentences[1:]), len(self.text)])
        return [
            Sentence(
                self.text[first:last],
                frozenset(word.root for word in sentence),
                quoted=sentence[0].start < end and start < sentence[-1].end,
            )
            for sentence, (first, last) in zip(sentences, edges, strict=False)
        ]

    @property
    def starts_as_answer(self) -> bool:
        """Whether the turn starts like an answer ("yes", "no", "the first"), whatever its length."""
        return _ASSENT.match(self.text) is not None

    @property
    def consents(self) -> bool:
        """Whether a person says yes here, with no negation anywhere in the turn."""
        return (
            self.first_hand
            and self.starts_as_answer
            and not any(word.negator or word.folded in ("nope", "nah") for word in self.parsed.words)
        )

    @property
    def is_short_answer(self) -> bool:
        """Whether this is a short answer, which takes its meaning from the turn before."""
        return len(self.parsed.words) <= 12 and self.starts_as_answer


def roots_of(sources: Iterable[Source]) -> frozenset[str]:
    return frozenset().union(*(source.parsed.roots for source in sources))


class EvidenceSet:
    """The turns that a claim cites, with cached views of their words, speakers and projects."""

    def __init__(self, citations: Sequence[Evidence], names: Names) -> None:
        self.names = names
        self.cited = [
            Source(item.session, turn, item.quote)
            for item in citations
            if (turn := item.session.turn(item.turn))
        ]

    def narrowed_to(self, claim: ParsedText | None) -> "EvidenceSet":
        """Return a copy that has only the quoted sentences of each cited turn.

        Sentences that `claim` clearly draws on are kept too. Otherwise a harmless quote could hide a
        contradiction in the sentence beside it.
        """
        turns = [source.sentences for source in self.cited]
        sentences = [sentence for turn in turns for sentence in turn]
        quoted = frozenset().union(*(sentence.roots for sentence in sentences if sentence.quoted))
        selected = {sentence for sentence in sentences if sentence.quoted}
        for clause in claim.clauses if claim and sentences else ():
            selected.add(
                max(sentences, key=lambda other: (len(shared_roots(clause.roots, other.roots)), other.quoted))
            )
            unquoted = clause.roots - shared_roots(clause.roots, quoted)
            selected.update(
                sentence for sentence in sentences if len(shared_roots(unquoted, sentence.roots)) > 1
            )
        narrowed = EvidenceSet((), self.names)
        narrowed.cited = [
            replace(source, passage="\n".join(sentence.text for sentence in turn if sentence in selected))
            for source, turn in zip(self.cited, turns, strict=True)
        ]
        return narrowed

    @cached_property
    def sources(self) -> list[Source]:
        """The cited turns, followed by the turn before each."""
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
        """The names of the people who speak in the cited sessions."""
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
        """The word roots of the assistant's replies to cited turns. Replies often spell out a terse turn."""
        replies = []
        for source in self.cited:
            later = source.session.later(source.turn.number) if source.first_hand else ()
            reply = next((turn for turn in later if turn.role in ("user", "assistant") and turn.live), None)
            if reply and reply.role == "assistant":
                replies.append(Source(source.session, reply, None))
        return roots_of(replies)

    @cached_property
    def folded(self) -> str:
        """The case-folded text of the evidence, its projects and its host programs, for finding names."""
        hosts = (source.session.source for source in self.cited)
        return fold(" \n ".join([*(plain(source.text) for source in self.sources), *self.projects, *hosts]))

    def find_turn(self, pattern: str) -> Turn | None:
        """Return the first live turn that matches the pattern, anywhere in the cited sessions."""
        sessions = {source.session.id: source.session for source in self.cited}.values()
        turns = (turn for session in sessions for turn in session.turns)
        return next((turn for turn in turns if turn.live and re.search(pattern, turn.text)), None)

    def before(self, replies: Iterable[Source]) -> list[Source]:
        """Return the turns that come just before these replies."""
        turns = [reply.session.before(reply.turn.number) for reply in replies]
        return [source for source in self.sources if any(source.turn is turn for turn in turns)]

    def answered(self, replies: Iterable[Source]) -> list[Source]:
        """Return the assistant's questions and offers that come just before these replies."""
        return [source for source in self.before(replies) if source.turn.role == "assistant"]

    def all_names(self, name: str) -> list[str]:
        return [name, *self.names.aliases(name)]
