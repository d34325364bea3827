"""Collecting a reader's notices for one file. Formats change, so dialogue that may be lost is reported."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.importers.streams import records as record_stream
from brain.importers.streams.archives import contents
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

MAY_BE_LOST = "dialogue may be missing"
"""Marks a notice that Dream repeats as a warning when it reads the file."""

CUT_OFF = "is cut off; it may still be being written"

_MAX_LOSSES_LISTED = 20
_MAX_KINDS_LISTED = 5
_MAX_TEXTS_KEPT = 1000
_TOLERATED_DAMAGE = 0.1
_SPEECH_KEYS = ("content", "text", "message", "prompt", "parts", "transcript", "answer", "reply", "response")
_SENTENCE_WORDS, _SENTENCE_CHARACTERS = 3, 1000
_UNSPACED = re.compile("[\\u0e00-\\u0eff\\u3040-\\u9fff]{6}")
"""A run of Thai, Japanese or Chinese, which put no spaces between words."""
_SPEECH_KEY = re.compile(rf'"(?:{"|".join(_SPEECH_KEYS)})"', re.IGNORECASE)


def _speech_in(record: object) -> Iterator[str]:
    """Yield what somebody may have said: sentences, and any text under a key such as `content`."""
    pending = [(record, False)]
    while pending:
        value, is_speech = pending.pop()
        if isinstance(value, str):
            if value.strip() and (is_speech or _is_sentence(value)):
                yield value.strip()
        elif isinstance(value, list):
            pending += ((item, is_speech) for item in value)
        elif isinstance(value, dict | Fields):
            fields = value if isinstance(value, Fields) else Fields(value)
            pending += ((item, name in _SPEECH_KEYS) for name, item in fields.pairs())


def _is_sentence(text: str) -> bool:
    words = text[:_SENTENCE_CHARACTERS].split()
    return sum(word.strip(".,!?").isalpha() for word in words) >= _SENTENCE_WORDS or bool(
        _UNSPACED.search(text)
    )


@dataclass(slots=True)
class Report:
    path: Path
    host: str
    records: int = 0
    losses: int = 0
    has_sessions: bool = False
    place: str = ""
    """The reader's current position, such as `line 7`."""
    line: int = 0
    _notices: list[Notice] = field(default_factory=list)
    _damaged: list[Notice] = field(default_factory=list)
    _damaged_lines: int = 0
    _unknown: Counter[str] = field(default_factory=Counter)
    """The kinds of the unknown records that may hold dialogue."""
    _unread: list[tuple[str, set[str]]] = field(default_factory=list)
    """The first such records, with the texts in them that no message has."""
    _bad_times: int = 0
    _first_bad_time: str = ""
    _roles: set[str] = field(default_factory=set)

    def lines(self, records: Iterable[Record]) -> Iterator[Fields]:
        """Yield the objects of a log, even one that `jq -s` turned into a list, and report the rest."""
        for record in records:
            self.place, self.line = f"line {record.line}", record.line
            if record.unfinished:
                self.note(f"{self.place} {CUT_OFF}")
            elif record.damaged_line is not None:
                self._damage(record.error, record.damaged_line)
            elif record.error:
                self.lose(record.error)
            elif isinstance(record.value, dict):
                self.records += 1
                yield Fields(record.value)
            else:
                yield from self.objects(as_list(record.value))

    def _damage(self, cause: str | None, line: str) -> None:
        self._damaged_lines += 1
        if self._damaged_lines <= _MAX_LOSSES_LISTED:
            doubt = f"; {MAY_BE_LOST}" if _SPEECH_KEY.search(line) or _is_sentence(line) else ""
            self._damaged.append(Notice(str(self.path), f"{self.place}: {cause}{doubt}"))

    def objects(self, values: Iterable[object]) -> Iterator[Fields]:
        for value in values:
            self.records += 1
            if isinstance(value, dict):
                yield Fields(value)
            else:
                self.lose(f"a record must be an object, not {value!r:.60}")

    def parse(self, value: object) -> object:
        """Return the JSON in a database's value, or report the value and return None."""
        try:
            if isinstance(value, str | bytes) and (parsed := json.loads(value, strict=False)) is not None:
                return parsed
        except (ValueError, RecursionError):
            pass
        self.lose("a record is not valid JSON")
        return None

    def decode(self, value: object) -> dict[str, object] | None:
        """The same for a value that must hold an object."""
        if (parsed := self.parse(value)) is None or isinstance(parsed, dict):
            return parsed
        self.lose("a record is not a JSON object")
        return None

    def load(self, file: Path) -> dict[str, object] | None:
        """Return the object in one of a session's JSON files, or report the file and return None."""
        self.place = file.name
        try:
            blocks = next(contents(file)).blocks if file.is_file() else lambda: iter(())
            text = record_stream.text_chunks(blocks, record_stream.stream_encoding(blocks))
            match list(record_stream.read_records(text)):
                case [Record(value=dict(value))]:
                    return value
            self.lose("the file does not hold one JSON object")
        except (FormatError, OSError, UnicodeError) as error:
            self.lose(error)
        return None

    def note(self, reason: str, withheld: Iterable[tuple[str, str]] = ()) -> None:
        self._notices.append(Notice(str(self.path), reason, lost=False, withheld=tuple(withheld)))

    def refer_back(self) -> None:
        """In a resumed read, report a record that earlier ones bear on. The log is then read whole."""
        self.lose("the record refers to an earlier one")

    def lose(self, cause: object) -> None:
        """Report a record that could not be imported."""
        self.losses += 1
        if self.losses <= _MAX_LOSSES_LISTED:
            self._notices.append(Notice(str(self.path), f"{self.place}: {cause}"))

    def unknown(self, kind: str | None, record: object = None) -> None:
        """Count a record of an unknown kind, if it may hold dialogue. Any may that is not passed in."""
        name, texts = f"{kind:.40}" if kind else "no type", set(_speech_in(record))
        if texts or record is None:
            self._unknown[name] += 1
        if texts and len(self._unread) < _MAX_TEXTS_KEPT:
            self._unread.append((name, texts))

    def unknown_message(self, key: str, value: object) -> None:
        """Report a message of an unknown kind. Unlike an unknown record, it always counts as lost."""
        self.lose(f'a message with the unknown "{key}" {value!r:.60} was left out')

    def time(self, fields: Fields, *names: str) -> datetime | None:
        try:
            return fields.instant(*names)
        except FormatError as error:
            self._bad_times += 1
            self._first_bad_time = self._first_bad_time or f"{self.place}: {error}"
            return None

    def if_has_dialogue(
        self, session: SourceSession, *, tools_count: bool = False
    ) -> Iterator[SourceSession]:
        """Yield the session if it has dialogue to store or withdraw."""
        roles = {message.role for message in session.messages}
        self._roles |= roles
        if self._unread:
            # A record that only repeats messages loses nothing.
            read = {message.text.strip() for message in session.messages}
            self._unknown -= Counter(kind for kind, texts in self._unread if texts <= read)
            self._unread = [(kind, texts) for kind, texts in self._unread if not texts <= read]
        if tools_count or roles - {"tool", "event"}:
            self.has_sessions = True
            yield session

    def recorded_notices(self) -> Iterator[Notice]:
        """Yield the notices recorded while reading."""
        path = str(self.path)
        yield from self._notices
        # A crash leaves a broken line that nobody can mend, so a log that is otherwise read is not a failure.
        lost = not self.has_sessions or self._damaged_lines > 1 + self.records * _TOLERATED_DAMAGE
        yield from (replace(notice, lost=lost) for notice in self._damaged)
        for count, is_lost in ((self.losses, True), (self._damaged_lines, lost)):
            if count > _MAX_LOSSES_LISTED:
                yield Notice(path, f"{count - _MAX_LOSSES_LISTED:,} more records could not be read", is_lost)
        if self._bad_times:
            reason = f"{self._bad_times:,} of the records were read without a time; first at "
            yield Notice(path, reason + self._first_bad_time, lost=False)

    def notices(self, *, explained: bool = False, nothing: str | None = None) -> Iterator[Notice]:
        """Yield all notices and a verdict on the file. `explained`: they say why it has no dialogue."""
        yield from self.recorded_notices()
        prompted = not self._roles.isdisjoint(("user", "agent"))
        if drift := self.drift(prompted=prompted):
            yield drift
        elif not (prompted or self.losses or self._damaged or explained):
            what = "replies but no prompt" if "assistant" in self._roles else "no dialogue"
            yield Notice(str(self.path), nothing or f"{what} in this {self.host} file", lost=False)

    def drift(self, *, prompted: bool) -> Notice | None:
        """Report unknown records that may hold dialogue: as an error if no prompt was found."""
        count = self._unknown.total()
        if not count:
            return None
        kinds = ", ".join(kind for kind, _ in self._unknown.most_common(_MAX_KINDS_LISTED))
        reason = (
            f"{'' if prompted else 'no dialogue: '}{count:,} of {self.records:,} records are of unknown "
            f"kinds ({kinds}) and hold text; {self.host}'s format may have changed, and {MAY_BE_LOST}"
        )
        return Notice(str(self.path), reason, lost=not prompted)
