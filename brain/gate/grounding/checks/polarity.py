"""Whether a statement denies what its evidence affirms, or affirms what it denies."""

from collections.abc import Iterator

from brain.gate.grounding.checks.negation_added import added_negations
from brain.gate.grounding.checks.negation_dropped import dropped_negations
from brain.gate.grounding.denials import unspaced_flips
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.people import People
from brain.gate.grounding.reading import Reading
from brain.gate.grounding.sources import Grounds

_REMEDY = (
    "Negate what the evidence negates, in its own words, and nothing else; or cite the turn that "
    "reverses it; or let the whole claim be a quotation, in the form: NAME said: “the sentence”"
)


def check_polarity(claim: Reading, grounds: Grounds, people: People) -> Iterator[Fault]:
    named = {word.root for at in people.mentions(claim.words) for word in claim.words[at.first : at.last]}
    flips = unspaced_flips(claim.text, " ".join(source.text for source in grounds.cited))
    messages = (
        *added_negations(claim, named, grounds),
        *dropped_negations(claim, named, grounds),
        *(f"Only one of the claim and its evidence says “{words}”." for words in flips),
    )
    return (Fault("negation", message, _REMEDY, heuristic=True) for message in messages)
