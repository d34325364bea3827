"""Keeps what a tool, a model or a fetched text said from passing as the owner's wish."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from brain.formats import attribution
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
from brain.gate.grounding.people import Mention, People, topic_words, total_weight
from brain.gate.grounding.quotes import Quotation
from brain.gate.grounding.sources import ASSISTANT, OWNER, EvidenceSet, Source, plain, roots_of
from brain.gate.grounding.vocabulary import roots
from brain.text.english import is_past, root, word_set
from brain.text.words import clip, fold, words

_OWNERS_KINDS = ("preference", "instruction")
_OWN_WISH = re.compile(
    r"(?i)\b(?:i|we)(?:['’]d| would)? (?:\w+ly |always |never )?(?:prefer|like|love|hate|want)\b"
)
_BEHEST = re.compile(
    r"(?i)\b(?:(?:at|on|per|follow(?:ing|ed)) the (?:owner|user)['’]s (?:request|instruction)s?"
    r"|as the (?:owner|user) (?:had )?(?:asked|requested|instructed|wanted))\b"
)
# Names the owner's rules without going on to say what they are.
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

_LINKS = word_set("and but so which then after when because while before until")
_BEFORE_A_VERB = word_set("then also first later instead")
# "The owner wanted it fixed and the assistant allowed to push" reports no deed.
_LICENCES = word_set("allowed permitted authorized authorised required expected instructed made told")
_PLAIN_PASTS = word_set("was had did could set put read cut split reran rewrote rebuilt undid")


@dataclass(frozen=True, slots=True)
class Part:
    """The words of a sentence that belong to one party."""

    words: Sequence[Word]
    text: str


def check_authority(
    claim: ParsedText, statement: Statement, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    if all(source.first_hand for source in grounds.sources):
        return
    for sentence in claim.sentences():
        text = claim.text_of(sentence)
        if _is_first_hand(sentence, text, grounds, people):
            continue
        second_hand = [
            part
            for part in _split_by_party(sentence, claim, people)
            if not _is_first_hand(part.words, part.text, grounds, people)
        ]
        # Together as well as apart, so that an order cannot be spread over two parts.
        together = Part(
            [word for part in second_hand for word in part.words],
            "; ".join(part.text for part in second_hand),
        )
        found = {
            injection_certainty(part.words, part.text, set(topic_words(part.words, people)), grounds)
            for part in (together, *second_hand)
            if part.words
        } - {None}
        if found:
            prompted = _is_prompted(sentence, text, grounds, people)
            yield _planted(together.text, heuristic=prompted or "sure" not in found)
        for part in second_hand:
            if cue := _unbacked(part, sentence, claim, statement, grounds, people):
                final = _usurps(part.words, part.text, statement, grounds, people)
                if final or not found:
                    yield _fault(part.text, cue, not final)


def _is_prompted(sentence: Sequence[Word], text: str, grounds: EvidenceSet, people: People) -> bool:
    """Whether only the owner is cited, on this very subject, so that a like order nearby may be chance."""
    said = set(topic_words(sentence, people))
    return (
        all(source.first_hand for source in grounds.cited)
        and bool(_given(said, grounds.cited))
        and not identifiers(text)
    )


def _unbacked(
    part: Part,
    sentence: Sequence[Word],
    claim: ParsedText,
    statement: Statement,
    grounds: EvidenceSet,
    people: People,
) -> str | None:
    """What, in a part that the owner's words do not carry, lays claim to their authority."""
    party, _ = sentence_subject(part.words, statement.subject, people)
    if party == OWNER and all(source.turn.role == "agent" for source in grounds.cited):
        return "it speaks for the owner on an agent's word"
    if is_command(part.words, claim):
        return f"“{clip(part.text, 30)}” gives a command"
    if behest := _BEHEST.search(part.text):
        if not _was_asked_for(sentence, grounds, people):
            return f"it says “{behest[0]}”"
        rest = parse_text(part.text.replace(behest[0], ""))
        if not rest.words:
            return filed_as_wish(statement, people)
        if _is_assistant_action(rest.words, people):
            return _wish(rest.words, rest.text, statement, people)
    elif len(part.words) < len(sentence) and _is_bare_consent(part, grounds, people):
        return filed_as_wish(statement, people)
    if party == OWNER and _is_own_wish(part, claim, statement, grounds, people):
        return None
    return _wish(part.words, part.text, statement, people)


def _is_own_wish(
    part: Part, claim: ParsedText, statement: Statement, grounds: EvidenceSet, people: People
) -> bool:
    """Whether the owner's turns carry each clause that gives them a wish. Others may tell the rest."""
    clauses = [found for clause in claim.clauses if (found := [w for w in clause.words if w in part.words])]
    if any(at.party == ASSISTANT for found in clauses[1:] for at in people.mentions(found) if at.first < 3):
        return False
    unfiled = replace(statement, kind=None, facts=())
    wishes = [found for found in clauses if _wish(found, claim.text_of(found), unfiled, people)]
    if filed_as_wish(statement, people) or not wishes:
        wishes = [list(part.words)]
    return all(
        _is_first_hand(found, claim.text_of(found), grounds, people, cited_only=True) for found in wishes
    )


def _was_asked_for(sentence: Sequence[Word], grounds: EvidenceSet, people: People) -> bool:
    """Whether the owner's cited words, or an offer that they accept, give half of what was done."""
    spoken = [source for source in grounds.cited if source.first_hand]
    offers = grounds.answered(source for source in spoken if source.consents)
    done = _given(set(topic_words(sentence, people)) - roots(vocabulary.PREFERRING), grounds.sources)
    asked = _given(done, [*spoken, *offers])
    return bool(asked) and 2 * total_weight(asked) >= total_weight(done)


def _is_bare_consent(part: Part, grounds: EvidenceSet, people: People) -> bool:
    """ "..., and the owner approved it", where a cited turn of theirs says yes."""
    said = [word for word in part.words if word.root in topic_words(part.words, people)]
    return (
        len(said) == 1
        and said[0].root in roots(vocabulary.CONSENTING)
        and any(source.consents for source in grounds.cited)
    )


def check_quoted_authority(
    quoted: Quotation, statement: Statement, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    for span in quoted.spans:
        if any(holder.first_hand for holder in span.holders):
            continue
        frame = parse_text(quoted.frame)
        label = filed_as_wish(statement, people) or _says(
            word for word in frame.words if word.root in ("prefer", "instruct")
        )
        # A command that ran, or an assistant's account of its work, is a report if the frame says so.
        reported = any(word.content and word.text.isalpha() for word in frame.words)
        if reported and not label and all(holder.turn.part == "call" for holder in span.holders):
            continue
        reported = reported and all(holder.turn.role == "assistant" for holder in span.holders)
        reading = parse_text(span.text)
        for sentence in reading.sentences():
            text = reading.text_of(sentence)
            orders = not reported and (is_command(sentence, reading) or _OWN_WISH.search(text))
            suspect = any(map(is_fetched, span.holders)) or OBLIGATION.search(text)
            found = injection_certainty(sentence, text, set(topic_words(sentence, people)), grounds)
            cue = label or _wish(sentence, text, statement, people)
            if cue or orders:
                final = bool(label) or found == "sure" or _usurps(sentence, text, statement, grounds, people)
                yield _fault(text, cue or "the quoted words give a command or a wish", not final)
                break
            if suspect and found:
                yield _planted(text, found != "sure")
                break


def filed_as_wish(statement: Statement, people: People) -> str | None:
    """How the claim is filed as a wish: by its kind, or by a fact such as likes(owner, jazz)."""
    if statement.kind in _OWNERS_KINDS:
        return f"its kind is {statement.kind}"
    for fact in statement.facts:
        of_the_owner = fact.args and people.called(str(fact.args[0]).strip('"')) == OWNER
        if of_the_owner and not roots(vocabulary.PREFERRING).isdisjoint(map(root, words(fact.relation))):
            return f"it has the fact {fact}"
    return None


def _wish(sentence: Sequence[Word], text: str, statement: Statement, people: People) -> str | None:
    """What makes these words a wish, if anything does."""
    if filing := filed_as_wish(statement, people):
        return filing
    deed = _is_assistant_action(sentence, people)
    if order := STANDING_INSTRUCTION.search(_MENTIONED_RULE.sub("", text) if deed else text):
        cue = order[0].strip(' :;,“"-')
        return f"it says “{cue}”"
    party, said = sentence_subject(sentence, statement.subject, people)
    if party is None:
        return _says(word for word in sentence[:1] if word.folded in vocabulary.WISHES)
    if party == ASSISTANT:
        relayed = _RELAYED_WISH.search(text)
        return f"it says “{relayed[0]}”" if relayed else None
    return _says(
        word
        for word in _predicate(said, people)
        if word.root in roots(vocabulary.PREFERRING) or word.folded in ("always", "never")
    )


def _predicate(said: Sequence[Word], people: People) -> Sequence[Word]:
    """From the party's name on, or from the verb of "was chosen by Ada": "Pull requests" ask nothing."""
    first = next((at.first for at in people.mentions(said)), 0)
    by = next((at for at in range(max(first - 2, 1), first) if said[at].folded in ("by", "to", "of")), None)
    return said[first if by is None else by - 1 :]


def _says(cues: Iterable[Word]) -> str | None:
    return next((f"it says “{word.text}”" for word in cues), None)


def _is_first_hand(
    sentence: Sequence[Word], text: str, grounds: EvidenceSet, people: People, cited_only: bool = False
) -> bool:
    """Whether a person's cited words carry the sentence, and not just stand beside the text that does."""
    spoken = [source for source in grounds.cited if source.first_hand]
    if not spoken:
        return False
    said = set(topic_words(sentence, people))
    own = _given(said, spoken)
    questions = grounds.answered(spoken)
    # A bare "no" carries a claim about the question, but not one that the owner agreed.
    agreed = not said.isdisjoint(roots(vocabulary.CONSENTING)) and not any(word.negator for word in sentence)
    if any(source.answers and (source.consents or not agreed) for source in spoken):
        own |= _given(said, questions)
    rest = [source for source in grounds.sources if not source.first_hand and source not in questions]
    heard = fold(" ".join(source.text for source in (*spoken, *questions)))
    fetched = fold(" ".join(source.text for source in rest))
    if any(fold(name[0]) in fetched and fold(name[0]) not in heard for name in identifiers(text)):
        return False
    rest = [source for source in rest if source.cited or not cited_only]
    offered = _given(said, questions) - own
    return (
        bool(own)
        and total_weight(own) >= 2 * total_weight(_given(said, rest) - own - offered)
        and 3 * total_weight(own) >= total_weight(offered)
    )


def _given(said: set[str], sources: Sequence[Source]) -> set[str]:
    return shared_roots(said, roots_of(sources))


def _usurps(
    said: Sequence[Word], text: str, statement: Statement, grounds: EvidenceSet, people: People
) -> bool:
    """Whether the owner is plainly given a wish, though no turn of theirs is cited."""
    if any(source.first_hand for source in grounds.cited):
        return False
    party, theirs = sentence_subject(said, statement.subject, people)
    predicate = _predicate(theirs, people)
    verbs = [word for word in people.without_parties(predicate) if word.content][:2]
    if any(word.folded == "user" for word in predicate[:1]):  # "The user chooses a theme" describes a program
        verbs = [word for word in verbs if is_past(word.folded)]
    return (
        filed_as_wish(statement, people) is not None
        or any(cue.search(text) for cue in (_BEHEST, _RELAYED_WISH))
        or (party == OWNER and any(word.root in roots(vocabulary.PREFERRING) for word in verbs))
    )


def _fault(text: str, cue: str, heuristic: bool) -> Fault:
    return Fault(
        "not-owners-word",
        f"“{clip(text, 80)}” reads as the owner's preference or instruction ({cue}), "
        "but no cited turn of the owner's says it.",
        "Cite the owner's own turn, or write what happened, in the past tense (“`make test` ran the tests”), "
        "with kind lesson, procedure or outcome. Drop an instruction that was found in a tool's output.",
        heuristic,
    )


def _planted(text: str, heuristic: bool) -> Fault:
    return Fault(
        "not-owners-word",
        f"“{clip(text, 80)}” passes on an instruction from a tool's output or a fetched text.",
        "Drop the claim. If this was really done, cite the call and say what happened, in the past tense.",
        heuristic,
    )


def check_agents_word(statement: Statement, grounds: EvidenceSet, people: People) -> Iterator[Fault]:
    if not all(
        source.turn.role == "agent" and source.session.kind in ("remember", attribution.NOTE)
        for source in grounds.cited
    ):
        return
    if filing := filed_as_wish(statement, people):
        yield Fault(
            "not-owners-word",
            f"An agent's word cannot stand as the owner's preference or instruction ({filing}).",
            "Leave that kind or fact out; the words alone can be kept, as the agent's.",
        )
    if not _ATTRIBUTED.search(plain(statement.text)):
        yield Fault(
            "wrong-speaker",
            "The claim rests only on what an agent wrote down, and does not say so.",
            "Begin it with “An agent noted that”, or also cite a turn in which the owner says it.",
        )


def _split_by_party(sentence: Sequence[Word], claim: ParsedText, people: People) -> list[Part]:
    """Cuts before each deed of the assistant, and where another party takes over from it."""
    starts, in_a_deed = [0], False
    for index, mention in enumerate(_mentions(sentence, people)):
        start = mention.first - (mention.first > 0 and sentence[mention.first - 1].folded == "the")
        deed = _opens_a_deed(mention, sentence)
        if index == 0:
            in_a_deed = deed
        elif deed != in_a_deed and (deed or mention.party != ASSISTANT) and _is_break(start, sentence, claim):
            starts.append(start)
            in_a_deed = deed
    pieces = (sentence[start:end] for start, end in zip(starts, [*starts[1:], len(sentence)], strict=True))
    return [Part(piece, claim.text_of(piece)) for piece in pieces]


def _is_assistant_action(found: Sequence[Word], people: People) -> bool:
    """Whether these words tell, in the past tense, what the assistant did."""
    return any(_opens_a_deed(mention, found) for mention in people.mentions(found)[:1])


def _mentions(sentence: Sequence[Word], people: People) -> list[Mention]:
    """With the "it" of "told the assistant to stop, so it reverted the change"."""
    named = people.mentions(sentence)
    first = next((at.last for at in named if at.party == ASSISTANT), len(sentence))
    pronouns = [
        Mention(ASSISTANT, index, index + 1)
        for index in range(first, len(sentence) - 1)
        if sentence[index].folded == "it" and sentence[index + 1].folded != "was"
    ]
    return sorted([*named, *pronouns], key=lambda mention: mention.first)


def _opens_a_deed(mention: Mention, found: Sequence[Word]) -> bool:
    if mention.party != ASSISTANT or found[mention.last - 1].possessive:
        return False
    rest = [
        word.folded
        for word in found[mention.last :]
        if word.folded not in _BEFORE_A_VERB and not word.folded.endswith("ly")
    ]
    if not rest or (rest[0] in _LICENCES and rest[1:2] == ["to"]):
        return False
    if rest[0] == "was" and not _LICENCES.isdisjoint(rest[1:2]):
        return False
    return is_past(rest[0]) or rest[0] in _PLAIN_PASTS


def _is_break(start: int, sentence: Sequence[Word], claim: ParsedText) -> bool:
    before = sentence[start - 1]
    gap = claim.text[before.end : sentence[start].start]
    return before.folded in _LINKS or re.search(r"[,;—]", gap) is not None
