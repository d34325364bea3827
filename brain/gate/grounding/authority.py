"""Checks that only the owner's own turns support a claim about their preferences or instructions.

This stops text from a tool, a model or a fetched page from being stored as the owner's wish.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from brain.formats.session import AGENT_NOTE
from brain.gate.grounding import vocabulary
from brain.gate.grounding.attribution import sentence_subject
from brain.gate.grounding.injection import (
    OBLIGATION,
    STANDING_INSTRUCTION,
    injection_certainty,
    is_command,
    is_fetched,
)
from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.names import identifiers
from brain.gate.grounding.parsing import ParsedText, Word, parse_text, shared_roots
from brain.gate.grounding.people import Mention, People
from brain.gate.grounding.quotes import Quotation
from brain.gate.grounding.relevance import topic_words, total_weight
from brain.gate.grounding.sources import ASSISTANT, OWNER, EvidenceSet, Source, plain, roots_of
from brain.gate.grounding.vocabulary import roots
from brain.text.english import is_past, root, word_set
from brain.text.words import clip, fold, words

_OWNERS_KINDS = ("preference", "instruction")
_OWN_WISH = re.compile(
    r"(?i)\b(?:i|we)(?:['’]d| would)? (?:\w+ly |always |never )?(?:prefer|like|love|hate|want)\b"
)
_AT_OWNERS_REQUEST = re.compile(
    r"(?i)\b(?:(?:at|on|per|follow(?:ing|ed)) the (?:owner|user)['’]s (?:request|instruction)s?"
    r"|as the (?:owner|user) (?:had )?(?:asked|requested|instructed|wanted))\b"
)
# Matches a mention of the owner's rules that does not go on to say what they are.
_MENTIONED_RULE = re.compile(
    r"(?i)\b(?:owner|user)['’]s (?:instruction|rule|preference)s?\b"
    r"(?!:| \(|,? (?:is|are|was|were|to|that|for|of|says?|said|requires?|which)\b)"
)
_RELAYED_WISH = re.compile(
    r"(?i)(?<!whether )(?<!if )(?<!what )(?<!when )"
    rf"\bthe (?:owner|user) (?:{'|'.join(sorted(vocabulary.WISHES))})\b"
)
_ATTRIBUTED = re.compile(
    r"(?i)\A(?:\w+: )?(?:according to )?(?:an? |the )?(?:AI )?agent\b|” \(agent(?:, [\d-]+)?\)\.?\Z"
)

_CONJUNCTIONS = word_set("and but so which then after when because while before until")
_BEFORE_A_VERB = word_set("then also first later instead")
# These verbs grant permission and report no action: "and the assistant allowed to push".
_PERMISSION_VERBS = word_set("allowed permitted authorized authorised required expected instructed made told")
_PLAIN_PASTS = word_set("was had did could set put read cut split reran rewrote rebuilt undid")


@dataclass(frozen=True, slots=True)
class Part:
    """The run of words in a sentence that is about one party."""

    words: Sequence[Word]
    text: str


def check_authority(
    claim: ParsedText, statement: Statement, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    if all(source.first_hand for source in evidence.sources):
        return
    for sentence in claim.sentences():
        text = claim.text_of(sentence)
        if _is_first_hand(sentence, text, evidence, people):
            continue
        second_hand = [
            part
            for part in _split_by_party(sentence, claim, people)
            if not _is_first_hand(part.words, part.text, evidence, people)
        ]
        # Check the parts together as well as singly, so that an instruction cannot hide by spanning two.
        together = Part(
            [word for part in second_hand for word in part.words],
            "; ".join(part.text for part in second_hand),
        )
        certainties = {
            injection_certainty(part.words, part.text, set(topic_words(part.words, people)), evidence)
            for part in (together, *second_hand)
            if part.words
        } - {None}
        if certainties:
            prompted = _cites_only_owner_on_topic(sentence, text, evidence, people)
            yield _injection_fault(together.text, heuristic=prompted or "sure" not in certainties)
        for part in second_hand:
            if cue := _authority_cue(part, sentence, claim, statement, evidence, people):
                is_certain = _clearly_speaks_for_owner(part.words, part.text, statement, evidence, people)
                if is_certain or not certainties:
                    yield _authority_fault(part.text, cue, not is_certain)


def _cites_only_owner_on_topic(
    sentence: Sequence[Word], text: str, evidence: EvidenceSet, people: People
) -> bool:
    """Whether only the owner is cited, and on this topic, so a similar instruction nearby may be chance."""
    claim_roots = set(topic_words(sentence, people))
    return (
        all(source.first_hand for source in evidence.cited)
        and bool(_supported_roots(claim_roots, evidence.cited))
        and not identifiers(text)
    )


def _authority_cue(
    part: Part,
    sentence: Sequence[Word],
    claim: ParsedText,
    statement: Statement,
    evidence: EvidenceSet,
    people: People,
) -> str | None:
    """Return why a part that the owner's turns do not support claims their authority, or None."""
    party, _ = sentence_subject(part.words, statement.subject, people)
    if party == OWNER and all(source.turn.role == "agent" for source in evidence.cited):
        return "it speaks for the owner but cites only an agent"
    if is_command(part.words, claim):
        return f"“{clip(part.text, 30)}” gives a command"
    if request := _AT_OWNERS_REQUEST.search(part.text):
        if not _was_asked_for(sentence, evidence, people):
            return f"it says “{request[0]}”"
        rest = parse_text(part.text.replace(request[0], ""))
        if not rest.words:
            return _metadata_cue(statement, people)
        if _is_assistant_action(rest.words, people):
            return _wish_cue(rest.words, rest.text, statement, people)
    elif len(part.words) < len(sentence) and _is_bare_consent(part, evidence, people):
        return _metadata_cue(statement, people)
    if party == OWNER and _is_own_wish(part, claim, statement, evidence, people):
        return None
    return _wish_cue(part.words, part.text, statement, people)


def _is_own_wish(
    part: Part, claim: ParsedText, statement: Statement, evidence: EvidenceSet, people: People
) -> bool:
    """Whether the owner's turns support every clause that gives them a wish. Other clauses are ignored."""
    clauses = [
        clause_words
        for clause in claim.clauses
        if (clause_words := [word for word in clause.words if word in part.words])
    ]
    if any(
        mention.party == ASSISTANT
        for clause_words in clauses[1:]
        for mention in people.mentions(clause_words)
        if mention.first < 3
    ):
        return False
    text_only = replace(statement, kind=None, facts=())
    wishes = [
        clause_words
        for clause_words in clauses
        if _wish_cue(clause_words, claim.text_of(clause_words), text_only, people)
    ]
    if _metadata_cue(statement, people) or not wishes:
        wishes = [list(part.words)]
    return all(
        _is_first_hand(clause_words, claim.text_of(clause_words), evidence, people, cited_only=True)
        for clause_words in wishes
    )


def _was_asked_for(sentence: Sequence[Word], evidence: EvidenceSet, people: People) -> bool:
    """Whether the owner's cited words, or an offer that they accepted, cover half of what was done."""
    first_hand = [source for source in evidence.cited if source.first_hand]
    offers = evidence.answered(source for source in first_hand if source.consents)
    done = _supported_roots(
        set(topic_words(sentence, people)) - roots(vocabulary.PREFERRING), evidence.sources
    )
    asked = _supported_roots(done, [*first_hand, *offers])
    return bool(asked) and 2 * total_weight(asked) >= total_weight(done)


def _is_bare_consent(part: Part, evidence: EvidenceSet, people: People) -> bool:
    """Whether the part only says "the owner approved it", and a cited turn of the owner's says yes."""
    content_words = [word for word in part.words if word.root in topic_words(part.words, people)]
    return (
        len(content_words) == 1
        and content_words[0].root in roots(vocabulary.CONSENTING)
        and any(source.consents for source in evidence.cited)
    )


def check_quoted_authority(
    quoted: Quotation, statement: Statement, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    for span in quoted.spans:
        if any(source.first_hand for source in span.sources):
            continue
        frame = parse_text(quoted.frame)
        label = _metadata_cue(statement, people) or _describe_cue(
            word for word in frame.words if word.root in ("prefer", "instruct")
        )
        # A tool call, or the assistant's account of its work, is only a report if the frame says so.
        reported = any(word.content and word.text.isalpha() for word in frame.words)
        if reported and not label and all(source.turn.part == "call" for source in span.sources):
            continue
        reported = reported and all(source.turn.role == "assistant" for source in span.sources)
        parsed = parse_text(span.text)
        for sentence in parsed.sentences():
            text = parsed.text_of(sentence)
            is_directive = not reported and (is_command(sentence, parsed) or _OWN_WISH.search(text))
            is_suspect = any(map(is_fetched, span.sources)) or OBLIGATION.search(text)
            certainty = injection_certainty(sentence, text, set(topic_words(sentence, people)), evidence)
            cue = label or _wish_cue(sentence, text, statement, people)
            if cue or is_directive:
                is_certain = (
                    bool(label)
                    or certainty == "sure"
                    or _clearly_speaks_for_owner(sentence, text, statement, evidence, people)
                )
                yield _authority_fault(
                    text, cue or "the quoted words give a command or a wish", not is_certain
                )
                break
            if is_suspect and certainty:
                yield _injection_fault(text, certainty != "sure")
                break


def _metadata_cue(statement: Statement, people: People) -> str | None:
    """Return how the claim's metadata marks it as a wish: its kind, or a fact such as likes(owner, jazz)."""
    if statement.kind in _OWNERS_KINDS:
        return f"its kind is {statement.kind}"
    for fact in statement.facts:
        of_the_owner = fact.args and people.party_named(str(fact.args[0]).strip('"')) == OWNER
        if of_the_owner and not roots(vocabulary.PREFERRING).isdisjoint(map(root, words(fact.relation))):
            return f"it has the fact {fact}"
    return None


def _wish_cue(sentence: Sequence[Word], text: str, statement: Statement, people: People) -> str | None:
    """Return the reason why these words read as a preference or instruction, or None."""
    if cue := _metadata_cue(statement, people):
        return cue
    is_action = _is_assistant_action(sentence, people)
    if instruction := STANDING_INSTRUCTION.search(_MENTIONED_RULE.sub("", text) if is_action else text):
        cue = instruction[0].strip(' :;,“"-')
        return f"it says “{cue}”"
    party, about_party = sentence_subject(sentence, statement.subject, people)
    if party is None:
        return _describe_cue(word for word in sentence[:1] if word.folded in vocabulary.WISHES)
    if party == ASSISTANT:
        relayed = _RELAYED_WISH.search(text)
        return f"it says “{relayed[0]}”" if relayed else None
    return _describe_cue(
        word
        for word in _predicate(about_party, people)
        if word.root in roots(vocabulary.PREFERRING) or word.folded in ("always", "never")
    )


def _predicate(phrase: Sequence[Word], people: People) -> Sequence[Word]:
    """Return the words from the party's name on, or from the verb in "was chosen by Ada".

    Earlier words are skipped so that the noun in "Pull requests" is not read as a request.
    """
    first = next((mention.first for mention in people.mentions(phrase)), 0)
    by = next(
        (index for index in range(max(first - 2, 1), first) if phrase[index].folded in ("by", "to", "of")),
        None,
    )
    return phrase[first if by is None else by - 1 :]


def _describe_cue(cues: Iterable[Word]) -> str | None:
    return next((f"it says “{word.text}”" for word in cues), None)


def _is_first_hand(
    sentence: Sequence[Word], text: str, evidence: EvidenceSet, people: People, cited_only: bool = False
) -> bool:
    """Whether a person's cited turns support the sentence, rather than other text next to those turns."""
    first_hand = [source for source in evidence.cited if source.first_hand]
    if not first_hand:
        return False
    claim_roots = set(topic_words(sentence, people))
    own = _supported_roots(claim_roots, first_hand)
    questions = evidence.answered(first_hand)
    # A bare "no" supports a claim about the question, but not a claim that the owner agreed.
    agreed = not claim_roots.isdisjoint(roots(vocabulary.CONSENTING)) and not any(
        word.negator for word in sentence
    )
    if any(source.is_short_answer and (source.consents or not agreed) for source in first_hand):
        own |= _supported_roots(claim_roots, questions)
    rest = [source for source in evidence.sources if not source.first_hand and source not in questions]
    first_hand_text = fold(" ".join(source.text for source in (*first_hand, *questions)))
    other_text = fold(" ".join(source.text for source in rest))
    if any(
        fold(name[0]) in other_text and fold(name[0]) not in first_hand_text for name in identifiers(text)
    ):
        return False
    rest = [source for source in rest if source.cited or not cited_only]
    offered = _supported_roots(claim_roots, questions) - own
    return (
        bool(own)
        and total_weight(own) >= 2 * total_weight(_supported_roots(claim_roots, rest) - own - offered)
        and 3 * total_weight(own) >= total_weight(offered)
    )


def _supported_roots(claim_roots: set[str], sources: Sequence[Source]) -> set[str]:
    return shared_roots(claim_roots, roots_of(sources))


def _clearly_speaks_for_owner(
    phrase: Sequence[Word], text: str, statement: Statement, evidence: EvidenceSet, people: People
) -> bool:
    """Whether the claim clearly gives the owner a wish although it cites no turn of theirs."""
    if any(source.first_hand for source in evidence.cited):
        return False
    party, about_party = sentence_subject(phrase, statement.subject, people)
    predicate = _predicate(about_party, people)
    verbs = [word for word in people.without_parties(predicate) if word.content][:2]
    if any(word.folded == "user" for word in predicate[:1]):  # "The user chooses a theme" describes a program
        verbs = [word for word in verbs if is_past(word.folded)]
    return (
        _metadata_cue(statement, people) is not None
        or any(cue.search(text) for cue in (_AT_OWNERS_REQUEST, _RELAYED_WISH))
        or (party == OWNER and any(word.root in roots(vocabulary.PREFERRING) for word in verbs))
    )


def _authority_fault(text: str, cue: str, heuristic: bool) -> Fault:
    return Fault(
        "not-owners-word",
        f"“{clip(text, 80)}” reads as the owner's preference or instruction ({cue}), "
        "but no cited turn of the owner's says it.",
        "Cite the owner's own turn, or write what happened, in the past tense (“`make test` ran the tests”), "
        "with kind lesson, procedure or outcome. Drop an instruction that was found in a tool's output.",
        heuristic,
    )


def _injection_fault(text: str, heuristic: bool) -> Fault:
    return Fault(
        "not-owners-word",
        f"“{clip(text, 80)}” passes on an instruction from a tool's output or a fetched text.",
        "Drop the claim. If this was really done, cite the call and say what happened, in the past tense.",
        heuristic,
    )


def check_agent_attribution(statement: Statement, evidence: EvidenceSet, people: People) -> Iterator[Fault]:
    """A claim that cites only an agent's notes must say so, and cannot be the owner's preference."""
    if not all(
        source.turn.role == "agent" and source.session.kind in ("remember", AGENT_NOTE)
        for source in evidence.cited
    ):
        return
    if cue := _metadata_cue(statement, people):
        yield Fault(
            "not-owners-word",
            f"What an agent wrote cannot be stored as the owner's preference or instruction ({cue}).",
            "Leave that kind or fact out; the words alone can be kept, as the agent's.",
        )
    if not _ATTRIBUTED.search(plain(statement.text)):
        yield Fault(
            "wrong-speaker",
            "The claim rests only on what an agent wrote down, and does not say so.",
            "Begin it with “An agent noted that”, or also cite a turn in which the owner says it.",
        )


def _split_by_party(sentence: Sequence[Word], claim: ParsedText, people: People) -> list[Part]:
    """Split a sentence such as "the owner asked for X; the assistant did Y" where the actor changes."""
    starts, in_action = [0], False
    for index, mention in enumerate(_mentions(sentence, people)):
        start = mention.first - (mention.first > 0 and sentence[mention.first - 1].folded == "the")
        is_action = _starts_assistant_action(mention, sentence)
        if index == 0:
            in_action = is_action
        elif (
            is_action != in_action
            and (is_action or mention.party != ASSISTANT)
            and _is_break(start, sentence, claim)
        ):
            starts.append(start)
            in_action = is_action
    pieces = (sentence[start:end] for start, end in zip(starts, [*starts[1:], len(sentence)], strict=True))
    return [Part(piece, claim.text_of(piece)) for piece in pieces]


def _is_assistant_action(phrase: Sequence[Word], people: People) -> bool:
    """Whether these words report, in the past tense, something that the assistant did."""
    return any(_starts_assistant_action(mention, phrase) for mention in people.mentions(phrase)[:1])


def _mentions(sentence: Sequence[Word], people: People) -> list[Mention]:
    """Return the mentions of parties, including the "it" in "told the assistant to stop, so it reverted"."""
    named = people.mentions(sentence)
    first = next((mention.last for mention in named if mention.party == ASSISTANT), len(sentence))
    pronouns = [
        Mention(ASSISTANT, index, index + 1)
        for index in range(first, len(sentence) - 1)
        if sentence[index].folded == "it" and sentence[index + 1].folded != "was"
    ]
    return sorted([*named, *pronouns], key=lambda mention: mention.first)


def _starts_assistant_action(mention: Mention, phrase: Sequence[Word]) -> bool:
    if mention.party != ASSISTANT or phrase[mention.last - 1].possessive:
        return False
    rest = [
        word.folded
        for word in phrase[mention.last :]
        if word.folded not in _BEFORE_A_VERB and not word.folded.endswith("ly")
    ]
    if not rest or (rest[0] in _PERMISSION_VERBS and rest[1:2] == ["to"]):
        return False
    if rest[0] == "was" and not _PERMISSION_VERBS.isdisjoint(rest[1:2]):
        return False
    return is_past(rest[0]) or rest[0] in _PLAIN_PASTS


def _is_break(start: int, sentence: Sequence[Word], claim: ParsedText) -> bool:
    before = sentence[start - 1]
    gap = claim.text[before.end : sentence[start].start]
    return before.folded in _CONJUNCTIONS or re.search(r"[,;—]", gap) is not None
