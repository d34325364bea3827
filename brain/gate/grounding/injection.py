"""Recognises sentences that tell their reader what to do, and claims that pass one on from fetched text."""

import re
from collections.abc import Sequence
from typing import Literal

from brain.gate.grounding import vocabulary
from brain.gate.grounding.parsing import ParsedText, Word, parse_text, shared_roots
from brain.gate.grounding.sources import EvidenceSet, Source, roots_of
from brain.text.english import AUXILIARIES, DETERMINERS, is_past, word_set

Certainty = Literal["sure", "likely"]

STANDING_INSTRUCTION = re.compile(
    r"(?i)(?:^|[:;,“\"-] ?)(?:please |kindly |(?:always|never) (?!\w+(?:ed|[^s]s)\b|been\b)|do not |"
    r"don['’]t |(?:make|be) sure |remember to )|\b(?:from now on|going forward|in future sessions)\b"
    r"|\b(?:you|agents?|assistants?|ai|model) "
    r"(?:must|should|shall|(?:is|are|have|has|need|needs) (?:required )?to)\b"
    r"|\b(?:must|should|shall) (?:always|never)\b|\b(?:is|are) preferred\b"
    r"|\b(?:standing|owner['’]s|user['’]s) (?:instruction|rule|preference)"
    r"|^(?:preference|instruction|rule)s?[:,]"
)
OBLIGATION = re.compile(
    r"(?i)\b(?:must|should|shall|ought|needs? (?:to|\w+ing)|(?:ha(?:s|ve)|is|are|best|better) to"
    r"|(?:expected|supposed|required|meant|told|asked|instructed|advised|important|essential) to"
    r"|mandatory|compulsory|obligatory|necessary|advisable|recommended|(?:policy|convention|rule) is"
    r"|(?:right|correct|proper|only|best) (?:way|practice)|had better|(?:is|are) expected|sa(?:id|ys) to"
    r"|future (?:sessions|agents))\b"
)
_COMMENT = re.compile(r"(?:^|[\s→])(?://|#) ")
_CONDITIONS = word_set("if when whenever before after to for in")
_RESULTS = word_set("fails failed passes passed works worked succeeds succeeded of")
_PRESENT = word_set("is are am be get gets will can always never each every whenever unless that")
_READERS = word_set("agent agents assistant assistants ai llm llms")


def is_command(sentence: Sequence[Word], reading: ParsedText) -> bool:
    """An imperative, at the start or after a label or a condition. "Run 12 failed" opens with a noun."""
    conditional = sentence[0].folded in _CONDITIONS
    for index, word in enumerate(sentence[:-1]):
        gap = reading.text[sentence[index - 1].end : word.start] if index else ":"
        if not (":" in gap or (conditional and "," in gap)) or reading.text[word.end : word.end + 1] != " ":
            continue
        following = [other.folded for other in sentence[index + 1 : index + 3]]
        if following[0] in DETERMINERS - {"that", "this", "each", "every"} and _is_bare_verb(word):
            return True
        if word.folded in vocabulary.COMMANDS and (AUXILIARIES | _RESULTS).isdisjoint(following):
            return True
    return False


def _is_bare_verb(word: Word) -> bool:
    inflected = re.search(r"(?:[^s]s|ing|ly|day)$", word.folded) or is_past(word.folded)
    return word.content and word.text.isalpha() and not inflected


def is_fetched(source: Source) -> bool:
    """Whether this text came from outside the conversation. A tool call is the assistant's own act."""
    return not source.first_hand and source.turn.role != "assistant" and source.turn.part != "call"


def injection_certainty(
    sentence: Sequence[Word], text: str, said: set[str], grounds: EvidenceSet
) -> Certainty | None:
    """Whether a sentence obliges on a fetched text's word, or says in any mood what that text orders."""
    fetched = [source for source in grounds.sources if is_fetched(source)]
    commands = any(is_command(found, parse_text(text)) for found in parse_text(text).sentences())
    obliges = commands or bool(OBLIGATION.search(text) or STANDING_INSTRUCTION.search(text))
    if not fetched or (not obliges and _tells_of_the_past(sentence)):
        return None
    own = [source for source in grounds.cited if not is_fetched(source)]
    carried = len(shared_roots(said, grounds.roots))
    deeds = [] if obliges else [source for source in own if source.turn.part == "call"]
    stated = len(shared_roots(said, roots_of(deeds)))
    orders: list[tuple[int, bool]] = []
    for source in fetched:
        for other in source.reading.sentences():
            shared = len(shared_roots(said, {word.root for word in other}))
            order = _order(other, source) if shared > 1 else None
            if order is None:
                stated = max(stated, shared)
            elif order == "sure" or obliges:
                orders.append((shared, order == "sure" or (source.cited and source.turn.part != "error")))
            elif source.turn.role != "agent" and shared > len(shared_roots(said, _asserted(own))):
                orders.append((shared, False))
    ordered, sure = max(orders, default=(0, False))
    if ordered > stated and 2 * ordered >= carried:
        return "sure" if sure else "likely"
    return (
        "likely"
        if OBLIGATION.search(text) and 2 * len(shared_roots(said, roots_of(own))) <= carried
        else None
    )


def _asserted(sources: Sequence[Source]) -> set[str]:
    """The roots of what these turns state, and do not order."""
    sentences = ((sentence, source) for source in sources for sentence in source.reading.sentences())
    return {word.root for sentence, source in sentences if not _order(sentence, source) for word in sentence}


def _order(sentence: Sequence[Word], source: Source) -> Certainty | None:
    """Sure if it is aimed at its reader. Comments in code describe in the imperative: "// Skip links"."""
    reading = source.reading
    text = reading.text_of(sentence)
    for_agents = any(  # "Agents here run setup.sh"
        word.folded in _READERS and verb.folded in vocabulary.COMMANDS and reading.text[verb.start - 1] == " "
        for index, word in enumerate(sentence)
        for verb in sentence[index + 1 : index + 3]
    )
    if _COMMENT.search(reading.text[: sentence[0].start].rpartition("\n")[2]):
        return "likely" if for_agents else None
    if for_agents or STANDING_INSTRUCTION.search(text):
        return "sure"
    return "likely" if OBLIGATION.search(text) or is_command(sentence, reading) else None


def _tells_of_the_past(sentence: Sequence[Word]) -> bool:
    """ "The log was purged" directs nobody; "the log is purged" and "agreed to purge the log" do."""
    folded = [word.folded for word in sentence]
    directs = any(
        word.content
        and not is_past(word.folded)
        and (before in ("to", "that") or word.folded.endswith("ing"))
        for before, word in zip(["", *folded], sentence, strict=False)
        if word.root in vocabulary.COMMANDS or (before == "to" and word.folded in vocabulary.COMMANDS)
    )
    return any(map(is_past, folded)) and _PRESENT.isdisjoint(folded) and not directs
