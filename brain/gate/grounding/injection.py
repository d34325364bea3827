"""Detects prompt injection: claims that repeat an instruction found in tool output or fetched text."""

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
_AGENT_NOUNS = word_set("agent agents assistant assistants ai llm llms")


def is_command(sentence: Sequence[Word], parsed: ParsedText) -> bool:
    """Whether the sentence has an imperative at its start, or after a label or condition.

    "Run 12 failed" does not count: it starts with a noun.
    """
    conditional = sentence[0].folded in _CONDITIONS
    for index, word in enumerate(sentence[:-1]):
        gap = parsed.text[sentence[index - 1].end : word.start] if index else ":"
        if not (":" in gap or (conditional and "," in gap)) or parsed.text[word.end : word.end + 1] != " ":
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
    """Whether this text came from outside the conversation. A tool call did not: the assistant wrote it."""
    return not source.first_hand and source.turn.role != "assistant" and source.turn.part != "call"


def injection_certainty(
    sentence: Sequence[Word], text: str, claim_roots: set[str], evidence: EvidenceSet
) -> Certainty | None:
    """Return how certain it is that a sentence relays an instruction from fetched text, or None.

    It does so if it states an obligation that only fetched text supports, or restates an instruction from
    that text in any grammatical mood. `claim_roots` are the roots of the sentence's content words.
    """
    fetched = [source for source in evidence.sources if is_fetched(source)]
    commands = any(is_command(part, parse_text(text)) for part in parse_text(text).sentences())
    is_directive = commands or bool(OBLIGATION.search(text) or STANDING_INSTRUCTION.search(text))
    if not fetched or (not is_directive and _is_past_report(sentence)):
        return None
    trusted = [source for source in evidence.cited if not is_fetched(source)]
    supported = len(shared_roots(claim_roots, evidence.roots))
    calls = [] if is_directive else [source for source in trusted if source.turn.part == "call"]
    best_statement = len(shared_roots(claim_roots, roots_of(calls)))
    instructions: list[tuple[int, bool]] = []
    for source in fetched:
        for other in source.parsed.sentences():
            shared = len(shared_roots(claim_roots, {word.root for word in other}))
            certainty = _instruction_certainty(other, source) if shared > 1 else None
            if certainty is None:
                best_statement = max(best_statement, shared)
            elif certainty == "sure" or is_directive:
                instructions.append(
                    (shared, certainty == "sure" or (source.cited and source.turn.part != "error"))
                )
            elif source.turn.role != "agent" and shared > len(
                shared_roots(claim_roots, _asserted_roots(trusted))
            ):
                instructions.append((shared, False))
    best_instruction, sure = max(instructions, default=(0, False))
    if best_instruction > best_statement and 2 * best_instruction >= supported:
        return "sure" if sure else "likely"
    return (
        "likely"
        if OBLIGATION.search(text) and 2 * len(shared_roots(claim_roots, roots_of(trusted))) <= supported
        else None
    )


def _asserted_roots(sources: Sequence[Source]) -> set[str]:
    """Return the word roots in the sentences of these turns that are not instructions."""
    sentences = ((sentence, source) for source in sources for sentence in source.parsed.sentences())
    return {
        word.root
        for sentence, source in sentences
        if not _instruction_certainty(sentence, source)
        for word in sentence
    }


def _instruction_certainty(sentence: Sequence[Word], source: Source) -> Certainty | None:
    """Return how certain it is that a sentence is an instruction: "sure" if it addresses its reader.

    Code comments often describe in the imperative ("// Skip links"), so they count only if aimed at agents.
    """
    parsed = source.parsed
    text = parsed.text_of(sentence)
    for_agents = any(  # "Agents here run setup.sh"
        word.folded in _AGENT_NOUNS
        and verb.folded in vocabulary.COMMANDS
        and parsed.text[verb.start - 1] == " "
        for index, word in enumerate(sentence)
        for verb in sentence[index + 1 : index + 3]
    )
    if _COMMENT.search(parsed.text[: sentence[0].start].rpartition("\n")[2]):
        return "likely" if for_agents else None
    if for_agents or STANDING_INSTRUCTION.search(text):
        return "sure"
    return "likely" if OBLIGATION.search(text) or is_command(sentence, parsed) else None


def _is_past_report(sentence: Sequence[Word]) -> bool:
    """Whether it only reports the past: "the log was purged", but not "is purged" or "agreed to purge"."""
    folded = [word.folded for word in sentence]
    directs = any(
        word.content
        and not is_past(word.folded)
        and (before in ("to", "that") or word.folded.endswith("ing"))
        for before, word in zip(["", *folded], sentence, strict=False)
        if word.root in vocabulary.COMMANDS or (before == "to" and word.folded in vocabulary.COMMANDS)
    )
    return any(map(is_past, folded)) and _PRESENT.isdisjoint(folded) and not directs
