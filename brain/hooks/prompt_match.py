"""Choose the claims that clearly bear on a prompt.

A claim is chosen if the prompt names a situation in its `applies`, or if it is likely to be relevant.
"""

import json
from collections.abc import Iterator, Mapping, Sequence

from brain.formats import layout
from brain.hooks.prompt_scores import chances
from brain.store import cues
from brain.store.catalog_reader import CatalogReader
from brain.store.ledger import Counts
from brain.text.own_output import without_own_output

_PROMPT_CHARACTERS = 1200
_MAX_ROWS, _MAX_LINES = 4000, 8
_SITUATION_SLACK = 3
"""How many other terms may stand among those of a situation."""
_ONE_SUBJECT = range(4, 21)
"""The number of terms in a sentence or two. Fewer lean on the conversation, and more are often pasted."""
# The least chance of being relevant. With these, about four lines in five are.
_MIN_FOR_BEST, _MIN_FOR_MORE, _MIN_WITHOUT_SUBJECT = 0.5, 0.65, 0.75

_SITUATIONS = (
    "SELECT id, pattern FROM {db}.triggers"
    " WHERE key IN (SELECT value FROM json_each(?)) AND kind = 'situation' LIMIT ?"
)
_SAME_EVIDENCE = (
    "SELECT claim.path, other.path FROM claims AS claim CROSS JOIN cites AS cite USING (path, id)"
    " CROSS JOIN cites AS other ON other.transcript = cite.transcript AND other.turn = cite.turn"
    " WHERE claim.id = ?"
)


def matching_claims(catalog: CatalogReader, prompt: str, counts: Mapping[str, Counts]) -> list[str]:
    """Claim ids, best first."""
    prompt = without_own_output(prompt[: 20 * _PROMPT_CHARACTERS])[:_PROMPT_CHARACTERS]
    prompt = cues.without_folders(prompt)
    terms = cues.terms(prompt)
    names = set(terms).difference(cues.name_parts(prompt))
    chance = chances(catalog, terms, names) if names or len(set(terms)) > 1 else {}
    likely = _likely(catalog, chance, has_subject=len(set(terms)) in _ONE_SUBJECT)
    noted = set(_by_situation(catalog, prompt, terms))

    def rank(claim_id: str) -> tuple[bool, float]:
        return claim_id in noted, (1 + chance.get(claim_id, 0)) * counts.get(claim_id, Counts()).boost

    return sorted(sorted(noted.union(likely)), key=rank, reverse=True)[:_MAX_LINES]


def _likely(catalog: CatalogReader, chance: Mapping[str, float], *, has_subject: bool) -> Iterator[str]:
    least = _MIN_FOR_BEST if has_subject else _MIN_WITHOUT_SUBJECT
    for claim_id in sorted(chance, key=chance.__getitem__, reverse=True):
        if chance[claim_id] >= least and not _is_taken_up(catalog, claim_id):
            yield claim_id
            least = max(least, _MIN_FOR_MORE)


def _is_taken_up(catalog: CatalogReader, claim_id: str) -> bool:
    """Whether a summary's claim cites the same turn as a page or note.

    Those are kept current and summaries are not, so they have the last word, even if their claim is closed.
    """
    pairs = catalog.whole.rows(_SAME_EVIDENCE, claim_id)
    return all(layout.is_summary(own) for own, _ in pairs) and any(
        not layout.is_summary(other) for _, other in pairs
    )


def _by_situation(catalog: CatalogReader, prompt: str, terms: Sequence[str]) -> Iterator[str]:
    for claim_id, situation in catalog.rows(_SITUATIONS, json.dumps(terms), _MAX_ROWS):
        wanted = set(cues.terms(situation))
        if len(wanted) == 1:
            # Little is left of "up for review" without its function words.
            is_named = cues.phrase(situation) in cues.phrase(prompt)
        else:
            width = len(wanted) + _SITUATION_SLACK
            is_named = any(wanted.issubset(terms[start : start + width]) for start in range(len(terms)))
        if is_named:
            yield claim_id
