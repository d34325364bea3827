"""The catalog's rows for the hooks that push claims: see `brain.store.cues`."""

import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import NamedTuple

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.lazy_turns import user_turns
from brain.formats.session import Session
from brain.formats.work import RECORDED
from brain.store import cues, previews

_CODE_SPAN = re.compile(r"(?<![`\\])`([^`]+)`(?!`)")
# How much a word counts, by where it stands.
_OWN, _QUOTED, _AROUND = 1.0, 0.6, 0.5
# A long claim shares words with more prompts, so each counts for less, as in BM25.
_USUAL_TERMS, _LENGTH_EFFECT = 13, 0.25
_MAX_QUOTES, _MAX_CHARACTERS = 8, 600
_MAX_PROMPTS, _PROMPT_CHARACTERS = 30, 300
_TURN_CHARACTERS = 3000


class Pushable(NamedTuple):
    """A current claim, in its place."""

    claim: Claim
    surroundings: str
    """The names of its page or session, and of its section."""
    is_outcome: bool
    """Whether it is in a session's summary. It then says what happened one day, and is no rule or trap."""

    @property
    def digest(self) -> str:
        return layout.short_hash(ascii(self), 16)

    def line(self) -> tuple[str, float | None, str]:
        claim = self.claim
        return previews.preview_text(claim.text), previews.expiry(claim), self.digest

    def cues(self) -> dict[str, float]:
        """The weight of each term, and of each pair of terms in the claim's own words."""
        text = markup.plain(self.claim.text)[:_MAX_CHARACTERS]
        quotes = (citation.quote[:_MAX_CHARACTERS] for citation in self.claim.citations[:_MAX_QUOTES])
        weights = dict.fromkeys(cues.terms(self.surroundings), _AROUND)
        weights |= dict.fromkeys((*cues.terms(" ".join(quotes)), *cues.name_parts(text)), _QUOTED)
        for own in map(cues.terms, (text, *self._applies())):
            weights |= dict.fromkeys((*own, *cues.pairs(own)), _OWN)
        length = 1 + _LENGTH_EFFECT * (len(set(cues.terms(text))) / _USUAL_TERMS - 1)
        return {term: round(weight / length, 3) for term, weight in weights.items()}

    def triggers(self) -> Iterator[tuple[str, str, str, bool, str | None]]:
        if self.is_outcome:
            return
        spans = _CODE_SPAN.findall(self.claim.text)
        for items, stated in ((self._applies(), True), (spans, False)):
            for item in dict.fromkeys(items):
                for trigger in cues.triggers(item, stated=stated):
                    yield *trigger, stated, self.claim.kind

    def _applies(self) -> list[str]:
        return dict(self.claim.extra).get(cues.APPLIES, "")[: cues.MAX_APPLIES_CHARACTERS].split(";")


def pushable_claims(document: Document, guesses: Container[str | None]) -> dict[str, Pushable]:
    """The work record and offline summaries only quote a session, so they have none."""
    is_summary = layout.is_summary(document.path)
    if document.problems or (is_summary and document.front.text("engine") == "offline"):
        return {}
    page = [document.title, *document.aliases] if is_summary or layout.is_page(document.path) else []
    return {
        claim.id: Pushable(claim, " ".join((*page, section or "")), is_summary)
        for section, block in document.blocks_with_sections()
        if (claim := block.claim) and claim.id and not claim.closed and claim.id not in guesses
        if RECORDED not in dict(claim.extra) and not claim.outdated
    }


def turn_terms(session: Session | None, number: int) -> str:
    """The terms of a cited turn, with repeats."""
    turn = session.turn(number) if session else None
    text = turn.text[:_TURN_CHARACTERS] if turn and turn.live else ""
    terms = cues.terms(text)
    return " ".join((*terms, *sorted(set(cues.name_parts(text)).difference(terms))))


def prompt_terms(session: Session) -> str:
    """The terms of the user's prompts, a line for each. They show which words the user says all the time."""
    prompts = [turn.text for turn in islice(user_turns(session), _MAX_PROMPTS)]
    return "\n".join(" ".join(sorted(set(cues.terms(text[:_PROMPT_CHARACTERS])))) for text in prompts)
