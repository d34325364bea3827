"""Whether quoted words were said by the one to whom a claim gives them."""

from collections.abc import Iterator

from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.people import People, shown
from brain.gate.grounding.quoting import Quotation
from brain.gate.grounding.reading import read
from brain.gate.grounding.sources import ASSISTANT, OWNER, Grounds
from brain.gate.grounding.vocabulary import PERSONAL_PRONOUNS
from brain.text.words import clip

_SIGN = "Give the quote the name of the one who said it."


def check_quoted_speaker(
    quoted: Quotation, statement: Statement, grounds: Grounds, people: People
) -> Iterator[Fault]:
    """The party that a frame names must have said the words; so must a page's subject, if they say "I"."""
    if quoted.signer:
        yield from _check_signer(quoted.signer, quoted, people)
    frame = read(quoted.frame).words
    mentions = people.mentions(frame)
    implied = not mentions and bool(frame) and frame[0].folded in PERSONAL_PRONOUNS
    party = mentions[0].party if mentions else people.called(statement.subject or "")
    if party is None:
        return
    for span in quoted.spans:
        speakers = [people.speaker(holder) for holder in span.holders]
        if party in speakers or (party == ASSISTANT and None in speakers):
            continue
        passes_as_theirs = span.in_first_person and (party == OWNER or ASSISTANT not in speakers)
        if mentions or implied or (passes_as_theirs and not statement.kind):
            message = f"“{clip(span.text, 60)}” was said by {shown(speakers[0])}, not by {party}."
            yield Fault("wrong-speaker", message, _SIGN, heuristic=True)


def _check_signer(signer: str, quoted: Quotation, people: People) -> Iterator[Fault]:
    party = people.called(signer)
    for span in quoted.spans:
        if not any(
            signer in (holder.turn.speaker, holder.turn.role)
            or (party and party == (people.speaker(holder) or ASSISTANT))
            for holder in span.holders
        ):
            speaker = shown(people.speaker(span.holders[0]))
            message = f"“{clip(span.text, 60)}” was said by {speaker}, not by {signer}."
            yield Fault("wrong-speaker", message, _SIGN)
