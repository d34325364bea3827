"""Score one reading of one question, by code or by a judge. A measure that does not apply is omitted."""

import json
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from evals.cases import Check, Question, share_found, with_sessions
from evals.datasets.loading import LOCOMO, MEMORA
from evals.readers import Reading, Seen, prompt
from evals.studies.records import digest
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError

_STEMMER = TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer("english")).build()
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FILLERS = re.compile(r"\b(?:a|an|the|and)\b")
_MARK = r"(?:\bc:[0-9a-z]{10}\b|#t\d|\.md\b|\bcite:\d)"
_CITATION = re.compile(
    rf"\s*(?:\[[^\[\]\n]*{_MARK}[^\[\]\n]*\]|\([^()\n]*{_MARK}[^()\n]*\)|(?<!\S)\S*{_MARK}\S*)"
)
_WIKILINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]")
_REFUSAL = re.compile(r"^[\s*_#]*(?:unknown|false premise)\b|no information available|not mentioned", re.I)


@dataclass(frozen=True, slots=True)
class Prices:
    """Prices per million tokens, in the user's currency."""

    input: float
    output: float

    def cost(self, tokens: int, output_tokens: int) -> float:
        return ((tokens - output_tokens) * self.input + output_tokens * self.output) / 1e6


def score(
    data: str,
    question: Question,
    reading: Reading,
    judged: Sequence[tuple[Check, bool]] = (),
    prices: Prices | None = None,
) -> dict[str, float]:
    scores = (
        _answer_scores(data, question, strip_citations(reading.answer), judged)
        if reading.answer is not None
        else {}
    )
    if reading.seen is not None:
        scores |= evidence_scores(question, reading.seen)
    if reading.evidence is not None and question.must_have and question.answer is not None:
        scores["answer in evidence"] = contains_all(reading.evidence, question.must_have)
    if reading.tokens is not None:
        scores["tokens"] = reading.tokens
        if prices and reading.answer is not None:
            scores["cost"] = prices.cost(reading.tokens, reading.output_tokens or 0)
    if reading.seconds is not None:
        scores["seconds"] = reading.seconds
    return {name: float(value) for name, value in scores.items()}


def evidence_scores(question: Question, seen: Seen) -> dict[str, float]:
    if not question.evidence:
        return {}
    seen_places = with_sessions(seen.turns | seen.cited)
    scores = {
        "evidence recall": share_found(question.evidence, seen_places),
        "gold opened": float(share_found(question.evidence, with_sessions(seen.turns)) > 0),
    }
    if question.outdated_evidence:
        unmarked = (question.outdated_evidence & seen_places) - with_sessions(seen.closed)
        scores["current evidence"] = float(scores["evidence recall"] == 1 and not unmarked)
    return scores


def _answer_scores(
    data: str, question: Question, answer: str, judged: Sequence[tuple[Check, bool]]
) -> dict[str, float]:
    scores: dict[str, float] = {}
    if judged:
        scores["FAMA" if data == MEMORA else "accuracy"] = fama(judged) if answer else 0
    elif data not in (LOCOMO, MEMORA) and (question.must_have or question.answer is None):
        scores["accuracy"] = is_right(question, answer)
    if data == LOCOMO:
        scores["F1"] = locomo_f1(question, answer)
    if question.outdated and question.must_have:
        lead = first_line(answer)
        stale = any(contains_all(lead, [[old]]) for old in question.outdated)
        scores["stale answer"] = stale and not contains_all(lead, question.must_have)
    return scores


def strip_citations(answer: str) -> str:
    """Strip citations and wikilinks, which are not part of the answer and would reveal its arm."""
    return _WIKILINK.sub(r"\1", _CITATION.sub("", answer)).strip()


def first_line(answer: str) -> str:
    return answer.strip().partition("\n")[0]


def refuses(answer: str) -> bool:
    return bool(_REFUSAL.search(first_line(answer)))


def is_right(question: Question, answer: str) -> bool:
    if question.answer is None:
        return refuses(answer)
    return not refuses(answer) and contains_all(first_line(answer), question.must_have)


def contains_all(text: str, groups: Iterable[Iterable[str]]) -> bool:
    """Whether the text contains a spelling from each group, as whole words, ignoring case."""
    folded = _folded(text)
    return all(any(_folded(spelling) in folded for spelling in group) for group in groups)


def _folded(text: str) -> str:
    words = re.findall(r"\d+(?:[.,]\d+)+|\w+", unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(words)} "


def fama(judged: Sequence[tuple[Check, bool]]) -> float:
    """Memora's score: the share of presence checks passed, less the failed forgetting checks' share of all.

    For a single check it is 1 or 0.
    """
    present = [verdict == check.expected for check, verdict in judged if not check.forgetting]
    failures = sum(verdict != check.expected for check, verdict in judged if check.forgetting)
    return max(0.0, (fmean(present) if present else 1.0) - failures / len(judged))


def locomo_f1(question: Question, answer: str) -> float:
    if question.answer is None:
        return float(refuses(answer))
    answer_text = first_line(answer)
    if question.kind == "multi-hop":
        parts = answer_text.split(",")
        return fmean(max(token_f1(part, gold) for part in parts) for gold in question.answer.split(","))
    return token_f1(
        answer_text, question.answer.split(";")[0] if question.kind == "open-domain" else question.answer
    )


def token_f1(answer_text: str, gold: str) -> float:
    answer_stems, gold_stems = _stems(answer_text), _stems(gold)
    shared = (answer_stems & gold_stems).total()
    return 2 * shared / (answer_stems.total() + gold_stems.total()) if shared else 0.0


def _stems(text: str) -> Counter[str]:
    return Counter(_STEMMER.analyze(_FILLERS.sub(" ", text.lower().translate(_NO_PUNCTUATION))))


_VERDICT = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Item:
    """What a judge is shown. It does not reveal the arm, and identical replies share one verdict."""

    question: str
    reference: str | None
    reply: str
    test: str

    @property
    def id(self) -> str:
        return "j" + digest(self.question, self.reference, self.reply, self.test)[:10]

    def shown(self) -> dict[str, str]:
        reference = {} if self.reference is None else {"reference": self.reference}
        return {"question": self.question, **reference, "reply": self.reply, "test": self.test}


def item_for(question: Question, check: Check, answer: str) -> Item:
    return Item(question.text, check.reference, strip_citations(answer), check.test)


def verdict_of(item: Item, model: Model, spending: Budget) -> bool:
    """Ask the judge. A reply that is neither yes nor no raises, rather than counting as no."""
    agent = Agent(model, f"{prompt('judge')}\n\nReply with yes or no, and nothing else.", (), spending)
    for request in (json.dumps(item.shown(), ensure_ascii=False, indent=1), "Only yes or no, please."):
        if match := _VERDICT.match(reply := agent.run(request)):
            return match[1].lower() == "yes"
    raise ModelError(f"The judge said neither yes nor no: {reply[:200]!r}")
