"""Parse and write a session's Markdown transcript. Turn text is block-quoted, so it cannot forge a turn."""

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import cast

from brain.errors import FormatError
from brain.formats import frontmatter, markup
from brain.formats.encoding import Encoding, storable, text_lines
from brain.formats.frontmatter import FrontMatter
from brain.formats.lazy_turns import Lazy
from brain.formats.order import Order
from brain.formats.session import ROLES, Role, Session, ToolPart, Turn
from brain.formats.times import format_instant, start_of
from brain.text.words import fold_space

# These start with a literal, not with `^`, which makes searching many times faster.
_BEFORE_HEADING = re.compile(r"\n## t[0-9]+[ \t]*\r?$", re.MULTILINE)
_BEFORE_HEADING_BYTES = re.compile(_BEFORE_HEADING.pattern.encode(), re.MULTILINE)
_QUOTED_LINE = re.compile(r"\n> ?(.*)")
_TURN = re.compile(
    rf"## t(?P<number>\d+)\s*\n(?P<role>{'|'.join(ROLES)})"
    r"(?: · \*\*(?P<speaker>(?:\\.|[^\\*\n])+)\*\*)?"
    r"(?: · (?P<time>\d{4}-\S+))?"
    r"(?: · (?P<part>call|result|error)(?: of t(?P<answers>\d{1,9}))?)?"
    r"(?P<withdrawn> · withdrawn)?(?P<forgotten> · forgotten)?"
    r"(?: <!-- k:(?P<key>\w+) -->)?[ \t]*(?:\n|\Z)"
)
_BRANCH = re.compile(r"t([1-9]\d{0,8}) (\S+)")
POINTER = re.compile(r"^\*(?:Said after|Next comes) \[t\d+\]\(#t\d+\)\.\*(?:\r?\n){0,2}", re.MULTILINE)
"""A line that guides a reader of the file where the turns are out of order. Only `order` is parsed."""
_FENCE = re.compile(r"(`{3,})text")


class TranscriptError(FormatError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Transcript:
    session: Session
    front: FrontMatter
    head: str
    """The text before the first turn. `head` and `chunks` (one for each turn) make up the whole file."""
    chunks: Sequence[str]
    encoding: Encoding

    @classmethod
    def parse(cls, data: bytes, like: "Transcript | None" = None) -> "Transcript":
        """A turn whose text is the same in `like` is taken from there, which only saves time."""
        if like and isinstance(like.chunks, Lazy) and (grown := cls._grown(data, like.chunks)):
            return grown
        encoding, text = Encoding.read(data)
        if encoding.bad_line:
            raise TranscriptError(encoding.bad_line, "the file is not UTF-8")
        if encoding.newline == "\r":
            raise TranscriptError(1, "its lines end in CR alone; save it with LF or CRLF")
        front = FrontMatter.parse(text)
        if front.error:
            raise TranscriptError(front.error[0], f"the front matter is not YAML: {front.error[1]}")
        body = text[len(front.raw) :]
        starts = [match.start() for match in _BEFORE_HEADING.finditer(f"\n{body}")]
        head, *chunks = (body[start:end] for start, end in pairwise((0, *starts, len(body))))
        head = front.raw + head
        turns, has_cr = [], "\r" in body
        for chunk, known, turn in zip(chunks, like.chunks, like.session.turns, strict=False) if like else ():
            if chunk != known:
                break
            turns.append(turn)
        for number, chunk in enumerate(chunks[len(turns) :], len(turns) + 1):
            try:
                turns.append(_read_turn(number, chunk.replace("\r\n", "\n") if has_cr else chunk))
            except FormatError as error:
                line = "".join((head, *chunks[: number - 1])).count("\n") + 1
                raise TranscriptError(line, str(error)) from None
        return cls(_read_session(front, tuple(turns)), front, head, tuple(chunks), encoding)

    @classmethod
    def lazy(cls, data: bytes, turns: int) -> "Transcript":
        """A transcript that is known to be valid. Its turns are parsed on access, also in a longer one."""
        return cls._grown(data, Lazy(data, _offsets(data, turns), _read_chunk)) or cls.parse(data)

    @classmethod
    def _grown(cls, data: bytes, known: Lazy[str]) -> "Transcript | None":
        """Parse only the front matter and what follows the known turns. None if `parse` must decide."""
        first = _BEFORE_HEADING_BYTES.search(data)
        start = first.start() + 1 if first else 0
        if not (start and (end := known.end_in(data, start))):
            return None
        encoding, head = Encoding.read(data[:start])
        front = FrontMatter.parse(head)
        rest = [match.start() + 1 for match in _BEFORE_HEADING_BYTES.finditer(data, end - 1)]
        if encoding != Encoding() or front.error or rest[:1] != [end]:
            return None
        shift = start - known.offsets[0]
        offsets = [*(offset + shift for offset in known.offsets[:-2]), *rest, len(data)]
        turns = Lazy(data, offsets, _read_raw_turn)
        with contextlib.suppress(FormatError, UnicodeDecodeError):
            if turns[-len(rest) :]:
                return cls(
                    _read_session(front, turns), front, head, Lazy(data, offsets, _read_chunk), encoding
                )
        return None

    def lines(self, skipped: int = 0) -> list[int]:
        """The line number of each turn's heading, after the first `skipped` turns."""
        chunks, numbers = self.chunks, []
        if isinstance(chunks, Lazy):
            line = chunks.data.count(b"\n", 0, chunks.offsets[min(skipped, len(chunks))]) + 1
        else:
            line = sum(text.count("\n") for text in (self.head, *chunks[:skipped])) + 1
        for chunk in chunks[skipped:]:
            numbers.append(line)
            line += chunk.count("\n")
        return numbers

    def _head_for(self, session: Session) -> str:
        front, old_fields = self.front, _fields(self.session)
        for key, value in _fields(session).items():
            if value != old_fields[key]:
                front = front.with_field(key, value, self.encoding.newline)
        return front.raw + self.head[len(self.front.raw) :]

    def with_turns(self, session: Session, turns: Sequence[Turn]) -> bytes:
        """The file with the session's front matter, and more turns that were said after its last one."""
        chunks = self.chunks
        if not (turns and isinstance(chunks, Lazy) and chunks.data.endswith(b"\n")):
            return self.to_bytes(replace(session, turns=(*self.session.turns, *turns)))
        added = ("" if chunks.data.endswith(b"\n\n") else "\n") + "\n".join(map(_format_turn, turns))
        head, kept = self._head_for(session), memoryview(chunks.data)[chunks.offsets[0] :]
        return b"".join((self.encoding.encode(head), kept, self.encoding.encode(added)))

    def to_bytes(self, session: Session | None = None) -> bytes:
        """The file, updated to a later state of its session. Unchanged turns keep their bytes."""
        session, newline = session or self.session, self.encoding.newline
        parts = [self._head_for(session)]
        pointers, old_pointers = _pointers(session), _pointers(self.session)
        for turn in session.turns:
            pointer, old = pointers.get(turn.number, ""), self.session.turn(turn.number)
            is_same = turn is old or turn == old
            if is_same and pointer == old_pointers.get(turn.number, ""):
                parts.append(self.chunks[turn.number - 1])
                continue
            while not parts[-1].endswith(newline * 2):
                parts[-1] += newline
            if is_same:
                kept = POINTER.sub("", self.chunks[turn.number - 1])
                text = kept.replace(newline, "\n").rstrip("\n") + "\n"
            else:
                text = _format_turn(turn)
            gap = "\n" if turn.number < len(session.turns) else ""
            parts.append((text + pointer + gap).replace("\n", newline))
        return self.encoding.encode("".join(parts))


def header_of(session: Session) -> str:
    """The session's metadata as JSON, which `parse_lazily` takes instead of parsing the front matter."""
    return json.dumps(_fields(session))


def parse_lazily(data: bytes, header: str, turns: int) -> Session:
    """The session of a transcript that is known to be valid. Each turn is parsed on first access."""
    utf8 = data if data.startswith(b"---") else Encoding.read(data)[1].encode()
    lazy = Lazy(utf8, _offsets(utf8, turns), _read_raw_turn)
    return _read_session(FrontMatter(fields=json.loads(header)), lazy)


def _offsets(data: bytes, turns: int) -> list[int]:
    """Counted from the end, since a comment in the front matter can look like a heading."""
    return [*(match.start() + 1 for match in _BEFORE_HEADING_BYTES.finditer(data)), len(data)][-turns - 1 :]


def _read_chunk(number: int, chunk: str) -> str:
    return chunk


def _read_raw_turn(number: int, chunk: str) -> Turn:
    return _read_turn(number, chunk.replace("\r\n", "\n"))


def render(session: Session) -> bytes:
    pointers = _pointers(session)
    chunks = (_format_turn(turn) + pointers.get(turn.number, "") for turn in session.turns)
    return "\n".join((frontmatter.render(_fields(session)), *chunks)).encode()


def _pointers(session: Session) -> dict[int, str]:
    """The `POINTER` lines to put under each turn whose neighbour in the file is not its neighbour in time."""
    lines: dict[int, str] = {}
    numbers = session.order.numbers(range(1, len(session.turns) + 1)) if session.order.runs else ()
    for first, second in pairwise(numbers):
        if second != first + 1:
            lines[first] = lines.get(first, "") + f"\n*Next comes [t{second}](#t{second}).*\n"
            lines[second] = f"\n*Said after [t{first}](#t{first}).*\n"
    return lines


def _fields(session: Session) -> dict[str, frontmatter.Field]:
    return {
        "id": session.id,
        "kind": session.kind,
        "source": session.source,
        "source_id": session.source_id,
        "title": session.title,
        "started": format_instant(session.started) if session.started else None,
        "project": session.project,
        "project_aliases": list(session.project_aliases) or None,
        "branches": [f"t{turn} {name}" for turn, name in session.branches] or None,
        "order": session.order.texts() or None,
    }


def _read_session(front: FrontMatter, turns: Sequence[Turn]) -> Session:
    identifier = front.text("id")
    if identifier is None:
        raise TranscriptError(1, "the front matter gives no id")
    try:
        started = _time(front.text("started"))
    except FormatError as error:
        raise TranscriptError(front.lines_of("started").start, str(error)) from None
    return Session(
        id=identifier,
        turns=turns,
        kind=front.text("kind") or "conversation",
        source=front.text("source") or "native",
        title=front.text("title"),
        started=started,
        project=front.text("project"),
        project_aliases=tuple(front.texts("project_aliases")),
        source_id=front.text("source_id"),
        branches=tuple(
            (int(match[1]), match[2]) for match in map(_BRANCH.fullmatch, front.texts("branches")) if match
        ),
        order=Order.parse(front.texts("order"), len(turns)),
    )


def _time(text: str | None) -> datetime | None:
    return start_of(text) if text else None


@lru_cache(maxsize=256)
def _format_speaker(name: str) -> str:
    return markup.escape_inline(fold_space(storable(name)))


def _format_turn(turn: Turn) -> str:
    speaker = _format_speaker(turn.speaker or "")
    details = (
        turn.role,
        f"**{speaker}**" if speaker else None,
        format_instant(turn.time) if turn.time else None,
        f"{turn.part} of t{turn.answers}" if turn.part and turn.answers else turn.part,
        "withdrawn" if turn.withdrawn else None,
        "forgotten" if turn.forgotten else None,
    )
    key = f" <!-- k:{turn.key} -->" if turn.key else ""
    head = f"## t{turn.number}\n\n{' · '.join(filter(None, details))}{key}\n"
    if not turn.text:
        return head
    lines = text_lines(turn.text)
    # The first test only saves time.
    if "`" in turn.text or "\n " in turn.text or not all(map(markup.is_inert, lines)):
        # A fence, unlike escapes, leaves the text unchanged for grep and for matching quotes.
        fence = markup.fence_for(turn.text)
        lines = [f"{fence}text", *lines, fence]
    return head + "\n" + "".join([f"> {line}\n" if line else ">\n" for line in lines])


def _read_turn(number: int, chunk: str) -> Turn:
    match = _TURN.match(chunk)
    if not match:
        raise FormatError("a turn's heading must be followed by a line with its role, such as `user`")
    heading, role, speaker, time, part, answers, withdrawn, forgotten, key = match.groups()
    if heading != str(number):
        raise FormatError(f"turn {number} is numbered t{heading}; numbers run from 1 without gaps")
    # Unquoted lines are a person's remarks. They stay in the file but are not part of the turn.
    lines = _QUOTED_LINE.findall(chunk, match.end() - 1)
    if len(lines) > 2 and (fence := _FENCE.fullmatch(lines[0])) and lines[-1] == fence[1]:
        lines = lines[1:-1]
    return Turn(
        number=number,
        role=cast(Role, role),
        text="\n".join(lines),
        speaker=speaker and markup.unescape(speaker),
        time=_time(time),
        part=cast("ToolPart | None", part),
        answers=int(answers) if answers else None,
        key=key,
        withdrawn=bool(withdrawn),
        forgotten=bool(forgotten),
    )
