"""Whether a statement is about the person whom its evidence is about."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.names import supports_phrase
from brain.gate.grounding.parsing import Clause, ParsedText, Word, has_root, parse_text, shared_roots
from brain.gate.grounding.people import People, party_label, topic_words, total_weight
from brain.gate.grounding.quotes import Quotation
from brain.gate.grounding.sources import ASSISTANT, OWNER, EvidenceSet, Source, roots_of
from brain.gate.grounding.vocabulary import PERSONAL_PRONOUNS, roots
from brain.text.english import is_past
from brain.text.words import clip

_OF_PEOPLE = (*PERSONAL_PRONOUNS, "they", "their")
_PRONOUNS = (*_OF_PEOPLE, "it", "its")
_POSSESSIVES = ("his", "her", "their")
_SIGN = "Give the quote the name of the one who said it."


def sentence_subject(
    sentence: Sequence[Word], subject: str | None, people: People
) -> tuple[str | None, Sequence[Word]]:
    """The party that a sentence is about, and the words said of them before another party is named."""
    mentions = people.mentions(sentence)
    opener = sentence[0]
    implied = opener.folded in _OF_PEOPLE or (
        opener.folded.endswith(("s", "ed"))
        and (opener.folded in vocabulary.WISHES or people.says_of_self(opener.root))
        and not (mentions and mentions[0].first < 2)
    )
    if implied and subject and (party := people.called(subject)):
        start = 0
    elif mentions and opener.folded not in PERSONAL_PRONOUNS:
        party, start = mentions[0].party, mentions[0].last
    else:
        return None, sentence
    end = next((at.first for at in mentions if at.party != party and at.first >= start), len(sentence))
    if all(word.folded == "and" for word in sentence[start:end]):
        end = len(sentence)
    return party, sentence[:end]


def check_speaker(
    claim: ParsedText, statement: Statement, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    subject = statement.subject
    for index, sentence in enumerate(claim.sentences()):
        party, said = sentence_subject(sentence, subject, people)
        if party:
            yield from _check_party(party, said, sentence, claim, grounds, people)
        elif index == 0:
            yield from _check_opener(sentence, subject, grounds, people)
        if party or sentence[0].folded not in _PRONOUNS:
            subject = party


def _check_opener(
    sentence: list[Word], subject: str | None, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    """For a sentence about someone or something that does not speak in the session."""
    opener = sentence[0]
    personal = opener.folded in PERSONAL_PRONOUNS
    name = subject if personal and subject else opener.text
    if personal and subject is None:
        yield _fault(f"“{opener.text}” stands for nobody, as the claim is not on a person's page.")
    elif opener.folded in _PRONOUNS and subject and not supports_phrase(subject, grounds):
        if personal or not shared_roots(parse_text(subject).roots, grounds.roots):
            yield _fault(f"“{opener.text}” means {subject} here, but the evidence does not speak of them.")
    elif _is_only_addressed(name, grounds) and _spoken(set(topic_words(sentence[1:], people)), grounds.cited):
        yield _fault(f"{name} is spoken to here; the speaker talks of themselves.")


def _fault(message: str) -> Fault:
    remedy = "Name the person who said or did this, or cite a turn in which this person says it."
    return Fault("wrong-speaker", message, remedy, heuristic=True)


def _is_only_addressed(name: str, grounds: EvidenceSet) -> bool:
    clauses = [
        [word.folded for word in clause.words]
        for source in grounds.cited
        for clause in source.reading.clauses
        if any(word.text == name for word in clause.words)
    ]
    return bool(clauses) and all(
        len(clause) == 2 and clause[0] in ("hi", "hey", "hello", "thanks", "dear") for clause in clauses
    )


def _check_party(
    party: str,
    said: Sequence[Word],
    sentence: Sequence[Word],
    claim: ParsedText,
    grounds: EvidenceSet,
    people: People,
) -> Iterator[Fault]:
    speakers = list(dict.fromkeys(people.speaker(source) for source in grounds.cited))
    if party == ASSISTANT and None in speakers:
        return  # what a tool did, the assistant did
    if party == OWNER and (_stepped_in(said, grounds, people) or _accepted_an_offer(said, grounds, people)):
        return
    wanted = set(topic_words(said, people))
    reports = _reports(said, people)
    theirs, others, unclear = _shares(party, wanted, sentence, grounds, people)
    if party in speakers:
        borrowed = total_weight(others - theirs - unclear)
        own = (
            total_weight(theirs | unclear) if theirs or reports else total_weight(unclear - others)
        )  # less a mere echo
        carried = (
            borrowed < 1
            or borrowed <= own
            or (reports and 4 * total_weight(_spoken_by(party, wanted, grounds, people)) >= borrowed)
        )
    else:
        earlier = [source for source in grounds.sources if people.speaker(source) == party]
        echoed = _spoken(wanted, earlier) - others
        theirs = (set() if reports else theirs) | (echoed if echoed - unclear else set())
        carried = (
            total_weight(theirs) > 2 * total_weight((others | unclear) - theirs) and total_weight(theirs) >= 1
        )
    if not carried:
        spoken = " and ".join(map(party_label, speakers))
        if party in speakers:
            message = f"The cited words say this of someone other than {party}"
        else:
            message = f"The cited words, spoken by {spoken}, do not say this of {party}"
        phrase = _phrase_at_fault(said, (others | unclear) - theirs, claim, people)
        yield _fault(f"{message}: “{clip(phrase, 100)}”.")


def _phrase_at_fault(said: Sequence[Word], disputed: set[str], claim: ParsedText, people: People) -> str:
    """The clause with the most disputed words; in the passive, the one that says who did it."""
    verb = _passive_verb(said, people)
    clauses = ([word for word in clause.words if word in said] for clause in claim.clauses)
    found = max(
        filter(None, clauses),
        key=lambda clause: (verb in clause, total_weight(disputed & {word.root for word in clause})),
    )
    return claim.text_of(found)


def _passive_verb(said: Sequence[Word], people: People) -> Word | None:
    """The verb of "was stopped by the owner", if the first party is named in that way."""
    before = next((said[: at.first] for at in people.mentions(said) if not said[at.last - 1].possessive), [])
    kept = [word for word in before if word.folded != "the" and not word.folded.endswith(("ly", "way"))]
    return kept[-2] if len(kept) > 1 and kept[-1].folded == "by" else None


def _stepped_in(said: Sequence[Word], grounds: EvidenceSet, people: People) -> bool:
    """Whether the owner's verb names an interruption or a denial that a cited event records."""
    after = next((said[at.last :] for at in people.mentions(said)), said)
    verb = _passive_verb(said, people) or next((word for word in after if word.content), None)
    return (
        verb is not None
        and is_past(verb.folded)
        and any(verb.root in source.intervention for source in grounds.cited)
    )


def _accepted_an_offer(said: Sequence[Word], grounds: EvidenceSet, people: People) -> bool:
    """Whether the owner is said to have agreed to what the assistant offered just before their yes."""
    verb, *rest = list(topic_words(said, people)) or [""]
    offers = grounds.answered(
        source for source in grounds.cited if source.consents and people.speaker(source) == OWNER
    )
    return verb in roots(vocabulary.CONSENTING) and any(
        all(has_root(word_root, offer.reading.roots) for word_root in rest) for offer in offers
    )


def _reports(said: Sequence[Word], people: People) -> bool:
    """Whether the main verb gives the party's words or attitude."""
    return any(word_root in roots(vocabulary.REPORTING) for word_root in list(topic_words(said, people))[:1])


def _spoken(wanted: set[str], sources: Sequence[Source]) -> set[str]:
    """The wanted roots that these turns state in the first person."""
    clauses = [clause for source in sources for clause in source.reading.clauses]
    stated = [clause.roots for clause in clauses if not clause.question and clause.person == "first"]
    return shared_roots(wanted, frozenset().union(*stated))


def _spoken_by(party: str, wanted: set[str], grounds: EvidenceSet, people: People) -> set[str]:
    return shared_roots(
        wanted, roots_of(source for source in grounds.cited if people.speaker(source) == party)
    )


def _shares(
    party: str, wanted: set[str], sentence: Sequence[Word], grounds: EvidenceSet, people: People
) -> tuple[set[str], set[str], set[str]]:
    """The wanted roots that the evidence says of the party, of someone else, and of nobody in particular."""
    shares: dict[bool | None, set[str]] = {True: set(), False: set(), None: set()}
    speaks = any(people.speaker(source) == party for source in grounds.cited)
    names_another = _names_another(sentence)
    for source in grounds.sources:
        if not source.cited and not speaks:
            continue
        for clause in source.reading.clauses:
            if shared := shared_roots(wanted, clause.roots):
                shares[_is_about(party, clause, source, people, names_another)] |= shared
    return shares[True], shares[False], shares[None]


def _names_another(sentence: Sequence[Word]) -> bool:
    """Whether the sentence speaks of someone besides its subject, as "her sister" does."""
    return any(word.possessive or word.folded in _POSSESSIVES for word in sentence[:2]) or any(
        word.possessive
        or word.root in roots(vocabulary.KIN)
        or word.folded in ("him", "who")
        or word.text.istitle()
        for before, word in pairwise(sentence[1:])
        if word.folded != "owner"
        and not (word.text.istitle() and before.folded in ("in", "at", "to", "from"))
    )


def _is_about(party: str, clause: Clause, source: Source, people: People, names_another: bool) -> bool | None:
    """None where the clause does not show whom it is about."""
    speaker = people.speaker(source)
    if speaker == party:
        if clause.person == "third":
            return None if names_another else False
        if clause.person == "second":
            return None if clause.question and source.cited else False
        return True if clause.person == "first" else None
    named = any(at.party == party for at in people.mentions(clause.words))
    if named and len(clause.words) > 2 and clause.person in ("none", "third"):
        return True
    if clause.person == "second" and speaker is not None:
        return None if clause.question and source.cited else True
    if speaker == ASSISTANT and (clause.question or not source.cited):
        return None
    return False if clause.person in ("first", "third") else None


def check_quoted_speaker(
    quoted: Quotation, statement: Statement, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    """The party that a frame names must have said the words; so must a page's subject, if they say "I"."""
    if quoted.signer:
        yield from _check_signer(quoted.signer, quoted, people)
    frame = parse_text(quoted.frame).words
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
            message = f"“{clip(span.text, 60)}” was said by {party_label(speakers[0])}, not by {party}."
            yield Fault("wrong-speaker", message, _SIGN, heuristic=True)


def _check_signer(signer: str, quoted: Quotation, people: People) -> Iterator[Fault]:
    party = people.called(signer)
    for span in quoted.spans:
        if not any(
            signer in (holder.turn.speaker, holder.turn.role)
            or (party and party == (people.speaker(holder) or ASSISTANT))
            for holder in span.holders
        ):
            speaker = party_label(people.speaker(span.holders[0]))
            message = f"“{clip(span.text, 60)}” was said by {speaker}, not by {signer}."
            yield Fault("wrong-speaker", message, _SIGN)
