"""Identifies the parties to a conversation (the owner, the assistant, other speakers) in text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from brain.gate.grounding.parsing import Word, parse_text
from brain.gate.grounding.sources import ASSISTANT, OWNER, EvidenceSet, Source
from brain.gate.grounding.vocabulary import WISHES
from brain.text.english import FUNCTION_WORDS
from brain.text.words import fold, words

_ROLE_NOUNS = {"owner": OWNER, "user": OWNER, "assistant": ASSISTANT, "agent": ASSISTANT}
# After these words, "the user" means any user of a program: "when the user stashes".
_BEFORE_GENERIC_USER = FUNCTION_WORDS - {"and", "but", "so", "as", "because"}


@dataclass(frozen=True, slots=True)
class Mention:
    """The words at `[first:last]` name this party."""

    party: str
    first: int
    last: int


def party_label(party: str | None) -> str:
    return party or "a tool or document"


class People:
    """Resolves names to parties. A party is OWNER, ASSISTANT or the name of another speaker."""

    def __init__(self, evidence: EvidenceSet) -> None:
        self._evidence = evidence

    def speaker(self, source: Source) -> str | None:
        if source.turn.role == "user" and source.turn.speaker:
            return self._party(source.turn.speaker)
        if source.first_hand:
            return OWNER
        return ASSISTANT if source.turn.role in ("assistant", "agent") or source.turn.part == "call" else None

    def party_named(self, name: str) -> str | None:
        """Return the party that has this name or alias, if any."""
        spellings = (_spelling(alias) for alias in self._evidence.all_names(name))
        party = next(
            (self._spellings[spelling] for spelling in spellings if spelling in self._spellings), None
        )
        return party or _ROLE_NOUNS.get(fold(name).removeprefix("the "))

    def mentions(self, phrase: Sequence[Word]) -> list[Mention]:
        mentions: list[Mention] = []
        index = 0
        while index < len(phrase):
            mention = self._by_name(phrase, index) or self._by_role(phrase, index)
            if mention:
                mentions.append(mention)
            index = mention.last if mention else index + 1
        return mentions

    def without_parties(self, phrase: Sequence[Word]) -> list[Word]:
        named = {index for mention in self.mentions(phrase) for index in range(mention.first, mention.last)}
        return [word for index, word in enumerate(phrase) if index not in named]

    def says_of_self(self, word_root: str) -> bool:
        """Whether a person in the evidence uses this verb in the first person, as in "I teach"."""
        return any(
            word.folded in ("i", "we")
            and any(verb.root == word_root for verb in clause.words[at + 1 : at + 3])
            for source in self._evidence.sources
            if source.first_hand
            for clause in source.parsed.clauses
            for at, word in enumerate(clause.words)
        )

    def _party(self, speaker: str) -> str:
        owner = self._evidence.names.owner
        if owner is None:
            return OWNER if len(self._evidence.speakers) == 1 and not self._has_unnamed_user else speaker
        own = {fold(name) for name in self._evidence.all_names(owner)} | set(words(owner)[:1])
        return OWNER if any(fold(name) in own for name in self._evidence.all_names(speaker)) else speaker

    @cached_property
    def _has_unnamed_user(self) -> bool:
        turns = (turn for source in self._evidence.cited for turn in source.session.turns)
        return any(turn.role == "user" and not turn.speaker for turn in turns)

    @cached_property
    def _spellings(self) -> dict[tuple[str, ...], str]:
        evidence = self._evidence
        parties = {name: self._party(name) for name in evidence.speakers}
        if evidence.names.owner:
            parties[evidence.names.owner] = OWNER
        for source in evidence.cited:
            if source.turn.speaker and source.turn.role in ("assistant", "agent"):
                parties.setdefault(source.turn.speaker, ASSISTANT)
        full_names = {
            _spelling(alias): party for name, party in parties.items() for alias in evidence.all_names(name)
        }
        full_names.update({_spelling(name): party for name, party in parties.items()})
        first_names = {_spelling(name)[:1]: party for name, party in parties.items() if " " in name}
        first_names = {name: party for name, party in first_names.items() if FUNCTION_WORDS.isdisjoint(name)}
        return {spelling: party for spelling, party in (first_names | full_names).items() if spelling}

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[str, ...]]]:
        """The spellings grouped by first word, longest first."""
        grouped: dict[str, list[tuple[str, ...]]] = {}
        for spelling in sorted(self._spellings, key=len, reverse=True):
            grouped.setdefault(spelling[0], []).append(spelling)
        return grouped

    def _by_name(self, phrase: Sequence[Word], index: int) -> Mention | None:
        word = phrase[index]
        for spelling in self._by_first_word.get(word.folded, ()):
            last = index + len(spelling)
            if tuple(item.folded for item in phrase[index:last]) != spelling:
                continue
            # "will" and "mark" are not Will and Mark, unless a speaker writes their name in lower case.
            if not word.text.islower() or any(name.startswith(word.text) for name in self._written_names):
                return Mention(self._spellings[spelling], index, last)
        if word.text.istitle() and len(word.folded) >= 3 and self._is_nickname(word):
            parties = {party for name, party in self._spellings.items() if name[0].startswith(word.folded)}
            if len(parties) == 1:
                return Mention(parties.pop(), index, index + 1)
        return None

    @cached_property
    def _written_names(self) -> list[str]:
        return [*self._evidence.speakers, self._evidence.names.owner or ""]

    def _is_nickname(self, word: Word) -> bool:
        """Whether the conversation uses this short form of a name, such as Mel for Melanie."""
        if word.folded in FUNCTION_WORDS or not any(
            name[0].startswith(word.folded) for name in self._spellings
        ):
            return False
        turns = (turn for source in self._evidence.cited for turn in source.session.turns)
        return any(word.folded in words(turn.text) for turn in turns if word.text in turn.text)

    def _by_role(self, phrase: Sequence[Word], index: int) -> Mention | None:
        word = phrase[index]
        party = _ROLE_NOUNS.get(word.folded)
        if party is None or (index > 0 and phrase[index - 1].folded not in ("the", "an")):
            return None
        following = phrase[index + 1] if index + 1 < len(phrase) else None
        wishes = following and following.folded in WISHES and phrase[index - 2].folded == "that"
        if (
            word.folded == "user"
            and index > 1
            and phrase[index - 2].folded in _BEFORE_GENERIC_USER
            and not wishes
        ):
            return None
        if following and not word.possessive and not _may_follow_a_person(following):
            return None
        return Mention(party, index, index + 1)


def _may_follow_a_person(word: Word) -> bool:
    """Distinguish "the user prefers" from "the user table" and "the owner of the shop"."""
    if word.folded in ("of", "is", "settings", "records", "ids", "accounts"):
        return word.folded == "is"
    irregular = word.root[:3] != word.folded[:3] or word.folded in ("said", "chose", "wrote", "built", "set")
    return (
        word.folded in FUNCTION_WORDS
        or word.folded.endswith(("s", "ed", "ly", "t"))
        or irregular
        or not word.text.islower()
    )


def _spelling(name: str) -> tuple[str, ...]:
    return tuple(word.folded for word in parse_text(name).words)
