"""Whether a statement is about what its evidence is about."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.parsing import ParsedText, has_root
from brain.gate.grounding.people import GENERAL_WEIGHT, People, topic_words, total_weight
from brain.gate.grounding.sources import EvidenceSet
from brain.gate.grounding.vocabulary import roots
from brain.text.english import root
from brain.text.words import clip

_EARLIER_TURN_WEIGHT = 0.8
_LEAST_SHARE = 0.24
_LEAST_SHARE_OF_A_GUESS = 0.05


def check_relevance(claim: ParsedText, grounds: EvidenceSet, people: People, guess: bool) -> Iterator[Fault]:
    """Each sentence is judged alone, so that a true one cannot carry an invented one."""
    dates = [date for date in claim.dates if date.kind != "duration"]
    dated = {index for date in dates for index in range(date.start, date.end)}
    projects = grounds.project_words
    sentences = [list(claim.words)] if guess else claim.sentences()
    topics = [
        topic_words(
            [word for word in sentence if word.start not in dated and word.folded not in projects], people
        )
        for sentence in sentences
    ]
    if not any(topics):
        topics = [{word.root: word.text for word in claim.words} or {claim.text: claim.text}]
    # "Wi-Fi" is the "wifi" of a cited turn.
    pairs = (
        pair for pair in pairwise(claim.words) if root(pair[0].folded + pair[1].folded) in grounds.cited_roots
    )
    meant = _meant(grounds) | {word.root for pair in pairs for word in pair if not word.text.islower()}
    for said in filter(None, topics):
        if not _is_carried(said, meant, grounds, _LEAST_SHARE_OF_A_GUESS if guess else _LEAST_SHARE):
            yield unrelated(
                [text for word_root, text in said.items() if not has_root(word_root, grounds.cited_roots)]
            )


def _is_carried(said: dict[str, str], meant: set[str], grounds: EvidenceSet, least: float) -> bool:
    given = {key for key in said if has_root(key, meant)}
    cited = total_weight(given)
    context = grounds.roots | grounds.reply_roots
    earlier = total_weight(key for key in said if key not in given and has_root(key, context))
    if any(source.answers for source in grounds.cited):
        cited, earlier = cited + earlier, 0
    # "Mentions" and "believes" are the claim's way of reporting, which a turn has no reason to contain.
    framing = total_weight(
        key
        for key in said
        if key in roots(vocabulary.REPORTING) and key not in given and not has_root(key, grounds.roots)
    )
    share = (cited + _EARLIER_TURN_WEIGHT * earlier) / max(total_weight(said) - framing, GENERAL_WEIGHT)
    return cited > 0 and share >= least


def _meant(grounds: EvidenceSet) -> set[str]:
    """The roots of the cited turns, and of a question that they say yes to."""
    meant = set(grounds.cited_roots)
    for source in grounds.cited:
        meant.update(source.intervention)
        if source.first_hand and source.assents:
            for other in grounds.before([source]):
                meant.update(*(clause.roots for clause in other.reading.clauses if clause.question))
    return meant


def unrelated(missing: Sequence[str]) -> Fault:
    return Fault(
        "unrelated",
        f"The cited turns do not speak of: {clip(', '.join(missing), 120) or 'anything in the claim'}.",
        "Cite the turns that say this, or keep to their words and their language.",
        heuristic=True,
    )
