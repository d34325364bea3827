"""Checks that a statement is about the same person as its evidence."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.names import supports_phrase
from brain.gate.grounding.parsing import Clause, ParsedText, Word, has_root, parse_text, shared_roots
from brain.gate.grounding.people import People, party_label
from brain.gate.grounding.quotes import Quotation
from brain.gate.grounding.relevance import topic_words, total_weight
from brain.gate.grounding.sources import ASSISTANT, OWNER, EvidenceSet, Source, roots_of
from brain.gate.grounding.vocabulary import PERSONAL_PRONOUNS, roots
from brain.text.english import is_past
from brain.text.words import clip

_PEOPLE_PRONOUNS = (*PERSONAL_PRONOUNS, "they", "their")
_PRONOUNS = (*_PEOPLE_PRONOUNS, "it", "its")
_POSSESSIVES = ("his", "her", "their")
_ATTRIBUTION_REMEDY = "Attribute the quote to the person who said it."


def sentence_subject(
    sentence: Sequence[Word], subject: str | None, people: People
) -> tuple[str | None, Sequence[Word]]:
    """Return the party that a sentence is about, and its words up to the mention of another party."""
    mentions = people.mentions(sentence)
    opener = sentence[0]
    implied = opener.folded in _PEOPLE_PRONOUNS or (
        opener.folded.endswith(("s", "ed"))
        and (opener.folded in vocabulary.WISHES or people.says_of_self(opener.root))
        and not (mentions and mentions[0].first < 2)
    )
    if implied and subject and (party := people.party_named(subject)):
        start = 0
    elif mentions and opener.folded not in PERSONAL_PRONOUNS:
        party, start = mentions[0].party, mentions[0].last
    else:
        return None, sentence
    end = next(
        (mention.first for mention in mentions if mention.party != party and mention.first >= start),
        len(sentence),
    )
    if all(word.folded == "and" for word in sentence[start:end]):
        end = len(sentence)
    return party, sentence[:end]


def check_speaker(
    claim: ParsedText, statement: Statement, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    subject = statement.subject
    for index, sentence in enumerate(claim.sentences()):
        party, predicate = sentence_subject(sentence, subject, people)
        if party:
            yield from _check_party(party, predicate, sentence, claim, evidence, people)
        elif index == 0:
            yield from _check_opener(sentence, subject, evidence, people)
        if party or sentence[0].folded not in _PRONOUNS:
            subject = party


def _check_opener(
    sentence: list[Word], subject: str | None, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    """Check a sentence whose subject is not a speaker in the session."""
    opener = sentence[0]
    personal = opener.folded in PERSONAL_PRONOUNS
    name = subject if personal and subject else opener.text
    if personal and subject is None:
        yield _fault(f"“{opener.text}” refers to nobody, because the claim is not on a person's page.")
    elif opener.folded in _PRONOUNS and subject and not supports_phrase(subject, evidence):
        if personal or not shared_roots(parse_text(subject).roots, evidence.roots):
            yield _fault(f"“{opener.text}” means {subject} here, but the evidence does not mention them.")
    elif _is_only_addressed(name, evidence) and _first_person_roots(
        set(topic_words(sentence[1:], people)), evidence.cited
    ):
        yield _fault(f"{name} is only addressed here; the speaker is talking about themselves.")


def _fault(message: str) -> Fault:
    remedy = "Name the person who said or did this, or cite a turn in which this person says it."
    return Fault("wrong-speaker", message, remedy, heuristic=True)


def _is_only_addressed(name: str, evidence: EvidenceSet) -> bool:
    clauses = [
        [word.folded for word in clause.words]
        for source in evidence.cited
        for clause in source.parsed.clauses
        if any(word.text == name for word in clause.words)
    ]
    return bool(clauses) and all(
        len(clause) == 2 and clause[0] in ("hi", "hey", "hello", "thanks", "dear") for clause in clauses
    )


def _check_party(
    party: str,
    predicate: Sequence[Word],
    sentence: Sequence[Word],
    claim: ParsedText,
    evidence: EvidenceSet,
    people: People,
) -> Iterator[Fault]:
    speakers = list(dict.fromkeys(people.speaker(source) for source in evidence.cited))
    if party == ASSISTANT and None in speakers:
        return  # A tool's action counts as the assistant's.
    if party == OWNER and (
        _reports_intervention(predicate, evidence, people) or _accepted_an_offer(predicate, evidence, people)
    ):
        return
    claim_roots = set(topic_words(predicate, people))
    reports = _has_reporting_verb(predicate, people)
    about_party, about_others, unclear = _roots_by_subject(party, claim_roots, sentence, evidence, people)
    if party in speakers:
        others_weight = total_weight(about_others - about_party - unclear)
        own_weight = (
            total_weight(about_party | unclear)
            if about_party or reports
            else total_weight(unclear - about_others)
        )  # Words that someone else also says of themselves do not count.
        supported = (
            others_weight < 1
            or others_weight <= own_weight
            or (
                reports
                and 4 * total_weight(_roots_spoken_by(party, claim_roots, evidence, people)) >= others_weight
            )
        )
    else:
        earlier = [source for source in evidence.sources if people.speaker(source) == party]
        echoed = _first_person_roots(claim_roots, earlier) - about_others
        about_party = (set() if reports else about_party) | (echoed if echoed - unclear else set())
        supported = (
            total_weight(about_party) > 2 * total_weight((about_others | unclear) - about_party)
            and total_weight(about_party) >= 1
        )
    if not supported:
        speaker_names = " and ".join(map(party_label, speakers))
        if party in speakers:
            message = f"The cited words say this of someone other than {party}"
        else:
            message = f"The cited words, spoken by {speaker_names}, do not say this of {party}"
        phrase = _phrase_at_fault(predicate, (about_others | unclear) - about_party, claim, people)
        yield _fault(f"{message}: “{clip(phrase, 100)}”.")


def _phrase_at_fault(predicate: Sequence[Word], disputed: set[str], claim: ParsedText, people: People) -> str:
    """Return the clause to show: the one that names a passive's agent, or has the most disputed words."""
    verb = _passive_verb(predicate, people)
    clauses = ([word for word in clause.words if word in predicate] for clause in claim.clauses)
    worst = max(
        filter(None, clauses),
        key=lambda clause: (verb in clause, total_weight(disputed & {word.root for word in clause})),
    )
    return claim.text_of(worst)


def _passive_verb(predicate: Sequence[Word], people: People) -> Word | None:
    """Return the verb if the first party is a passive's agent, as in "was stopped by the owner"."""
    before = next(
        (
            predicate[: mention.first]
            for mention in people.mentions(predicate)
            if not predicate[mention.last - 1].possessive
        ),
        [],
    )
    significant = [
        word for word in before if word.folded != "the" and not word.folded.endswith(("ly", "way"))
    ]
    return significant[-2] if len(significant) > 1 and significant[-1].folded == "by" else None


def _reports_intervention(predicate: Sequence[Word], evidence: EvidenceSet, people: People) -> bool:
    """Whether the owner's verb names an interruption or a denial that a cited event records."""
    after = next((predicate[mention.last :] for mention in people.mentions(predicate)), predicate)
    verb = _passive_verb(predicate, people) or next((word for word in after if word.content), None)
    return (
        verb is not None
        and is_past(verb.folded)
        and any(verb.root in source.intervention for source in evidence.cited)
    )


def _accepted_an_offer(predicate: Sequence[Word], evidence: EvidenceSet, people: People) -> bool:
    """Whether the claim says that the owner agreed to an offer, and a cited turn says yes to it."""
    verb, *rest = list(topic_words(predicate, people)) or [""]
    offers = evidence.answered(
        source for source in evidence.cited if source.consents and people.speaker(source) == OWNER
    )
    return verb in roots(vocabulary.CONSENTING) and any(
        all(has_root(word_root, offer.parsed.roots) for word_root in rest) for offer in offers
    )


def _has_reporting_verb(predicate: Sequence[Word], people: People) -> bool:
    """Whether the main verb reports the party's words or attitude."""
    return any(
        word_root in roots(vocabulary.REPORTING) for word_root in list(topic_words(predicate, people))[:1]
    )


def _first_person_roots(claim_roots: set[str], sources: Sequence[Source]) -> set[str]:
    """Return the `claim_roots` that these turns state in the first person."""
    clauses = [clause for source in sources for clause in source.parsed.clauses]
    stated = [clause.roots for clause in clauses if not clause.question and clause.person == "first"]
    return shared_roots(claim_roots, frozenset().union(*stated))


def _roots_spoken_by(party: str, claim_roots: set[str], evidence: EvidenceSet, people: People) -> set[str]:
    return shared_roots(
        claim_roots, roots_of(source for source in evidence.cited if people.speaker(source) == party)
    )


def _roots_by_subject(
    party: str, claim_roots: set[str], sentence: Sequence[Word], evidence: EvidenceSet, people: People
) -> tuple[set[str], set[str], set[str]]:
    """Split the `claim_roots` by whom the evidence says them of: the party, someone else, or unclear."""
    roots_by_answer: dict[bool | None, set[str]] = {True: set(), False: set(), None: set()}
    party_speaks = any(people.speaker(source) == party for source in evidence.cited)
    names_another = _names_another(sentence)
    for source in evidence.sources:
        if not source.cited and not party_speaks:
            continue
        for clause in source.parsed.clauses:
            if shared := shared_roots(claim_roots, clause.roots):
                roots_by_answer[_is_about(party, clause, source, people, names_another)] |= shared
    return roots_by_answer[True], roots_by_answer[False], roots_by_answer[None]


def _names_another(sentence: Sequence[Word]) -> bool:
    """Whether the sentence mentions someone besides its subject, such as "her sister"."""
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
    """Whether the clause is about the party, or None if that is unclear."""
    speaker = people.speaker(source)
    if speaker == party:
        if clause.person == "third":
            return None if names_another else False
        if clause.person == "second":
            return None if clause.question and source.cited else False
        return True if clause.person == "first" else None
    named = any(mention.party == party for mention in people.mentions(clause.words))
    if named and len(clause.words) > 2 and clause.person in ("none", "third"):
        return True
    if clause.person == "second" and speaker is not None:
        return None if clause.question and source.cited else True
    if speaker == ASSISTANT and (clause.question or not source.cited):
        return None
    return False if clause.person in ("first", "third") else None


def check_quoted_speaker(
    quoted: Quotation, statement: Statement, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    """Check that the party named in the frame said the quote.

    With no name in the frame, a first-person quote must come from the page's subject.
    """
    if quoted.signer:
        yield from _check_signer(quoted.signer, quoted, people)
    frame = parse_text(quoted.frame).words
    mentions = people.mentions(frame)
    implied = not mentions and bool(frame) and frame[0].folded in PERSONAL_PRONOUNS
    party = mentions[0].party if mentions else people.party_named(statement.subject or "")
    if party is None:
        return
    for span in quoted.spans:
        speakers = [people.speaker(source) for source in span.sources]
        if party in speakers or (party == ASSISTANT and None in speakers):
            continue
        reads_as_party = span.in_first_person and (party == OWNER or ASSISTANT not in speakers)
        if mentions or implied or (reads_as_party and not statement.kind):
            message = f"“{clip(span.text, 60)}” was said by {party_label(speakers[0])}, not by {party}."
            yield Fault("wrong-speaker", message, _ATTRIBUTION_REMEDY, heuristic=True)


def _check_signer(signer: str, quoted: Quotation, people: People) -> Iterator[Fault]:
    party = people.party_named(signer)
    for span in quoted.spans:
        if not any(
            signer in (source.turn.speaker, source.turn.role)
            or (party and party == (people.speaker(source) or ASSISTANT))
            for source in span.sources
        ):
            speaker = party_label(people.speaker(span.sources[0]))
            message = f"“{clip(span.text, 60)}” was said by {speaker}, not by {signer}."
            yield Fault("wrong-speaker", message, _ATTRIBUTION_REMEDY)
