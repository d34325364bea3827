"""Finds and weighs a statement's topic words, and checks that its evidence is about the same topic."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.parsing import ParsedText, Word, has_root
from brain.gate.grounding.people import People
from brain.gate.grounding.sources import EvidenceSet
from brain.gate.grounding.vocabulary import roots
from brain.text.english import root
from brain.text.words import clip

_GENERAL_WEIGHT = 0.3
_EARLIER_TURN_WEIGHT = 0.8
_MIN_SHARE = 0.24
_MIN_SHARE_FOR_GUESS = 0.05


def check_relevance(claim: ParsedText, evidence: EvidenceSet, people: People, guess: bool) -> Iterator[Fault]:
    """Check each sentence separately, so that a true sentence cannot hide an invented one."""
    dates = [date for date in claim.dates if date.kind != "duration"]
    dated = {index for date in dates for index in range(date.start, date.end)}
    projects = evidence.project_words
    sentences = [list(claim.words)] if guess else claim.sentences()
    topics = [
        topic_words(
            [word for word in sentence if word.start not in dated and word.folded not in projects], people
        )
        for sentence in sentences
    ]
    if not any(topics):
        topics = [{word.root: word.text for word in claim.words} or {claim.text: claim.text}]
    # Match "Wi-Fi" in the claim to "wifi" in a cited turn.
    pairs = (
        pair
        for pair in pairwise(claim.words)
        if root(pair[0].folded + pair[1].folded) in evidence.cited_roots
    )
    cited_roots = _cited_and_implied_roots(evidence) | {
        word.root for pair in pairs for word in pair if not word.text.islower()
    }
    for topic in filter(None, topics):
        if not _is_supported(topic, cited_roots, evidence, _MIN_SHARE_FOR_GUESS if guess else _MIN_SHARE):
            yield unrelated_fault(
                [text for word_root, text in topic.items() if not has_root(word_root, evidence.cited_roots)]
            )


def _is_supported(
    topic: dict[str, str], cited_roots: set[str], evidence: EvidenceSet, min_share: float
) -> bool:
    matched = {key for key in topic if has_root(key, cited_roots)}
    cited = total_weight(matched)
    context = evidence.roots | evidence.reply_roots
    earlier = total_weight(key for key in topic if key not in matched and has_root(key, context))
    if any(source.is_short_answer for source in evidence.cited):
        cited, earlier = cited + earlier, 0
    # Ignore reporting verbs such as "mentions" and "believes": a turn has no reason to contain them.
    framing = total_weight(
        key
        for key in topic
        if key in roots(vocabulary.REPORTING) and key not in matched and not has_root(key, evidence.roots)
    )
    share = (cited + _EARLIER_TURN_WEIGHT * earlier) / max(total_weight(topic) - framing, _GENERAL_WEIGHT)
    return cited > 0 and share >= min_share


def _cited_and_implied_roots(evidence: EvidenceSet) -> set[str]:
    """Return the roots of the cited turns, and of any question that they answer."""
    cited_roots = set(evidence.cited_roots)
    for source in evidence.cited:
        cited_roots.update(source.intervention)
        if source.first_hand and source.starts_as_answer:
            for other in evidence.before([source]):
                cited_roots.update(*(clause.roots for clause in other.parsed.clauses if clause.question))
    return cited_roots


def unrelated_fault(missing: Sequence[str]) -> Fault:
    return Fault(
        "unrelated",
        f"The cited turns do not mention: {clip(', '.join(missing), 120) or 'anything in the claim'}.",
        "Cite the turns that say this, or keep to their words and their language.",
        heuristic=True,
    )


def weight(word_root: str) -> float:
    """Return how much a shared word counts as evidence. Generic and reporting words count less."""
    general = word_root in roots(vocabulary.GENERAL) or word_root in roots(vocabulary.REPORTING)
    return _GENERAL_WEIGHT if general else 1.0


def total_weight(word_roots: Iterable[str]) -> float:
    return sum(map(weight, word_roots))


def topic_words(phrase: Sequence[Word], people: People) -> dict[str, str]:
    """Map the root of each content word to its spelling, leaving out the names of parties."""
    return {word.root: word.text for word in people.without_parties(phrase) if word.content}
