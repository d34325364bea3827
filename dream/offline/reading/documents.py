"""Reading a document. Nobody is spoken to in it, and its "I" need not be the owner."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from brain.formats import agent_word
from brain.formats.session import (
    AGENT_MEMORY,
    CLIPPING,
    DOCUMENT,
    FILE_SOURCES,
    INSTRUCTIONS,
    JOURNAL,
    Session,
)
from dream.offline.reading.assertions import assertions
from dream.offline.reading.descriptions import describes, project_name
from dream.offline.reading.dialogue import Dialogue, Speech
from dream.offline.reading.names import subjects
from dream.offline.reading.prose import Sentence, shortened
from dream.offline.reading.results import Kind, Observation, Quote, Reading, Summary
from dream.offline.reading.statements import statements
from dream.offline.reading.topics import CODING_TOPIC, DOCUMENT_TOPIC, FALLBACK_TOPIC

_MOST_OBSERVATIONS = 60
_README_SENTENCES = 3
_STANDING = 0.7
_HEAD = re.compile(r"# [^\n]*\n\n(?:#[^\n]*\n)*[^\n:]{1,60}:")
_DESCRIPTION = re.compile(r"""^(?:description|summary): +["']?([^\n]{20,300}?)["']?$""", re.MULTILINE | re.I)
_NOT_SAID = re.compile(r"\{\{|<%|%%|!\[|<!--|^\[\[[^\]]*\]\]$|^\w+:: ")
_LINK = re.compile(r"\[\[[^\]]*\]\]|\[[^\]]*\]\([^)]*\)")


def is_owners(session: Session) -> bool:
    """Whether a session's users speak for themselves, as in a diary, or in the owner's own CLAUDE.md."""
    if _is_agents(session):
        return False
    return (
        session.kind != DOCUMENT
        or session.source == JOURNAL
        or (session.source == INSTRUCTIONS and session.project is None)
        or (session.source not in FILE_SOURCES and any(turn.speaker for turn in session.turns))
    )


def read_document(session: Session) -> Reading:
    head = next((turn for turn in session.turns if turn.live and _is_head(session, turn.text)), None)
    turns = tuple(replace(turn, withdrawn=True) if turn is head else turn for turn in session.turns)
    dialogue = Dialogue.of(replace(session, turns=turns))
    if session.source == INSTRUCTIONS or _is_agents(session):
        found = _entries(dialogue)
    else:
        found = iter(()) if session.source == CLIPPING else _described_first(dialogue)
    described = _DESCRIPTION.search(head.text) if head else None
    about = Quote(head.number, described[1]) if head and described else None
    if about is None or _NOT_SAID.search(about.text):
        about = _opening(dialogue)
    return Reading(tuple(islice(found, _MOST_OBSERVATIONS)), Summary(title=session.title, about=about))


def _is_agents(session: Session) -> bool:
    """Whether it is an agent's MEMORY.md, or a file that one wrote through the memory tool."""
    return session.source == AGENT_MEMORY or session.kind == agent_word.NOTE


def _is_observed(sentence: Sentence, speech: Speech) -> bool:
    """An order or a to-do is not, nor is a taste or job that could pass for the owner's."""
    to_do = speech.text.endswith("[ ] ", 0, sentence.start)
    personal = any(each.who == "i" for each in assertions(sentence.text, None).stances)
    return not (to_do or personal or speech.language.pattern("directive").search(sentence.text))


def _is_head(session: Session, text: str) -> bool:
    return session.source in FILE_SOURCES and bool(_HEAD.match(text))


def _described_first(dialogue: Dialogue) -> Iterator[Observation]:
    """A project's README opens by saying what the project is."""
    session = dialogue.session
    *_, folder, file = ["", *re.split(r"[/\\]", session.source_id or "")]
    is_readme = file.lower().startswith("readme.") and folder == project_name(session.project or "/")
    said = None
    for speech, sentence in islice(_prose(dialogue, substance=3), _README_SENTENCES if is_readme else 0):
        if describes(sentence.text, session.project, as_caption=True):
            said = sentence.text
            yield Observation(speech.turn.number, said, "fact", DOCUMENT_TOPIC, introduces="project")
            break
    yield from (seen for seen in _statements(dialogue) if seen.quote != said)


def _statements(dialogue: Dialogue) -> Iterator[Observation]:
    """What the text states. Its imperatives are a recipe's steps or a list of errands."""
    spoken = {speech.turn.number: speech.language for speech in dialogue.speeches}
    for seen in statements(dialogue):
        language = spoken[seen.turn]
        ordered = seen.kind == "correction" and not language.pattern("first_person").search(seen.quote)
        if seen.kind == "instruction" or ordered or _NOT_SAID.search(seen.quote):
            continue
        if is_owners(dialogue.session):
            yield seen
        elif not language.pattern("directive").search(seen.quote):
            kind = seen.kind if seen.kind in ("decision", "lesson") else "fact"
            yield replace(seen, kind=kind, topic=DOCUMENT_TOPIC, introduces=None)


def _entries(dialogue: Dialogue) -> Iterator[Observation]:
    """Each sentence of an agent's file was put there to be remembered."""
    session = dialogue.session
    for speech, sentence in _prose(dialogue, substance=2):
        language = speech.language
        kind: Kind = "fact"
        if _is_agents(session):
            if not _is_observed(sentence, speech):
                continue
            kind = "lesson"
        elif _orders(sentence, speech):
            kind = "instruction"
        if session.project:
            topic = CODING_TOPIC
        elif is_owners(session):
            topic = language.topic(sentence.text) or FALLBACK_TOPIC
        else:
            topic = DOCUMENT_TOPIC
        named = subjects(sentence.text, language, dialogue)
        yield Observation(speech.turn.number, sentence.text, kind, topic, named, _STANDING)


def _orders(sentence: Sentence, speech: Speech) -> bool:
    language = speech.language
    plain = language.plain(sentence.text.replace("*", ""))
    cues = (cue for cue in language.cues if cue.kind == "instruction")
    ordering = language.pattern("request").match(plain) or language.pattern("imperative").match(plain)
    return bool(ordering) or any(cue.pattern.search(plain) for cue in cues)


def _opening(dialogue: Dialogue) -> Quote | None:
    for speech, sentence in _prose(dialogue, substance=3):
        if not (speech.language.pattern("directive").search(sentence.text) or _orders(sentence, speech)):
            return speech.quote(sentence)
    return None


def _prose(dialogue: Dialogue, *, substance: int) -> Iterator[tuple[Speech, Sentence]]:
    """The sentences that say something by themselves: no embeds, placeholders, or lines that lead in."""
    for speech in dialogue.speeches:
        language = speech.language
        for whole in speech.sentences:
            sentence = shortened(whole, language)
            if sentence is None or sentence.asks or sentence.text.rstrip("*").endswith(":"):
                continue
            text = sentence.text
            # A link counts as one word, however long its name or address.
            telling = len(language.substance(_LINK.sub(" ", text))) + bool(_LINK.search(text)) >= substance
            planted = language.pattern("planted").search(text)
            if telling and not planted and not _NOT_SAID.search(text) and text in speech.turn.text:
                yield speech, sentence
