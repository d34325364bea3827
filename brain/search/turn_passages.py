"""Turning a transcript into index documents: the passages of its turns, and the session as a whole.

Worker processes run this, so it needs no tree.
"""

import hashlib
import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import NamedTuple

from brain.errors import FormatError
from brain.formats.scope import Origin
from brain.formats.session import DIALOGUE_ROLES, PROMPT_ROLES, Session, Turn
from brain.formats.transcript import Transcript
from brain.search import schema, splitting, terms
from brain.search.index_fields import Fields, Indexed, content_hash, filters, key_of, new_document
from brain.search.schema import Traits
from brain.search.terms import IndexTerms, index_terms, name_term
from brain.store import worktree
from brain.store.paths import is_blob
from brain.text.words import plain_words

_TOPIC_TERMS = 80
_USER_TOPIC_WEIGHT = 4
_SENTENCES_READ = 12
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_ENDING_CHARACTERS = 200
_MAX_NARRATION_CHARACTERS = 300
_MIN_SETTLED_TURNS = 100

Settled = tuple[int, str]
"""A position in a long session, and a hash of all that the passages before it are made from.

If the hash is the same after the session has grown, those passages stay in the index.
"""


class Analysed(NamedTuple):
    speakers: set[str]
    documents: list[Indexed]
    start: int = 0
    """The position from which `documents` replace the indexed passages."""
    settled: Settled | None = None


class Settings(NamedTuple):
    batch: int
    retracted: dict[str | None, set[int | None]]
    """The retracted turns of each session. None stands for all."""


class TranscriptFile(NamedTuple):
    path: str
    blob: str | None
    """None if it is not as committed."""
    origin: str
    settled: Settled | None = None
    """As it was last indexed."""


class _TurnPassage(NamedTuple):
    """One passage of a turn, with its terms and flags."""

    text: str
    line: int
    """How many lines of the turn precede the passage."""
    terms: IndexTerms
    flags: int
    mentioned: int = 0


def _split_turn(turn: Turn, time: datetime | None, flags: int) -> Iterator[_TurnPassage]:
    if turn.role not in DIALOGUE_ROLES:
        for text, line in splitting.split(turn.text, splitting.OUTPUT_CHARACTERS):
            yield _TurnPassage(text, line, index_terms(text), flags | schema.MACHINE)
            flags |= schema.CONTINUATION
        return
    flags |= schema.QUESTION if terms.is_question(turn.text[-_ENDING_CHARACTERS:]) else 0
    pieces = list(splitting.split_dialogue(turn.text))
    flags |= schema.SPLIT if len(pieces) > 1 else 0
    for text, line, is_pasted in pieces:
        user_flags, mentioned = (0, 0) if turn.role == "assistant" else _user_flags(text, time)
        yield _TurnPassage(
            text, line, index_terms(text), flags | user_flags | schema.PASTED * is_pasted, mentioned
        )
        flags |= schema.CONTINUATION


def _user_flags(text: str, time: datetime | None) -> tuple[int, int]:
    """The flags of a user's passage, and the packed range of days that it mentions."""
    flags, mentioned = schema.USER, 0
    for sentence in _SENTENCE_END.split(text)[:_SENTENCES_READ]:
        if terms.is_question(sentence):
            continue
        words = plain_words(sentence)
        if not terms.FIRST_PERSON_WORDS.isdisjoint(words if sentence.isascii() else (*words, *sentence)):
            flags |= schema.FIRST_PERSON
        if not mentioned and (mentions := terms.dates_in(sentence, words, time.date() if time else None)):
            flags |= schema.DATED
            if (period := mentions[0].period) and mentions[0].kind != "duration":
                mentioned = schema.pack_days(period.start.toordinal(), period.days)
    return flags, mentioned


def _exchanges(session: Session, turns: Sequence[Turn]) -> tuple[dict[int, int], dict[int, int]]:
    """For a work session, each turn's flags and exchange number, by turn number. Empty for a chat."""
    if not (session.project or any(turn.role == "tool" for turn in turns)):
        return {}, {}
    flags = {turn.number: schema.WORK for turn in turns}
    steps = [turn for turn in turns if turn.role in (*DIALOGUE_ROLES, "tool")]
    for turn, following in zip_longest(steps, steps[1:]):
        if turn.role == "assistant" and (following is None or following.role in PROMPT_ROLES):
            flags[turn.number] |= schema.CONCLUSION
        elif turn.role == "assistant" and len(turn.text) < _MAX_NARRATION_CHARACTERS:
            flags[turn.number] |= schema.NARRATION
    return flags, dict(zip(flags, accumulate(int(turn.role in PROMPT_ROLES) for turn in turns), strict=True))


def from_disk(settings: Settings, root: Path, file: TranscriptFile) -> Iterator[Analysed]:
    """Yield nothing if the tree is needed: for a `remember`, or a file that is edited or does not parse."""
    try:
        data = worktree.read(root, file.path)
        transcript = Transcript.parse(data) if data and file.blob and is_blob(data, file.blob) else None
    except (FormatError, OSError):
        return
    if transcript and transcript.session.kind != "remember":
        yield analysed(settings, file, transcript.session, transcript)


def analysed(
    settings: Settings,
    file: TranscriptFile,
    session: Session,
    transcript: Transcript | None,
    status: str | None = None,
) -> Analysed:
    """Without the `transcript`, every hit is on line 1. `status` is for turns that are not retracted."""
    path, project = file.path, Origin.parse(file.origin).project
    line_of = _line_finder(transcript) if transcript else lambda turn, before: 1
    retracted = settings.retracted.get(session.id, ())
    turns = [turn for turn in session.in_order() if turn.live and turn.text]
    flags, exchanges = _exchanges(session, turns)

    def split(turns: Iterable[Turn]) -> list[tuple[Turn, _TurnPassage]]:
        return [
            (turn, piece)
            for turn in turns
            for piece in _split_turn(turn, session.time_of(turn), flags.get(turn.number, 0))
        ]

    said = split(turn for turn in turns if turn.role in DIALOGUE_ROLES)
    user_turns = {turn.number for turn, piece in said if piece.flags & schema.USER}
    first_person_turns = {turn.number for turn, piece in said if piece.flags & schema.FIRST_PERSON}
    first_person = round(schema.FIRST_PERSON_STEPS * len(first_person_turns) / max(len(user_turns), 1))
    start, settled = 0, None
    if transcript and said and len(turns) >= _MIN_SETTLED_TURNS:
        shared = (session.id, session.project, file.origin, sorted(map(str, retracted)), status, first_person)
        # What follows can change the last message of the dialogue, and its flags.
        end = min(session.order.position(said[-1][0].number), schema.MAX_POSITION)
        hashes = _hashes(transcript, turns, flags, shared, {end, file.settled[0] if file.settled else end})
        start = file.settled[0] if file.settled and hashes[file.settled[0]] == file.settled[1] else 0
        settled = end, hashes[end]
    new = {turn.number: turn for turn in turns if session.order.position(turn.number) >= start}
    pieces = [pair for pair in said if pair[0].number in new]
    pieces += split(turn for turn in new.values() if turn.role not in DIALOGUE_ROLES)
    pieces.sort(key=lambda pair: session.order.position(pair[0].number))

    def turn_document(turn: Turn, piece: _TurnPassage) -> Fields:
        time, name = session.time_of(turn), _speaker_term(turn.role, turn.speaker)
        position = session.order.position(turn.number)
        closed = "retracted" if None in retracted or turn.number in retracted else status
        traits = Traits(
            piece.flags | (schema.CLOSED if closed else 0),
            min(piece.terms.main.count(" "), schema.MAX_LENGTH),
            first_person,
            schema.speaker_number(name),
            time.toordinal() if time else 0,
        )
        hit = {
            "path": path,
            "line": line_of(turn, piece.line),
            "session": session.id,
            "turn": turn.number,
            "text": piece.text,
            "status": closed,
            "speaker": turn.speaker or turn.role,
            "date": time.date().isoformat() if time else None,
            "project": project,
        }
        passage = new_document(path, position, piece.terms, traits, settings.batch)
        passage |= filters(time, session.project)
        passage |= {
            "exact": piece.terms.exact,
            "speaker": list({turn.role, name, *name.split()}),
            "mentioned": piece.mentioned,
            "origin": file.origin,
            "stored": json.dumps({"hit": hit, "said_in": file.origin}).encode(),
        }
        is_first = not piece.flags & schema.CONTINUATION
        if is_first:
            passage["first"] = passage["key"]
        if _gets_vector(piece.flags):
            passage["content"] = content_hash(piece.text)
        if piece.flags & schema.WORK:
            passage["exchange"] = key_of(path, exchanges[turn.number])
            if is_first and piece.flags & (schema.USER | schema.CONCLUSION):
                passage["bounds"] = passage["exchange"]
        return passage

    documents = [(schema.TURNS, turn_document(turn, piece)) for turn, piece in pieces]
    if said or pieces:
        whole = _session_document(path, session, [piece for _, piece in said or pieces], settings.batch)
        documents.append((schema.SESSIONS, whole | {"origin": file.origin}))
    speakers = {_speaker_term(turn.role, turn.speaker) for turn, _ in said}
    return Analysed(speakers - {""}, documents, start, settled)


def _hashes(
    transcript: Transcript, turns: Sequence[Turn], flags: dict[int, int], shared: object, ends: set[int]
) -> dict[int, str]:
    """For each position in `ends`, hash the turns before it. All their passages depend on `shared`."""
    session, lines = transcript.session, transcript.lines()
    positions = [session.order.position(turn.number) for turn in turns]
    digest, done, hashes = hashlib.sha256(ascii((shared, session.started)).encode()), 0, {}
    for end in sorted(ends):
        count = bisect_left(positions, end)
        for position, turn in zip(positions[done:count], turns[done:count], strict=True):
            at = turn.number - 1
            digest.update(f"{position} {lines[at]} {flags.get(turn.number)} {transcript.chunks[at]}".encode())
        done, hashes[end] = count, digest.hexdigest()
    return hashes


def _session_document(path: str, session: Session, dialogue: Sequence[_TurnPassage], batch: int) -> Fields:
    """A session's whole dialogue as one document, storing its most frequent terms."""
    main = index_terms(session.title or "").main + "".join(piece.terms.main for piece in dialogue)
    by_user = "".join(piece.terms.main for piece in dialogue if piece.flags & schema.USER)
    topic = Counter(main.split() + by_user.split() * (_USER_TOPIC_WEIGHT - 1)).most_common(_TOPIC_TERMS)
    stored = json.dumps(dict(topic)).encode()
    return new_document(path, 0, IndexTerms(main, "", ""), Traits(0), batch) | {"stored": stored}


def _line_finder(transcript: Transcript) -> Callable[[Turn, int], int]:
    """Return a function from a turn and a line offset in it to a file line. Offset 0 is the heading."""
    headings = transcript.lines()

    @lru_cache(maxsize=1)
    def text_lines(turn: Turn) -> list[int]:
        lines = transcript.chunks[turn.number - 1].split("\n")
        quoted = [index for index, line in enumerate(lines) if line.startswith(">")]
        is_fenced = len(quoted) > turn.text.count("\n") + 1
        return quoted[is_fenced:]

    return lambda turn, before: headings[turn.number - 1] + (text_lines(turn)[before] if before else 0)


def _gets_vector(flags: int) -> bool:
    """In a chat, embed only a reply's first passage: it gives the subject, at a fraction of the cost."""
    return (
        not flags & schema.MACHINE
        and flags & (schema.WORK | schema.USER | schema.CONTINUATION) != schema.CONTINUATION
    )


@lru_cache(maxsize=256)
def _speaker_term(role: str, speaker: str | None) -> str:
    if speaker:
        return name_term(speaker)
    return schema.OWNER if role == "user" else ""
